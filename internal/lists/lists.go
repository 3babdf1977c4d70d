// Package lists reads lists of files as archives publish them and as people
// save them, one row at a time. It deals only in text: the caller works out
// what a location refers to.
//
// A new format needs a rule in detect.go and a function that returns its next row.
package lists

import (
	"errors"
	"fmt"
	"io"

	"github.com/sluice/sluice/model"
)

// ErrEnd follows the last row. It is not io.EOF, which the error for a lost connection may wrap.
var ErrEnd = errors.New("end of list")

// ErrIncomplete is matched by the error for a list that says that it leaves files out.
var ErrIncomplete = errors.New("the list is incomplete")

// A Format is a shape of list.
type Format string

// The formats that Open tells apart.
const (
	URLs        Format = "list of URLs"
	Paths       Format = "list of paths"
	Checksums   Format = "checksum file"
	Table       Format = "table"
	SampleSheet Format = "sample sheet"
	ENA         Format = "ENA report"
	ESGF        Format = "ESGF script"
	Script      Format = "download script"
	BagIt       Format = "BagIt fetch file"
	Aria2       Format = "aria2 input file"
	Metalink    Format = "Metalink"
)

// A Row is a line of a list that should name files.
type Row struct {
	Line  int
	Files []File
	// Ordered says that the order of Files is the order of their columns, and must be kept.
	Ordered bool
	Key     string
	// Columns holds a table's cells by name, without any secrets.
	Columns map[string]string
	// Problem is why the row cannot be used. If it is set, the only other field that is set is Line.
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
	// Role has the column that named the file. Only a list from a Writer sets its other fields.
	Role model.Role
}

func fileAt(locations ...string) File { return File{Locations: locations, Size: model.UnknownSize} }

// rowOf makes a row of some files on one line.
func rowOf(l line, files ...File) Row { return Row{Line: l.number, Files: files} }

func rejectf(l line, format string, args ...any) Row {
	return Row{Line: l.number, Problem: fmt.Sprintf(format, args...)}
}

// Options say how to read a list.
type Options struct {
	// Columns maps a meaning, such as url, to the name that a table has for it.
	Columns map[string]string
	// Live is for a list that may still be being written, so that a row must not wait for the line after it.
	Live bool
}

// A Reader gives the rows of one list.
type Reader struct {
	Format Format

	options Options
	lines   *lines
	table   *table // nil for the formats that have no columns
	next    func() (Row, error)
	stop    func() // nil unless the format holds something to release
}

// Open reads as little of a list as shows its format. The caller closes the Reader.
func Open(in io.Reader, options Options) (*Reader, error) {
	lines, err := newLines(in)
	if err != nil {
		return nil, err
	}
	r := &Reader{lines: lines, options: options}
	if err := r.detect(); err != nil {
		return nil, err
	}
	return r, nil
}

// Next returns the next row, or ErrEnd. Any other error means that the rest of
// the list cannot be trusted.
func (r *Reader) Next() (Row, error) { return r.next() }

// Columns names the columns of a table. Metadata names those among them that
// locate and describe its files, where the others describe the work.
func (r *Reader) Columns() (all, metadata []string) {
	if r.table == nil {
		return nil, nil
	}
	return r.table.placeholders, r.table.metadata
}

// Close releases what the Reader holds. It does not close the input.
func (r *Reader) Close() {
	if r.stop != nil {
		r.stop()
	}
}
