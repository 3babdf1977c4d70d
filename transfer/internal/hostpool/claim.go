package hostpool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// A Request describes work for one URL, which may take many calls and connections.
type Request struct {
	Target
	// Consumer, if set, is whose demand the work serves.
	Consumer *Consumer
	// Rank orders the claims on a host. The lowest is served first.
	Rank uint64
	// Staged says that the work is a file for the staging area. If its host is down, it is sent
	// away with ErrHostDown, so that it holds no space. Other work waits.
	Staged bool
	// Reader, if set, takes a staged file's bytes while it arrives.
	Reader Reader
	// Upload says that the work is wanted as fast as it can go.
	Upload bool
	// WarmUp has the host's first connections opened now, for work that is sure to follow.
	WarmUp bool
}

// A Handler receives a claim's events, each on a goroutine of its own.
type Handler interface {
	// Serve makes a call on a connection, and must release it.
	Serve(*Lease)
	// Abort says that the claim will get no more connections, and why.
	Abort(error)
}

// A Claim is a request's place among those that share a host. Its owner must close it.
type Claim struct {
	request Request
	ctx     context.Context
	handler Handler
	host    *host
	supply  *supply // nil if it has no consumer
	number  uint64
	isProbe bool

	want, held int
	bytes      model.Bytes // that no connection has been given yet
	size       model.Bytes // the most that bytes has been
	counted    int         // its part of host.unserved
	aborted    bool
	closed     bool

	retrier retrier
	// lags counts the requests that were lately given up as too slow. Each doubles the patience with the next.
	lags int
}

// Claim places a claim that wants nothing yet. Its leases end when ctx does.
func (p *Pool) Claim(ctx context.Context, r Request, handler Handler) *Claim {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.hostFor(r.Target)
	c := h.newClaim(ctx, r, handler)
	h.claims++
	if r.Reader != nil {
		h.readers++
	}
	if r.WarmUp {
		h.warmUps++
	}
	if r.Consumer != nil {
		c.supply = h.supplyFor(r.Consumer)
		c.supply.add(r, 1)
	}
	p.noteUse(h)
	return c
}

func (h *host) newClaim(ctx context.Context, r Request, handler Handler) *Claim {
	h.pool.claims++
	return &Claim{request: r, ctx: ctx, handler: handler, host: h, number: h.pool.claims}
}

// Origin names the claim's server.
func (c *Claim) Origin() string { return c.host.key.origin }

// Want says how many connections the claim can use at once, counting those that
// it has, and how many bytes are waiting for the others. It stands until it is changed.
func (c *Claim) Want(connections int, waiting model.Bytes) {
	h := c.host
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	c.setWant(connections, waiting)
	if c.counted > 0 {
		h.dispatch()
	}
}

func (c *Claim) setWant(connections int, waiting model.Bytes) {
	if c.supply != nil {
		c.supply.queued += waiting - c.bytes
	}
	c.want = connections
	c.bytes = waiting
	c.size = max(c.size, waiting)
	c.requeue()
}

// requeue keeps the claim in its host's queue for just as long as it can use another connection.
func (c *Claim) requeue() {
	h := c.host
	unserved := max(0, c.want-c.held)
	if c.aborted || c.closed || c.retrier.waiting() {
		unserved = 0
	}
	if (unserved > 0) != (c.counted > 0) {
		i, _ := slices.BinarySearchFunc(h.queue, c, byRank)
		switch {
		case unserved > 0:
			h.queue = slices.Insert(h.queue, i, c)
		case i == 0: // This is the usual case, which must not move the rest.
			h.queue[0] = nil
			h.queue = h.queue[1:]
		default:
			h.queue = slices.Delete(h.queue, i, i+1)
		}
	}
	h.unserved += unserved - c.counted
	c.counted = unserved
}

func byRank(a, b *Claim) int {
	if a.isProbe != b.isProbe {
		if a.isProbe {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(a.request.Rank, b.request.Rank), cmp.Compare(a.number, b.number))
}

// Close gives up the claim. Leases that it has been granted must still be released.
func (c *Claim) Close() {
	h := c.host
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	c.closed = true
	c.setWant(0, 0)
	c.retrier.stop()
	h.claims--
	if c.request.Reader != nil {
		h.readers--
	}
	if c.request.WarmUp {
		h.warmUps--
	}
	if c.supply != nil {
		c.supply.add(c.request, -1)
	}
	h.pool.noteUse(h)
}

// evict aborts the claims that wait for a connection and have none.
func (h *host) evict(err error) {
	for _, c := range slices.Clone(h.queue) {
		stays := c.held > 0 || c.isProbe || c.waitsForHost() && errors.Is(err, ErrHostDown)
		if stays && !h.stopped() {
			continue
		}
		c.aborted = true
		c.requeue()
		h.pool.spawn(func() { c.handler.Abort(err) })
	}
}

// lend gives a claim the fastest idle connection or, of equals, the one that was used last.
func (h *host) lend(c *Claim, now time.Time) {
	best := 0
	for i, idle := range h.idle {
		if idle.rate >= h.idle[best].rate {
			best = i
		}
	}
	l := newLease(c, h.takeIdle(best), now)
	h.leases = append(h.leases, l)
	h.quota.take(now)
	c.held++
	c.requeue()
	h.pool.spawn(func() { c.handler.Serve(l) })
}
