package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	bufferSize                = 256 << 10
	worthSplicing, spliceSize = 64 << 10, 1 << 20
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// copy writes the body to the sink, up to the end of the piece.
func (p *piece) copy(ctx context.Context, body *remote.Body) error {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	// The last piece reads on, to see that the file really ends where it should.
	last := p.request.Length == 0
	for last || p.span.Len() > 0 {
		if moved, err := p.splice(body); err != nil {
			return err
		} else if moved {
			continue
		}
		most := model.Bytes(p.pool.limiter.Burst())
		if !last {
			most = min(most, p.span.Len())
		}
		n, err := body.Read(buffer[:most])
		if model.Bytes(n) > p.span.Len() {
			return p.tooLong()
		}
		if err := p.write(ctx, buffer[:n]); err != nil {
			return err
		}
		switch {
		case err == nil:
		case p.span.Len() == 0 && (errors.Is(err, io.EOF) || body.Size >= 0):
			return nil // all the bytes that the server promised are here, however it said goodbye
		case !errors.Is(err, io.EOF):
			return err
		case p.span.End == endless:
			p.sized()
			return nil
		default:
			return fmt.Errorf("the server stopped at byte %d of %d", p.span.Start, p.size)
		}
	}
	return nil
}

// splice takes a body's shortcut, if it has one that is worth taking, and says whether it moved any bytes.
func (p *piece) splice(body *remote.Body) (moved bool, err error) {
	shortcut, has := body.ReadCloser.(remote.Splicer)
	sink, isFile := p.Sink.(FileSink)
	if !has || !isFile || p.span.End == endless || p.pool.limiter.Limit() != rate.Inf {
		return false, nil
	}
	socket, left := shortcut.Socket()
	if left = min(left, p.span.Len()); left < worthSplicing {
		return false, nil
	}
	n, err := p.pool.conduits.splice(socket, int(min(left-1, spliceSize)), sink, int64(p.span.Start))
	if n > 0 {
		shortcut.Took(model.Bytes(n))
		p.wrote(n)
	}
	return n > 0, own(err)
}

func (p *piece) write(ctx context.Context, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if p.span.End == endless {
		if err := p.reserve(ctx, p.span.Start+model.Bytes(len(data)), false); err != nil {
			return err
		}
	}
	if _, err := p.Sink.WriteAt(data, int64(p.span.Start)); err != nil {
		return own(err)
	}
	p.wrote(len(data))
	if limiter := p.pool.limiter; limiter.Limit() != rate.Inf {
		return p.watchdog.excuse(func() error { return limiter.WaitN(ctx, min(len(data), limiter.Burst())) })
	}
	return nil
}

// wrote counts the piece's next n bytes, which the sink now has.
func (p *piece) wrote(n int) {
	p.watchdog.received(n)
	span := model.Span{Start: p.span.Start, End: p.span.Start + model.Bytes(n)}
	p.span.Start = span.End
	p.pool.mu.Lock()
	defer p.pool.mu.Unlock()
	p.written += n
	p.have = p.have.with(span)
	p.host.received += span.Len()
	p.flow.Received += span.Len()
	p.hashAhead()
	p.recordLater(span)
}

// reserve is called only by a piece that is alone in its round.
func (p *piece) reserve(ctx context.Context, size model.Bytes, exact bool) error {
	if size <= p.Allowed {
		return nil
	}
	return own(p.watchdog.excuse(func() error {
		allowed, err := p.Sink.Reserve(ctx, size, exact)
		if err == nil {
			p.pool.mu.Lock()
			defer p.pool.mu.Unlock()
			p.Allowed = allowed
		}
		return err
	}))
}

// sized notes that a body of unknown length has come to its end.
func (p *piece) sized() {
	p.pool.mu.Lock()
	defer p.pool.mu.Unlock()
	p.size, p.span.End = p.span.Start, p.span.Start
}

func (p *piece) tooLong() error {
	if p.File.Declared {
		return remote.Errorf(remote.Unusable, "the list says %d bytes, and the server sends more: the list may be out of date", p.File.Size)
	}
	p.pool.mu.Lock()
	defer p.pool.mu.Unlock()
	p.unsized = true
	return errRestart
}
