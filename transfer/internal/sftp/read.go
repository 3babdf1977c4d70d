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
	// Every server takes requests for minChunk bytes, and OpenSSH for maxChunk.
	minChunk = 32 << 10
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
	unwatch := c.watch(ctx)
	b := c.reread(name, r)
	if b == nil {
		if err := c.open(name); err != nil {
			unwatch()
			return nil, err
		}
		b = c.read(r)
	}
	b.unwatch = unwatch
	size := model.Bytes(b.file.info.Size())
	if r.Offset > size {
		b.Close()
		return nil, remote.Errorf(remote.OutOfRange, "the file has only %d bytes", size)
	}
	return &remote.Body{
		ReadCloser: b, Offset: r.Offset, Size: size, Ranges: true,
		Version: version(b.file.info), ModTime: b.file.info.ModTime().UTC(),
	}, nil
}

// reread reads from the file that is still open, and meanwhile checks that it
// is still the one with that name. It returns nil if it is not.
func (c *conn) reread(name string, r remote.Request) *body {
	if c.last.File == nil || c.last.Name() != name {
		return nil
	}
	b := c.read(r)
	if now, err := c.files.Stat(name); err != nil || version(now) != version(b.file.info) {
		c.openBodies.Add(-1)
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
	err = classify(cmp.Or(err, openErr))
	if err == nil && !c.last.info.Mode().IsRegular() {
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
	c.openBodies.Add(1)
	b.fillWindow()
	return b
}

func version(info fs.FileInfo) string { return fmt.Sprint(info.ModTime().Unix(), "-", info.Size()) }

// A body keeps many reads in flight, and gives their bytes in order.
type body struct {
	conn      *conn
	file      handle
	unwatch   func() bool
	next, end int64 // what has yet to be asked for
	inFlight  []*chunkRead
}

// A chunkRead is one request for part of a file.
type chunkRead struct {
	done   sync.WaitGroup
	buffer *[maxChunk]byte
	data   []byte
	err    error
}

func (b *body) Read(p []byte) (int, error) {
	b.fillWindow()
	if len(b.inFlight) == 0 {
		return 0, io.EOF
	}
	first := b.inFlight[0]
	first.done.Wait()
	if first.err != nil {
		return 0, first.err
	}
	n := copy(p, first.data)
	first.data = first.data[n:]
	if len(first.data) == 0 {
		chunks.Put(first.buffer)
		b.inFlight = b.inFlight[1:]
	}
	return n, nil
}

// fillWindow sends as many requests as may be in flight.
func (b *body) fillWindow() {
	chunk := int64(b.conn.chunk)
	window := max(2*chunk, min(maxWindow, allWindows/max(1, b.conn.openBodies.Load())))
	for b.next < b.end && int64(len(b.inFlight))*chunk < window {
		offset := b.next
		r := &chunkRead{buffer: chunks.Get().(*[maxChunk]byte)}
		r.data = r.buffer[:min(chunk, b.end-offset)]
		b.next += int64(len(r.data))
		b.inFlight = append(b.inFlight, r)
		var changed error
		var checking sync.WaitGroup
		if b.next == b.end {
			checking.Go(func() { changed = b.checkUnchanged() })
		}
		r.done.Go(func() {
			_, err := b.file.ReadAt(r.data, offset)
			checking.Wait()
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			r.err = cmp.Or(changed, classify(err))
		})
	}
}

// checkUnchanged holds back the last bytes of a file that has changed since it was opened.
func (b *body) checkUnchanged() error {
	info, err := b.file.Stat()
	if err == nil && version(info) != version(b.file.info) {
		return remote.Errorf(remote.Faulty, "the file changed while it was being read")
	}
	if remote.IsError(classify(err)) {
		return nil // Not every server can describe an open file.
	}
	return err
}

// Close leaves the file open only if its end has not been reached.
func (b *body) Close() error {
	if b.unwatch == nil {
		return nil
	}
	b.conn.openBodies.Add(-1)
	if b.end == b.file.info.Size() {
		b.conn.closeLast()
	}
	intact := b.unwatch()
	b.unwatch = nil
	if !intact {
		return context.Canceled
	}
	return nil
}
