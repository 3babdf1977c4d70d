// Package trace reads a series of measurements from one column of a table.
package trace

import (
	"cmp"
	"fmt"
	"io"
)

// MaxSamples is nearly two months at 1 Hz.
const MaxSamples = 5_000_000

// Read returns the samples in the named column. With no name it takes the
// column called value, or else the only one that holds numbers and not times.
func Read(in io.Reader, name string) ([]float64, error) {
	lines := newLineReader(in)
	var head []line
	for len(head) <= maxTitleLines+1 && lines.next() {
		head = append(head, lines.line)
	}
	layout, rows, err := findLayout(head, name)
	if err = cmp.Or(lines.err(), err); err != nil {
		return nil, err
	}

	var numbers column
	for count := 1; len(rows) > 0 || lines.next(); count++ {
		if count > MaxSamples {
			return nil, fmt.Errorf("it has more than %d samples: split it, or thin it out", MaxSamples)
		}
		row := lines.line
		if len(rows) > 0 {
			row = rows[0]
			rows = rows[1:]
		}
		cell, err := layout.cell(row)
		if err != nil {
			return nil, err
		}
		if !numbers.add(line{number: row.number, text: cell}) {
			break
		}
	}
	if err := lines.err(); err != nil {
		return nil, err
	}
	return numbers.samples()
}
