package transfer

import (
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

// A piece is one request of a fetch, on one stream.
type piece struct {
	fetch   *Fetch
	round   *round
	mirror  *mirror
	lease   *hostpool.Lease
	request remote.Request
	span    model.Span // still to be written
	written model.Bytes
	began   time.Time
	due     time.Time // when the jobs will want the file, if that is known
}

// takePiece gives the first bytes that no stream has to a mirror. It returns nil if there are none for it.
func (f *Fetch) takePiece(m *mirror, lease *hostpool.Lease) *piece {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.updateLocked()
	r := f.round
	if r.concluding || !slices.Contains(f.chooseMirrorsLocked(), m) {
		return nil
	}
	if f.window != nil && r.todo[0].Start >= f.window.view().open.End {
		return nil // Another stream has taken the last of the room.
	}
	p := &piece{fetch: f, round: r, mirror: m, lease: lease, span: r.todo[0], began: time.Now()}
	p.request = remote.Request{URL: m.url, Offset: p.span.Start, Name: f.order.File.Name(), SizeHint: max(0, r.size)}
	size, due := f.pieceSizeLocked(m, lease)
	if due > 0 {
		p.due = time.Now().Add(due)
	}
	switch {
	case r.size < 0 && size < endless:
		// The piece holds the whole file until the answer says how much that is.
		p.request.Length = min(size, p.span.Len())
	case r.size > 0:
		// Pieces come out equal, so that none is left to finish alone.
		p.span.End = p.span.Start + p.span.Len()/piecesIn(p.span.Len(), size)
		p.fitWindowLocked(size)
		// A server that must send whole files is asked for no end, though a Reader may want only a part.
		if p.span.End < r.size && (f.window == nil || !m.whole) {
			p.request.Length = p.span.Len()
		}
	}
	r.todo[0].Start = p.span.End
	if r.todo[0].Len() == 0 {
		r.todo = r.todo[1:]
	}

	r.addSource(m)
	r.pieces = append(r.pieces, p)
	m.running++
	if f.began.IsZero() {
		f.began = p.began
	}
	// A late answer is no reason to give up most of a file.
	if rivals := f.rivalsLocked(m); len(rivals) > 0 && (r.shared || r.have.total() <= f.worthLosing(r)) {
		lease.Expect(hostpool.Download{Mirrors: rivals})
	}
	return p
}

// worthLosing is how many bytes a round may throw away for the sake of a faster mirror.
func (f *Fetch) worthLosing(r *round) model.Bytes {
	if f.window != nil {
		return 0 // Its reader would stand still while they came again.
	}
	return max(0, r.size/2)
}

func (p *piece) cancel(cause error) { p.lease.Cancel(cause) }

// run makes the request, and releases the lease.
func (p *piece) run() {
	streams := &p.fetch.order.Client.flow.streams
	streams.Add(1)
	reusable, err := p.download()
	streams.Add(-1)
	p.finish(err)
	p.lease.Release(reusable)
}

func (p *piece) download() (reusable bool, err error) {
	ctx := p.lease.Context()
	body, err := p.open(ctx)
	if err != nil {
		return !hostpool.BreaksConn(err), hostpool.CauseOf(ctx, err)
	}
	err = p.accept(body)
	if err == nil {
		err = p.copy(body)
	}
	if err != nil {
		err = hostpool.CauseOf(ctx, err)
		p.cancel(err) // so that Close waits for nothing
	}
	return body.Close() == nil && err == nil, err
}

// finish takes the piece out of its round.
func (p *piece) finish(err error) {
	f, r := p.fetch, p.round
	f.mu.Lock()
	defer f.mu.Unlock()
	r.pieces = slices.DeleteFunc(r.pieces, func(other *piece) bool { return other == p })
	p.mirror.running--
	switch {
	case r.err != nil:
	case err != nil:
		p.failLocked(err)
	case r.resumable && len(r.todo) > 0:
		p.lease.Progressed()
	}
	f.updateLocked()
}

// failLocked hands back what the piece did not write, and has the host's pool judge the error.
func (p *piece) failLocked(err error) {
	f, r, m := p.fetch, p.round, p.mirror
	r.latest = m
	if remote.Is(err, remote.OutOfRange) && p.request.Offset > 0 {
		m.whole = true
		err = errRestart
	}
	if _, wrongSize := errors.AsType[*wrongSizeError](err); wrongSize || errors.Is(err, errRestart) {
		r.stop(err)
		return
	}
	r.todo = r.todo.with(p.span)
	if r.size == 0 {
		r.todo = spans{{}}
	}

	if f.window != nil && r.prefix() > f.furthest {
		// A server may hang up on a slow reader any number of times, even if it cannot resume.
		f.furthest = r.prefix()
		p.lease.Progressed()
	}
	final := p.lease.Fail(err)
	if hostpool.IsLocal(final) {
		r.stop(final)
		return
	}
	if final != nil {
		m.err = final
	}
	// The round is the mirror's own, but another should have it.
	movable := r.isBoundTo(m) && len(f.rivalsLocked(m)) > 0 && (len(r.have) == 0 || errors.Is(err, hostpool.ErrOutpaced))
	if movable || !r.resumable && len(r.have) > 0 {
		r.stop(errStartAfresh)
	}
}
