// Package command turns a job's command and a task's files into the arguments
// of a process. Values from listings and lists only ever become arguments:
// no shell reads them as script.
package command

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

// A Template is a job's command and output path. It is safe for concurrent use.
type Template struct {
	spec    model.JobSpec
	program string
	// Which braces are placeholders depends on a list's columns, and these rarely change between tasks.
	latest atomic.Pointer[form]
}

// A form is a Template as it reads for one set of columns.
type form struct {
	columns []string
	program string
	words   []text  // the arguments, or with a script those that come before it
	script  *script // nil if no shell is involved
	after   []text  // the script's $0, $1 and so on
	stdout  text
}

// An Invocation is what to run for one attempt.
type Invocation struct {
	Args   []string // the first is Template.Program
	Stdout string   // the file that takes standard output, or ""
	Shown  string   // the command, for a person to read
}

// Parse reads a job's Command or Shell, and its Stdout. Its errors match model.ErrInvalid.
func Parse(spec model.JobSpec) (*Template, error) {
	if (len(spec.Command) == 0) == (strings.TrimSpace(spec.Shell) == "") {
		return nil, model.Invalidf("give either a command after -- or a script with --shell")
	}
	names, err := newVocabulary(spec)
	if err != nil {
		return nil, err
	}
	first, err := compile(spec, names)
	if err != nil {
		return nil, err
	}
	return &Template{spec: spec, program: first.program}, nil
}

// Program is what every attempt runs, as the user wrote it.
func (t *Template) Program() string { return t.program }

// Check refuses near misses of placeholders, which Parse cannot tell from the
// names of columns. Columns is empty for a job without a list.
func (t *Template) Check(columns []string) error {
	_, err := t.bind(slices.Clone(columns))
	return err
}

// Expand fills in the placeholders for one attempt.
func (t *Template) Expand(a executor.Attempt) (Invocation, error) {
	f, err := t.formFor(a.Task)
	if err != nil {
		return Invocation{}, err
	}
	from := values{Attempt: a, parameters: t.spec.Parameters}
	args, err := expandWords([]string{f.program}, f.words, from)
	if err != nil {
		return Invocation{}, err
	}
	run := Invocation{Args: args, Shown: quoteAll(args)}
	if f.script != nil {
		if run, err = f.withScript(args, from); err != nil {
			return Invocation{}, err
		}
		if t.spec.Shell != "" {
			run.Shown, _ = f.script.show(from)
		}
	}
	run.Stdout, err = outputPath(f.stdout, t.spec.WorkDir, from)
	return run, err
}

// Output is the file that takes the task's standard output, or "". For a file
// under {out}, which has no place yet, it is a path that begins with "{out}".
func (t *Template) Output(task model.Task) (string, error) {
	if t.spec.Stdout == "" {
		return "", nil
	}
	f, err := t.formFor(task)
	if err != nil {
		return "", err
	}
	return outputPath(f.stdout, t.spec.WorkDir, values{Attempt: executor.Attempt{Task: task}, parameters: t.spec.Parameters})
}

func (t *Template) formFor(task model.Task) (*form, error) {
	f := t.latest.Load()
	lacks := func(column string) bool { _, found := task.Columns[column]; return !found }
	if f != nil && len(f.columns) == len(task.Columns) && !slices.ContainsFunc(f.columns, lacks) {
		return f, nil
	}
	return t.bind(slices.Sorted(maps.Keys(task.Columns)))
}

func (t *Template) bind(columns []string) (*form, error) {
	names, err := newVocabulary(t.spec)
	if err != nil {
		return nil, err
	}
	names.learn(columns)
	f, err := compile(t.spec, names)
	if err != nil {
		return nil, err
	}
	f.columns = columns
	t.latest.Store(f)
	return f, nil
}
