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

// A Template is a job's command and the paths of its outputs. It is safe for concurrent use.
type Template struct {
	spec    model.JobSpec
	program string
	// Which braces are placeholders depends on a list's columns, and these rarely change between tasks.
	latest atomic.Pointer[compiled]
}

// An Invocation is what to run for one attempt.
type Invocation struct {
	Args  []string // the first is Template.Program
	Shown string   // the command, for a person to read
	// Stdout and Stderr are the files that take those streams. Either may be empty.
	Stdout, Stderr string
	// Outputs are those that the command writes itself.
	Outputs []Output
}

// Parse reads a job's Command or Shell, and its output templates. Its errors match model.ErrInvalid.
func Parse(spec model.JobSpec) (*Template, error) {
	if (len(spec.Command) == 0) == (strings.TrimSpace(spec.Shell) == "") {
		return nil, model.Invalidf("give either a command or a script for `shell`")
	}
	names, err := newScanner(spec)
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

// Check refuses misspelt placeholders, which Parse cannot tell from the
// names of columns. Columns is empty for a job without a list.
func (t *Template) Check(columns []string) error {
	_, err := t.compileFor(slices.Clone(columns))
	return err
}

// Expand fills in the placeholders for one attempt. If the attempt
// has no Inputs yet, files and outputs are shown by their names.
func (t *Template) Expand(a executor.Attempt) (Invocation, error) {
	c, err := t.compiledFor(a.Task)
	if err != nil {
		return Invocation{}, err
	}
	from := newValues(&a, &t.spec)
	if from.outputs, err = expandOutputs(c.outputs, from); err != nil {
		return Invocation{}, err
	}
	run := writing(from.outputs)
	run.Args, run.Shown, err = c.expand(from)
	return run, err
}

// Destinations returns an Invocation with no command, and with the outputs of a task that are not uploaded.
func (t *Template) Destinations(task model.Task, with map[string]string) (Invocation, error) {
	c, err := t.compiledFor(task)
	if err != nil {
		return Invocation{}, err
	}
	outputs, err := expandOutputs(c.outputs, newValues(&executor.Attempt{Task: task, With: with}, &t.spec))
	return writing(slices.DeleteFunc(outputs, func(o Output) bool { return strings.HasPrefix(o.Path, "{out}/") })), err
}

// writing returns an Invocation that has only the outputs.
func writing(outputs []Output) (run Invocation) {
	for _, output := range outputs {
		switch output.Field {
		case "stdout":
			run.Stdout = output.Path
		case "stderr":
			run.Stderr = output.Path
		default:
			run.Outputs = append(run.Outputs, output)
		}
	}
	return run
}

// Outputs returns where a task will write, in the order of model.JobSpec.OutputTemplates.
func (t *Template) Outputs(task model.Task) ([]Output, error) {
	c, err := t.compiledFor(task)
	if err != nil {
		return nil, err
	}
	return expandOutputs(c.outputs, newValues(&executor.Attempt{Task: task}, &t.spec))
}

// Output is the first path of Outputs, or "".
func (t *Template) Output(task model.Task) (string, error) {
	outputs, err := t.Outputs(task)
	if len(outputs) == 0 {
		return "", err
	}
	return outputs[0].Path, nil
}

func (t *Template) compiledFor(task model.Task) (*compiled, error) {
	c := t.latest.Load()
	lacks := func(column string) bool {
		_, found := task.Columns[column]
		return !found
	}
	if c != nil && len(c.columns) == len(task.Columns) && !slices.ContainsFunc(c.columns, lacks) {
		return c, nil
	}
	return t.compileFor(slices.Sorted(maps.Keys(task.Columns)))
}

func (t *Template) compileFor(columns []string) (*compiled, error) {
	names, err := newScanner(t.spec)
	if err != nil {
		return nil, err
	}
	names.addColumns(columns)
	c, err := compile(t.spec, names)
	if err != nil {
		return nil, err
	}
	c.columns = columns
	t.latest.Store(c)
	return c, nil
}
