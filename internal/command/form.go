package command

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

var assignment = regexp.MustCompile(`^\w+=`)

func compile(spec model.JobSpec, names *vocabulary) (*form, error) {
	written := spec.Command
	if spec.Shell != "" {
		written = []string{"bash", "-c", spec.Shell}
	}
	words := make([]text, len(written))
	for i, word := range written {
		var err error
		if words[i], err = names.scan(word); err != nil {
			return nil, err
		}
	}
	if words[0].hasPlaceholder() {
		if strings.Contains(written[0], " ") {
			return nil, model.Invalidf("%q is one word, and no shell reads it: drop the quotes, or give it to --shell", written[0])
		}
		return nil, model.Invalidf("the program, %s, cannot be a placeholder: name the program first, as in: -- cat {}", written[0])
	}
	if assignment.MatchString(written[0]) {
		return nil, model.Invalidf("%s is for a shell, and none reads the command: put env before it", written[0])
	}
	f := &form{program: written[0], words: words[1:]}
	var err error
	if f.stdout, err = compileOutput(spec.Stdout, names); err != nil {
		return nil, err
	}

	at, bare := scriptIndex(written), !slices.ContainsFunc(words, text.hasPlaceholder)
	switch {
	case spec.Shell != "":
		f.words = words[1:2]
		f.script, err = compileShellFlag(words[2])
		if err == nil && !f.script.hasPlaceholder() {
			f.after = []text{literal("bash"), everyInput}
		}
	case at > 0 && words[at].hasPlaceholder():
		f.words, f.after = words[1:at], words[at+1:]
		f.script, err = compileScript(words[at], false)
	case bare:
		f.words = append(f.words, everyInput)
	}
	return f, err
}

var shells = []string{"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"}

// scriptIndex finds the word that a shell will read as its script, or returns -1.
// The shell may come after a wrapper, as in `nice bash -ec SCRIPT`.
func scriptIndex(words []string) int {
	for start, word := range words {
		if !slices.Contains(shells, path.Base(word)) {
			continue
		}
		inline := false
		for i := start + 1; i < len(words); i++ {
			option := words[i]
			if !strings.HasPrefix(option, "-") && !strings.HasPrefix(option, "+") {
				if inline {
					return i
				}
				break
			}
			if option == "--rcfile" || option == "--init-file" {
				i++
			} else if !strings.HasPrefix(option, "--") {
				inline = inline || strings.Contains(option, "c")
				i += strings.Count(option, "o") + strings.Count(option, "O") // each takes a word
			}
		}
	}
	return -1
}

// withScript completes args, which end where the script belongs.
func (f *form) withScript(args []string, from values) (Invocation, error) {
	source, parameters, err := f.script.expand(from)
	if err != nil {
		return Invocation{}, err
	}
	after, err := expandWords(nil, f.after, from)
	if err != nil {
		return Invocation{}, err
	}
	shown, _ := f.script.show(from) // it fails only where expand does
	shown = quoteAll(slices.Concat(args, []string{shown}, after))
	if len(after) == 0 {
		after = []string{"sh"}
	}
	return Invocation{Args: slices.Concat(args, []string{source, after[0]}, parameters, after[1:]), Shown: shown}, nil
}

// expandWords appends an argument for each word, or one for each file if the word speaks of a whole group.
func expandWords(args []string, words []text, from values) ([]string, error) {
	for _, word := range words {
		for file := range from.spread(word...) {
			arg, err := word.fill(from, file)
			if err != nil {
				return nil, err
			}
			args = append(args, arg)
		}
	}
	return args, nil
}
