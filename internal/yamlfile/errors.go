package yamlfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/model"
)

// maxFaults is how many of a file's faults are explained. A file of another kind may have thousands.
const maxFaults = 20

// Fault places err at a path such as "templates.head". If err is a *model.FieldError and the
// file has that field under the path, the fault is placed there. A nil err gives nil.
func (f *File) Fault(path string, err error) error {
	if err == nil {
		return nil
	}
	if fieldErr, ok := errors.AsType[*model.FieldError](err); ok && f.Has(joinKeys(path, fieldErr.Field)) {
		path = joinKeys(path, fieldErr.Field)
	}
	line := 1
	if e, found := f.byPath[path]; found {
		line = e.key.Line
	}
	return f.faultAt(line, path, err)
}

func (f *File) faultAt(line int, path string, err error) error {
	if path == "" {
		return model.Invalidf("%s: line %d: %w", f.name, line, err)
	}
	return model.Invalidf("%s: line %d: %s: %w", f.name, line, path, err)
}

func explainSyntax(err error) error {
	if loadErr, ok := errors.AsType[*yaml.LoadError](err); ok {
		err = fmt.Errorf("line %d: %s", max(1, loadErr.Mark.Line), loadErr.Message)
	}
	return fmt.Errorf("it is not YAML: %w; indent with plain spaces, never tabs, "+
		"and quote a value that starts with a sign such as * or `", err)
}

// The library's messages name Go types, and repeat values that may be passwords.
var (
	unknownKeyMessage = regexp.MustCompile(`(?s)^field (.*) not found in type`)
	wrongTypeMessage  = regexp.MustCompile(`(?s)^cannot construct .* into (.*)$`)
)

// explain restates the library's errors in the words of the file.
func (f *File) explain(err error) (faults []error) {
	var loadErrs []*yaml.LoadError
	if several, ok := errors.AsType[*yaml.LoadErrors](err); ok {
		loadErrs = several.Errors
	} else if one, ok := errors.AsType[*yaml.LoadError](err); ok {
		loadErrs = append(loadErrs, one)
	} else {
		return []error{f.faultAt(1, "", err)}
	}
	for _, loadErr := range loadErrs[:min(len(loadErrs), maxFaults)] {
		faults = append(faults, f.explainOne(loadErr))
	}
	return faults
}

func (f *File) explainOne(err *yaml.LoadError) error {
	line := err.Mark.Line
	isHere := func(n *yaml.Node) bool { return n.Line == line && n.Column == err.Mark.Column }
	if match := unknownKeyMessage.FindStringSubmatch(err.Message); match != nil {
		return f.faultAt(line, "", fmt.Errorf("unknown key %q; check its spelling and how far it is indented", match[1]))
	}
	var at entry
	if i := slices.IndexFunc(f.entries, func(e entry) bool { return isHere(e.value) }); i >= 0 {
		at = f.entries[i]
	}
	if match := wrongTypeMessage.FindStringSubmatch(err.Message); match != nil {
		return f.faultAt(line, at.path, wrongType(at.value, match[1]))
	}
	return f.faultAt(line, at.path, errors.New(err.Message))
}

// wrongType says what a field of some Go type needs. The value is nil if the whole file is of the wrong type.
func wrongType(value *yaml.Node, goType string) error {
	switch {
	case strings.HasPrefix(goType, "[]"):
		return errors.New("expected a list, such as [a, b]")
	case value == nil, strings.HasPrefix(goType, "map["):
	case value.Kind == yaml.MappingNode, goType == "string", strings.HasSuffix(goType, "(TextUnmarshaler)"):
		return errors.New("expected one value; put it in quotes if it starts with { or [")
	case value.Kind == yaml.SequenceNode:
		return errors.New("a list does not belong here")
	case goType == "bool":
		return fmt.Errorf("%q is neither true nor false", value.Value)
	case strings.HasPrefix(goType, "int"), strings.HasPrefix(goType, "uint"):
		return fmt.Errorf("%q is not a whole number: write it like 16, with no leading zeros", value.Value)
	case strings.HasPrefix(goType, "float"):
		return fmt.Errorf("%q is not a number: write it like 0.5", value.Value)
	}
	return errors.New("expected keys and values, written `key: value`")
}
