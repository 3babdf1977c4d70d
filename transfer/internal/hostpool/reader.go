package hostpool

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// ErrYielded ends a request that was waiting for its reader while other work needed its connection.
var ErrYielded = fmt.Errorf("%w: another file needed its connection", errInterrupted)

// A Reader takes a claim's bytes in order, as they arrive. Its methods are called under the pool's lock.
type Reader interface {
	// Lead is how far the claim's requests have got ahead of the reader, if that has begun to read.
	Lead() (lead model.Bytes, reading bool)
	// Patient says that the claim waits for a host that is down, though it is Staged.
	Patient() bool
}

// lead is that of the claim's reader, if it has one that has begun.
func (c *Claim) lead() (lead model.Bytes, reading bool) {
	if c.request.Reader == nil {
		return 0, false
	}
	return c.request.Reader.Lead()
}

func (c *Claim) isBeingRead() bool {
	_, reading := c.lead()
	return reading
}

// waitsForHost says that the claim is not sent away when its host is down.
func (c *Claim) waitsForHost() bool {
	return !c.request.Staged || c.request.Reader != nil && c.request.Reader.Patient()
}

// nextClaim is the one in the queue that gets the next connection.
//
// Rank decides, except for files that are being read. Those may last for hours, so by rank the oldest
// would starve the rest. Among them, the one with the least lead goes first. They go before their
// own consumer's other files, which no task has started on, and share the host evenly with all others.
func (h *host) nextClaim() *Claim {
	if h.readers == 0 || h.queue[0].isProbe {
		return h.queue[0]
	}
	var neediest, other *Claim
	var least model.Bytes
	seen := 0
	for _, c := range h.queue {
		switch lead, reading := c.lead(); {
		case reading && (neediest == nil || lead < least):
			neediest = c
			least = lead
		case !reading && other == nil:
			other = c
		}
		if c.request.Reader != nil {
			seen++
		}
		if seen == h.readers && other != nil {
			break
		}
	}
	switch {
	case neediest == nil:
		return other
	case other == nil || other.request.Staged && other.request.Consumer == neediest.request.Consumer:
		return neediest
	case h.readersTurn():
		return neediest
	}
	return other
}

// readersTurn says whether files that are being read have fewer connections than other work has. Ties alternate.
func (h *host) readersTurn() bool {
	balance := 0
	for _, l := range h.leases {
		if l.claim.isBeingRead() {
			balance++
		} else {
			balance--
		}
	}
	if balance == 0 {
		h.readersWonTie = !h.readersWonTie
		return h.readersWonTie
	}
	return balance < 0
}

// limit is how many connections the host may have. Those that are parked carry nothing, so the controller's
// number is of the others, as far as the server and the user allow.
func (h *host) limit() int { return min(h.controller.Limit()+h.parked, h.controller.Ceiling()) }

// Park is Pause for a wait that may be long, during which the host may open another connection.
func (l *Lease) Park(wait func() error) error {
	l.addParked(1)
	defer l.addParked(-1)
	return l.Pause(wait)
}

func (l *Lease) addParked(n int) {
	h := l.claim.host
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	h.clock(time.Now())
	h.parked += n
	h.dispatch()
}

// InTheWay says that every connection which the host can have is parked, while a file that has none is being waited for.
func (l *Lease) InTheWay() bool {
	h := l.claim.host
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	waiting := func(c *Claim) bool { return c.held == 0 }
	return h.parked >= h.controller.Ceiling() && slices.ContainsFunc(h.queue, waiting)
}

// DownFor is how long the claim's host has been failing, if it is down. Otherwise it is zero.
func (c *Claim) DownFor() time.Duration {
	h := c.host
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	if !h.health.down {
		return 0
	}
	return time.Since(h.health.failingSince)
}
