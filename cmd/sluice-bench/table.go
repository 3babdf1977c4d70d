package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
)

// A column is a heading, and the format of the numbers under it.
type column struct{ heading, format string }

var (
	secondsColumn    = column{"Seconds", "%.2f"}
	cpuColumn        = column{"CPU seconds", "%.2f"}
	memoryColumn     = column{"Memory, MB", "%.0f"}
	diskColumn       = column{"Peak disk, MB", "%.0f"}
	overLocalColumn  = column{"Over local files", "%.2f"}
	taskRateColumn   = column{"Tasks a second", "%.0f"}
	cpuPerTaskColumn = column{"CPU a task, µs", "%.0f"}
)

func megabytes(size model.Bytes) float64   { return float64(size) / 1e6 }
func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// A table collects the results of repeated runs. It prints them as Markdown, with the median and the range in each cell.
type table struct {
	title string
	// Rows and columns are in the order in which they were first used.
	rows    []string
	columns []column
	cells   map[cellKey]*cell
}

type cellKey struct {
	row    string
	column column
}

type cell struct {
	values []float64
	// note is printed in place of the values.
	note string
}

func newTable(format string, args ...any) *table {
	return &table{title: fmt.Sprintf(format, args...), cells: map[cellKey]*cell{}}
}

func (t *table) cell(row string, c column) *cell {
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	if !slices.Contains(t.columns, c) {
		t.columns = append(t.columns, c)
	}
	key := cellKey{row, c}
	if t.cells[key] == nil {
		t.cells[key] = new(cell)
	}
	return t.cells[key]
}

// add records the result of one run.
func (t *table) add(row string, c column, value float64) {
	cell := t.cell(row, c)
	cell.values = append(cell.values, value)
}

// note puts words in a cell, such as why it has no result.
func (t *table) note(row string, c column, text string) {
	t.cell(row, c).note = strings.Join(strings.Fields(text), " ")
}

func (t *table) print(out io.Writer) {
	printRow := func(cells []string) { fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | ")) }
	fmt.Fprintf(out, "%s\n\n", t.title)
	headings := []string{""}
	for _, c := range t.columns {
		headings = append(headings, c.heading)
	}
	printRow(headings)
	fmt.Fprintf(out, "|%s\n", strings.Repeat("---|", len(headings)))
	for _, row := range t.rows {
		cells := []string{row}
		for _, c := range t.columns {
			cells = append(cells, t.cells[cellKey{row, c}].text(c.format))
		}
		printRow(cells)
	}
	fmt.Fprintln(out)
}

// text leaves out the range if all the runs agree to the digits that are printed.
func (c *cell) text(format string) string {
	if c == nil {
		return ""
	}
	if c.note != "" {
		return c.note
	}
	least := fmt.Sprintf(format, slices.Min(c.values))
	most := fmt.Sprintf(format, slices.Max(c.values))
	if least == most {
		return least
	}
	return fmt.Sprintf(format+" (%s to %s)", median(c.values), least, most)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
