package command

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

// UploadFolder is the name of {out} in an attempt's scratch.
const UploadFolder = "out"

// values has the values of the placeholders for one attempt.
type values struct {
	attempt  *executor.Attempt
	spec     *model.JobSpec
	operands []model.Operand
	// byColumn has the operands that each column of a list has named.
	byColumn map[string][]model.Operand
	outputs  []Output
	// forOutput says that the values go into the path of an output, which must not depend on staging.
	forOutput bool
}

func newValues(a *executor.Attempt, spec *model.JobSpec) values {
	v := values{attempt: a, spec: spec, operands: a.Task.Operands()}
	for _, operand := range v.operands {
		if operand.Column == "" {
			continue
		}
		if v.byColumn == nil {
			v.byColumn = map[string][]model.Operand{}
		}
		v.byColumn[operand.Column] = append(v.byColumn[operand.Column], operand)
	}
	return v
}

// operandsOf returns the operands that p stands for, or none if its value comes from elsewhere.
func (v values) operandsOf(p part) []model.Operand {
	switch {
	case p.position > len(v.operands):
		return nil
	case p.position > 0:
		return v.operands[p.position-1 : p.position]
	case p.kind == kindInput, p.kind == kindURL, p.kind == kindPath:
		return v.operands
	case p.kind == kindColumnURL, p.kind == kindColumn && (p.onlyName() || !v.forOutput):
		return v.byColumn[p.name]
	default:
		return nil
	}
}

// count is how many values the parts have between them: one, or one for each of their operands.
func (v values) count(parts ...part) int {
	n := 1
	for _, p := range parts {
		n = max(n, len(v.operandsOf(p)))
	}
	return n
}

func (t text) fill(from values, input int) (string, error) {
	var filled strings.Builder
	for _, p := range t {
		value, err := from.of(p, input)
		if err != nil {
			return "", err
		}
		filled.WriteString(value)
	}
	return filled.String(), nil
}

// of returns the value of p, taking it from the given input if each has its own.
func (v values) of(p part, input int) (string, error) {
	if p.kind == kindLiteral {
		return p.written, nil
	}
	value, err := v.unmodified(p, input)
	if err != nil {
		return "", err
	}
	if strings.ContainsRune(value, 0) {
		return "", fmt.Errorf("the value of %s holds a NUL byte, which no command can take", p.written)
	}
	if p.modifier == "//" {
		return path.Dir(value), nil
	}
	if p.onlyName() {
		value = path.Base(value)
	}
	for range strings.Count(p.modifier, ".") {
		value = withoutExtension(value)
	}
	return value, nil
}

func (v values) unmodified(p part, input int) (string, error) {
	operands := v.operandsOf(p)
	switch {
	case p.position > len(v.operands):
		return "", fmt.Errorf("%s needs %d files and the task has %d; to pass those braces on, write {%[1]s}",
			p.written, p.position, len(v.operands))
	case len(operands) == 0:
		return v.ofTask(p)
	case len(operands) == 1:
		return v.ofOperand(p, operands[0]), nil
	case input < len(operands):
		return v.ofOperand(p, operands[input]), nil
	default:
		return "", fmt.Errorf("%s has only %d files, and shares a word with a placeholder that has more: part them",
			p.written, len(operands))
	}
}

func (v values) ofOperand(p part, operand model.Operand) string {
	switch {
	case p.kind == kindURL, p.kind == kindColumnURL:
		return operand.URL.String()
	case p.kind == kindPath:
		return operand.Path
	case v.forOutput || !v.staged():
		return path.Base(operand.Path)
	default:
		return operand.Staged(v.attempt.Inputs)
	}
}

func (v values) ofTask(p part) (string, error) {
	a := v.attempt
	switch p.kind {
	case kindKey:
		if key := cmp.Or(a.Task.Key, a.Task.Columns["key"]); key != "" {
			return key, nil
		}
		return "", errors.New("{key} is empty: it needs `group` or `group_by`, or a list with a column called key")
	case kindColumn, kindColumnURL:
		return Cell(a.Task.Columns[p.name]), nil
	case kindParameter:
		return v.spec.Parameters[p.name], nil
	case kindOutput:
		return v.output(p.name), nil
	case kindWith:
		return a.With[p.name], nil
	case kindNumber:
		return strconv.FormatInt(a.Task.Number, 10), nil
	case kindSlot:
		return strconv.Itoa(a.Slot), nil
	case kindEpoch:
		return strconv.Itoa(a.Task.Epoch), nil
	case kindScratch:
		return a.Scratch()
	case kindOut:
		return v.out()
	default:
		return "", fmt.Errorf("%s has no value, as the task has no files", p.written)
	}
}

// staged is false while a task is only being planned or shown.
func (v values) staged() bool { return v.attempt.Inputs != nil }

func (v values) output(name string) string {
	output := v.outputs[slices.IndexFunc(v.outputs, func(o Output) bool { return o.Name == name })]
	if !v.staged() {
		return strings.TrimPrefix(output.Path, v.spec.WorkDir+"/")
	}
	return output.Temporary
}

// Cell is what a placeholder shows of a cell of a list, which may be a URL with secrets in it.
func Cell(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	urls := strings.Split(text, ";")
	for i, url := range urls {
		urls[i] = model.Redact(url)
	}
	return strings.Join(urls, ";")
}

func (v values) out() (string, error) {
	if v.attempt.Scratch == nil { // the task is only being planned
		return "{out}", nil
	}
	scratch, err := v.attempt.Scratch()
	if err != nil {
		return "", err
	}
	out := filepath.Join(scratch, UploadFolder)
	return out, os.MkdirAll(out, 0o777)
}

// withoutExtension leaves leading dots alone, so that it never makes a name empty, "." or "..".
func withoutExtension(name string) string {
	_, base := path.Split(name)
	return strings.TrimSuffix(name, path.Ext(strings.TrimLeft(base, ".")))
}
