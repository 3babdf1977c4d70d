package trace

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

// maxTitleLines is how many lines may stand above the header.
const maxTitleLines = 100

var (
	timeColumn = regexp.MustCompile(`(?i)^(|t|#|index|row|time|timestamp|date|datetime|seconds|epoch)$`)
	// A line that starts like a sample is a row, and never a header.
	startsLikeSample = regexp.MustCompile(`(?i)^[" ]*([-+−~<>≈]? ?[.,]?\pN|#\w+[/!?]|-?(inf|nan|n/?a|null|none|error)\b)`)
	// So is a lone cell that has no letter or ends in a number, if the line directly above it can be the header.
	endsLikeSample = regexp.MustCompile(`^\PL*$|\s\pN+([.,]\pN+)?"?$`)
)

// A layout says where in a line the sample is.
type layout struct {
	delimiter     rune
	column, width int
}

// cell returns the text of a row's sample.
func (l layout) cell(row line) (string, error) {
	cells := split(row.text, l.delimiter)
	switch {
	case len(cells) > l.width && l.width == 1 && l.delimiter == ',':
		return row.text, nil // The comma is part of the number.
	case len(cells) > l.width:
		return "", fmt.Errorf("line %d has %d cells where %d were expected: quote any cell that holds %q",
			row.number, len(cells), l.width, l.delimiter)
	case len(cells) <= l.column || cells[l.column] == "":
		return "", fmt.Errorf("line %d has no sample: fill it in, or remove the line", row.number)
	case l.column > 0 && strings.EqualFold(cells[0], "total"):
		return "", fmt.Errorf("line %d is a total, not a sample: remove it", row.number)
	}
	return cells[l.column], nil
}

// findLayout takes a table's first lines, and returns its layout and those of them that lie below the header.
func findLayout(lines []line, column string) (layout, []line, error) {
	head := lines[:min(len(lines), maxTitleLines+1)]
	isWanted := func(name string) bool { return strings.EqualFold(name, cmp.Or(column, "value")) }
	for i, header := range head {
		l, names := layoutOf(header)
		l.column = slices.IndexFunc(names, isWanted)
		if l.column >= 0 && i+1 < len(lines) {
			return l, lines[i+1:], nil
		}
	}

	first := firstRow(head)
	if first < 0 {
		return layout{}, nil, fmt.Errorf("it holds no numbers: a trace has one sample a line, "+
			"under a header such as value, and at most %d lines of title", maxTitleLines)
	}
	rows := lines[first:]
	l, names := layoutOf(head[max(0, first-1)])
	switch {
	case first == 0 && (l.width > 1 || column != ""):
		return l, nil, errors.New("it has no header: add a first line that names the columns, and call the samples value")
	case column != "":
		return l, nil, model.FieldErrorf("column", "no column is named %q: there are %q", column, names)
	case l.width == 1:
		return l, rows, nil
	}
	numeric := numericColumns(names, rows, l.delimiter)
	if len(numeric) != 1 {
		return l, nil, model.FieldErrorf("column", "the samples could be in any of the columns %q: name one with `column`", names)
	}
	l.column = numeric[0]
	return l, rows, nil
}

// firstRow returns the index of the first line below the header, or -1 if no line holds a number.
// That row's sample may be bad, and it must then be refused rather than taken for a header.
func firstRow(head []line) int {
	first := slices.IndexFunc(head, func(l line) bool {
		_, cells := layoutOf(l)
		return slices.ContainsFunc(cells, isNumber)
	})
	for ; first > 0; first-- {
		above := head[first-1]
		_, cells := layoutOf(above)
		loneCellUnderHeader := len(cells) <= 1 && first > 1 && head[first-2].number == above.number-1
		isRow := startsLikeSample.MatchString(above.text) || loneCellUnderHeader && endsLikeSample.MatchString(above.text)
		if !isRow {
			break
		}
	}
	return first
}

// numericColumns returns the columns, other than those of times, in which at least half of the rows have a number.
func numericColumns(names []string, rows []line, delimiter rune) (columns []int) {
	counts := make([]int, len(names))
	for _, row := range rows {
		for i, cell := range split(row.text, delimiter) {
			if i < len(names) && isNumber(cell) {
				counts[i]++
			}
		}
	}
	for i, name := range names {
		if 2*counts[i] >= len(rows) && !timeColumn.MatchString(name) {
			columns = append(columns, i)
		}
	}
	return columns
}

// layoutOf returns a line's cells, and the layout that it would have as a header.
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
		r.Comma = delimiter
		r.LazyQuotes = true
		r.TrimLeadingSpace = delimiter != '\t'
		cells, _ = r.Read() // With lazy quotes, any line can be read.
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
