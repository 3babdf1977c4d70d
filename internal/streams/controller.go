// Package streams decides how many connections a host gets and how files are
// split among them. It is pure: time and measurements go in, numbers come out.
package streams

import (
	"math"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// Initial is how many streams a host starts with. Archives' own clients use 5 to 10.
	Initial = 8
	// Modest is the most that a host gets without evidence that the jobs need more and that more would help.
	Modest = 16

	// A host is distant if its round trips take this long. Its streams spend their
	// first second in slow start, so it gets Modest of them from the beginning.
	distant = 20 * time.Millisecond
	// The streams aim for this multiple of the jobs' rate, so that a burst of orders does not queue.
	headroom = 1.35
	// They aim for this multiple while some slot has nothing to run next.
	catchUp = 1.7
	// A stock that is below its lower limit is made up in about this time.
	refillSeconds = 2
	// A stock that would last less than this is thin.
	thinSeconds = 4
	// Streams are given up once they have been surplus for this long.
	shrinkAfter = time.Second
)

// A Controller finds the fewest streams that meet one host's demand.
//
// The demand over what one stream carries gives that number, unless the streams
// share a bottleneck: then each carries less the more there are. Answers that
// wait in a queue are a sign of that, and a trial of more or fewer streams settles it.
type Controller struct {
	meter
	server serverLimit

	max    int
	target int
	// useful is the most streams that are known to pay, or that are given without evidence.
	useful int
	// maxRate is our own cap on the rate, or zero.
	maxRate model.Rate
	// informed says that useful has been set from a round trip, a trial or an earlier run.
	informed  bool
	staggered int // how many pieces have been

	// level sums the saturated epochs since the target last changed.
	level reading
	// slowLevel sums the saturated epochs of the last second or so, whatever the target was.
	slowLevel reading
	// A queue was last seen at this time and throughput.
	queuedAt         time.Time
	queuedThroughput float64

	trial        trial
	nextMore     backoff // when more streams may be tried again
	nextFewer    backoff
	grewAt       time.Time // when more were last tried
	plateau      float64   // the throughput at which more streams last failed to pay
	surplusSince time.Time // since when fewer streams would have done
	behindSince  time.Time // since when the streams have not kept up with the jobs
}

// NewController returns a controller that never asks for more than maxStreams.
func NewController(maxStreams int) *Controller {
	return &Controller{max: maxStreams, target: Initial, useful: Initial}
}

// Limit is how many streams the host should have now.
func (c *Controller) Limit() int { return c.server.cap(min(c.target, c.max)) }

// Ceiling is the most streams that the user and the server allow.
func (c *Controller) Ceiling() int { return c.server.cap(c.max) }

// SetMax changes the most streams that the controller may ask for.
func (c *Controller) SetMax(maxStreams int) { c.max = maxStreams }

// SetMaxRate tells the controller of a cap on our own rate, before any stream
// is opened. It then starts with no more streams than such a rate is likely to need.
func (c *Controller) SetMaxRate(limit model.Rate) {
	c.maxRate = limit
	c.target = c.withinMaxRate(c.target)
}

func (c *Controller) withinMaxRate(streams int) int {
	const slowStream = 1e6 // bytes a second
	if c.maxRate == 0 {
		return streams
	}
	return min(streams, max(2, int(c.maxRate/slowStream)))
}

// Recall starts the controller from what an earlier run learnt.
func (c *Controller) Recall(now time.Time, needed, allowed int) {
	if needed > 0 {
		c.informed = true
		c.useful = max(Initial, needed)
		c.target = c.useful
	}
	c.server.recall(now, allowed)
}

// Learnt returns what is worth recalling: how many streams paid, and how many
// the server allows. Either is zero if nothing is known of it.
func (c *Controller) Learnt() (needed, allowed int) {
	if c.informed {
		needed = min(c.useful, c.max)
	}
	if c.server.firm {
		allowed = c.Allowed()
	}
	return needed, allowed
}

// Allowed is how many streams the server has shown that it accepts, or zero if it has refused none.
func (c *Controller) Allowed() int { return c.server.proven }

