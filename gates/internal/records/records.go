// Package records splits a file, compressed or not, into lines or records of one size.
package records

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/gates"
)

const blockSize = 64 << 10

var gzipMagic = []byte{0x1f, 0x8b, 8}

// A Reader reads the records of one file, a block of them at a time.
type Reader struct {
	size            int
	blocks          *bufio.Scanner
	stored, decoded counter
	readAhead       *bufio.Reader // between the two
	emitted         int64         // of the decoded bytes
}

// NewReader reads records of the given size, or lines if that is zero. Lines
// lose their endings and any byte order mark.
func NewReader(file io.Reader, name string, size int) (*Reader, error) {
	extension := path.Ext(name)
	if slices.Contains([]string{".bz2", ".xz", ".zip", ".zst"}, extension) {
		return nil, fmt.Errorf("a dataset cannot read %s files, only plain ones and gzip", extension)
	}
	r := &Reader{size: size, stored: counter{Reader: file}}
	buffered := bufio.NewReaderSize(&r.stored, blockSize)
	r.readAhead = buffered
	start, err := buffered.Peek(len(gzipMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var content io.Reader = buffered
	// A binary record can begin with any bytes, so for those the name must agree.
	if bytes.Equal(start, gzipMagic) && (size == 0 || extension == ".gz") {
		if content, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	if size == 0 {
		content = transform.NewReader(content, unicode.BOMOverride(transform.Nop))
	}
	r.decoded.Reader = content
	r.blocks = Blocks(&r.decoded, size)
	return r, nil
}

// Emit sends the next block of records to out. It returns [io.EOF] when there are no more.
func (r *Reader) Emit(out *gates.Output) error {
	if !r.blocks.Scan() {
		return Ending(r.blocks)
	}
	block := r.blocks.Bytes()
	if r.size > 0 {
		for record := range slices.Chunk(block, r.size) {
			r.emitted += int64(r.size)
			out.Emit(record)
		}
		return nil
	}
	ending := byte('\n')
	if r.emitted == 0 && bytes.IndexByte(block, '\n') < 0 {
		ending = '\r' // as spreadsheets save text "for Macintosh"
	}
	for len(block) > 0 {
		end := bytes.IndexByte(block, ending)
		if end < 0 {
			end = len(block)
		}
		line := block[:end]
		if end > 0 && line[end-1] == '\r' {
			line = line[:end-1]
		}
		block = block[min(end+1, len(block)):]
		r.emitted += int64(end + 1)
		out.Emit(line)
	}
	return nil
}

// Progress estimates how many of the file's stored bytes have been emitted.
func (r *Reader) Progress() int64 {
	return int64(float64(r.stored.n-int64(r.readAhead.Buffered())) * min(float64(r.emitted)/float64(max(r.decoded.n, 1)), 1))
}

// Blocks returns a scanner whose tokens are runs of whole records, or of whole lines if size is zero.
func Blocks(r io.Reader, size int) *bufio.Scanner {
	blocks := bufio.NewScanner(r)
	blocks.Buffer(make([]byte, blockSize), gates.MaxRecord+len("\r\n"))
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
			searched = 0
			return whole, data[:whole], nil
		}
		if searched = len(data); atEOF && len(data) > 0 {
			return 0, nil, fmt.Errorf("its last record has %d bytes of %d: check the dataset's record size", len(data), size)
		}
		return 0, nil, nil
	})
	return blocks
}

// Ending says why a scanner from [Blocks] has stopped: [io.EOF], if all is well.
func Ending(blocks *bufio.Scanner) error {
	switch err := blocks.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errors.New("a line is longer than 64MiB, the most that a record holds")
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
