package command

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sluice/sluice/model"
)

// A script is shell text in which each placeholder stands for a variable. The
// values reach the shell as parameters, and the first line names them, so that
// they mean the same inside a function or after a shift.
type script struct {
	written  text
	body     text
	contexts map[int]quoting // for each placeholder, by its index in body
	bash     bool            // the script may use what only bash has
}

func (s *script) hasPlaceholder() bool { return s.body.hasPlaceholder() }

// While the shell's parser has a script, a placeholder is its index between two private-use characters.
const markOpen, markClose = "\uE000", "\uE001"

var markPattern = regexp.MustCompile(markOpen + `(\d+)` + markClose)

var usesParameters = regexp.MustCompile(`\$\{?[1-9@*]`)

// compileShellField compiles the script of a job's Shell, which gets the path
// appended if it asks for it neither by a placeholder nor as "$1".
func compileShellField(written text) (*script, error) {
	s, err := compileScript(written, true)
	if err != nil || s.hasPlaceholder() {
		return s, err
	}
	source, _ := written.fill(values{}, 0) // it is all literal
	if !readsParameters(source) {
		withPath := append(literal(strings.TrimSpace(source)+" "), everyInput...)
		if appended, err := compileScript(withPath, true); err == nil {
			return appended, nil
		}
	}
	return s, nil
}

// readsParameters tells the shell's $1 from the one in awk '{print $1}'.
func readsParameters(source string) bool {
	file, err := parseShell(source)
	if err != nil {
		return false
	}
	for node := range syntax.Preorder(file) {
		if p, ok := node.(*syntax.ParamExp); ok && p.Param != nil && usesParameters.MatchString("$"+p.Param.Value) {
			return true
		}
	}
	return false
}

func parseShell(source string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(source), "")
}

func compileScript(written text, bash bool) (*script, error) {
	var marked strings.Builder
	for i, p := range written {
		if strings.ContainsAny(p.written, markOpen+markClose) {
			return nil, model.Invalidf("the script holds U+E000 or U+E001, which are reserved: put it in a file and run that")
		}
		if p.kind == kindLiteral {
			marked.WriteString(p.written)
		} else {
			marked.WriteString(markOpen + strconv.Itoa(i) + markClose)
		}
	}
	file, err := parseShell(marked.String())
	if err != nil {
		return nil, model.Invalidf("the script is not valid shell: %s", markPattern.ReplaceAllString(err.Error(), "{}"))
	}
	contexts := quotingOfMarks(file)
	var printed strings.Builder
	if bash {
		printed.WriteString(failWithPipes(file, marked.String()))
	}
	if err := syntax.NewPrinter().Print(&printed, file); err != nil {
		return nil, model.Invalidf("the script is not valid shell: %w", err)
	}

	s := &script{written: written, contexts: map[int]quoting{}, bash: bash}
	source := printed.String()
	done := 0
	for _, span := range markPattern.FindAllStringSubmatchIndex(source, -1) {
		mark := source[span[2]:span[3]]
		index, _ := strconv.Atoi(mark)
		if err := contexts[mark].check(written[index]); err != nil {
			return nil, err
		}
		s.body = append(s.body, part{written: source[done:span[0]]}, written[index])
		s.contexts[len(s.body)-1] = contexts[mark]
		done = span[1]
	}
	s.body = append(s.body, part{written: source[done:]})
	return s, nil
}

var wholeNumber = regexp.MustCompile(`^-?\d+$`)

// expand returns the script's text, which holds no value, and the parameters to run it with.
func (s *script) expand(from values) (source string, parameters []string, err error) {
	var assignments, body strings.Builder
	for i, p := range s.body {
		if p.kind == kindLiteral {
			body.WriteString(p.written)
			continue
		}
		context := s.contexts[i]
		first := len(parameters) + 1
		for input := range from.count(p) {
			value, err := from.of(p, input)
			if err != nil {
				return "", nil, err
			}
			// Bash runs commands that it finds in an operand, such as a[$(command)].
			if context.arithmetic && !wholeNumber.MatchString(value) {
				return "", nil, fmt.Errorf("%s is used in arithmetic, and %q is not a whole number", p.written, value)
			}
			parameters = append(parameters, value)
		}
		variables := s.assign(&assignments, first, len(parameters))
		body.WriteString(context.before + strings.Join(variables, context.between) + context.after)
	}
	if len(parameters) > 0 {
		assignments.WriteString("shift " + strconv.Itoa(len(parameters)) + "; ")
	}
	return assignments.String() + body.String(), parameters, nil
}

// assign gives the parameters from first to last to variables, and returns how to expand those.
func (s *script) assign(assignments *strings.Builder, first, last int) (variables []string) {
	// A script is one argument, and Linux limits that to 128 KiB. With a variable
	// for each file it would pass that at 4,000 files, so bash gets an array.
	if s.bash && last > first {
		fmt.Fprintf(assignments, `sluice_%d=("${@:%[1]d:%d}"); `, first, last-first+1)
		return []string{fmt.Sprintf("${sluice_%d[@]}", first)}
	}
	for n := first; n <= last; n++ {
		fmt.Fprintf(assignments, "sluice_%d=${%[1]d}; ", n)
		variables = append(variables, fmt.Sprintf("${sluice_%d}", n))
	}
	return variables
}

// show returns the script as the user wrote it, with the values in place. It is never run.
func (s *script) show(from values) (string, error) {
	var shown strings.Builder
	for _, p := range s.written {
		each, err := expandWords(nil, []text{{p}}, from)
		if err != nil {
			return "", err
		}
		if p.kind == kindLiteral {
			shown.WriteString(p.written)
		} else {
			shown.WriteString(quoteAll(each))
		}
	}
	return shown.String(), nil
}

func quoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i], _ = syntax.Quote(word, syntax.LangBash) // only a NUL cannot be quoted, and none gets this far
	}
	return strings.Join(quoted, " ")
}
