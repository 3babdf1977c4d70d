package transfer

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	busyTick = 50 * time.Millisecond
	// Idle connections are closed: soon if there are more than the limit, and otherwise in the end.
	surplusIdle, longestIdle = 500 * time.Millisecond, 15 * time.Second
	// firstContact bounds the first dial, so that a wrong address fails in seconds.
	firstContact = 8 * time.Second
	// A host that nothing has used for this long is forgotten, or a daemon would gather them for ever.
	forgetAfter = 24 * time.Hour
)

// A host hands its connections to errands first, and then to the oldest fetches.
type host struct {
	pool *Pool
	hostKey
	address *url.URL // any URL on it, for dialling
	control *streams.Controller
	health  health

	idle          []idleConn // the most recently used last
	busy, dialing int
	connected     bool // some dial has succeeded
	logins        hostpool.LoginGates
	ahead         int // dials to make before there is work for them

	errands []chan<- lease
	queue   []*Fetch // those with bytes that no stream has taken
	queued  map[*flow]model.Bytes

	wholeOnly    bool // it cannot serve ranges that are tied to one version
	costlyRanges bool

	uploads                    int // under way or waiting
	received, sent             model.Bytes
	requests                   int // that have ended
	streamSeconds, busySeconds float64
	clocked, dispatched        time.Time
	timer                      *time.Timer
	wakeAt                     time.Time
}

type idleConn struct {
	remote.Conn
	since time.Time
}

// A lease is a connection for an errand, or the reason that there will be none.
type lease struct {
	conn remote.Conn
	err  error
}

// dispatch starts whatever can start. The caller holds the pool's lock, as for every method of host.
func (h *host) dispatch() {
	if h.pool.ctx.Err() != nil {
		return
	}
	now := time.Now()
	h.dispatched = now
	h.clock(now)
	if h.control.Due(now) {
		h.control.Observe(h.sample(now))
	}
	limit := h.control.Limit()
	if !now.Before(h.health.pausedUntil) {
		for len(h.idle) > 0 && h.busy < limit && len(h.errands)+len(h.queue) > 0 {
			h.assign()
		}
		for want := h.wanted(limit); h.busy+len(h.idle)+h.dialing < want && h.mayDial(now); {
			h.dial()
		}
	}
	h.trim(now, limit, surplusIdle)
	h.trim(now, 0, longestIdle)
	h.schedule(now)
}

func (h *host) clock(now time.Time) {
	if h.busy > 0 {
		elapsed := now.Sub(h.clocked).Seconds()
		h.streamSeconds += elapsed * float64(h.busy)
		h.busySeconds += elapsed
	}
	h.clocked = now
}

func (h *host) sample(now time.Time) streams.Sample {
	s := streams.Sample{
		Time: now, Bytes: h.received + h.sent, StreamSeconds: h.streamSeconds, Requests: h.requests, Busy: h.busy,
		Backlog: len(h.queue) > 0 || h.uploads > h.busy, Coarse: h.costlyRanges || h.wholeOnly,
	}
	if h.uploads > 0 { // their tasks hold space until they end
		s.Demand = model.Rate(math.Inf(1))
	}
	for w, queued := range h.queued {
		if len(w.active) == 0 && w.appetite.Rate == 0 {
			delete(h.queued, w)
			continue
		}
		s.Add(w.appetite, queued)
	}
	return s
}

func (h *host) assign() {
	conn := h.idle[len(h.idle)-1].Conn
	h.idle = h.idle[:len(h.idle)-1]
	h.busy++
	if len(h.errands) > 0 {
		h.errands[0] <- lease{conn: conn}
		h.errands = h.errands[1:]
		return
	}
	p := h.queue[0].takePiece(conn)
	h.pool.workers.Go(p.run)
}

// wanted is how many connections there is work for.
func (h *host) wanted(limit int) int {
	want := h.busy + len(h.errands)
	if h.ahead > 0 {
		want = max(want, h.busy+len(h.idle)+h.dialing+h.ahead)
	}
	for _, f := range h.queue {
		if want >= limit {
			break
		}
		want += f.piecesLeft()
	}
	return min(want, limit)
}

func (h *host) mayDial(now time.Time) bool {
	return h.health.mayDial(now)
}

func (h *host) dial() {
	h.dialing, h.ahead = h.dialing+1, max(0, h.ahead-1)
	p, address, patience := h.pool, h.address, h.pool.Stall
	if !h.health.worked {
		patience = min(patience, firstContact)
	}
	p.workers.Go(func() {
		ctx, cancel := context.WithTimeout(p.ctx, patience)
		defer cancel()
		began, dialer := time.Now(), p.Dialer(h.account)
		conn, err := dialer.Dial(remote.WithHooks(ctx, &remote.Hooks{Login: h.logins.Pass}), address)
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("no answer in %v", patience)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		h.dialing--
		if err != nil {
			h.dialFailed(began, err)
		} else {
			h.connected = true
			h.costlyRanges = remote.CapabilitiesOf(conn).CostlyRanges
			h.keep(conn)
		}
		h.dispatch()
	})
}

// release takes back a connection. It is closed if spent.
func (h *host) release(conn remote.Conn, spent bool) {
	h.clock(time.Now())
	h.busy--
	h.requests++
	if spent {
		h.hangUp(conn)
	} else {
		h.keep(conn)
	}
	h.dispatch()
}

func (h *host) keep(conn remote.Conn) {
	if h.pool.ctx.Err() != nil {
		h.hangUp(conn)
		return
	}
	h.idle = append(h.idle, idleConn{conn, time.Now()})
}

func (h *host) hangUp(conn remote.Conn) { h.pool.spawn(func() { _ = conn.Close() }) }

// trim closes connections that have been idle that long, while there are more than keep.
func (h *host) trim(now time.Time, keep int, idle time.Duration) {
	for len(h.idle) > 0 && h.busy+len(h.idle) > keep && now.Sub(h.idle[0].since) >= idle {
		h.hangUp(h.idle[0].Conn)
		h.idle = slices.Delete(h.idle, 0, 1)
	}
}

// schedule arranges the next dispatch, for measurements, waits and idle connections.
func (h *host) schedule(now time.Time) {
	wait := busyTick
	switch {
	case h.busy+len(h.errands)+len(h.queue) > 0:
	case len(h.idle) > 0:
		wait = surplusIdle
	default:
		wait = forgetAfter
	}
	if at := now.Add(wait); h.wakeAt.IsZero() || at.Before(h.wakeAt) {
		h.wakeAt = at
		if h.timer == nil {
			h.timer = time.AfterFunc(wait, h.wake)
		} else {
			h.timer.Reset(wait)
		}
	}
}

func (h *host) wake() {
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	h.wakeAt = time.Time{}
	if p := h.pool; time.Since(h.dispatched) >= forgetAfter && h.busy+len(h.idle)+h.dialing == 0 {
		if h.health.worked && !slices.Contains(p.Worked, h.origin) {
			p.Worked = append(slices.Clip(p.Worked), h.origin)
		}
		if p.hosts[h.hostKey] == h { // or it was forgotten before, just as a request took it up
			delete(p.hosts, h.hostKey)
		}
		return
	}
	h.dispatch()
}

// abandon ends all the work that waits for a connection.
func (h *host) abandon(err error) {
	for _, errand := range h.errands {
		errand <- lease{err: err}
	}
	h.errands, h.ahead = nil, 0
	for len(h.queue) > 0 {
		h.queue[0].interrupt(err)
	}
}
