package command

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
)

var (
	namePattern = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)
	// Braces after $ belong to a shell or to Perl, and those after \ are escaped.
	bracesPattern = regexp.MustCompile(`\{\{[^{}\n]*\}\}|[$\\]\{|\{[^{}\n]*\}`)
)

// A scanner finds a job's placeholders in text. It knows the names that braces may hold.
type scanner struct {
	kinds        map[string]kind
	columns      []string
	knowsColumns bool
}

func newScanner(spec model.JobSpec) (*scanner, error) {
	s := &scanner{kinds: maps.Clone(builtins)}
	for name := range spec.With {
		if err := s.define("with", name, kindWith); err != nil {
			return nil, err
		}
	}
	for name := range spec.Parameters {
		if err := s.define("parameters", name, kindParameter); err != nil {
			return nil, err
		}
	}
	for _, output := range spec.OutputTemplates() {
		if output.Name == "" {
			continue
		}
		if s.kinds[output.Name] == kindOutput {
			return nil, model.FieldErrorf("output",
				"two outputs are called {%s}: give each a name of its own, as in `output: log=logs/{/.}.txt`", output.Name)
		}
		if err := s.define("output", output.Name, kindOutput); err != nil {
			return nil, err
		}
	}
	if spec.UploadTo == "" {
		delete(s.kinds, "out")
	}
	return s, nil
}

func (s *scanner) define(field, name string, k kind) error {
	if _, taken := s.kinds[name]; taken || !namePattern.MatchString(name) {
		return model.FieldErrorf(field, "{%s} is taken or is not a name: choose another, of letters, digits, - and _", name)
	}
	s.kinds[name] = k
	return nil
}

// addColumns defines a list's columns, which give way to every other name.
func (s *scanner) addColumns(columns []string) {
	s.columns = columns
	s.knowsColumns = true
	for _, column := range columns {
		if _, taken := s.kinds[column]; !taken {
			s.kinds[column] = kindColumn
		}
	}
}

// scan splits written into placeholders and the literal text before, between and after them.
func (s *scanner) scan(written string) (text, error) {
	if strings.ContainsRune(written, 0) {
		return nil, model.Invalidf("%q holds a NUL byte, which no command can take", written)
	}
	var t text
	done := 0
	for _, span := range bracesPattern.FindAllStringIndex(written, -1) {
		braces := written[span[0]:span[1]]
		if braces[0] != '{' {
			continue
		}
		inner := strings.Trim(braces, "{}")
		p, known := s.lookUp(inner)
		var misspelt error
		if !known {
			misspelt = s.explainTypo(inner)
		}
		switch {
		case !known && misspelt == nil:
			continue
		case strings.HasPrefix(braces, "{{"):
			p = part{written: "{" + inner + "}"}
		case misspelt != nil:
			return nil, misspelt
		}
		t = append(t, part{written: written[done:span[0]]}, p)
		done = span[1]
	}
	return append(t, part{written: written[done:]}), nil
}

// lookUp reads what stands between a pair of braces.
func (s *scanner) lookUp(inner string) (part, bool) {
	for _, modifier := range modifiers {
		name, fits := strings.CutSuffix(inner, modifier)
		if !fits {
			continue
		}
		p := part{kind: s.kinds[name], written: "{" + inner + "}", name: name, modifier: modifier}
		if n, err := strconv.Atoi(name); err == nil && n > 0 && strconv.Itoa(n) == name {
			p.kind = kindInput
			p.position = n
		}
		if p.kind != kindLiteral {
			return p, true
		}
		if column, found := s.columnInAnyCase(name); found {
			p.kind = kindColumn
			p.name = column
			return p, true
		}
		stem, asksForURL := strings.CutSuffix(name, ".url")
		if column, found := s.columnInAnyCase(stem); found && asksForURL {
			p.kind = kindColumnURL
			p.name = column
			return p, true
		}
	}
	return part{}, false
}

// columnInAnyCase finds the one column that differs from name only in letter case.
func (s *scanner) columnInAnyCase(name string) (column string, found bool) {
	alike := slices.DeleteFunc(slices.Clone(s.columns), func(column string) bool { return !strings.EqualFold(column, name) })
	if len(alike) != 1 || s.kinds[alike[0]] != kindColumn {
		return "", false
	}
	return alike[0], true
}
