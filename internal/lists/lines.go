package lists

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/textfile"
	"github.com/sluice/sluice/model"
)

const (
	// maxLine also bounds a row whose quoted cells run over several lines.
	maxLine     model.Bytes = 4_000_000
	maxUnpacked model.Bytes = 20_000_000_000
	// maxCompression is a ratio. The most repetitive real lists reach about 100, and gzip can reach 1,030.
	maxCompression = 500
	// smallList is the size up to which the ratio does not matter.
	smallList model.Bytes = 16_000_000
)

type line struct {
	number int
	text   string
}

func (l line) errorf(format string, args ...any) error {
	return model.Invalidf("line %d: %w", l.number, fmt.Errorf(format, args...))
}

// lines unpacks and decodes a list, and splits it at LF, CRLF or CR.
type lines struct {
	scanner *bufio.Scanner
	count   int
	// firstBytes is what had arrived when the list was opened, before any unpacking or decoding.
	firstBytes string
	// putBack is a stack of the lines that were read ahead and are to be given out once more.
	putBack []line
	// err ended the list. It is given out after the lines that were put back.
	err error
}

func newLines(in io.Reader) (*lines, error) {
	packed := &countingReader{Reader: in}
	buffered := bufio.NewReaderSize(packed, 64<<10)
	magic, err := buffered.Peek(2)
	if err != nil && err != io.EOF { //nolint:errorlint // a lost connection may wrap io.EOF
		return nil, err
	}
	isGzip := string(magic) == "\x1f\x8b"
	firstBytes, _ := buffered.Peek(buffered.Buffered()) // these are in the buffer, so this cannot fail
	l := &lines{firstBytes: string(firstBytes)}

	var unpacked io.Reader = buffered
	if isGzip {
		if unpacked, err = gzip.NewReader(buffered); err != nil {
			return nil, explainReadError(err)
		}
	}
	l.scanner = textfile.Lines(&boundedReader{countingReader{Reader: unpacked}, packed}, int(maxLine))
	return l, nil
}

func (l *lines) next() (line, error) {
	if len(l.putBack) > 0 {
		top := l.putBack[len(l.putBack)-1]
		l.putBack = l.putBack[:len(l.putBack)-1]
		return top, nil
	}
	if l.err != nil {
		return line{}, l.err
	}
	more := l.scanner.Scan()
	l.count++
	next := line{l.count, l.scanner.Text()}
	// The error comes first, as the scanner hands over a line that it cut short.
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		l.err = next.errorf("it is longer than the limit of %s: check that this is a list, with one row a line", maxLine)
	case err != nil:
		l.err = explainReadError(err)
	case !more:
		l.err = ErrEnd
	case strings.IndexByte(next.text, 0) >= 0:
		l.err = notText(next)
	}
	return next, l.err
}

// nextContent returns the next line that is neither blank nor a comment.
func (l *lines) nextContent() (line, error) {
	for {
		next, err := l.next()
		if err != nil || !isBlankOrComment(trim(next.text)) {
			return next, err
		}
	}
}

// unread makes some lines the next to be given out.
func (l *lines) unread(read ...line) {
	for _, one := range slices.Backward(read) {
		l.putBack = append(l.putBack, one)
	}
}

// peek returns up to n of the next lines, and leaves them to be read.
// It stops early at an error, which next will meet in its turn, or once it has a small list's worth.
func (l *lines) peek(n int) []line {
	var ahead []line
	for size := 0; len(ahead) < n && size < int(smallList); {
		next, err := l.next()
		if err != nil {
			break
		}
		ahead = append(ahead, next)
		size += len(next.text)
	}
	l.unread(ahead...)
	return ahead
}

// A lineStream gives lines as plain text, for the parsers that take an io.Reader.
// It puts a newline in place of each line that was skipped, so their line numbers are the list's.
type lineStream struct {
	next     func() (line, error)
	lastLine int
	pending  string
	// err is why the lines ended, unless they just ran out.
	err error
}

func (s *lineStream) Read(p []byte) (int, error) {
	if s.pending == "" {
		l, err := s.next()
		if errors.Is(err, ErrEnd) {
			return 0, io.EOF
		}
		if err != nil {
			s.err = err
			return 0, err
		}
		s.pending = strings.Repeat("\n", l.number-s.lastLine-1) + l.text + "\n"
		s.lastLine = l.number
	}
	n := copy(p, s.pending)
	s.pending = s.pending[n:]
	return n, nil
}

func notText(l line) error {
	return l.errorf("this is not text: save a list or a spreadsheet as UTF-8 text or CSV, and pack it with nothing but gzip")
}

func explainReadError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) {
		return model.Invalidf("it is cut short or damaged (%w): fetch it again", err)
	}
	return err
}

type countingReader struct {
	io.Reader
	read model.Bytes
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.read += model.Bytes(n)
	return n, err
}

// A boundedReader stops a list that unpacks to more than any real one.
type boundedReader struct {
	countingReader
	packed *countingReader
}

func (b *boundedReader) Read(p []byte) (int, error) {
	switch {
	case b.read > maxUnpacked:
		return 0, model.Invalidf("it is larger than the limit of %s: split it", maxUnpacked)
	case b.read > max(smallList, maxCompression*b.packed.read):
		return 0, model.Invalidf("it unpacks to more than the limit of %d times its size: "+
			"if it is a real list, unpack it first", maxCompression)
	}
	return b.countingReader.Read(p)
}
