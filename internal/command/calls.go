package command

import (
	"os"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sluice/sluice/model"
)

// Calls returns the words of each simple command that a job is known to run: its own, and
// those in its shell scripts. A word that cannot be known before a task runs is empty.
// A file that a command reads as standard input counts as its last word.
func Calls(spec model.JobSpec, env []string) [][]string {
	if env == nil {
		env = os.Environ()
	}
	finder := callFinder{config: &expand.Config{Env: expand.ListEnviron(env...), NoUnset: true}}
	if spec.Shell != "" {
		finder.addScript(spec.Shell)
	} else if len(spec.Command) > 0 {
		finder.addCall(spec.Command)
	}
	return finder.calls
}

type callFinder struct {
	config *expand.Config
	calls  [][]string
}

func (f *callFinder) addCall(written []string) {
	words := make([]string, len(written))
	for i, word := range written {
		if !strings.ContainsAny(word, "{"+markOpen) {
			words[i] = word
		}
	}
	f.calls = append(f.calls, words)
	if at := scriptIndex(written); at > 0 {
		words[at] = ""
		f.addScript(written[at])
	}
}

func (f *callFinder) addScript(source string) {
	// Placeholders must go first, because one such as {#} could begin a comment.
	source = bracesPattern.ReplaceAllStringFunc(source, func(braces string) string {
		if braces[0] != '{' || strings.ContainsAny(braces, " ;") {
			return braces
		}
		return markOpen
	})
	file, err := parseShell(source)
	if err != nil {
		return // Parse refuses the script, unless it is for another kind of shell
	}
	for node := range syntax.Preorder(file) {
		statement, ok := node.(*syntax.Stmt)
		if !ok {
			continue
		}
		call, ok := statement.Cmd.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			continue
		}
		var words []string
		for _, word := range call.Args {
			words = append(words, f.value(word))
		}
		for _, redirect := range statement.Redirs {
			if redirect.Op == syntax.RdrIn {
				words = append(words, f.value(redirect.Word))
			}
		}
		f.addCall(words)
	}
}

// value expands quotes, a tilde and variables of the environment. It runs nothing.
func (f *callFinder) value(word *syntax.Word) string {
	for node := range syntax.Preorder(word) {
		switch node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp:
			return ""
		}
	}
	value, err := expand.Literal(f.config, word)
	if err != nil {
		return ""
	}
	return value
}
