// Package textfile reads text as editors and spreadsheets save it.
package textfile

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Lines scans UTF-8, or UTF-16 with a byte-order mark, for lines that end
// in LF, CRLF or CR. One of more than longest bytes is a [bufio.ErrTooLong].
func Lines(in io.Reader, longest int) *bufio.Scanner {
	scanner := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, longest+len("\r\n"))
	scanner.Split((&splitter{longest: longest}).split)
	return scanner
}

// A splitter gives a line at its CR, with no wait for an LF that a pipe may never bring.
type splitter struct {
	longest  int
	afterCR  bool
	searched int // how much of the unfinished line is known to hold no ending
}

func (s *splitter) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	start := 0
	if s.afterCR && len(data) > 0 && data[0] == '\n' {
		start = 1
	}
	from := max(start, min(s.searched, len(data)))
	switch i := bytes.IndexAny(data[from:], "\r\n"); {
	case i >= 0:
		advance, line, s.afterCR = from+i+1, data[start:from+i], data[from+i] == '\r'
	case atEOF && len(data) > start:
		advance, line = len(data), data[start:]
	}
	if s.searched = len(data); advance > 0 {
		s.searched = 0
	}
	if len(line) > s.longest {
		return 0, nil, bufio.ErrTooLong
	}
	return advance, line, nil
}
