// Package trace reads a series of measurements from one column of a table.
package trace

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// MaxSamples is nearly two months at 1 Hz.
const MaxSamples = 5_000_000

// maxTitle is how many lines may stand above the header.
const maxTitle = 100

var (
	timeName = regexp.MustCompile(`(?i)^(|t|#|index|row|time|timestamp|date|datetime|seconds|epoch)$`)
	// A line that starts like this is a row with a bad sample, and no header.
	rowStart = regexp.MustCompile(`(?i)^[" ]*(\pN|#\w+[/!?]|-?(inf|nan|n/?a|null)\b)`)
)

// A layout says where in a line the sample is.
type layout struct {
	delimiter     rune
	column, width int
}

// Read returns the samples in the named column. With no name it takes the
// column called value, or else the only one that holds numbers and not times.
func Read(in io.Reader, name string) ([]float64, error) {
	source := newLines(in)
	var head []line
	for len(head) <= maxTitle+1 && source.next() {
		head = append(head, source.line)
	}
	at, head, err := findSamples(head, name)
	if err = cmp.Or(source.err(), err); err != nil {
		return nil, err
	}
	var numbers column
	for count := 1; len(head) > 0 || source.next(); count++ {
		l := source.line
		if len(head) > 0 {
			l, head = head[0], head[1:]
		}
		if count > MaxSamples {
			return nil, fmt.Errorf("it has more than %d samples: split it, or thin it out", MaxSamples)
		}
		if l.text, err = at.cell(l); err != nil {
			return nil, err
		}
		if !numbers.add(l) {
			break
		}
	}
	if err := source.err(); err != nil {
		return nil, err
	}
	return numbers.samples()
}

func (at layout) cell(l line) (string, error) {
	switch cells := split(l.text, at.delimiter); {
	case len(cells) > at.width && at.width == 1 && at.delimiter == ',':
		return l.text, nil // the comma is part of the number
	case len(cells) > at.width:
		return "", fmt.Errorf("line %d has %d cells where %d were expected: quote any cell that holds %q", l.number, len(cells), at.width, at.delimiter)
	case len(cells) <= at.column || cells[at.column] == "":
		return "", fmt.Errorf("line %d has no sample: fill it in, or remove the line", l.number)
	case at.column > 0 && strings.EqualFold(cells[0], "total"):
		return "", fmt.Errorf("line %d is a total, not a sample: remove it", l.number)
	default:
		return cells[at.column], nil
	}
}

// findSamples returns the lines below any title and header.
func findSamples(lines []line, column string) (layout, []line, error) {
	head := lines[:min(len(lines), maxTitle+1)]
	for i, l := range head {
		at, names := layoutOf(l)
		at.column = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, cmp.Or(column, "value")) })
		if at.column >= 0 && i+1 < len(lines) {
			return at, lines[i+1:], nil
		}
	}
	first := slices.IndexFunc(head, func(l line) bool {
		_, cells := layoutOf(l)
		return slices.ContainsFunc(cells, isNumber)
	})
	if first < 0 {
		return layout{}, nil, fmt.Errorf("it holds no numbers: a trace has one sample a line, under a header such as value, and at most %d lines of title", maxTitle)
	}
	sound := head[first]
	for first > 0 && rowStart.MatchString(head[first-1].text) {
		first--
	}
	at, names := layoutOf(head[max(0, first-1)])
	switch {
	case first == 0 && (at.width > 1 || column != ""):
		return at, nil, errors.New("it has no header: add a first line that names the columns, and call the samples value")
	case column != "":
		return at, nil, fmt.Errorf("no column is named %q: there are %q", column, names)
	case at.width == 1:
		return at, lines[first:], nil
	}
	var numeric []string
	for i, cell := range split(sound.text, at.delimiter) {
		if i < len(names) && isNumber(cell) && !timeName.MatchString(names[i]) {
			numeric, at.column = append(numeric, names[i]), i
		}
	}
	if len(numeric) != 1 {
		return at, nil, fmt.Errorf("the samples could be in any of the columns %q: name one with --column", names)
	}
	return at, lines[first:], nil
}

func layoutOf(l line) (layout, []string) {
	delimiter := ','
	if i := strings.IndexAny(l.text, "\t;|"); i >= 0 {
		delimiter = rune(l.text[i])
	}
	cells := split(l.text, delimiter)
	return layout{delimiter: delimiter, width: len(cells)}, cells
}

// split returns a line's cells, less any empty ones at its end.
func split(text string, delimiter rune) []string {
	cells := strings.Split(text, string(delimiter))
	if strings.Contains(text, `"`) {
		r := csv.NewReader(strings.NewReader(text))
		r.Comma, r.LazyQuotes, r.TrimLeadingSpace = delimiter, true, delimiter != '\t'
		cells, _ = r.Read() // with lazy quotes, any line can be read
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
