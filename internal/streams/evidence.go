package streams

import "time"

// justified is the most streams that the evidence so far is a reason to try.
func (c *Controller) justified(s Sample) int {
	switch {
	case c.level.epochs == 0 || c.onPlateau(s):
		return 0
	case c.waitsOnRoundTrips() && (s.Starved || s.Unbounded):
		return 4 * c.target
	case c.target < Modest:
		// A queue may be the server's own, so a trial follows in the end. It is a modest one.
		if c.accelerating() || c.Queueing() && c.level.epochs < 2*trialEpochs {
			return 0
		}
		return min(Modest, 2*c.target)
	case s.Time.Sub(c.grewAt) < rampRoundTrips*c.baseLatency: // The last new streams have yet to show what they can do.
		return 0
	case !c.heldBack(s) || c.linkSeemsFull(s) || !c.backlogLasts(s):
		return 0
	case s.CostlyRanges:
		// Each stream has a whole file here, so a surplus of them delays the files that are wanted first.
		return c.target + c.target/2
	}
	return 2 * c.target
}

// backlogLasts says whether there would still be work for new streams once they were up to speed.
func (c *Controller) backlogLasts(s Sample) bool {
	if !s.Unbounded || s.Refill == 0 { // More will be ordered, or there is no telling how much there is.
		return true
	}
	return float64(s.Refill) > c.peak*rampRoundTrips*c.baseLatency.Seconds()
}

// noteQueue remembers the throughput at which a queue was seen, since a queue on a full link comes and goes.
func (c *Controller) noteQueue(s Sample) {
	if c.Queueing() && c.answeredAt.Equal(s.Time) && c.slowLevel.epochs > 0 && c.warm {
		c.queuedAt = s.Time
		c.queuedThroughput = c.slowLevel.throughput()
	}
}

// linkSeemsFull says whether a queue has lately formed at about the throughput that there is now.
func (c *Controller) linkSeemsFull(s Sample) bool {
	const remembered = 10 * time.Second
	return s.Time.Sub(c.queuedAt) < remembered && c.slowLevel.throughput() > 0.75*c.queuedThroughput
}

// waitsOnRoundTrips says whether requests are small and answered promptly, so
// that the streams spend their time waiting, and more of them would hardly compete.
func (c *Controller) waitsOnRoundTrips() bool {
	r := c.last
	return c.baseLatency >= minLatency && !c.delayed(c.medianWait) &&
		r.requests >= r.busy()/4 && r.fileBytes < minPiece*r.requests
}

// noteBehind keeps track of how long the streams, all busy and with no queue on
// the path, have carried less than the jobs consume.
func (c *Controller) noteBehind(s Sample, saturated bool) {
	const margin = 1.1
	// Streams that have just shown that they can keep up are probably recovering from a lull or a loss.
	throughput := c.peak
	if s.CostlyRanges && c.level.epochs > 0 { // Here each request starts slowly and ends in a burst.
		throughput = c.level.throughput()
	}
	keepsUp := !s.Unbounded && throughput > margin*s.sustained()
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
	if c.behindSince.IsZero() || c.level.epochs < 2 || !c.steady() {
		return false
	}
	wait := min(maxWaitSeconds, s.cover()/4)
	if s.Time.Sub(c.slowedAt) < steadyFor {
		// A queue may be forming. More streams would overflow it, and then all would lose packets at once.
		wait = max(wait, steadyFor.Seconds())
	}
	if c.answeredAt.Before(c.behindSince) { // No answer has shown yet that there is no queue.
		wait = maxWaitSeconds
	}
	return s.Time.Sub(c.behindSince).Seconds() >= wait
}

// onPlateau says that more streams have lately failed to pay, at about the throughput that there is now.
func (c *Controller) onPlateau(s Sample) bool {
	slipped := c.level.epochs >= trialEpochs && c.peak < 0.75*c.plateau
	return !c.nextMore.due(s.Time) && !slipped
}
