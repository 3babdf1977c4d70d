// Package streams decides how many connections a host gets and how files are
// split among them. It is pure: time and measurements go in, numbers come out.
package streams

import (
	"math"
	"time"
)

const (
	// Initial is how many streams a host starts with, since a job is taken to be hungry until its rate is known.
	Initial = 16

	shrinkAfter  = time.Second
	shortestHold = time.Second
	longestHold  = time.Minute
)

// A Controller finds the fewest streams that meet one host's demand.
//
// Demand over what one stream carries gives that number, unless the streams
// share a bottleneck: then each carries less the more there are. Only a trial
// can tell, so the controller tries more while demand is unmet, and fewer once
// throughput has levelled off.
type Controller struct {
	most, target int

	gauge
	level reading // of the saturated epochs since the target last changed

	trial     trial
	useful    int     // the most streams that are known to pay
	plateau   hold    // more streams stopped paying
	plateauAt float64 // this throughput
	floor     hold    // fewer proved too few
	surplusAt time.Time

	allowed int // zero until the server refuses a stream
	step    int // how far allowed rises at the next try
	refusal hold
}

// A hold is a wait that doubles each time that it proves too short.
type hold struct {
	until  time.Time
	length time.Duration
}

func (h *hold) extend(now time.Time, longest time.Duration) {
	h.length = min(longest, max(shortestHold, 2*h.length))
	h.until = now.Add(h.length)
}

// NewController returns a controller that never asks for more than most streams.
func NewController(most int) *Controller {
	return &Controller{most: most, target: min(most, Initial), useful: min(most, Initial)}
}

// Limit is how many streams the host should have now.
func (c *Controller) Limit() int {
	if c.allowed > 0 {
		return min(c.target, c.allowed)
	}
	return c.target
}

// Allowed is how many streams the server has shown that it accepts, or zero if it has refused none.
func (c *Controller) Allowed() int {
	if c.allowed == 0 {
		return 0
	}
	return c.allowed - c.step/2
}

// Refused notes that the server turned a stream away while it had others.
func (c *Controller) Refused(now time.Time, others int) {
	if !now.Before(c.refusal.until) || c.step > 1 {
		c.refusal.extend(now, longestHold/4)
	}
	c.allowed, c.step = max(1, min(others, c.Limit())), 1
}

// Observe ends an epoch, and adjusts the limit.
func (c *Controller) Observe(s Sample) {
	before := c.last
	measured, told := c.measure(s)
	if !told {
		return
	}
	r := c.last
	saturated := c.saturated(s, before)
	behind := s.Starved && r.throughput() < float64(s.Rate)

	need := int(min(float64(c.most), max(1, math.Ceil(float64(s.Demand/max(c.perStream, measured))))))
	if behind && saturated { // the files or the link are not what they were
		c.best = float64(max(c.perStream, measured))
	} else if s.Rate > 0 && c.peak > float64(s.Rate) {
		need = min(need, int(math.Ceil(1.5*c.peak/c.best)))
	}
	if c.trial.target != 0 {
		c.judge(s, r, saturated)
	} else if saturated {
		c.level = c.level.plus(r)
	}
	if need >= c.target {
		c.surplusAt = time.Time{}
	}
	switch {
	case need < c.target && c.shrink(s.Time, need):
	case c.trial.target != 0 || !saturated:
	case s.Backlog && need > c.Limit() && c.grow(s, r, need, c.stride(s, before)):
	case c.level.epochs >= trialEpochs:
		c.tryFewer(s)
	}
}

// saturated says whether the last epoch had work for most of the streams, and so shows what they can do.
func (c *Controller) saturated(s Sample, before reading) bool {
	const most = 0.7
	enough, busy := most*float64(c.Limit()), c.last.busy()
	if before.epochs == 0 { // much of it may have passed in listing
		return max(busy, float64(s.Busy)) >= enough
	}
	// The first epoch of a burst is spent in part on waiting for answers.
	return busy >= enough && (s.Starved || before.busy() >= most*min(busy, float64(c.useful)))
}

// stride is the most streams to try next.
func (c *Controller) stride(s Sample, before reading) int {
	switch r := c.last; {
	case s.Coarse && r.requests < r.busy()/2 && (before.epochs == 0 || r.throughput() > 1.3*before.throughput()):
		return c.target*3/2 + 1 // long requests that are still speeding up have yet to show what these streams can do
	case s.Starved && r.streamSeconds < 4*c.latency.Seconds()*r.requests:
		return 4 * c.target // the streams mostly wait for answers, so more will hardly compete
	}
	return 2 * c.target
}

func (c *Controller) setTarget(target int) { c.target, c.level = target, reading{} }

func (c *Controller) shrink(now time.Time, need int) bool {
	if c.surplusAt.IsZero() {
		c.surplusAt = now
	}
	if now.Sub(c.surplusAt) < shrinkAfter {
		return false
	}
	c.trial = trial{}
	c.setTarget(max(need, c.target*2/3))
	return true
}

func (c *Controller) grow(s Sample, r reading, need, most int) bool {
	if c.allowed > 0 && c.allowed < c.target {
		// The server's limit may have been a passing one, so lean on it now and then.
		if s.Time.After(c.refusal.until) {
			c.allowed += c.step
			c.step *= 2
		}
		return false
	}
	if c.target < c.useful {
		c.setTarget(min(need, c.useful))
		return true
	}
	if c.onPlateau(s) {
		return false
	}
	if s.Rate > 0 && max(r.throughput(), c.level.throughput()) > float64(s.Rate) {
		// If the link is full, each new stream only holds back another piece, which the stock must make up for.
		most = min(most, c.target+max(1, c.target/4, int(float64(s.Staged)/max(1, c.piece)/2)))
	}
	c.trial = trial{target: c.target, before: r}
	if c.level.epochs > 1 && c.level.throughput() > r.throughput() {
		c.trial.before = c.level
	}
	c.setTarget(min(need, most))
	return true
}
