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

// Open takes one round trip, and a small file's data one more.
func (c *conn) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	name, err := pathOf(r.URL)
	if err != nil {
		return nil, err
	}
	b := &body{conn: c, stop: c.watch(ctx), next: int64(r.Offset)}
	c.reading.Add(1)
	var opening sync.WaitGroup
	var openErr error
	opening.Go(func() { b.file, openErr = c.files.Open(name) })
	info, err := c.files.Stat(name)
	opening.Wait()

	switch err = classify(cmp.Or(err, openErr)); {
	case err != nil:
	case !info.Mode().IsRegular():
		err = remote.Refusef(remote.Unusable, "this is not a plain file")
	case b.next > info.Size():
		err = remote.Refusef(remote.OutOfRange, "the file has only %d bytes", info.Size())
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	b.version, b.end = version(info), info.Size()
	if r.Length > 0 {
		b.end = min(b.end, int64(r.Offset+r.Length))
	}
	return &remote.Body{ReadCloser: b, Offset: r.Offset, Size: model.Bytes(info.Size()), Version: b.version, Ranges: true}, nil
}

func version(info fs.FileInfo) string { return fmt.Sprint(info.ModTime().Unix(), "-", info.Size()) }

// A body keeps many reads in flight, and gives their bytes in order.
type body struct {
	conn      *conn
	file      *sftp.File
	stop      func() bool
	version   string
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
	if err == nil && version(info) != b.version {
		return remote.Refusef(remote.Faulty, "the file changed while it was being read")
	}
	if err = classify(err); remote.IsRefusal(err) {
		return nil // not every server can describe an open file
	}
	return err
}

// Close does not wait for the server, whose answer would change nothing.
func (b *body) Close() error {
	if b.stop == nil {
		return nil
	}
	b.conn.reading.Add(-1)
	if file := b.file; file != nil {
		b.conn.pending.Go(func() { file.Close() })
	}
	intact := b.stop()
	if b.stop = nil; !intact {
		return context.Canceled
	}
	return nil
}
