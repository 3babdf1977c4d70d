package command

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
)

// A kind says where a part of a text gets its value.
type kind int

const (
	kindLiteral kind = iota
	kindInput
	kindURL
	kindPath
	kindKey
	kindColumn
	kindParameter
	// The values of the rest are not chosen by a server, a list or a request.
	kindNumber
	kindSlot
	kindEpoch
	kindScratch
	kindOut
	kindWith
)

var builtins = map[string]kind{
	"": kindInput, "url": kindURL, "path": kindPath, "key": kindKey,
	"#": kindNumber, "%": kindSlot, "epoch": kindEpoch, "scratch": kindScratch, "out": kindOut,
}

// The longest come first, so that "/." is not read as ".".
var modifiers = []string{"//", "/.", "/", ".", ""}

// A part is literal text or one placeholder.
type part struct {
	kind     kind
	written  string
	name     string
	position int // of {1}, {2} and so on
	modifier string
}

func (p part) foreign() bool { return p.kind != kindLiteral && p.kind < kindNumber }

// perFile says whether p has a value for each file of a group.
func (p part) perFile() bool {
	return p.kind == kindInput && p.position == 0 || p.kind == kindURL || p.kind == kindPath
}

// A text is one word of a command, a script or a path.
type text []part

var everyInput = text{{kind: kindInput, written: "{}"}}

func literal(s string) text { return text{{written: s}} }

func (t text) hasPlaceholder() bool {
	return slices.ContainsFunc(t, func(p part) bool { return p.kind != kindLiteral })
}

// A vocabulary is the names that braces may hold.
type vocabulary struct {
	kinds    map[string]kind
	complete bool // the columns are known
	columns  []string
}

func newVocabulary(spec model.JobSpec) (*vocabulary, error) {
	v := &vocabulary{kinds: maps.Clone(builtins)}
	for _, given := range []struct {
		kind  kind
		names map[string]string
	}{{kindWith, spec.With}, {kindParameter, spec.Parameters}} {
		for name := range given.names {
			if _, taken := v.kinds[name]; taken || !namePattern.MatchString(name) {
				return nil, model.Invalidf("{%s} is taken or is not a name: choose another, of letters, digits, - and _", name)
			}
			v.kinds[name] = given.kind
		}
	}
	if spec.UploadTo == "" {
		delete(v.kinds, "out")
	}
	return v, nil
}

// learn adds a list's columns, which give way to every other name.
func (v *vocabulary) learn(columns []string) {
	v.complete, v.columns = true, columns
	for _, column := range columns {
		if _, taken := v.kinds[column]; !taken {
			v.kinds[column] = kindColumn
		}
	}
}

var (
	namePattern = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)
	// Braces after $ belong to a shell or to Perl, and those after \ are escaped.
	bracesPattern = regexp.MustCompile(`\{\{[^{}\n]*\}\}|[$\\]\{|\{[^{}\n]*\}`)
)

func (v *vocabulary) scan(written string) (text, error) {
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
		p, known := v.lookUp(inner)
		var miss error
		if !known {
			miss = v.nearMiss(inner)
		}
		switch {
		case !known && miss == nil:
			continue
		case strings.HasPrefix(braces, "{{"):
			p = part{written: "{" + inner + "}"}
		case miss != nil:
			return nil, miss
		}
		t = append(t, part{written: written[done:span[0]]}, p)
		done = span[1]
	}
	return append(t, part{written: written[done:]}), nil
}

func (v *vocabulary) lookUp(inner string) (part, bool) {
	for _, modifier := range slices.Concat([]string{""}, modifiers) {
		name, fits := strings.CutSuffix(inner, modifier)
		if !fits {
			continue
		}
		p := part{written: "{" + inner + "}", name: name, modifier: modifier}
		if n, err := strconv.Atoi(name); err == nil && n > 0 && strconv.Itoa(n) == name {
			p.kind, p.position = kindInput, n
			return p, true
		}
		if p.kind = v.kinds[name]; p.kind != kindLiteral {
			return p, true
		}
		alike := slices.DeleteFunc(slices.Clone(v.columns), func(column string) bool { return !strings.EqualFold(column, name) })
		if len(alike) == 1 && v.kinds[alike[0]] == kindColumn {
			p.kind, p.name = kindColumn, alike[0]
			return p, true
		}
	}
	return part{}, false
}

// nearMiss explains braces that were probably meant as a placeholder, and returns nil for all others.
func (v *vocabulary) nearMiss(inner string) error {
	var advice string
	if meant, found := v.meant(inner); found {
		advice = fmt.Sprintf("did you mean {%s}?", meant)
	} else if v.complete && strings.TrimRight(inner, "/.") == "out" {
		advice = "it needs --upload-to."
	} else if name := strings.TrimRight(inner, "/."); len(v.columns) > 0 && namePattern.MatchString(name) && !slices.Contains(awkStatements, name) {
		advice = fmt.Sprintf("the list's columns are %q.", v.columns)
	} else {
		return nil
	}
	return model.Invalidf("{%s} is not a placeholder: %s To pass those braces on, write {{%[1]s}}", inner, advice)
}

var awkStatements = []string{"print", "next", "nextfile", "exit", "getline", "break", "continue"}

var slips = strings.NewReplacer(" ", "", `\`, "/", "./", "/.", "..", ".")

func (v *vocabulary) meant(inner string) (string, bool) {
	tidy := slips.Replace(inner)
	name := strings.TrimRight(tidy, "/.")
	modifier := tidy[len(name):]
	if name == "0" {
		return "1" + modifier, true
	}
	if _, known := v.lookUp(tidy); known && (v.complete || !namePattern.MatchString(name)) {
		return tidy, true
	}
	if !v.complete || !namePattern.MatchString(name) {
		return "", false
	}
	for _, known := range slices.Sorted(maps.Keys(v.kinds)) {
		// Almost any short word is one slip from some name of one or two letters.
		if strings.EqualFold(name, known) || len(known) > 2 && oneSlipApart(strings.ToLower(name), strings.ToLower(known)) {
			return known + modifier, true
		}
	}
	return "", false
}

// oneSlipApart says whether a and b differ by no more than one letter, or by two that are swapped.
func oneSlipApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}