// Refused notes that the server turned a stream away while it had others.
func (c *Controller) Refused(now time.Time, others int) {
	c.server.refused(now, min(others, c.Limit()))
}

// Waited notes how long the server has taken over something, such as a connection, before its first answer.
func (c *Controller) Waited(took time.Duration) {
	if !c.informed && c.latency == 0 && took >= distant {
		c.informed = true
		c.useful = Modest
		c.target = max(c.target, c.withinMaxRate(Modest))
	}
}

// Answered notes how long a request waited for its first byte, and whether it was its connection's first.
func (c *Controller) Answered(wait time.Duration, first bool) {
	c.Waited(wait)
	c.noteWait(wait, first)
}

// Observe ends an epoch, and adjusts the limit.
func (c *Controller) Observe(s Sample) {
	if !c.measure(s) {
		return
	}
	saturated := c.saturated(s)
	if c.trial.running() {
		c.judge(s, saturated)
	} else if saturated {
		c.level = c.level.plus(c.last, recent)
	}
	if saturated {
		c.slowLevel = c.slowLevel.plus(c.last, math.Exp(-c.last.seconds))
	}
	c.noteQueue(s)
	c.noteBehind(s, saturated)

	need := c.need(s)
	if c.shrink(s.Time, need) || c.trial.running() || !saturated {
		return
	}
	if s.Backlog && need > c.Limit() && c.grow(s, need) {
		return
	}
	c.tryFewer(s)
}

// saturated says whether the last epoch had work for most of the streams, and so shows what they can do.
func (c *Controller) saturated(s Sample) bool {
	enough := 0.7 * float64(c.Limit())
	if c.previous.epochs == 0 { // Much of the first epoch may have passed in listing.
		return max(c.last.busy(), float64(s.Busy)) >= enough
	}
	return c.last.busy() >= enough
}

// need is how many streams would meet the demand, if each went on carrying what it does now.
func (c *Controller) need(s Sample) int {
	if s.Throttled {
		return min(c.target, c.withinMaxRate(c.max))
	}
	if s.Unbounded {
		return c.max
	}
	streamsFor := func(rate float64) int {
		return int(min(float64(c.max), max(1, math.Ceil(rate/c.perStream))))
	}
	steady := headroom * s.sustained()
	if s.Short {
		// Any more would spread the link over files that are wanted later, and the first would arrive no sooner.
		return max(min(c.target, c.max), streamsFor(catchUp*s.sustained()))
	}
	// Refilling keeps the streams that it has, but adds to them only while the stock is thin.
	forRefill := max(Initial, min(c.target, Modest))
	if s.cover() < thinSeconds {
		forRefill = max(c.useful, Modest)
	}
	forRefill = min(forRefill, streamsFor(steady+float64(s.Refill)/refillSeconds))
	return max(streamsFor(steady), forRefill)
}

func (c *Controller) setTarget(target int) {
	c.target = target
	c.level = reading{}
	c.behindSince = time.Time{}
}

// shrink lowers the target once it has been more than is needed for a while, and says whether it did.
func (c *Controller) shrink(now time.Time, need int) bool {
	if need >= min(c.target, c.max) {
		c.surplusSince = time.Time{}
		return false
	}
	if c.surplusSince.IsZero() {
		c.surplusSince = now
	}
	if now.Sub(c.surplusSince) < shrinkAfter {
		return false
	}
	c.trial = trial{}
	c.setTarget(max(need, c.target*2/3))
	return true
}

// grow raises the target toward need as far as the evidence allows, and says whether it did.
func (c *Controller) grow(s Sample, need int) bool {
	switch {
	case s.Throttled:
		return false
	case c.server.cap(c.target) < c.target:
		c.server.lean(s.Time)
		return false
	case c.target < c.useful:
		c.setTarget(min(need, c.useful))
		return true
	}
	next := min(need, c.justified(s))
	if next <= c.target {
		return false
	}
	c.beginTrial(s, next)
	return true
}
