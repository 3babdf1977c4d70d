// Package lists reads lists of files as archives publish them and as people
// save them, one row at a time. It deals in text: what a location refers to is
// for the caller to work out.
package lists

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sluice/sluice/model"
)

// ErrEnd follows the last row. It is not io.EOF, which the error for a lost connection may wrap.
var ErrEnd = errors.New("end of list")

// A Format is a shape of list.
type Format string

// The formats that Open tells apart.
const (
	URLs      Format = "list of URLs"
	Paths     Format = "list of paths"
	Checksums Format = "checksum file"
	Table     Format = "table"
	ENA       Format = "ENA report"
	ESGF      Format = "ESGF script"
)

// A Row is a line of a list that should name files.
type Row struct {
	Line  int
	Files []File
	// Ordered says that the user chose the order of Files, by naming their columns.
	Ordered bool
	Key     string
	// Columns holds a table's cells by name, without any secrets.
	Columns map[string]string
	// Problem is why the row cannot be used. If it is set, only Line is too.
	Problem string
}

// A File is what a list says about one file.
type File struct {
	// Locations has a URL or a path, and then those of any mirrors.
	Locations []string
	// Path is what the list calls the file, if it says.
	Path string
	Size model.Bytes // or model.UnknownSize
	// Exact is false for a size that may have been rounded.
	Exact  bool
	Digest model.Digest
}

func fileAt(locations ...string) File { return File{Locations: locations, Size: model.UnknownSize} }

func rejectf(l line, format string, args ...any) Row {
	return Row{Line: l.number, Problem: fmt.Sprintf(format, args...)}
}

// A Reader gives the rows of one list.
type Reader struct {
	Format Format

	lines  *lines
	table  *table
	script script
	// guessed says that the first lines are taken for paths only because no header followed them in time.
	guessed bool
	mapping map[string]string
}

// Open reads as little of a list as shows its format. Columns maps a meaning,
// such as url, to the name that a table has for it.
func Open(in io.Reader, columns map[string]string) (*Reader, error) {
	lines, err := newLines(in)
	if err != nil {
		return nil, err
	}
	r := &Reader{lines: lines, mapping: columns}
	return r, r.detect(columns)
}

// Columns names the columns of a table. Facts are those that describe its
// files, where the others describe the work.
func (r *Reader) Columns() (all, facts []string) {
	if r.table == nil {
		return nil, nil
	}
	return r.table.named, r.table.facts
}

// Next returns the next row, or ErrEnd. Any other error means that the rest of
// the list cannot be trusted.
func (r *Reader) Next() (Row, error) {
	switch r.Format {
	case Table, ENA:
		return r.table.next(r.lines)
	case ESGF:
		return r.script.next(r.lines)
	}
	for {
		l, err := r.lines.next()
		switch text := trim(l.text); {
		case err != nil:
			return Row{}, err
		case blank(text) || text[0] == '#':
		case r.Format == Checksums:
			return checksumRow(l, text), nil
		case r.guessed && strings.ContainsAny(text, delimiters) && findHeader(l, r.mapping) != nil:
			return Row{}, l.errorf("this header has more than the limit of %d lines above it: remove them, or put # before each", MaxTitle)
		default:
			return plainRow(l, text), nil
		}
	}
}

// IsURL says whether text begins with a scheme, such as "https://".
func IsURL(text string) bool {
	scheme, _, found := strings.Cut(text, "://")
	return found && scheme != "" && !strings.ContainsFunc(scheme, func(r rune) bool {
		return (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9') && r != '+' && r != '-'
	})
}

// Quote shows a piece of a list in a message: short, and without secrets.
func Quote(text string) string {
	const longest = 200
	if text = redact(text); len(text) > longest {
		return fmt.Sprintf("%q…", strings.ToValidUTF8(text[:longest], ""))
	}
	return fmt.Sprintf("%q", text)
}

// redact hides the secrets of every URL in text.
func redact(text string) string {
	if !strings.ContainsAny(text, "@?") {
		return text
	}
	var shown strings.Builder
	from := 0
	for _, at := range urlStart.FindAllStringIndex(text, -1) {
		// A URL in another's query is part of it, and may be part of its secret.
		if at[0] > 0 && strings.ContainsRune("=?&", rune(text[at[0]-1])) {
			continue
		}
		before := strings.TrimRight(text[from:at[0]], " \t,;")
		shown.WriteString(model.Redact(before) + text[from+len(before):at[0]])
		from = at[0]
	}
	return shown.String() + model.Redact(text[from:])
}
