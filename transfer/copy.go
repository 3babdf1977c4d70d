package transfer

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	bufferSize           = 256 << 10
	minSplice, maxSplice = 64 << 10, 1 << 20
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// copy writes the body to the sink, up to the end of the piece.
func (p *piece) copy(body *remote.Body) error {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	// The last piece reads on, to see that the file really ends where it should.
	last := p.request.Length == 0 && (p.span.End < p.round.wanted.End || p.span.End == endless)
	for last || p.span.Len() > 0 {
		room, err := p.awaitRoom()
		if err != nil {
			return err
		}
		most, capped := p.lease.MaxRead(int(min(bufferSize, room)))
		if !capped {
			moved, err := p.splice(body, room)
			if err != nil {
				return err
			}
			if moved {
				continue
			}
		}
		if !last {
			most = int(min(model.Bytes(most), p.span.Len()))
		}
		n, readErr := body.Read(buffer[:most])
		if model.Bytes(n) > p.span.Len() {
			return p.tooLong(body)
		}
		if err := p.write(buffer[:n]); err != nil {
			return err
		}
		if readErr != nil {
			return p.ended(body, readErr)
		}
	}
	return nil
}

// ended judges a body whose reading has ended with readErr.
func (p *piece) ended(body *remote.Body, readErr error) error {
	clean := errors.Is(readErr, io.EOF)
	if p.span.Len() == 0 && (clean || body.Size >= 0) {
		return nil // All the bytes that the server promised are here, however it said goodbye.
	}
	if !clean {
		return readErr
	}

	f, r := p.fetch, p.round
	f.mu.Lock()
	defer f.mu.Unlock()
	size := p.span.Start
	// A server that gave no size may have been cut short. It has no more only if asking again brings none.
	isFileEnd := body.Size < 0 && (p.span.End == endless || !r.resumable || p.written == 0 || p.mirror.whole)
	switch {
	case !isFileEnd:
		return fmt.Errorf("the server stopped at byte %d of %d", size, r.size)
	case f.statedSize >= 0 && size != f.statedSize:
		return p.wrongSizeLocked(size, body)
	case p.span.End != endless:
		f.sizeDoubted = true
		return errRestart
	}
	r.size = size
	p.span.End = size
	return nil
}

func (p *piece) tooLong(body *remote.Body) error {
	f := p.fetch
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.statedSize >= 0 {
		return p.wrongSizeLocked(model.UnknownSize, body)
	}
	f.sizeDoubted = true
	return errRestart
}

// splice has the kernel move bytes from the body's socket to the sink, if it can
// and there are enough to be worth it. It says whether it moved any.
func (p *piece) splice(body *remote.Body, room model.Bytes) (moved bool, err error) {
	splicer, canSplice := body.ReadCloser.(remote.Splicer)
	sink, isFile := p.fetch.storage().(FileSink)
	if !canSplice || !isFile || p.span.End == endless {
		return false, nil
	}
	socket, left := splicer.Socket()
	left = min(left, p.span.Len(), room)
	if left < minSplice {
		return false, nil
	}
	at, most := int64(p.span.Start), maxSplice
	if w := p.fetch.window; w != nil {
		at, most = w.locate(p.span.Start)
	}
	n, err := p.fetch.pool.pipes.splice(socket, int(min(left-1, model.Bytes(most))), sink, at)
	if n == 0 {
		return false, hostpool.Local(err)
	}
	splicer.Took(model.Bytes(n))
	return true, p.wrote(n)
}

// storage is what the fetch's bytes are written to in the end.
func (f *Fetch) storage() io.WriterAt {
	if f.window != nil {
		return f.window.blocks.buffer
	}
	return f.order.Sink
}

func (p *piece) write(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if p.span.End == endless {
		if err := p.reserve(p.span.Start+model.Bytes(len(data)), false); err != nil {
			return err
		}
	}
	if _, err := p.fetch.order.Sink.WriteAt(data, int64(p.span.Start)); err != nil {
		return hostpool.Local(err)
	}
	return p.wrote(len(data))
}

// wrote counts the piece's next n bytes, which the sink now has.
func (p *piece) wrote(n int) error {
	f, r := p.fetch, p.round
	span := model.Span{Start: p.span.Start, End: p.span.Start + model.Bytes(n)}
	p.span.Start = span.End
	p.written += span.Len()
	f.writtenBytes.Add(int64(n))

	f.mu.Lock()
	r.have = r.have.with(span)
	f.hashAheadLocked()
	f.releaseLocked()
	f.recordLaterLocked(span)
	f.mu.Unlock()
	return p.lease.Received(n)
}

// reserve makes room for a file of some size. It is called only by a piece that is alone in its round.
func (p *piece) reserve(size model.Bytes, exact bool) error {
	f := p.fetch
	if size <= f.allowed {
		return nil
	}
	return p.lease.Pause(func() error {
		allowed, err := f.order.Sink.Reserve(p.lease.Context(), size, exact)
		if err != nil {
			return hostpool.Local(err)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.allowed = allowed
		return nil
	})
}
