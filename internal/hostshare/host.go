package hostshare

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// turn is how long a member keeps a connection while others wait that have none.
	turn = 5 * time.Second
	// Until a server has let someone in, one more member may try it each trialGap. A
	// wrong password then fails the job before a thousand machines have tried it too.
	trialGap = 2 * time.Second
	// refusalEcho is how long after a cut further refusals are put down to the connections from before it.
	refusalEcho = 500 * time.Millisecond
	// A cap that a server has shown is tested again after a gap, which doubles each time that the test fails.
	minRetestGap, maxRetestGap = 2 * time.Second, 5 * time.Minute
)

// A host is a server that members ask for connections to.
type host struct {
	claims      []*claim
	firstWanted time.Time
	worked      bool
	pausedUntil time.Time

	// allowed is how many connections the server takes, or zero if it has refused none.
	allowed   int
	refused   bool // since the last division
	changedAt time.Time
	retestGap time.Duration
	retesting bool // the last change of allowed was a rise
}

// A claim is one member's part of a host.
type claim struct {
	member  *member
	use     model.HostUse
	granted int
	// held is the most connections that the member may have open, which is more than granted until it has heard of a cut.
	held int
	// cutIn is the version of the share that last lowered granted.
	cutIn int64
	// since is when it was last given a first connection, or began to wait for one.
	since time.Time
}

func (h *host) update(c *claim, applied int64, use model.HostUse, now time.Time) {
	h.refused = h.refused || use.Refusals > c.use.Refusals
	h.worked = h.worked || use.Worked
	if until := now.Add(use.Pause.Std()); use.Pause > 0 && until.After(h.pausedUntil) {
		h.pausedUntil = until
	}
	if c.granted == 0 && c.use.Wanted == 0 {
		c.since = now
	}
	if applied >= c.cutIn {
		c.held = c.granted
	}
	c.held = max(c.held, use.Open)
	c.use = use
}

// divide moves each claim toward its fair part of the connections.
func (h *host) divide(maxStreams int, now time.Time) {
	limit := h.limit(maxStreams, now)
	targets := h.targets(limit, now)
	needed := 0
	for _, c := range h.claims {
		needed += max(c.granted, targets[c])
	}
	// A connection costs round trips to open, so a member keeps those that nobody else needs.
	mustCut := needed > limit
	free := limit
	for _, c := range h.claims {
		if mustCut && c.granted > targets[c] {
			c.grant(targets[c], now)
		}
		free -= c.held
	}
	for _, c := range h.claims {
		if grant := min(targets[c], c.held+max(0, free)); grant > c.granted {
			free -= max(0, grant-c.held)
			c.grant(grant, now)
		}
	}
}

func (c *claim) grant(streams int, now time.Time) {
	if streams < c.granted {
		c.cutIn = c.member.version + 1
	}
	if streams == 0 || c.granted == 0 {
		c.since = now
	}
	c.granted = streams
	c.held = max(c.held, streams)
	c.member.changed = true
}

// limit is how many connections all members may have between them just now.
func (h *host) limit(maxStreams int, now time.Time) int {
	var connected, granted, wanted int
	for _, c := range h.claims {
		connected += c.use.Connected
		granted += c.granted
		wanted += c.use.Wanted
	}
	age := now.Sub(h.changedAt)
	switch {
	case h.refused && (h.retesting || age > refusalEcho):
		h.allowed = max(1, min(granted-1, connected))
		h.changedAt = now
		if h.retesting {
			h.retestGap = min(2*h.retestGap, maxRetestGap)
		}
		h.retestGap = max(h.retestGap, minRetestGap)
		h.retesting = false
	case h.allowed > 0 && h.allowed < min(maxStreams, wanted) && (age > h.retestGap || h.retesting && age > minRetestGap):
		if h.retesting {
			// The last rise was taken, so the server has more room than it had.
			h.retestGap = minRetestGap
		}
		h.allowed += max(1, h.allowed/8)
		h.changedAt = now
		h.retesting = true
	}
	h.refused = false
	if now.Before(h.pausedUntil) {
		return 0
	}
	return min(cmp.Or(h.allowed, maxStreams), maxStreams)
}

// targets gives every claim what it wants, as far as an even split of the limit allows.
// If there are too few connections for one each, the claims take turns.
func (h *host) targets(limit int, now time.Time) map[*claim]int {
	wanting := slices.DeleteFunc(slices.Clone(h.claims), func(c *claim) bool { return c.use.Wanted == 0 })
	served := limit
	if !h.worked {
		served = min(served, 1+int(now.Sub(h.firstWanted)/trialGap))
	}
	if len(wanting) > served {
		slices.SortStableFunc(wanting, func(a, b *claim) int {
			return cmp.Or(cmp.Compare(a.priority(now), b.priority(now)), a.since.Compare(b.since))
		})
		wanting = wanting[:served]
	}
	slices.SortStableFunc(wanting, func(a, b *claim) int { return cmp.Compare(a.use.Wanted, b.use.Wanted) })
	targets := make(map[*claim]int, len(wanting))
	for i, c := range wanting {
		targets[c] = min(c.use.Wanted, limit/(len(wanting)-i))
		limit -= targets[c]
	}
	return targets
}

// priority is lowest for a claim whose turn it is, and highest for one that has had its turn.
func (c *claim) priority(now time.Time) int {
	switch {
	case c.granted == 0:
		return 1
	case now.Sub(c.since) < turn:
		return 0
	default:
		return 2
	}
}
