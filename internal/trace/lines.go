package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sluice/sluice/internal/textfile"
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

func newLines(in io.Reader) *lines { return &lines{scanner: textfile.Lines(in, maxLine)} }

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
