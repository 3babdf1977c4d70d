package lists

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file follows shift and set, which change $1, $2 and so on.

// shift returns the arguments that the command of that name leaves, given its operands.
func shift(operands, arguments []string) []string {
	if len(arguments) == 0 {
		return arguments
	}
	count := 1
	if len(operands) > 0 {
		var err error
		if count, err = strconv.Atoi(operands[0]); err != nil {
			return []string{unknown}
		}
	}
	if count < 0 || count > len(arguments) {
		return arguments // The shell refuses, and goes on.
	}
	return arguments[count:]
}

// operandsOfSet returns the words that follow the options. Without any, only "--" gives new arguments, which are then none.
func operandsOfSet(words []string) (operands []string, found bool) {
	for i := 0; i < len(words); i++ {
		word := words[i]
		switch {
		case word == "--":
			return words[i+1:], true
		case !strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "+"):
			return words[i:], true
		case strings.Contains(word, "o"):
			i++ // The next word is an option's name, as in -o pipefail.
		}
	}
	return nil, false
}

// changesArguments looks at a call without following it. A word that needs expanding is taken for an operand.
func changesArguments(call *syntax.CallExpr) bool {
	switch commandName(call) {
	case "shift":
		return true
	case "set":
		var words []string
		for _, word := range call.Args[1:] {
			words = append(words, word.Lit())
		}
		_, found := operandsOfSet(words)
		return found
	default:
		return false
	}
}
