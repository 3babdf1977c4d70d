package command

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

// A compiled is a Template as it reads for one set of columns.
type compiled struct {
	columns []string
	program string
	words   []text  // the arguments, or with a script those that come before it
	script  *script // nil if no shell is involved
	after   []text  // the script's $0, $1 and so on
	outputs []outputTemplate
}

func compile(spec model.JobSpec, names *scanner) (*compiled, error) {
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
	if err := checkProgram(written[0], words[0]); err != nil {
		return nil, err
	}
	outputs, err := compileOutputs(spec, names, words)
	if err != nil {
		return nil, err
	}
	c := &compiled{program: written[0], words: words[1:], outputs: outputs}

	scriptAt := scriptIndex(written)
	switch {
	case spec.Shell != "":
		c.words = words[1:2]
		c.script, err = compileShellField(words[2])
		if err == nil && !c.script.hasPlaceholder() {
			c.after = []text{literal("bash"), everyInput}
		}
	case scriptAt > 0 && words[scriptAt].hasPlaceholder():
		c.words = words[1:scriptAt]
		c.after = words[scriptAt+1:]
		c.script, err = compileScript(words[scriptAt], false)
	case !slices.ContainsFunc(words, text.hasPlaceholder):
		c.words = append(c.words, everyInput)
	}
	return c, err
}

var assignment = regexp.MustCompile(`^\w+=`)

// checkProgram refuses a first word that only a shell could make sense of.
func checkProgram(written string, word text) error {
	switch {
	case word.hasPlaceholder() && strings.Contains(written, " "):
		return model.Invalidf("%q is one word, and no shell reads it: drop the quotes, or give it to `shell`", written)
	case word.hasPlaceholder():
		return model.Invalidf("the program, %q, cannot be a placeholder: name the program first, as in cat {}", written)
	case assignment.MatchString(written):
		return model.Invalidf("%q is for a shell, and none reads the command: put env before it", written)
	}
	return nil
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
				i += strings.Count(option, "o") + strings.Count(option, "O") // each of these takes a word
			}
		}
	}
	return -1
}

// expand returns the arguments of the command, and how to show it to a person.
func (c *compiled) expand(from values) (args []string, shown string, err error) {
	args, err = expandWords([]string{c.program}, c.words, from)
	if err != nil || c.script == nil {
		return args, quoteAll(args), err
	}
	source, parameters, err := c.script.expand(from)
	if err != nil {
		return nil, "", err
	}
	after, err := expandWords(nil, c.after, from)
	if err != nil {
		return nil, "", err
	}
	shown, _ = c.script.show(from) // it fails only where expand does
	if from.spec.Shell == "" {
		shown = quoteAll(slices.Concat(args, []string{shown}, after))
	}
	if len(after) == 0 {
		after = []string{"sh"}
	}
	return slices.Concat(args, []string{source, after[0]}, parameters, after[1:]), shown, nil
}

// expandWords appends an argument for each word, or one for each input if the word speaks of them all.
func expandWords(args []string, words []text, from values) ([]string, error) {
	for _, word := range words {
		for input := range from.count(word...) {
			arg, err := word.fill(from, input)
			if err != nil {
				return nil, err
			}
			args = append(args, arg)
		}
	}
	return args, nil
}
