package transfer

import (
	"errors"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// A piece is one request of a fetch, on one stream.
type piece struct {
	*Fetch
	conn     remote.Conn
	span     model.Span // still to be written
	request  remote.Request
	verdicts int // of the round, when the piece began
	written  int
	watchdog *watchdog
}

// pieceSize is how much of the file one request should ask for. The caller holds the pool's lock.
func (f *Fetch) pieceSize() model.Bytes {
	h := f.host
	if f.whole || h.wholeOnly || f.size < 0 && (f.confirmed || h.costlyRanges) {
		return endless
	}
	if f.size >= 0 && f.size <= streams.SmallestPiece {
		return streams.SmallestPiece
	}
	if h.costlyRanges {
		due, ordered := f.flow.outlook(f, 2*f.pool.MaxStreams)
		return h.control.CostlyPiece(f.size, due, ordered)
	}
	return h.control.Piece(max(0, f.size), f.flow.urgency(f))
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
	p.request = remote.Request{URL: f.url, Offset: p.span.Start, Name: f.File.Name()}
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
	p.seekStream()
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
