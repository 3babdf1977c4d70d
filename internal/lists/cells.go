package lists

import (
	"errors"
	"strings"
)

const delimiters = "\t,;|"

// splitCells cuts a row into trimmed cells. If the row stops inside a quoted
// cell, that cell is left out and open is true.
//
// Package encoding/csv will not do: it refuses spaces after a closing quote and
// quotes in the middle of a cell, and its lax mode lets a stray quote swallow rows.
func splitCells(text string, delimiter byte) (cells []string, open bool) {
	for {
		cell, rest, more, open := cutCell(text, delimiter)
		if open {
			return cells, true
		}
		cells = append(cells, trim(cell))
		if !more {
			return cells, false
		}
		text = rest
	}
}

func cutCell(text string, delimiter byte) (cell, rest string, more, open bool) {
	cell, rest, more = cutAt(text, delimiter)
	quote := strings.IndexByte(cell, '"')
	if quote < 0 || trim(cell[:quote]) != "" {
		return cell, rest, more, false
	}
	quoted := text[quote+1:]
	end := closingQuote(quoted)
	if end < 0 {
		return "", "", false, true
	}
	if tail, rest, more := cutAt(quoted[end+1:], delimiter); trim(tail) == "" {
		return strings.ReplaceAll(quoted[:end], `""`, `"`), rest, more, false
	}
	// As in `"Big" data`, the quotes are part of the text.
	return cell, rest, more, false
}

func cutAt(text string, delimiter byte) (before, after string, found bool) {
	if i := strings.IndexByte(text, delimiter); i >= 0 {
		return text[:i], text[i+1:], true
	}
	return text, "", false
}

// closingQuote finds the first quote that is not doubled, or returns -1.
func closingQuote(text string) int {
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			if i+1 == len(text) || text[i+1] != '"' {
				return i
			}
			i++
		}
	}
	return -1
}

// splitLine is splitCells for a line that is only being inspected, so that an open quote does not matter.
func splitLine(text string, delimiter byte) []string {
	cells, _ := splitCells(text, delimiter)
	return cells
}

// maxRowLines is how many lines the quoted cells of one row may run over.
const maxRowLines = 1000

// readCells reads the row that begins with first. A line for which isRow holds
// is never taken for the rest of a cell, so that a stray quote swallows no rows.
func readCells(in *lines, first line, delimiter byte, isRow func(cells []string) bool) ([]string, error) {
	cells, open := splitCells(first.text, delimiter)
	if !open {
		return cells, nil
	}
	var text strings.Builder
	text.WriteString(first.text)
	for count := 1; open; count++ {
		l, err := in.next()
		if err != nil && !errors.Is(err, ErrEnd) {
			return nil, err
		}
		text.WriteString("\n" + l.text)
		// The line that closes a first cell has all the other cells, as a row does.
		mayLookWhole := len(cells) == 0 && closingQuote(l.text) >= 0 && strings.Count(first.text, string(delimiter)) == 0
		if count == maxRowLines || text.Len() > int(maxLine) {
			return nil, first.errorf("a quoted cell runs past the limit of %d lines or %s for a row: "+
				"close its quote, or shorten it", maxRowLines, maxLine)
		}
		if errors.Is(err, ErrEnd) || !mayLookWhole && isRow(splitLine(l.text, delimiter)) {
			return nil, first.errorf("a quote opens a cell and is not closed: close it, or remove it")
		}
		if closingQuote(l.text) >= 0 {
			cells, open = splitCells(text.String(), delimiter)
		}
	}
	return cells, nil
}
