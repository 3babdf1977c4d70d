// Package trace reads a series of measurements from one column of a table.
package trace

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSamples is nearly two months at 1 Hz.
const MaxSamples = 5_000_000

// maxTitle is how many lines may stand above the samples.
const maxTitle = 100

var (
	timeName = regexp.MustCompile(`(?i)^(|t|#|index|row|time|timestamp|date|datetime|seconds|epoch)$`)
	// A line that starts like this is a row with a bad sample, and no header.
	rowStart = regexp.MustCompile(`(?i)^[" ]*(\pN|#\w+[/!?]|-?(inf|nan|n/?a|null)\b)`)
)

type line struct {
	number int
	text   string
}

// A layout says where in a line the sample is.
type layout struct {
	delimiter     rune
	column, width int
}

// Read returns the samples in the named column. With no name it takes the
// column called value, or else the only one that holds numbers and not times.
func Read(in io.Reader, column string) ([]float64, error) {
	lines, err := readLines(in)
	if err != nil {
		return nil, err
	}
	at, lines, err := findSamples(lines, column)
	if err != nil {
		return nil, err
	}
	for i, l := range lines {
		cells := split(l.text, at.delimiter)
		switch {
		case len(cells) > at.width && at.width == 1 && at.delimiter == ',':
			continue // the comma is part of the number
		case len(cells) > at.width:
			return nil, fmt.Errorf("line %d has %d cells where %d were expected: quote any cell that holds %q", l.number, len(cells), at.width, at.delimiter)
		case len(cells) <= at.column || cells[at.column] == "":
			return nil, fmt.Errorf("line %d has no sample: fill it in, or remove the line", l.number)
		case at.column > 0 && strings.EqualFold(cells[0], "total"):
			return nil, fmt.Errorf("line %d is a total, not a sample: remove it", l.number)
		}
		lines[i].text = cells[at.column]
	}
	return parseNumbers(lines)
}

// readLines leaves out comments and empty rows.
func readLines(in io.Reader) (lines []line, err error) {
	scanner := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	number := 0
	for scanner.Scan() {
		for text := range strings.SplitSeq(scanner.Text(), "\r") {
			number++
			if strings.Trim(text, ",;\t\" \u00a0\x1a") != "" && !strings.HasPrefix(text, "# ") {
				lines = append(lines, line{number, text})
			}
		}
		if len(lines) > MaxSamples+maxTitle {
			return nil, fmt.Errorf("it has more than %d samples: split it, or thin it out", MaxSamples)
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d is longer than 64 KiB: a trace is text with one sample a line", number+1)
	}
	return lines, scanner.Err()
}

// findSamples returns the lines below any title and header.
func findSamples(lines []line, column string) (layout, []line, error) {
	head := lines[:min(len(lines), maxTitle)]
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
		return layout{}, nil, errors.New("it holds no numbers: a trace has one sample a line, under a header such as value")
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
