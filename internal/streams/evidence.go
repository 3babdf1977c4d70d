package streams

import "time"

// A request of fewer bytes than this takes a round trip or a few, however fast the link is.
const smallRequest = MinPiece / 2

// justified is the most streams that the evidence so far is a reason to try.
func (c *Controller) justified(s Sample) int {
	switch {
	case c.onPlateau(s):
		return 0
	case c.waitsOnRoundTrips() && (s.Starved || s.Unbounded):
		return 4 * c.target
	case c.target < Modest:
		// A queue may be the server's own, so a trial follows in the end. It is a modest one.
		if c.accelerating() || c.Queueing() && c.level.epochs < 2*trialEpochs {
			return 0
		}
		return min(Modest, 2*c.target)
	case !c.heldBack(s):
		return 0
	}
	return 2 * c.target
}

// waitsOnRoundTrips says whether requests are small and answered promptly, so
// that the streams spend their time waiting, and more of them would hardly compete.
func (c *Controller) waitsOnRoundTrips() bool {
	r := c.last
	return c.baseLatency >= minLatency && !c.delayed(c.medianWait) &&
		r.requests >= r.busy()/4 && r.bytes < smallRequest*r.requests
}

// noteBehind keeps track of how long the streams, all busy and with no queue on
// the path, have carried less than the jobs consume.
func (c *Controller) noteBehind(s Sample, saturated bool) {
	const margin = 1.1
	keepsUp := !s.Unbounded && c.level.epochs > 0 && c.level.throughput() > margin*s.sustained()
	switch {
	case !saturated || keepsUp || c.Queueing() || c.accelerating() && s.cover() < 1:
		c.behindSince = time.Time{}
	case c.behindSince.IsZero():
		c.behindSince = s.Time
	}
}

// heldBack says whether each stream is limited by loss or a cap of its own, and
// not by the link. The more stock there is, the longer it waits to be sure.
func (c *Controller) heldBack(s Sample) bool {
	const maxWaitSeconds = 3
	return !c.behindSince.IsZero() && s.Time.Sub(c.behindSince).Seconds() >= min(maxWaitSeconds, s.cover()/4)
}

// onPlateau says that more streams have lately failed to pay, at about the throughput that there is now.
func (c *Controller) onPlateau(s Sample) bool {
	slipped := c.level.epochs >= trialEpochs && c.level.throughput() < 0.75*c.plateau
	return !c.nextMore.due(s.Time) && !slipped
}
