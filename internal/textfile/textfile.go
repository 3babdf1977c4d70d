// Package textfile reads text as editors and spreadsheets save it.
package textfile

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader gives as UTF-8 a text that is in UTF-8, or in UTF-16 with a byte-order mark. It drops the mark.
func NewReader(in io.Reader) io.Reader {
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop))
}

// Read returns the whole text of a small file, decoded as by NewReader, with every line ending made an LF.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(NewReader(file))
	return lineEndings.Replace(string(text)), err
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Lines scans UTF-8, or UTF-16 with a byte-order mark, for lines that end
// in LF, CRLF or CR. One of more than maxLine bytes is a [bufio.ErrTooLong].
func Lines(in io.Reader, maxLine int) *bufio.Scanner {
	scanner := bufio.NewScanner(NewReader(in))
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
