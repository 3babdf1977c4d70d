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
// in LF, CRLF or CR. One of more than maxLine bytes is a [bufio.ErrTooLong].
func Lines(in io.Reader, maxLine int) *bufio.Scanner {
	scanner := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, maxLine+len("\r\n"))
	scanner.Split((&splitter{maxLine: maxLine}).split)
	return scanner
}

// A splitter gives a line at its CR, with no wait for an LF that a pipe may never bring.
type splitter struct {
	maxLine int
	afterCR bool
	// searched is how much of the unfinished line is known to hold no ending.
	searched int
}

func (s *splitter) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	start := 0
	if s.afterCR && len(data) > 0 && data[0] == '\n' {
		start = 1
	}
	from := max(start, min(s.searched, len(data)))
	s.searched = 0
	switch i := bytes.IndexAny(data[from:], "\r\n"); {
	case i >= 0:
		end := from + i
		advance, line = end+1, data[start:end]
		s.afterCR = data[end] == '\r'
	case atEOF && len(data) > start:
		advance, line = len(data), data[start:]
	default:
		s.searched = len(data)
	}
	if len(line) > s.maxLine {
		return 0, nil, bufio.ErrTooLong
	}
	return advance, line, nil
}
