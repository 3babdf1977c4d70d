package hostpool

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// A share holds a pool to its part of the connections that several machines may have between them.
type share struct {
	streams map[string]int // by origin
	// exclusive allows no connection to a server that streams does not name.
	exclusive bool
}

// pushback is what a server has done to slow this machine down, which the others must heed too.
type pushback struct {
	refusals int
	until    time.Time
}

// note records a refusal, with the wait that the server has named, if it has.
func (p *pushback) note(wait time.Duration, now time.Time) {
	p.refusals++
	p.until = later(p.until, now.Add(min(wait, maxPause)))
}

// SetShare caps the connections to some origins. If exclusive is set, there are none to any other.
// Connections beyond a cap are closed as soon as their requests have ended.
func (p *Pool) SetShare(streams map[string]int, exclusive bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.share = share{streams: streams, exclusive: exclusive}
	for _, h := range p.hosts {
		h.dispatch()
	}
}

// streamsPerConnection is how many of the host's streams count as one connection.
func (h *host) streamsPerConnection() int {
	if h.capabilities.Multiplexed {
		return multiplexedFactor
	}
	return 1
}

func (h *host) asConnections(streams int) int {
	return (streams + h.streamsPerConnection() - 1) / h.streamsPerConnection()
}

// keepToShare closes the idle connections that the pool's share has no room for.
// It returns how many streams the host may have.
func (h *host) keepToShare() int {
	allowed, named := h.pool.share.streams[h.key.origin]
	if !named && !h.pool.share.exclusive || h.isLocal() {
		return math.MaxInt
	}
	for _, other := range h.pool.hosts {
		if other == h || other.key.origin != h.key.origin {
			continue
		}
		if len(h.queue) > 0 && len(other.queue) == 0 {
			// Another login to the same server must not sit on the connections that this one has work for.
			other.closeIdle(0)
		}
		allowed -= other.asConnections(other.open())
	}
	limit := max(0, allowed) * h.streamsPerConnection()
	h.closeIdle(max(0, limit-len(h.leases)))
	return limit
}

func (h *host) isLocal() bool { return h.key.scheme == "file" }

// Use returns what the pool asks of each server, in order of origin.
func (p *Pool) Use() []model.HostUse {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	byOrigin := map[string]model.HostUse{}
	for _, h := range p.hosts {
		if h.isLocal() {
			continue
		}
		use := byOrigin[h.key.origin]
		use.Origin = h.key.origin
		use.Open += h.asConnections(h.open())
		use.Connected += h.asConnections(len(h.leases) + len(h.idle))
		use.Wanted += h.asConnections(min(h.controller.Limit(), len(h.leases)+h.unserved))
		use.Refusals += h.pushback.refusals
		resumeAt := later(h.pushback.until, h.quota.resumesAt(now))
		use.Pause = max(use.Pause, model.Duration(resumeAt.Sub(now)))
		use.Worked = use.Worked || h.health.worked || h.received.Load() > 0
		byOrigin[h.key.origin] = use
	}
	return slices.SortedFunc(maps.Values(byOrigin), func(a, b model.HostUse) int { return cmp.Compare(a.Origin, b.Origin) })
}
