package lists

import (
	"cmp"
	"slices"
	"strings"
)

// adviceRows is how many rows are searched for the columns that hold files.
// A column may be empty in the first rows, as the second mate is for single reads.
const adviceRows = 100_000

// refuseUnknownTable keeps a table with no known url column from being read as a list of odd paths.
func (r *Reader) refuseUnknownTable(head []headLine) error {
	h, rows := r.findUnknownHeader(head)
	if h == nil {
		return nil
	}
	if slices.ContainsFunc(h.cells, IsURL) {
		return h.errorf("it has columns but no header: add a first line that names them, with url among them")
	}
	r.lines.unread(linesOf(rows)...)
	count := adviceRows
	if r.options.Live && r.lines.err == nil {
		count = len(rows)
	}
	advice := "`columns: url=NAME` or, if each whole line is a path, add a first line that says url"
	if names := h.likelyFileColumns(r.lines, count); names != nil {
		advice = "`columns: url=" + strings.Join(names, ",") + "`"
	}
	return h.errorf("no column is named %s in %s: say which has the files with %s",
		cmp.Or(r.options.Columns["url"], "url"), h.quoteNames(), advice)
}

// findUnknownHeader returns the first line that has as many cells as the last, and the lines after it.
func (r *Reader) findUnknownHeader(head []headLine) (*header, []headLine) {
	if len(head) == 0 {
		return nil, nil
	}
	for _, delimiter := range []byte(delimiters) {
		width := len(splitLine(head[len(head)-1].text, delimiter))
		for i, l := range head {
			cells := splitLine(l.text, delimiter)
			if len(cells) != width || countNonEmpty(cells) < 2 {
				continue
			}
			// In a list of URLs, a comment with a comma in it is only a comment.
			mayBeHeader := r.Format != URLs || delimiter == '\t' && !IsURL(cells[1])
			names := splitLine(l.comment.text, delimiter)
			if mayBeHeader && len(names) == width && slices.ContainsFunc(cells, IsURL) {
				return &header{line: l.comment, delimiter: delimiter, cells: names}, head[i:]
			}
			if i < len(head)-1 {
				return &header{line: l.line, delimiter: delimiter, cells: cells}, head[i+1:]
			}
		}
	}
	return nil, nil
}

func countNonEmpty(cells []string) int {
	count := 0
	for _, cell := range cells {
		if cell != "" {
			count++
		}
	}
	return count
}

// likelyFileColumns names every column that holds a URL in one of the next rows or,
// failing those, a file's name. A column that only has copies of other columns' files is left out.
func (h *header) likelyFileColumns(in *lines, rows int) []string {
	hasURL, hasName := make([]bool, len(h.cells)), make([]bool, len(h.cells))
	for range rows {
		l, err := in.nextContent()
		if err != nil {
			break
		}
		cells := splitLine(l.text, h.delimiter)
		seen := map[string]bool{}
		for i, cell := range cells[:min(len(cells), len(h.cells))] {
			name := baseName(cell)
			isCopy := HasExtension(name) && seen[name] && !isNumbered(h.cells[i])
			hasName[i] = hasName[i] || HasExtension(name)
			if IsURL(cell) && !isCopy {
				hasURL[i] = true
				seen[name] = true
			}
		}
	}
	if !slices.Contains(hasURL, true) {
		hasURL = hasName
	}
	var names []string
	for i, name := range h.cells {
		if hasURL[i] {
			names = append(names, name)
		}
	}
	return names
}

// isNumbered says whether a column is one of a series, such as read1 and read2, and so is no copy of another.
func isNumbered(name string) bool { return strings.TrimRight(name, "0123456789") != name }
