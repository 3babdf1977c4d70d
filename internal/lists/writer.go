package lists

import (
	"encoding/csv"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/sluice/sluice/model"
)

// A Writer writes tasks as CSV that Open reads back as the same tasks, less
// any passwords and signatures. No cell is a formula to a spreadsheet.
type Writer struct {
	out     *csv.Writer
	columns []string
}

// NewWriter writes the header. Columns are those of the lists that the tasks came from.
func NewWriter(out io.Writer, columns []string) (*Writer, error) {
	w := &Writer{out: csv.NewWriter(out)}
	names := []string{"url", causeColumn, "size"}
	for _, a := range algorithms {
		names = append(names, string(a))
	}
	names = append(names, "mirror", pathColumn, keyColumn)
	for _, name := range columns {
		if !slices.Contains(names, normalName(name)) {
			w.columns = append(w.columns, name)
		}
	}
	// Without a byte-order mark, Excel takes UTF-8 for a local code page.
	if _, err := io.WriteString(out, "\uFEFF"); err != nil {
		return nil, err
	}
	return w, w.write(append(names, w.columns...))
}

// Write adds a row for a task.
func (w *Writer) Write(t model.TaskRecord) error {
	each := func(value func(model.File) string) string {
		values := make([]string, len(t.Files))
		for i, f := range t.Files {
			values[i] = value(f)
		}
		if !slices.ContainsFunc(values, func(v string) bool { return v != "" }) {
			return ""
		}
		return strings.Join(values, ";")
	}
	cells := []string{
		each(func(f model.File) string { return f.URLs[0].String() }),
		strings.Join(strings.FieldsFunc(strings.ToValidUTF8(t.Cause, "?"), unicode.IsControl), " "),
		each(func(f model.File) string {
			if !f.Declared {
				return ""
			}
			return strconv.FormatInt(int64(f.Size), 10)
		}),
	}
	for _, a := range algorithms {
		// The label stops a spreadsheet from taking a digest for a number.
		cells = append(cells, each(func(f model.File) string {
			if f.Digest.Algorithm() != a {
				return ""
			}
			return string(f.Digest)
		}))
	}
	cells = append(cells, mirrors(t.Files), each(func(f model.File) string { return escapePath(f.Path) }), t.Key)
	for _, name := range w.columns {
		cells = append(cells, t.Columns[name])
	}
	return w.write(cells)
}

// Flush must follow the last Write.
func (w *Writer) Flush() error {
	w.out.Flush()
	return w.out.Error()
}

func (w *Writer) write(cells []string) error {
	for i, cell := range cells {
		if cell != "" && strings.ContainsRune(formulaStarts, rune(cell[0])) {
			cells[i] = "'" + cell
		}
	}
	return w.out.Write(cells)
}

// formulaStarts includes the apostrophe, so that guarding can be undone.
const formulaStarts = "=+-@\t\r'"

func unguard(cell string) string {
	if len(cell) > 1 && cell[0] == '\'' && strings.ContainsRune(formulaStarts, rune(cell[1])) {
		return cell[1:]
	}
	return cell
}

// mirrors lists them in rounds of one for each file. A file that has run out repeats its own URL.
func mirrors(files []model.File) string {
	var urls []string
	for round := 1; slices.ContainsFunc(files, func(f model.File) bool { return len(f.URLs) > round }); round++ {
		for _, f := range files {
			urls = append(urls, f.URLs[round%len(f.URLs)].String())
		}
	}
	return strings.Join(urls, ";")
}

// escapePath percent-encodes whatever splitting, trimming or a spreadsheet would harm.
func escapePath(path string) string { return strings.ReplaceAll(url.PathEscape(path), "%2F", "/") }
