package main

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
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

// errVerbatim marks an error in which nothing is to be shown as a flag, because
// the keys that it names are those of a YAML file, or because it quotes a task.
var errVerbatim = errors.New("the message is to be shown as it is")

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

// allFlags has the names of every command's flags. It is filled in on first
// use, because the commands refer to it, and so it cannot have an initializer.
var allFlags struct {
	once  sync.Once
	names map[string]bool
}

// isFlag says whether any command has a flag of that name.
func isFlag(name string) bool {
	allFlags.once.Do(func() {
		allFlags.names = map[string]bool{}
		addFlagNames(allFlags.names, newRoot())
	})
	return allFlags.names[name]
}

func addFlagNames(names map[string]bool, command *cobra.Command) {
	command.Flags().VisitAll(func(flag *pflag.Flag) { names[flag.Name] = true })
	for _, sub := range command.Commands() {
		addFlagNames(names, sub)
	}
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
