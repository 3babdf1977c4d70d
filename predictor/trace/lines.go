package trace

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxLine = 64 << 10

type line struct {
	number int
	text   string
}

// lines reads a table's lines, less comments and empty rows.
type lines struct {
	scanner *bufio.Scanner
	line    line
}

func newLines(in io.Reader) *lines {
	scanner := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, maxLine+len("\r\n"))
	scanner.Split(splitLines)
	return &lines{scanner: scanner}
}

func (l *lines) next() bool {
	for l.scanner.Scan() {
		l.line = line{l.line.number + 1, l.scanner.Text()}
		if strings.Trim(l.line.text, ",;\t\" \u00a0\x1a") != "" && !strings.HasPrefix(l.line.text, "# ") {
			return true
		}
	}
	return false
}

func (l *lines) err() error {
	if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than 64 KiB: a trace is text with one sample a line", l.line.number+1)
	}
	return l.scanner.Err()
}

// splitLines is [bufio.ScanLines], but a lone CR ends a line too.
func splitLines(data []byte, atEOF bool) (advance int, text []byte, err error) {
	if end := bytes.IndexAny(data, "\r\n"); end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		advance, text = end+1, data[:end]
	} else {
		advance, text, _ = bufio.ScanLines(data, atEOF)
	}
	if len(text) > maxLine {
		return 0, nil, bufio.ErrTooLong
	}
	return advance, text, nil
}
