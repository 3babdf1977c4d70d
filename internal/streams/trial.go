package streams

import "time"

const (
	// A trial gets this many epochs, which is time for new streams to get past slow start.
	trialEpochs = 3
	// A new connection takes about this many round trips to get up to speed.
	rampRoundTrips = 8
	// Jobs that have no stock bear a trial of fewer streams only after this many.
	longLevel = 8 * trialEpochs
	// More streams pay if each adds this share of what an old one carried.
	worthwhile = 0.25
	// Fewer streams do if no more than this share is lost of what those that have gone carried.
	// Idle slots tolerate less.
	tolerable = 0.35
	// A smaller ratio of throughputs may be chance.
	noticeable = 1.05
	// Loss makes bytes arrive in bursts, so a trial of fewer streams takes at least this long. So does the queue that prompts one.
	steadyFor = time.Second
	// A trial that has failed is repeated at least this often.
	maxTrialBackoff = time.Minute
)

// A trial remembers what a host did before its number of streams was changed.
type trial struct {
	from    int // the target to go back to
	before  reading
	began   time.Time
	starved bool          // a slot was idle when it began
	wait    time.Duration // the median for an answer then
	// unsettled counts the epochs that told nothing, because the streams had yet to come or go, or had no work.
	unsettled int
}

func (t *trial) running() bool { return t.from != 0 }

// change is how throughput has moved since the trial began, and how it would have if streams did not compete.
func (t *trial) change(r reading) (got, expected float64) {
	got = r.throughput() - t.before.throughput()
	expected = t.before.throughput() * (r.busy()/t.before.busy() - 1)
	return got, expected
}

func (c *Controller) beginTrial(s Sample, target int) {
	c.trial = trial{from: c.target, before: c.level, began: s.Time, starved: s.Starved, wait: c.medianWait}
	if target > c.target && c.last.throughput() > c.level.throughput() {
		c.trial.before = c.last
	}
	if target > c.target {
		c.grewAt = s.Time
	}
	c.setTarget(target)
}

// tryFewer begins a trial of fewer streams, if there is reason to think that they would do.
func (c *Controller) tryFewer(s Sample) {
	limit := c.Limit()
	if limit == 1 || c.level.epochs < trialEpochs || !c.nextFewer.due(s.Time) {
		return
	}
	ahead := !s.Unbounded && !s.Short && c.level.throughput() > s.sustained()
	queueFor := steadyFor
	if s.Short { // New streams fill even a lossy link for a while, and are all needed once they have lost packets.
		queueFor = 2 * steadyFor
	}
	linkFull := c.Queueing() && c.answeredAt.Sub(c.queueingSince) >= queueFor
	fewer := limit * 2 / 3
	switch {
	case s.Short && !c.Queueing() && c.couldNotKeepUp(fewer):
	case ahead && linkFull && s.cover() > thinSeconds/2:
		c.beginTrial(s, fewer)
	case ahead && s.Refill == 0 && s.cover() > thinSeconds:
		// With no sign of a full link the trial will probably fail, so it needs more stock to fall back on.
		c.beginTrial(s, fewer)
	case limit <= Initial:
	case linkFull, c.level.epochs >= longLevel && s.Backlog && s.Short:
		c.beginTrial(s, max(Initial, fewer))
	}
}

// couldNotKeepUp says that so many streams could not make as many requests as are made now, even if each took only one round trip.
func (c *Controller) couldNotKeepUp(streams int) bool {
	return c.level.requests*c.baseLatency.Seconds() > float64(streams)*c.level.seconds
}

// judge keeps the change that is on trial, takes it back, or waits for more epochs.
func (c *Controller) judge(s Sample, saturated bool) {
	t := &c.trial
	more := c.target > t.from
	if !more && s.Starved && !t.starved {
		c.rejectFewer(s.Time)
		return
	}
	// Streams that are to go first finish their requests.
	lingering := !more && c.last.busy() > float64(t.from+3*c.target)/4
	if !saturated || lingering {
		t.unsettled++
		if t.unsettled > 4*trialEpochs {
			c.trial = trial{}
		}
		return
	}
	c.level = c.level.plus(c.last, recent)
	if more {
		c.judgeMore(s)
	} else {
		c.judgeFewer(s)
	}
}

func (c *Controller) judgeMore(s Sample) {
	t := &c.trial
	got, expected := t.change(c.level)
	if c.level.epochs > 1 && expected > 0 && got >= worthwhile*expected {
		c.excuseSteadyDelay(got / expected)
		c.nextMore = backoff{}
		c.keep(c.target)
		return
	}
	if c.level.epochs < trialEpochs || s.Time.Sub(t.began) < rampRoundTrips*c.baseLatency {
		return
	}
	enough := t.from
	gain := c.level.throughput() / t.before.throughput()
	if s.Starved && gain > noticeable {
		// The link filled part of the way up. Idle slots get the few more streams that it took.
		enough = min(c.target, int(1.25*gain*float64(t.from)))
	}
	c.reachPlateau(s.Time, max(t.before.throughput(), c.level.throughput()))
	c.setTarget(enough)
	c.keep(enough)
}

func (c *Controller) judgeFewer(s Sample) {
	if c.level.epochs < trialEpochs-1 || s.Time.Sub(c.trial.began) < steadyFor {
		return
	}
	got, expected := c.trial.change(c.level)
	tolerated := tolerable
	if s.Starved {
		tolerated = tolerable / 3
	}
	if got < tolerated*min(0, expected) {
		c.excuseSteadyDelay(got / expected)
		c.rejectFewer(s.Time)
		return
	}
	c.reachPlateau(s.Time, c.trial.before.throughput())
	c.nextFewer = backoff{}
	c.keep(c.target)
}

// excuseSteadyDelay follows a trial in which throughput moved by some share of what the number of streams did.
// If that is most of it, and answers took as long as before, then they do not wait in any queue of our making.
func (c *Controller) excuseSteadyDelay(share float64) {
	before := c.trial.wait
	if share < 1-tolerable || (c.medianWait-before).Abs() > before/3 {
		return
	}
	c.queuedAt = time.Time{}
	if c.Queueing() {
		c.serverDelay = c.medianWait - c.baseLatency
	}
}

// keep ends a trial with the finding that so many streams pay.
func (c *Controller) keep(useful int) {
	c.trial = trial{}
	c.useful = useful
	c.informed = true
}

func (c *Controller) rejectFewer(now time.Time) {
	c.setTarget(c.trial.from)
	c.trial = trial{}
	c.nextFewer.length = max(c.nextFewer.length, 2*minBackoff)
	c.nextFewer.extend(now, maxTrialBackoff)
}

func (c *Controller) reachPlateau(now time.Time, throughput float64) {
	c.nextMore.extend(now, maxTrialBackoff)
	c.plateau = throughput
}
