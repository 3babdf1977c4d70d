package lists

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/textfile"
	"github.com/sluice/sluice/model"
)

const (
	// maxLine also bounds a row whose quoted cells run over several lines.
	maxLine     model.Bytes = 4_000_000
	maxUnpacked model.Bytes = 20_000_000_000
	// The most repetitive real lists pack about 100 to 1, and gzip's utmost is 1,030.
	maxPacking = 500
	// smallList is the size up to which packing does not matter.
	smallList model.Bytes = 16_000_000
)

type line struct {
	number int
	text   string
}

func (l line) errorf(format string, args ...any) error {
	return model.Invalidf("line %d: %s", l.number, fmt.Sprintf(format, args...))
}

// lines unpacks and decodes a list, and splits it at LF, CRLF or CR.
type lines struct {
	scanner *bufio.Scanner
	count   int
	// again holds lines that were read ahead and are to be given out once more.
	again []line
}

func newLines(in io.Reader) (*lines, error) {
	packed := &counter{Reader: in}
	buffered := bufio.NewReaderSize(packed, 64<<10)
	magic, err := buffered.Peek(2)
	if err != nil && err != io.EOF {
		return nil, err
	}
	in = buffered
	if string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, explainReading(err)
		}
		in = unzipped
	}
	return &lines{scanner: textfile.Lines(&bounded{counter{Reader: in}, packed}, int(maxLine))}, nil
}

func (l *lines) next() (line, error) {
	if len(l.again) > 0 {
		first := l.again[0]
		l.again = l.again[1:]
		return first, nil
	}
	more := l.scanner.Scan()
	l.count++
	next := line{l.count, l.scanner.Text()}
	// The error comes first, as the scanner hands over a line that it cut short.
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return next, next.errorf("it is longer than the limit of %s: check that this is a list, with one row a line", maxLine)
	case err != nil:
		return next, explainReading(err)
	case !more:
		return next, ErrEnd
	case strings.IndexByte(next.text, 0) >= 0:
		return next, notText(next)
	}
	return next, nil
}

func notText(l line) error {
	return l.errorf("this is not text: save a list or a spreadsheet as UTF-8 text or CSV, and pack it with nothing but gzip")
}

func explainReading(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) {
		return model.Invalidf("it is cut short or damaged (%w): fetch it again", err)
	}
	return err
}

type counter struct {
	io.Reader
	read model.Bytes
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.read += model.Bytes(n)
	return n, err
}

// bounded stops a list that unpacks to more than any real one.
type bounded struct {
	counter
	packed *counter
}

func (b *bounded) Read(p []byte) (int, error) {
	switch {
	case b.read > maxUnpacked:
		return 0, model.Invalidf("it is larger than the limit of %s: split it", maxUnpacked)
	case b.read > max(smallList, maxPacking*b.packed.read):
		return 0, model.Invalidf("it unpacks to more than the limit of %d times its size: if it is a real list, unpack it first", maxPacking)
	}
	return b.counter.Read(p)
}

// trim removes spaces, and the invisible marks that joining files or pasting leaves behind.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' || r == '\x1A'
	})
}

// blank says whether a trimmed line is empty, or a spreadsheet's row of empty cells.
func blank(text string) bool { return strings.TrimLeft(text, delimiters+`" `) == "" }
