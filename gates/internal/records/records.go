// Package records splits a file, compressed or not, into lines or records of one size.
package records

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/internal/compression"
	"github.com/sluice/sluice/internal/textfile"
)

const blockSize = 64 << 10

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

	stored    countingReader // the file as it is
	readAhead bufio.Reader
	decoded   countingReader // its content, decompressed and in UTF-8
	content   io.ReadCloser  // the decompressor
	buffer    []byte
	blocks    *bufio.Scanner
	emitted   int64 // decoded bytes that have been emitted
	emitting  int64 // decoded bytes in the block that is being emitted
}

// Open begins a file.
func (r *Reader) Open(file io.Reader, name string) error {
	if archive.FormatOf(name) != "" {
		return errors.New("it is an archive: add `unpack` to the job, so that its members are read")
	}
	if archive.IsUnsupported(name) {
		return errors.New("it is an archive of a kind that cannot be read: pack its files with zip or tar")
	}
	r.Close()
	if r.buffer == nil {
		r.buffer = NewBuffer(blockSize)
		r.readAhead = *bufio.NewReaderSize(nil, blockSize)
	}
	r.stored = countingReader{Reader: file}
	r.emitted = 0
	r.readAhead.Reset(&r.stored)
	format, err := compression.Detect(&r.readAhead)
	if err != nil {
		return err
	}
	// A binary record can begin with any bytes, so for those the name must agree.
	if r.Size > 0 && compression.OfName(name) != format {
		format = compression.None
	}
	decompressor, err := format.NewReader(&r.readAhead)
	if err != nil {
		return err
	}
	r.content = decompressor
	var content io.Reader = decompressor
	if r.Size == 0 {
		content = textfile.NewReader(content)
	}
	r.decoded = countingReader{Reader: content}
	r.blocks = Blocks(&r.decoded, r.Size, r.buffer)
	return nil
}

// Close frees the decompressor of the file that was opened last.
func (r *Reader) Close() {
	if r.content != nil {
		_ = r.content.Close() // Any error has been returned by a read.
		r.content = nil
	}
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
	case r.emitted == 0 && bytes.IndexByte(block, '\n') < 0:
		// Spreadsheets end lines with CR alone when they save text "for Macintosh".
		out.EmitLines(bytes.ReplaceAll(block, []byte("\r"), []byte("\n")))
	default:
		out.EmitLines(bytes.ReplaceAll(block, []byte("\r\n"), []byte("\n")))
	}
	r.emitted += r.emitting
	r.emitting = 0
	return nil
}

// Progress estimates how many of the file's stored bytes have been emitted.
// During an Emit, which may take long, sent is how many bytes that has sent.
func (r *Reader) Progress(sent int64) int64 {
	share := float64(r.emitted+min(sent, r.emitting)) / float64(max(r.decoded.n, 1))
	return int64(share * float64(r.stored.n-int64(r.readAhead.Buffered())))
}

// NewBuffer returns a first buffer for [Blocks], which doubles it as needed. The extra byte
// makes the doubling pass the longest line and its ending, and not stop just short and double again.
func NewBuffer(size int) []byte { return make([]byte, size+1) }

// Blocks returns a scanner whose tokens are runs of whole records, or of whole lines if size is zero.
func Blocks(r io.Reader, size int, buffer []byte) *bufio.Scanner {
	blocks := bufio.NewScanner(r)
	blocks.Buffer(buffer, gates.MaxRecord+len("\r\n"))
	if size > 0 {
		blocks.Split(splitRecords(size))
	} else {
		blocks.Split(splitLines())
	}
	return blocks
}

func splitRecords(size int) bufio.SplitFunc {
	return func(data []byte, atEOF bool) (int, []byte, error) {
		end := len(data) - len(data)%size
		switch {
		case end > 0:
			return end, data[:end], nil
		case atEOF && len(data) > 0:
			return 0, nil, fmt.Errorf("its last record has %d bytes of %d: check the dataset's record size",
				len(data), size)
		default:
			return 0, nil, nil
		}
	}
}

func splitLines() bufio.SplitFunc {
	// The first searched bytes hold no newline, so a long line is not searched again after every read.
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		var end int
		switch last := bytes.LastIndexByte(data[searched:], '\n'); {
		case last >= 0:
			end = searched + last + 1
		case atEOF && len(data) > 0:
			end = len(data)
		default:
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return end, data[:end], CheckLines(data[:end])
	}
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

// A countingReader counts what is read. It fills each buffer,
// because decoders give a little at a time and small blocks are slow.
type countingReader struct {
	io.Reader
	n int64
}

func (c *countingReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = c.Reader.Read(p[n:])
		n += more
	}
	c.n += int64(n)
	return n, err
}
