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
	names = append(names, "mirror", pathColumn, keyColumn, roleColumn)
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
	files := withDirsWhole(t.Task)
	cells := []string{
		joinValues(files, func(f model.File) string { return f.URLs[0].String() }),
		strings.Join(strings.FieldsFunc(strings.ToValidUTF8(t.Cause, "?"), unicode.IsControl), " "),
		joinValues(files, formatSize),
	}
	for _, a := range algorithms {
		cells = append(cells, joinValues(files, func(f model.File) string { return formatDigest(f.Digest, a) }))
	}
	cells = append(cells,
		formatMirrors(files),
		joinValues(files, func(f model.File) string { return escapePath(f.Path) }),
		t.Key,
		joinValues(files, formatRole))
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
		cells[i] = escapeFormula(cell)
	}
	return w.out.Write(cells)
}

// withDirsWhole returns a task's files, with one entry for each directory in place of those in it.
func withDirsWhole(t model.Task) []model.File {
	operands := t.Operands()
	plain := slices.DeleteFunc(slices.Clone(t.Files), func(f model.File) bool { return f.Sidecar || f.Dir != "" })
	files := make([]model.File, 0, len(operands))
	for _, o := range operands {
		if o.Dir {
			files = append(files, model.File{URLs: []model.URL{o.URL}, Path: o.Path, Role: model.Role{Dir: o.Path, Column: o.Column}})
		} else {
			files, plain = append(files, plain[0]), plain[1:]
		}
	}
	for _, f := range t.Files {
		if f.Sidecar {
			files = append(files, f)
		}
	}
	return files
}

// joinValues returns a cell with a value for each file, or an empty one if none has a value.
func joinValues(files []model.File, value func(model.File) string) string {
	values := make([]string, len(files))
	for i, f := range files {
		values[i] = value(f)
	}
	if countNonEmpty(values) == 0 {
		return ""
	}
	return strings.Join(values, ";")
}

func formatSize(f model.File) string {
	if !f.Declared {
		return ""
	}
	return strconv.FormatInt(int64(f.Size), 10)
}

// formatDigest keeps the label, which stops a spreadsheet from taking a digest for a number.
func formatDigest(d model.Digest, wanted model.Algorithm) string {
	if d.Algorithm() != wanted {
		return ""
	}
	return string(d)
}

// formatMirrors lists them in rounds of one for each file. A file that has run out repeats its own URLs.
func formatMirrors(files []model.File) string {
	rounds := 0
	for _, f := range files {
		rounds = max(rounds, len(f.URLs))
	}
	var urls []string
	for round := 1; round < rounds; round++ {
		for _, f := range files {
			urls = append(urls, f.URLs[round%len(f.URLs)].String())
		}
	}
	return strings.Join(urls, ";")
}

// formatRole writes "KIND:COLUMN", where the kind is "file", "sidecar" or "dir".
func formatRole(f model.File) string {
	kind := "file"
	switch {
	case f.Role == model.Role{}:
		return ""
	case f.Sidecar:
		kind = "sidecar"
	case f.Dir != "":
		kind = "dir"
	}
	return kind + ":" + url.PathEscape(f.Column)
}

// describeRole reads what formatRole wrote. The file has its path already.
func describeRole(f *File, text string) error {
	kind, column, _ := strings.Cut(text, ":")
	f.Role = model.Role{Sidecar: kind == "sidecar", Column: unescapeIfValid(column)}
	if kind == "dir" {
		f.Role.Dir = f.Path
	}
	return nil
}

// formulaStarts includes the apostrophe, so that escaping can be undone.
const formulaStarts = "=+-@\t\r'"

func escapeFormula(cell string) string {
	if cell != "" && strings.ContainsRune(formulaStarts, rune(cell[0])) {
		return "'" + cell
	}
	return cell
}

func unescapeFormula(cell string) string {
	if len(cell) > 1 && cell[0] == '\'' && strings.ContainsRune(formulaStarts, rune(cell[1])) {
		return cell[1:]
	}
	return cell
}

// escapePath percent-encodes whatever splitting, trimming or a spreadsheet would harm.
func escapePath(path string) string { return strings.ReplaceAll(url.PathEscape(path), "%2F", "/") }

// unescapeIfValid decodes percent-encoded text, and leaves alone text in which a % is only itself.
func unescapeIfValid(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}
