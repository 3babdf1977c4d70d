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

// values answers for the placeholders of one attempt.
type values struct {
	executor.Attempt
	parameters map[string]string
}

// spread is how many values the parts have between them: one, or one for each file.
func (v values) spread(parts ...part) int {
	if slices.ContainsFunc(parts, part.perFile) {
		return len(v.Task.Files)
	}
	return 1
}

func (t text) fill(from values, file int) (string, error) {
	var filled strings.Builder
	for _, p := range t {
		value, err := from.of(p, file)
		if err != nil {
			return "", err
		}
		filled.WriteString(value)
	}
	return filled.String(), nil
}

// of returns the value of p, taking it from the given file if each has its own.
func (v values) of(p part, file int) (string, error) {
	if p.position > len(v.Task.Files) {
		return "", fmt.Errorf("%s needs %d files and the task has %d; to pass those braces on, write {%[1]s}",
			p.written, p.position, len(v.Task.Files))
	}
	if p.position > 0 {
		file = p.position - 1
	}
	value, err := v.unmodified(p, file)
	if err != nil {
		return "", err
	}
	if strings.ContainsRune(value, 0) {
		return "", fmt.Errorf("the value of %s holds a NUL byte, which no command can take", p.written)
	}
	switch p.modifier {
	case "/":
		return path.Base(value), nil
	case "//":
		return path.Dir(value), nil
	case ".":
		return withoutExtension(value), nil
	case "/.":
		return withoutExtension(path.Base(value)), nil
	}
	return value, nil
}

func (v values) unmodified(p part, file int) (string, error) {
	switch p.kind {
	case kindInput:
		if v.Inputs == nil { // not staged yet
			return v.Task.Files[file].Name(), nil
		}
		return v.Inputs[file], nil
	case kindURL:
		return v.Task.Files[file].URLs[0].String(), nil
	case kindPath:
		return v.Task.Files[file].Path, nil
	case kindKey:
		if key := cmp.Or(v.Task.Key, v.Task.Columns["key"]); key != "" {
			return key, nil
		}
		return "", errors.New("{key} is empty: it needs --group, or a list with a column called key")
	case kindColumn:
		return Cell(v.Task.Columns[p.name]), nil
	case kindParameter:
		return v.parameters[p.name], nil
	case kindWith:
		return v.With[p.name], nil
	case kindNumber:
		return strconv.FormatInt(v.Task.Number, 10), nil
	case kindSlot:
		return strconv.Itoa(v.Slot), nil
	case kindEpoch:
		return strconv.Itoa(v.Task.Epoch), nil
	case kindScratch:
		return v.Scratch()
	case kindOut:
		return v.out()
	}
	return p.written, nil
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
	if v.Scratch == nil { // not started yet
		return "{out}", nil
	}
	scratch, err := v.Scratch()
	if err != nil {
		return "", err
	}
	out := filepath.Join(scratch, "out")
	return out, os.MkdirAll(out, 0o777)
}

// withoutExtension leaves leading dots alone, so that it never makes a name empty, "." or "..".
func withoutExtension(name string) string {
	_, base := path.Split(name)
	return strings.TrimSuffix(name, path.Ext(strings.TrimLeft(base, ".")))
}
