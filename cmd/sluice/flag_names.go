package main

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"
)

// keyMention matches an API key in backticks, with or without a value. It also
// matches quoted text, which is the user's own and must be passed over whole.
var keyMention = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|` + "`([a-z][a-z0-9_]*)(?:: ([^`]+))?`")

// irregularFlags has the keys whose flags differ by more than dashes for underscores.
var irregularFlags = map[string]string{
	"slots":       "jobs",
	"lists":       "list",
	"headers":     "header",
	"columns":     "column",
	"submit_args": "submit-arg",
}

// errInFile marks an error that is about a YAML file. Its keys are the file's, so they are not shown as flags.
var errInFile = errors.New("the fault is in a file")

// keysAsFlags rewrites the API keys that a message names as the flags that set
// them, so that its advice can be pasted into a command line.
func keysAsFlags(message string) string {
	return keyMention.ReplaceAllStringFunc(message, func(mention string) string {
		parts := keyMention.FindStringSubmatch(mention)
		key, value := parts[1], parts[2]
		flag, irregular := irregularFlags[key]
		if !irregular {
			flag = strings.ReplaceAll(key, "_", "-")
		}
		switch {
		case !isFlag(flag):
			return mention
		case value == "" || value == "true":
			return "--" + flag
		default:
			return "--" + flag + " " + shellWord(value)
		}
	})
}

// isFlag says whether any command has a flag of that name.
func isFlag(name string) bool { return hasFlag(newRoot(), name) }

func hasFlag(command *cobra.Command, name string) bool {
	return command.Flags().Lookup(name) != nil ||
		slices.ContainsFunc(command.Commands(), func(sub *cobra.Command) bool { return hasFlag(sub, name) })
}

// plainWord matches text that a shell takes as it is.
var plainWord = regexp.MustCompile(`^[\w=,:/.+@%-]+$`)

// shellWord quotes text, if it must, so that a shell reads it as one word.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	quoted, err := syntax.Quote(text, syntax.LangBash)
	if err != nil {
		// Only a NUL byte cannot be quoted, and no command line can hold one.
		return text
	}
	return quoted
}
