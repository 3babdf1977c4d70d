package hostpool

import (
	"container/list"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// A host is looked at this often while it has work, and less often while it is only waited for.
	busyTick, slowTick = 25 * time.Millisecond, 250 * time.Millisecond
	// An idle connection is closed after surplusIdle if there are more than the limit, and otherwise after maxIdle.
	surplusIdle, maxIdle = 500 * time.Millisecond, 15 * time.Second
	// Where streams share connections, there may be this many times as many.
	multiplexedFactor = 4
)

// A host is one server, as reached with one set of credentials. It lends its connections to claims in order of rank.
type host struct {
	pool   *Pool
	key    hostKey
	target Target        // any one on the host, for dialling
	hooks  *remote.Hooks // replaced, and never changed

	controller  *streams.Controller
	health      health
	path        path
	quota       quota
	pushback    pushback
	accountRate *accountRate
	gates       map[string]*loginGate // by origin: the host's own, a proxy's or a login service's

	claims    int      // that clients hold
	queue     []*Claim // those that want another connection, by rank
	unserved  int      // how many more connections they want, in all
	consumers map[*Consumer]*supply

	readers       int  // how many of the claims have one
	readersWonTie bool // see readersTurn
	parked        int  // how many of the leases wait for their readers

	leases  []*Lease
	idle    []*connection // the most recently used last
	dials   []*dial
	closing int
	dialled int // how many dials have been begun
	// warmUps counts the claims that want connections opened ahead of the work.
	warmUps int
	// generation rises when the connections made so far are no longer to be used.
	generation int

	capabilities remote.Capabilities
	wholeOnly    bool // it cannot serve ranges that are tied to one version
	pace         pace

	received, sent             atomic.Int64
	requests                   int         // that have ended
	fileBytes                  model.Bytes // the sizes of the files that those were for
	streamSeconds, busySeconds float64
	clocked                    time.Time
	throttleWaits              int64 // the pool's and the account's count, at the last sample
	remembered                 model.HostMemory

	timer       *time.Timer
	wakeAt      time.Time
	unused      *list.Element
	unusedSince time.Time
	forgotten   bool
}

// A connection is a Conn that the pool holds.
type connection struct {
	conn       remote.Conn
	host       *host
	generation int
	used       bool // it has had an answer
	// rate is that of its last download, counting the wait for the answer.
	rate      model.Rate
	idleSince time.Time
	idle      *list.Element // its place among the idle connections of all hosts
}

func (h *host) stopped() bool { return h.forgotten || h.pool.ctx.Err() != nil }

// open counts the connections that the server may see.
func (h *host) open() int { return len(h.leases) + len(h.idle) + len(h.dials) + h.closing }

// dispatch starts whatever can start. It follows every change to the host.
func (h *host) dispatch() {
	if h.stopped() {
		h.evict(context.Canceled)
		return
	}
	now := time.Now()
	h.clock(now)
	if h.controller.Due(now) {
		h.controller.Observe(h.sample(now))
	}
	if err := h.health.turnsAway(now); err != nil {
		h.evict(err)
	}
	limit := min(h.limit(), h.keepToShare())
	for len(h.idle) > 0 && len(h.leases) < limit && h.mayServe(now) {
		h.lend(h.nextClaim(), now)
	}
	for h.wantsConnection(limit, now) && h.health.mayDial(now) && h.pool.capacity.admit(h, now) {
		h.dial(now)
	}
	h.closeStale(limit, now)
	h.schedule(now)
}

// mayServe says whether the first claim in the queue may make a request now.
func (h *host) mayServe(now time.Time) bool {
	switch {
	case len(h.queue) == 0 || h.paused(now):
		return false
	case h.health.loginRefused:
		// One request finds out whether the password works, since each refusal may count against the account.
		return h.queue[0].isProbe
	}
	return true
}

func (h *host) paused(now time.Time) bool {
	return now.Before(h.health.pausedUntil) || h.path.dead || h.quota.spent(now)
}

