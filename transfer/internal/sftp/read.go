package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/pkg/sftp"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	maxChunk = 64 << 10
	// SSH lets no more than this be on its way over one channel.
	maxWindow = 2 << 20
	// allWindows bounds the memory of all bodies together.
	allWindows = 32 << 20
)

var chunks = sync.Pool{New: func() any { return new([maxChunk]byte) }}

// A handle is a file that is open on the server.
type handle struct {
	*sftp.File
	info fs.FileInfo
}

// Open has a file's first bytes on their way after one round trip, or at once for a further range of the same file.
func (c *conn) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	name, err := pathOf(r.URL)
	if err != nil {
		return nil, err
	}
	stop := c.watch(ctx)
	b := c.reread(name, r)
	if b == nil {
		if err := c.open(name); err != nil {
			stop()
			return nil, err
		}
		b = c.read(r)
	}
	b.stop = stop
	size := model.Bytes(b.file.info.Size())
	if r.Offset > size {
		b.Close()
		return nil, remote.Errorf(remote.OutOfRange, "the file has only %d bytes", size)
	}
	return &remote.Body{ReadCloser: b, Offset: r.Offset, Size: size, Version: version(b.file.info), Ranges: true}, nil
}

// reread reads from the file that is still open, and meanwhile checks that it
// is still the one with that name. It returns nil if it is not.
func (c *conn) reread(name string, r remote.Request) *body {
	if c.last.File == nil || c.last.Name() != name {
		return nil
	}
	b := c.read(r)
	if now, err := c.files.Stat(name); err != nil || version(now) != version(b.file.info) {
		c.reading.Add(-1)
		return nil
	}
	return b
}

func (c *conn) open(name string) error {
	c.closeLast()
	var opening sync.WaitGroup
	var openErr, err error
	opening.Go(func() { c.last.File, openErr = c.files.Open(name) })
	c.last.info, err = c.files.Stat(name)
	opening.Wait()
	if err = classify(cmp.Or(err, openErr)); err == nil && !c.last.info.Mode().IsRegular() {
		err = remote.Errorf(remote.Unusable, "this is not a plain file")
	}
	if err != nil {
		c.closeLast()
	}
	return err
}

// closeLast does not wait for the server, whose answer would change nothing.
func (c *conn) closeLast() {
	if file := c.last.File; file != nil {
		c.pending.Go(func() { file.Close() })
	}
	c.last = handle{}
}

func (c *conn) read(r remote.Request) *body {
	b := &body{conn: c, file: c.last, next: int64(r.Offset), end: c.last.info.Size()}
	if r.Length > 0 {
		b.end = min(b.end, int64(r.Offset+r.Length))
	}
	c.reading.Add(1)
	b.ask()
	return b
}

func version(info fs.FileInfo) string { return fmt.Sprint(info.ModTime().Unix(), "-", info.Size()) }

// A body keeps many reads in flight, and gives their bytes in order.
type body struct {
	conn      *conn
	file      handle
	stop      func() bool
	next, end int64 // what has yet to be asked for
	flying    []*read
}

type read struct {
	done   sync.WaitGroup
	buffer *[maxChunk]byte
	data   []byte
	err    error
}

func (b *body) Read(p []byte) (int, error) {
	b.ask()
	if len(b.flying) == 0 {
		return 0, io.EOF
	}
	first := b.flying[0]
	if first.done.Wait(); first.err != nil {
		return 0, first.err
	}
	n := copy(p, first.data)
	if first.data = first.data[n:]; len(first.data) == 0 {
		chunks.Put(first.buffer)
		b.flying = b.flying[1:]
	}
	return n, nil
}

func (b *body) ask() {
	chunk := int64(b.conn.chunk)
	window := max(2*chunk, min(maxWindow, allWindows/max(1, b.conn.reading.Load())))
	for b.next < b.end && int64(len(b.flying))*chunk < window {
		r, offset := &read{buffer: chunks.Get().(*[maxChunk]byte)}, b.next
		r.data = r.buffer[:min(chunk, b.end-offset)]
		b.next += int64(len(r.data))
		b.flying = append(b.flying, r)
		var changed error
		var checking sync.WaitGroup
		if b.next == b.end {
			checking.Go(func() { changed = b.check() })
		}
		r.done.Go(func() {
			_, err := b.file.ReadAt(r.data, offset)
			if checking.Wait(); errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			r.err = cmp.Or(changed, classify(err))
		})
	}
}

// check holds back the last bytes of a file that has changed since it was opened.
func (b *body) check() error {
	info, err := b.file.Stat()
	if err == nil && version(info) != version(b.file.info) {
		return remote.Errorf(remote.Faulty, "the file changed while it was being read")
	}
	if err = classify(err); remote.IsError(err) {
		return nil // not every server can describe an open file
	}
	return err
}

// Close leaves the file open only if its end has not been reached.
func (b *body) Close() error {
	if b.stop == nil {
		return nil
	}
	if b.conn.reading.Add(-1); b.end == b.file.info.Size() {
		b.conn.closeLast()
	}
	intact := b.stop()
	if b.stop = nil; !intact {
		return context.Canceled
	}
	return nil
}
