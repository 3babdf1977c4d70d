package app

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
)

// grammar lists the attributes and children that each element may have.
var grammar = map[string]struct{ attributes, children string }{
	"application": {"name adaptation checkpoint", "setting node dataset stage"},
	"setting":     {"name default", ""},
	"node":        {"name cpus memory hosts", ""},
	"dataset":     {"name url records rate deadline", ""},
	"stage":       {"name builtin copies node rate timeout", "input set parameter program filter python"},
	"input":       {"from output link", ""},
	"set":         {"name value", ""},
	"parameter":   {"name min max initial higher relieves value", ""},
	"program":     {"command src sha256 folder", "arg"},
	"filter":      {"command src sha256 folder", "arg"},
	"python":      {"src function command sha256 folder", ""},
	"arg":         {"", ""},
}

// maxExpanded bounds the text that settings expand to, which defaults that refer to each other could double without end.
const maxExpanded = 8 << 20

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$`)
	reference   = regexp.MustCompile(`\$?\$\{([^}]*)\}`)
)

// An attributeReader turns attributes into values. It keeps the first error, so that its callers need not check each one.
type attributeReader struct {
	app      *App
	settings map[string]string
	expanded int // bytes that settings have expanded to so far
	err      error
}

func (r *attributeReader) fail(e *element, format string, args ...any) {
	if r.err == nil {
		r.err = r.app.Errorf(e.line, format, args...)
	}
}

// failAttribute reports a wrong value, and the setting that it came from.
func (r *attributeReader) failAttribute(e *element, attribute string, cause error) {
	if setting := e.setting(attribute); setting != "" {
		attribute = "the setting " + setting
	}
	r.fail(e, "%s: %w", attribute, cause)
}

// setting names the first setting that an attribute refers to, if any.
func (e *element) setting(attribute string) string {
	if match := reference.FindStringSubmatch(e.attributes[attribute]); match != nil {
		return match[1]
	}
	return ""
}

// checkGrammar refuses anything that would otherwise be ignored.
func (r *attributeReader) checkGrammar(e *element) {
	attributes := strings.Fields(grammar[e.name].attributes)
	children := strings.Fields(grammar[e.name].children)
	for _, name := range slices.Sorted(maps.Keys(e.attributes)) {
		if !slices.Contains(attributes, name) {
			r.fail(e, "<%s> has no attribute %q; it takes %s", e.name, name, list(attributes))
		}
	}
	if text := bytes.TrimSpace(e.text); e.name != "arg" && len(text) > 0 {
		r.fail(e, "<%s> holds the text %.40q: make it an attribute or a <!-- comment -->", e.name, text)
	}
	for _, child := range e.children {
		if !slices.Contains(children, child.name) {
			r.fail(child, "<%s> cannot hold <%s>; it takes %s", e.name, child.name, list(children))
			return
		}
		r.checkGrammar(child)
	}
}

func list(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

// expand fills in each ${setting}. What a setting holds is never expanded again.
func (r *attributeReader) expand(e *element, text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		value, declared := r.settings[match[2:len(match)-1]]
		if !declared {
			r.fail(e, "%s is not a setting: declare it with <setting>, or write $%[1]s for the text itself", match)
		}
		r.expanded += len(value)
		if r.expanded > maxExpanded {
			r.fail(e, "the settings come to more than %dMiB where they are used: put long text in a file", maxExpanded>>20)
			return ""
		}
		return value
	})
}

// text returns an attribute. One that is empty is the same as one left out.
func (r *attributeReader) text(e *element, attribute string) string {
	return strings.TrimSpace(r.expand(e, e.attributes[attribute]))
}

func (r *attributeReader) required(e *element, attribute string) string {
	text := r.text(e, attribute)
	if text == "" {
		r.fail(e, `<%s> needs %s="…"`, e.name, attribute)
	}
	return text
}

// name returns the element's name, which must not be among those taken.
func (r *attributeReader) name(e *element, taken map[string]bool) string {
	name := r.required(e, "name")
	if !namePattern.MatchString(name) {
		r.fail(e, "%q cannot be a name: use up to 64 letters, digits, dashes and underscores", name)
	}
	if taken[name] {
		r.fail(e, "the name %q is taken: choose another", name)
	}
	taken[name] = true
	return name
}

// choice returns one of the given words, or "" if the attribute is left out.
func (r *attributeReader) choice(e *element, attribute string, words ...string) string {
	text := r.text(e, attribute)
	if text != "" && !slices.Contains(words, text) {
		r.failAttribute(e, attribute, fmt.Errorf("%q is not one of %s", text, list(words)))
	}
	return text
}

// optional parses an attribute, or returns the fallback if it is left out.
func optional[T any](r *attributeReader, e *element, attribute string, fallback T, parse func(string) (T, error)) T {
	text := r.text(e, attribute)
	if text == "" {
		return fallback
	}
	value, err := parse(text)
	if err != nil {
		r.failAttribute(e, attribute, err)
		return fallback
	}
	return value
}

func parseNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(math.Abs(n) <= 1e15) {
		return 0, fmt.Errorf("%q is not a number such as 100 or 0.25", text)
	}
	return n, nil
}

func countUpTo(limit int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > limit {
			return 0, fmt.Errorf("%q is not a whole number from 1 to %d", text, limit)
		}
		return n, nil
	}
}

func parseSize(text string) (int64, error) { return aboveZero(text, model.ParseBytes) }

func parseRate(text string) (float64, error) {
	n, err := aboveZero(text, model.ParseRate)
	return float64(n), err
}

func aboveZero(text string, parse func(string) (model.Bytes, error)) (int64, error) {
	n, err := parse(text)
	if err == nil && n == 0 {
		err = fmt.Errorf("%q is nothing: give more, or leave it out", text)
	}
	return int64(n), err
}

func parseDuration(text string) (time.Duration, error) {
	var d model.Duration
	err := d.UnmarshalText([]byte(text))
	if err == nil && d == 0 {
		err = fmt.Errorf("%q is no time: give more, or leave it out", text)
	}
	return d.Std(), err
}
