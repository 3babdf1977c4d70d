package transfer

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const bufferSize = 256 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// A piece is one request of a fetch, on one stream.
type piece struct {
	*Fetch
	conn     remote.Conn
	span     model.Span // still to be written
	request  remote.Request
	verdicts int // of the round, when the piece began
	written  int
	part     int // its place among the round's parts, once it has written
	sum      uint32
	watchdog *watchdog
}

// pieceSize is how much of the file one request should ask for. The caller holds the pool's lock.
func (f *Fetch) pieceSize() model.Bytes {
	h := f.host
	if f.whole || h.wholeOnly || f.size < 0 && (f.confirmed || h.costlyRanges) {
		return endless
	}
	return h.control.Piece(max(0, f.size), f.flow.urgency(f), h.costlyRanges)
}

func (f *Fetch) piecesLeft() int {
	if f.size < 0 {
		return 1
	}
	return max(len(f.todo), int(f.todo.total()/f.pieceSize()))
}

// takePiece gives the first bytes that no stream has to conn. The caller holds the pool's lock.
func (f *Fetch) takePiece(conn remote.Conn) *piece {
	p := &piece{Fetch: f, conn: conn, span: f.todo[0], verdicts: f.verdicts}
	p.request = remote.Request{URL: f.url, Offset: p.span.Start}
	switch size := f.pieceSize(); {
	case f.size < 0 && size < endless:
		// The piece holds the whole file until the answer says how much that is.
		p.request.Length = size
	case f.size > 0:
		// Pieces come out equal, so that none is left to finish alone.
		p.span.End = p.span.Start + p.span.Len()/max(1, (p.span.Len()+size/2)/size)
		if p.span.End < f.size {
			p.request.Length = p.span.Len()
		}
	}
	if f.todo[0].Start = p.span.End; f.todo[0].Len() == 0 {
		f.todo = f.todo[1:]
	}
	if f.began.IsZero() {
		f.began = time.Now()
	}
	f.workers++
	f.flow.Streams++
	f.settle()
	return p
}

func (p *piece) run() {
	h, pool := p.host, p.pool
	ctx, w := newWatchdog(p.roundCtx, pool.Stall)
	defer w.stop()
	p.watchdog = w
	asked := time.Now()
	body, err := p.conn.Open(ctx, p.request)
	spent := spends(err)
	if err = causeOf(ctx, err); err == nil {
		if err = p.accept(ctx, body, time.Since(asked)); err == nil {
			err = p.copy(ctx, body)
		}
		if err != nil {
			err = causeOf(ctx, err)
			w.stop() // so that Close waits for nothing
		}
		spent = body.Close() != nil || err != nil
	}

	pool.mu.Lock()
	defer pool.mu.Unlock()
	p.flow.Streams--
	judge := p.finish(err)
	h.release(p.conn, spent)
	if judge {
		tries, had := p.tries, p.have.total()
		pool.mu.Unlock()
		err = tries.judge(p.roundCtx, h, err)
		pool.mu.Lock()
		if p.tries, p.judging = tries, false; p.resumable && p.have.total() > had { // other pieces have got on meanwhile
			p.tries = patience{}
		}
		p.Fetch.verdicts++
		switch {
		case err != nil:
			p.endRound(err)
		case h.shouldLeave(p.Fetch):
			p.endRound(ErrHostDown)
		case !p.resumable && len(p.have) > 0:
			p.restarts-- // patience has counted this one
			p.endRound(errRestart)
		}
	}
	p.workers--
	p.settle()
	if p.enqueued {
		h.dispatch()
	}
}

// finish hands back what the piece did not write, and says whether its error needs judging.
func (p *piece) finish(err error) (judge bool) {
	if p.roundCtx.Err() != nil {
		return false
	}
	if err == nil {
		if p.resumable {
			p.tries = patience{}
		}
		return false
	}
	if remote.Is(err, remote.OutOfRange) && p.request.Offset > 0 {
		err, p.whole = errRestart, true
	}
	if isOwn(err) || errors.Is(err, errRestart) {
		p.interrupt(err)
		return false
	}
	if p.todo = p.todo.with(p.span); p.size == 0 {
		p.todo = spans{{}}
	}
	progressed := p.resumable && p.written > 0 && (p.written >= p.watchdog.enough() || !errors.Is(err, errStalled))
	switch {
	case progressed:
		p.tries = patience{}
	default:
		p.host.failed(err)
		// Pieces that fail together have failed once.
		judge = !p.judging && p.verdicts == p.Fetch.verdicts
		p.judging = p.judging || judge
	}
	p.settle()
	return judge
}

// copy writes the body to the sink, up to the end of the piece.
func (p *piece) copy(ctx context.Context, body *remote.Body) error {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	// The last piece reads on, to see that the file really ends where it should.
	last := p.request.Length == 0
	for last || p.span.Len() > 0 {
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

func (p *piece) write(ctx context.Context, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	p.watchdog.received(len(data))
	wrote := model.Span{Start: p.span.Start, End: p.span.Start + model.Bytes(len(data))}
	if p.span.End == endless {
		if err := p.reserve(ctx, wrote.End, false); err != nil {
			return err
		}
	}
	if _, err := p.Sink.WriteAt(data, int64(wrote.Start)); err != nil {
		return own(err)
	}
	p.span.Start = wrote.End
	p.sum = crc32.Update(p.sum, castagnoli, data)

	p.pool.mu.Lock()
	if p.written == 0 {
		p.part, p.parts = len(p.parts), append(p.parts, Part{Span: wrote})
	}
	p.written += len(data)
	p.parts[p.part].End, p.parts[p.part].Sum = wrote.End, p.sum
	p.have = p.have.with(wrote)
	p.host.received += wrote.Len()
	p.flow.Received += wrote.Len()
	p.hashAhead()
	p.pool.mu.Unlock()

	if limiter := p.pool.limiter; limiter.Limit() != rate.Inf {
		return p.watchdog.excuse(func() error { return limiter.WaitN(ctx, min(len(data), limiter.Burst())) })
	}
	return nil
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
		return remote.Refusef(remote.Unusable, "the list says %d bytes, and the server sends more: the list may be out of date", p.File.Size)
	}
	p.pool.mu.Lock()
	defer p.pool.mu.Unlock()
	p.unsized = true
	return errRestart
}