// wantsConnection says whether there is work for one more connection than there is.
func (h *host) wantsConnection(limit int, now time.Time) bool {
	switch {
	case h.open() >= limit:
		return false
	case h.warmUps > 0 && h.dialled < limit && h.health.failures == 0 && h.health.fatal == nil:
		return true
	case !h.mayServe(now):
		return false
	case h.health.loginRefused:
		return len(h.idle)+len(h.dials) == 0
	}
	return len(h.idle)+len(h.dials) < h.unserved
}

// clock brings the sums of busy time up to now.
func (h *host) clock(now time.Time) {
	if len(h.leases) > 0 {
		elapsed := now.Sub(h.clocked).Seconds()
		h.streamSeconds += elapsed * float64(len(h.leases)-h.parked)
		h.busySeconds += elapsed
	}
	h.clocked = now
}

// keep puts a connection among the idle ones, unless it is no longer wanted.
func (h *host) keep(c *connection, now time.Time) {
	if h.stopped() || c.generation != h.generation {
		h.close(c)
		return
	}
	c.idleSince = now
	h.idle = append(h.idle, c)
	h.pool.capacity.addIdle(c)
}

// takeIdle removes one of the idle connections.
func (h *host) takeIdle(i int) *connection {
	c := h.idle[i]
	h.idle = slices.Delete(h.idle, i, i+1)
	h.pool.capacity.removeIdle(c)
	return c
}

// close ends a connection. No other takes its place until it has gone, since the server may be counting.
func (h *host) close(c *connection) {
	h.closing++
	h.pool.capacity.open--
	h.pool.spawn(func() {
		_ = c.conn.Close() // It has nothing more to do, however it ends.
		h.pool.mu.Lock()
		defer h.pool.mu.Unlock()
		h.closing--
		h.dispatch()
	})
}

// closeIdle closes the oldest idle connections, until no more than keep are left.
func (h *host) closeIdle(keep int) {
	for len(h.idle) > keep {
		h.close(h.takeIdle(0))
	}
}

func (h *host) closeStale(limit int, now time.Time) {
	for len(h.idle) > 0 {
		patience := maxIdle
		if len(h.leases)+len(h.idle) > limit {
			patience = surplusIdle
		}
		if now.Sub(h.idle[0].idleSince) < patience {
			return
		}
		h.close(h.takeIdle(0))
	}
}

// schedule arranges the next tick.
func (h *host) schedule(now time.Time) {
	wait := forgetAfter
	switch {
	case h.health.down && !h.path.dead:
		wait = slowTick
	case len(h.leases)+len(h.dials)+len(h.queue) > 0 || h.health.needsWatching():
		wait = busyTick
		if h.health.down {
			wait = 2 * busyTick
		}
	case len(h.idle) > 0:
		wait = surplusIdle
	}
	at := now.Add(wait)
	if !h.wakeAt.IsZero() && !at.Before(h.wakeAt) {
		return
	}
	h.wakeAt = at
	if h.timer == nil {
		h.timer = time.AfterFunc(wait, h.tick)
	} else {
		h.timer.Reset(wait)
	}
}

// tick does whatever depends on the passing of time. It takes the pool's lock.
func (h *host) tick() {
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	h.wakeAt = time.Time{}
	if h.stopped() {
		return
	}
	now := time.Now()
	if h.unused != nil && now.Sub(h.unusedSince) >= forgetAfter {
		h.pool.forget(h)
		return
	}
	h.watchProgress(now)
	h.watchPath(now)
	h.watchLag(now)
	h.watchHealth(now)
	h.remember(now)
	h.dispatch()
}

// shutDown ends everything that the host is doing.
func (h *host) shutDown() {
	h.evict(context.Canceled)
	h.closeIdle(0)
	for _, l := range h.leases {
		l.cancel(context.Canceled)
	}
	for _, d := range h.dials {
		d.cancel(errAbandoned)
	}
	h.path.endTests()
	if h.timer != nil {
		h.timer.Stop()
	}
}
