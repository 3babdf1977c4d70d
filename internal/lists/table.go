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
	format Format
	// fromWriter says that a Writer made it, and so escaped its cells against spreadsheets.
	fromWriter bool

	// columns has the columns that were named or mapped, by meaning.
	columns map[string][]int
	// inferred has more columns for each url column. They are not counted as metadata,
	// because a task is known by its other columns, and that must not change between releases.
	inferred   [][]inferredColumn
	describers map[int][]columnDescriber // by url column; filled in on first use

	placeholders []string
	metadata     []string
}

func (t *table) next(in *lines) (Row, error) {
	for {
		l, err := in.next()
		if err != nil {
			return Row{}, err
		}
		text := trim(l.text)
		switch {
		case isBlank(text):
			continue
		case text[0] == '#':
			if t.columns["url"][0] == 0 || !t.hasLocation(splitLine(l.text, t.delimiter)) {
				continue
			}
			return rejectf(l, "it could be a comment or a row: delete it, or put its first cell in quotes"), nil
		case len(t.cells) == 1 && !strings.EqualFold(strings.Trim(text, `"`), t.cells[0]):
			return t.singleColumnRow(l, text), nil
		}
		cells, err := readCells(in, l, t.delimiter, t.hasLocation)
		if err != nil {
			return Row{}, err
		}
		if t.hasLocation(cells) {
			return t.row(l, cells), nil
		}
		// Reports that were joined end to end repeat the header, perhaps in another order.
		h := findHeader(l, t.mapping)
		if h == nil && t.format == SampleSheet {
			h = findSampleSheet(l, in, t.mapping)
		}
		if h == nil {
			return t.row(l, cells), nil
		}
		next, err := newTable(h)
		if err != nil {
			return Row{}, err
		}
		*t = *next
	}
}

// hasLocation says whether some cells look like a row, and not like a header or the rest of a quoted cell.
func (t *table) hasLocation(cells []string) bool {
	i := t.columns["url"][0]
	return i < len(cells) && strings.ContainsAny(cells[i], "/.") && cells[i] != t.cells[i]
}

// singleColumnRow reads a row of a table with one column, in which a comma is part of the name.
func (t *table) singleColumnRow(l line, text string) Row {
	row := plainRow(l, text)
	if row.Problem != "" {
		return row
	}
	location := row.Files[0].Locations[0]
	if t.format == ENA && len(row.Files) == 1 {
		return t.row(l, []string{location})
	}
	row.Columns = map[string]string{t.cells[0]: redact(location)}
	for i := range row.Files {
		row.Files[i].Role.Column = t.fileColumnName(0)
	}
	return row
}

func (t *table) row(l line, cells []string) Row {
	for i, cell := range cells {
		switch {
		case !utf8.ValidString(cell):
			return rejectf(l, notUTF8)
		case i >= len(t.cells) && cell != "":
			return rejectf(l, "it has %d cells and the header has %d: put quotes round a cell that holds %q",
				len(cells), len(t.cells), t.delimiter)
		case t.fromWriter:
			cells[i] = unescapeFormula(cell)
		}
	}
	// Spreadsheets leave out empty cells at the end of a row.
	cells = append(cells, make([]string, max(0, len(t.cells)-len(cells)))...)
	row := Row{Line: l.number, Ordered: len(t.columns["url"]) > 1 || t.fromWriter, Key: t.cell(cells, "key", 0)}
	afterEmpty := false
	for n := range t.columns["url"] {
		files, err := t.files(cells, n)
		if err != nil {
			return rejectf(l, "%v", err)
		}
		// A sample sheet may have reads in one row and an alignment in the next, but no second mate alone.
		needsPrevious := t.format != SampleSheet || strings.HasSuffix(t.name("url", n), "2")
		if afterEmpty && files != nil && needsPrevious {
			return rejectf(l, "its %s is empty, so a later file would take that one's place: fill it in", t.name("url", n-1))
		}
		row.Files = append(row.Files, files...)
		afterEmpty = files == nil
	}
	if row.Files == nil {
		return rejectf(l, "%s", t.whyEmpty(cells))
	}
	row.Columns = t.shownCells(cells)
	return row
}

// shownCells returns a row's cells by name, without their secrets.
func (t *table) shownCells(cells []string) map[string]string {
	shown := make(map[string]string, len(t.placeholders))
	for i, name := range t.cells {
		switch {
		case isReserved(name):
		case strings.Contains(cells[i], "://") || slices.Contains(t.columns["url"], i):
			shown[name] = redact(cells[i])
		default:
			shown[name] = cells[i]
		}
	}
	return shown
}

// column returns the nth column of a meaning, or noColumn.
func (t *table) column(meaning string, n int) int {
	if columns := t.columns[meaning]; n < len(columns) {
		return columns[n]
	}
	return noColumn
}

// cell is the row's text in the nth column of a meaning, if there is one.
func (t *table) cell(cells []string, meaning string, n int) string {
	if i := t.column(meaning, n); i != noColumn {
		return cells[i]
	}
	return ""
}

func (t *table) name(meaning string, n int) string { return t.cell(t.cells, meaning, n) }

// fileColumnName is the placeholder that stands for the files of the nth url column.
// There is none for a column called url, since {url} is always the URL.
func (t *table) fileColumnName(n int) string {
	if name := t.name("url", n); !strings.EqualFold(name, "url") {
		return name
	}
	return ""
}

func (t *table) whyEmpty(cells []string) string {
	why := fmt.Sprintf("it names no file, as its %s is empty", t.name("url", 0))
	if t.fromWriter {
		return why + ", having failed with: " + cells[t.index(causeColumn)]
	}
	for _, set := range enaSets {
		if i := t.index(set + "_ftp"); t.format == ENA && i != noColumn && cells[i] != "" {
			// Changing the column for the whole list would drop the files of the other rows.
			return fmt.Sprintf("%s: move it to a list of its own, and run that with `columns: url=%s`", why, t.cells[i])
		}
	}
	return why + ": fill it in, or remove the row"
}
