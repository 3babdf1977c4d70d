package lists

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const notUTF8 = "it is not in UTF-8: save the list as UTF-8, which a spreadsheet calls CSV UTF-8"

// A table is the state of reading CSV or TSV under a header.
type table struct {
	*header
	columns      map[string][]int // by meaning
	named, facts []string
	ena          bool
	written      bool // by a Writer, which guards cells against spreadsheets
}

// unnamed says whether a column is no placeholder.
func (t *table) unnamed(name string) bool {
	return name == "" || name == pathColumn || name == keyColumn || name == causeColumn
}

func (t *table) next(in *lines) (Row, error) {
	for {
		l, err := in.next()
		if err != nil {
			return Row{}, err
		}
		text := trim(l.text)
		switch {
		case blank(text):
			continue
		case text[0] == '#':
			if t.columns["url"][0] == 0 || !t.hasLocation(splitLine(l.text, t.delimiter)) {
				continue
			}
			return rejectf(l, "it could be a comment or a row: delete it, or put its first cell in quotes"), nil
		case len(t.cells) == 1 && !strings.EqualFold(strings.Trim(text, `"`), t.cells[0]):
			// With one column, a comma is part of the name.
			return t.lone(l, text), nil
		}
		cells, err := readCells(in, l, t.delimiter, t.hasLocation)
		if err != nil {
			return Row{}, err
		}
		// Reports that were joined end to end repeat the header, perhaps in another order.
		if !t.hasLocation(cells) {
			if h := findHeader(l, t.mapping); h != nil {
				next, err := newTable(h)
				if err != nil {
					return Row{}, err
				}
				*t = *next
				continue
			}
		}
		return t.row(l, cells), nil
	}
}

func (t *table) hasLocation(cells []string) bool {
	i := t.columns["url"][0]
	return i < len(cells) && strings.ContainsAny(cells[i], "/.") && cells[i] != t.cells[i]
}

func (t *table) lone(l line, text string) Row {
	row := plainRow(l, text)
	if t.ena && len(row.Files) == 1 {
		return t.row(l, row.Files[0].Locations[:1])
	}
	if row.Problem == "" {
		row.Columns = map[string]string{t.cells[0]: redact(row.Files[0].Locations[0])}
	}
	return row
}

func (t *table) row(l line, cells []string) Row {
	for i, cell := range cells {
		switch {
		case !utf8.ValidString(cell):
			return rejectf(l, notUTF8)
		case i >= len(t.cells) && cell != "":
			return rejectf(l, "it has %d cells and the header has %d: put quotes round a cell that holds %q", len(cells), len(t.cells), t.delimiter)
		case t.written:
			cells[i] = unguard(cell)
		}
	}
	// Spreadsheets leave out empty cells at the end of a row.
	cells = append(cells, make([]string, max(0, len(t.cells)-len(cells)))...)
	row := Row{Line: l.number, Ordered: len(t.columns["url"]) > 1 || t.written, Key: t.cell(cells, "key", 0)}
	gap := false
	for n := range t.columns["url"] {
		files, err := t.files(cells, n)
		if err != nil {
			return rejectf(l, "%v", err)
		}
		if gap && files != nil {
			return rejectf(l, "its %s is empty, so a later file would take that one's place: fill it in", t.name("url", n-1))
		}
		row.Files, gap = append(row.Files, files...), files == nil
	}
	if row.Files == nil {
		return rejectf(l, "%s", t.whyEmpty(cells))
	}
	row.Columns = make(map[string]string, len(t.named))
	for i, name := range t.cells {
		if !t.unnamed(name) {
			row.Columns[name] = cells[i]
			if strings.Contains(cells[i], "://") || slices.Contains(t.columns["url"], i) {
				row.Columns[name] = redact(cells[i])
			}
		}
	}
	return row
}

// cell is the row's text in the nth column of a meaning, if there is one.
func (t *table) cell(cells []string, meaning string, n int) string {
	if columns := t.columns[meaning]; n < len(columns) {
		return cells[columns[n]]
	}
	return ""
}

func (t *table) name(meaning string, n int) string { return t.cell(t.cells, meaning, n) }

func (t *table) whyEmpty(cells []string) string {
	why := fmt.Sprintf("it names no file, as its %s is empty", t.name("url", 0))
	if t.written {
		return why + ", having failed with: " + cells[t.index(causeColumn)]
	}
	for _, set := range enaSets {
		if i := t.index(set + "_ftp"); t.ena && i >= 0 && cells[i] != "" {
			return fmt.Sprintf("%s: remove the row, or take another set with --column url=%s", why, t.cells[i])
		}
	}
	return why + ": fill it in, or remove the row"
}
