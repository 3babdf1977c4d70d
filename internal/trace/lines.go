package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sluice/sluice/internal/textfile"
)

const maxLineLength = 64 << 10

type line struct {
	number int
	text   string
}

// A lineReader reads a table's lines, and skips comments and empty rows.
type lineReader struct {
	scanner *bufio.Scanner
	line    line
}

func newLineReader(in io.Reader) *lineReader {
	return &lineReader{scanner: textfile.Lines(in, maxLineLength)}
}

func (r *lineReader) next() bool {
	for r.scanner.Scan() {
		r.line = line{number: r.line.number + 1, text: r.scanner.Text()}
		if !isEmptyRow(r.line.text) && !strings.HasPrefix(r.line.text, "# ") {
			return true
		}
	}
	return false
}

func isEmptyRow(text string) bool {
	// This is how a table of one column shows a missing sample, as opposed to a blank line.
	if text == `""` {
		return false
	}
	return strings.Trim(text, ",;\t\" \u00a0\x1a") == ""
}

func (r *lineReader) err() error {
	if errors.Is(r.scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than 64 KiB: a trace is text with one sample a line", r.line.number+1)
	}
	return r.scanner.Err()
}
