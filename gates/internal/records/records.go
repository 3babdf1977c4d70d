// Package records splits a file, compressed or not, into lines or records of one size.
package records

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/gates"
)

const blockSize = 64 << 10

var (
	gzipMagic = []byte{0x1f, 0x8b, 8}
	// Files that end like this would read as lines of nonsense.
	unreadableSuffixes = []string{".7z", ".bz2", ".tar", ".tar.gz", ".tgz", ".xz", ".zip", ".zst"}
)

// ErrTooLong is the error for a record that is larger than [gates.MaxRecord].
var ErrTooLong = errors.New("a line or record is longer than 64MiB, the most that a record holds: split it")

// CheckLines refuses text that has a line too long to be a record.
func CheckLines(text []byte) error {
	if len(text) <= gates.MaxRecord {
		return nil
	}
	for line := range bytes.Lines(text) {
		if len(bytes.TrimRight(line, "\r\n")) > gates.MaxRecord {
			return ErrTooLong
		}
	}
	return nil
}

// A Reader reads one file after another, a block of records at a time. Lines
// lose their endings and any byte order mark.
type Reader struct {
	// Size is that of a record, or zero for lines.
	Size int

	stored, decoded counter
	readAhead       bufio.Reader // between the two
	unzipped        gzip.Reader
	buffer          []byte
	blocks          *bufio.Scanner
	// Of the decoded bytes, these have been emitted and these are being.
	emitted, emitting int64
}

// Open begins a file.
func (r *Reader) Open(file io.Reader, name string) error {
	name = strings.ToLower(name)
	for _, suffix := range unreadableSuffixes {
		if strings.HasSuffix(name, suffix) {
			return fmt.Errorf("a dataset cannot read %s files, only plain ones and gzip: unpack them, or give the job a command that does", suffix)
		}
	}
	if r.buffer == nil {
		r.buffer, r.readAhead = NewBuffer(blockSize), *bufio.NewReaderSize(nil, blockSize)
	}
	r.stored, r.emitted = counter{Reader: file}, 0
	r.readAhead.Reset(&r.stored)
	start, err := r.readAhead.Peek(len(gzipMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	var content io.Reader = &r.readAhead
	// A binary record can begin with any bytes, so for those the name must agree.
	if bytes.Equal(start, gzipMagic) && (r.Size == 0 || strings.HasSuffix(name, ".gz")) {
		if err := r.unzipped.Reset(content); err != nil {
			return err
		}
		content = &r.unzipped
	}
	if r.Size == 0 {
		content = transform.NewReader(content, unicode.BOMOverride(transform.Nop))
	}
	r.decoded = counter{Reader: content}
	r.blocks = Blocks(&r.decoded, r.Size, r.buffer)
	return nil
}

// Emit sends the file's next block of records to out. It returns [io.EOF] when there are no more.
func (r *Reader) Emit(out *gates.Output) error {
	if !r.blocks.Scan() {
		return ScanError(r.blocks)
	}
	block := r.blocks.Bytes()
	r.emitting = int64(len(block))
	switch {
	case r.Size > 0:
		for record := range slices.Chunk(block, r.Size) {
			out.Emit(record)
		}
	case bytes.IndexByte(block, '\r') < 0:
		out.EmitLines(block)
	case r.emitted == 0 && bytes.IndexByte(block, '\n') < 0: // as spreadsheets save text "for Macintosh"
		out.EmitLines(bytes.ReplaceAll(block, []byte("\r"), []byte("\n")))
	default:
		out.EmitLines(bytes.ReplaceAll(block, []byte("\r\n"), []byte("\n")))
	}
	r.emitted, r.emitting = r.emitted+r.emitting, 0
	return nil
}

// Progress estimates how many of the file's stored bytes have been emitted.
// During an Emit, which may take long, sent is how many bytes that has sent.
func (r *Reader) Progress(sent int64) int64 {
	share := float64(r.emitted+min(sent, r.emitting)) / float64(max(r.decoded.n, 1))
	return int64(share * float64(r.stored.n-int64(r.readAhead.Buffered())))
}

// NewBuffer is for [Blocks], which doubles it at need. From a power of two, that would
// stop just short of the longest line and its ending, and take as much again for those bytes.
func NewBuffer(size int) []byte { return make([]byte, size+1) }

// Blocks returns a scanner whose tokens are runs of whole records, or of whole lines if size is zero.
func Blocks(r io.Reader, size int, buffer []byte) *bufio.Scanner {
	blocks := bufio.NewScanner(r)
	blocks.Buffer(buffer, gates.MaxRecord+len("\r\n"))
	searched := 0 // spares a long line from being searched again at every read
	blocks.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		whole := 0
		if size > 0 {
			whole = len(data) - len(data)%size
		} else if last := bytes.LastIndexByte(data[searched:], '\n'); last >= 0 {
			whole = searched + last + 1
		} else if atEOF {
			whole = len(data)
		}
		if whole > 0 {
			if searched = 0; size == 0 {
				if err := CheckLines(data[:whole]); err != nil {
					return 0, nil, err
				}
			}
			return whole, data[:whole], nil
		}
		if searched = len(data); atEOF && len(data) > 0 {
			return 0, nil, fmt.Errorf("its last record has %d bytes of %d: check the dataset's record size", len(data), size)
		}
		return 0, nil, nil
	})
	return blocks
}

// ScanError says why a scanner from [Blocks] has stopped: [io.EOF], if all is well.
func ScanError(blocks *bufio.Scanner) error {
	switch err := blocks.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return ErrTooLong
	case err != nil:
		return err
	}
	return io.EOF
}

// A counter counts what is read. It fills each buffer, since decoders give a little at a time and small blocks are slow.
type counter struct {
	io.Reader
	n int64
}

func (c *counter) Read(p []byte) (n int, err error) {
	for more := 0; n < len(p) && err == nil; n += more {
		more, err = c.Reader.Read(p[n:])
	}
	c.n += int64(n)
	return n, err
}
