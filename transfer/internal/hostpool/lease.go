package hostpool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// A transfer that is slower than this many bytes a second has stalled.
const trickle = 32

var errStalled = errors.New("stalled")

// A Lease is the use of one connection for one call. The host watches it, and
// cancels its context if it stalls, lags or is on a path that has died.
type Lease struct {
	Conn       remote.Conn
	claim      *Claim
	connection *connection
	ctx        context.Context
	cancel     context.CancelCauseFunc
	began      time.Time

	// The client counts its progress here, without the pool's lock.
	bytes  atomic.Int64
	pauses atomic.Int64 // how many have begun or ended, so it is odd during one

	answeredAt time.Time
	failed     bool
	// These are the counters as the last tick saw them.
	seenBytes, seenPauses int64
	heardAt               time.Time // when either last changed
	// fedAt is when the lease last made enough progress not to have stalled, and fedBytes is how far it had got.
	fedAt    time.Time
	fedBytes int64
	lag      lagWatch
}

func newLease(c *Claim, connection *connection, now time.Time) *Lease {
	l := &Lease{Conn: connection.conn, claim: c, connection: connection, began: now, heardAt: now, fedAt: now}
	l.ctx, l.cancel = context.WithCancelCause(remote.WithHooks(c.ctx, c.host.hooks))
	return l
}

// Context is for the calls on the connection.
func (l *Lease) Context() context.Context { return l.ctx }

// Cancel ends the call that is under way.
func (l *Lease) Cancel(cause error) { l.cancel(cause) }

// Received counts bytes that have arrived, and waits if they are ahead of the cap on the rate.
func (l *Lease) Received(n int) error {
	c := l.claim
	c.host.received.Add(int64(n))
	if c.request.Staged && c.supply != nil {
		c.supply.received.Add(int64(n))
		c.request.Consumer.received.Add(int64(n))
	}
	return l.moved(n)
}

// Sent is Received for bytes that go to the server.
func (l *Lease) Sent(n int) error {
	l.claim.host.sent.Add(int64(n))
	return l.moved(n)
}

func (l *Lease) moved(n int) error {
	l.bytes.Add(int64(n))
	return l.pace(n)
}

// Pause runs a wait that is our own doing, and so is no stall.
func (l *Lease) Pause(wait func() error) error {
	l.pauses.Add(1)
	defer l.pauses.Add(1)
	return wait()
}

func (l *Lease) paused() bool { return l.seenPauses%2 == 1 }

// Extend allows the server some more time, in which it has reason to be silent.
func (l *Lease) Extend(extra time.Duration) {
	p := l.claim.host.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	l.fedAt = time.Now().Add(extra)
}

// Answered says that the server has answered the lease's first request, and so is working.
func (l *Lease) Answered() {
	h := l.claim.host
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	l.noteAnswer(time.Now())
	h.succeeded(probeTarget{url: l.claim.request.URL})
}

// Succeeded says that the call has ended well.
func (l *Lease) Succeeded() {
	h := l.claim.host
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	h.succeeded(probeTarget{url: l.claim.request.URL})
}

func (l *Lease) noteAnswer(now time.Time) {
	h := l.claim.host
	if l.answeredAt.IsZero() {
		l.answeredAt = now
		h.controller.Answered(now.Sub(l.began), !l.connection.used)
		l.connection.used = true
	}
	l.heardAt = now
	h.path.heardAt = now
}

// Release ends the lease. The connection is closed unless it is reusable.
func (l *Lease) Release(reusable bool) {
	// A connection may be closed by the cancelling of its context, at any time after that.
	reusable = reusable && l.ctx.Err() == nil
	l.cancel(nil)

	c, h := l.claim, l.claim.host
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	now := time.Now()
	h.clock(now)
	i := slices.Index(h.leases, l)
	h.leases = slices.Delete(h.leases, i, i+1)
	if !l.answeredAt.IsZero() {
		h.requests++
		h.fileBytes += max(c.size, model.Bytes(l.bytes.Load()))
		l.notePace(now)
	}
	c.held--
	c.requeue()
	if reusable {
		h.keep(l.connection, now)
	} else {
		h.close(l.connection)
	}
	h.dispatch()
}

// watchProgress reads the leases' counters, and ends the calls and dials that have stalled.
func (h *host) watchProgress(now time.Time) {
	stall := h.pool.config.Stall
	for _, l := range h.leases {
		bytes, pauses := l.bytes.Load(), l.pauses.Load()
		hasPaused := pauses != l.seenPauses || pauses%2 == 1
		if bytes != l.seenBytes || pauses != l.seenPauses {
			h.path.heardAt = now
		}
		if bytes != l.seenBytes || hasPaused {
			l.heardAt = now
		}
		l.seenBytes, l.seenPauses = bytes, pauses
		if bytes == 0 && pauses == 0 {
			h.controller.Waited(now.Sub(l.began))
		}

		if hasPaused || bytes-l.fedBytes >= leastProgress(stall) {
			l.fedBytes = bytes
			l.fedAt = later(l.fedAt, now)
		}
		if now.Sub(l.fedAt) >= stall {
			l.cancel(fmt.Errorf("%w: the server sent next to nothing for %v", errStalled, stall))
		}
	}
	h.watchDials(now)
}

// leastProgress is how many bytes must move within the stall timeout.
func leastProgress(stall time.Duration) int64 { return max(1, int64(trickle*stall.Seconds())) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
