// Package streams decides how many connections a host gets and how files are
// split among them. It is pure: time and measurements go in, numbers come out.
package streams

import (
	"math"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// Initial is how many streams a host starts with, since a job is taken to be hungry until its rate is known.
	Initial = 16

	longestLull   = time.Second // a longer silence is an outage
	shortestEpoch = 100 * time.Millisecond
	shrinkAfter   = time.Second
	shortestHold  = time.Second
	longestHold   = time.Minute
)

// A Controller finds the fewest streams that meet one host's demand.
//
// Demand over what one stream carries gives that number, unless the streams
// share a bottleneck: then each carries less the more there are. Only a trial
// can tell, so the controller tries more while demand is unmet, and fewer while
// the jobs have stock to spare.
type Controller struct {
	most, target int

	epoch      Sample     // at the start of the measurement under way
	last       reading    // of the epoch before that
	level      reading    // of the saturated epochs since the target last changed
	perStream  model.Rate // smoothed, and counting the waits between requests
	best, peak float64    // the most that one stream, and all of them, have carried lately
	piece      float64    // the bytes in a request, smoothed
	latency    time.Duration

	trial     trial
	useful    int  // the most streams that are known to pay
	plateau   hold // more streams stopped paying
	floor     hold // fewer proved too few
	surplusAt time.Time

	allowed int // zero until the server refuses a stream
	step    int // how far allowed rises at the next try
	refusal hold
}

// A reading is what the streams did in one or more epochs.
type reading struct {
	bytes, streamSeconds, seconds float64
	epochs                        int
}

func (r reading) throughput() float64 { return r.bytes / r.seconds }
func (r reading) busy() float64       { return r.streamSeconds / r.seconds }

// plus lets older epochs fade, so that a level follows a link that changes.
func (r reading) plus(next reading) reading {
	const kept = 0.75
	return reading{kept*r.bytes + next.bytes, kept*r.streamSeconds + next.streamSeconds, kept*r.seconds + next.seconds, r.epochs + 1}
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

// PerStream is what one busy stream has recently carried.
func (c *Controller) PerStream() model.Rate { return c.perStream }

// Answered notes how long a request waited for its first byte.
func (c *Controller) Answered(wait time.Duration) {
	if c.latency == 0 {
		c.latency = wait
	}
	// One wait through an outage must not make every later epoch long.
	c.latency += (min(wait, 3*c.latency) - c.latency) / 8
}

// Refused notes that the server turned a stream away while it had others.
func (c *Controller) Refused(now time.Time, others int) {
	if !now.Before(c.refusal.until) || c.step > 1 {
		c.refusal.extend(now, longestHold/4)
	}
	c.allowed, c.step = max(1, min(others, c.Limit())), 1
}

// Due says whether an epoch has ended, so that it is time for Observe.
func (c *Controller) Due(now time.Time) bool {
	length := max(shortestEpoch, 2*c.latency)
	if c.perStream == 0 { // the first news is wanted soon
		length = max(2*leastLatency, c.latency)
	}
	return now.Sub(c.epoch.Time) >= length
}

// Observe ends an epoch, and adjusts the limit.
func (c *Controller) Observe(s Sample) {
	r := reading{float64(s.Bytes - c.epoch.Bytes), s.StreamSeconds - c.epoch.StreamSeconds, s.Time.Sub(c.epoch.Time).Seconds(), 1}
	requests, first := s.Requests-c.epoch.Requests, c.epoch.Time.IsZero()
	if r.bytes == 0 && r.streamSeconds > 0 && r.seconds < longestLull.Seconds() {
		return // or a slow stream would be timed only in the epochs when its bursts land
	}
	c.epoch = s
	if first || r.bytes == 0 || r.streamSeconds == 0 { // a silent link says nothing about streams
		return
	}
	measured := model.Rate(r.bytes / r.streamSeconds)
	if c.perStream == 0 {
		c.perStream = measured
	}
	c.perStream += (measured - c.perStream) / 3
	if requests > 0 {
		c.piece += (r.bytes/float64(requests) - c.piece) / 3
	}
	// Long requests that are still speeding up have yet to show what these streams can do.
	ramping := s.Coarse && float64(requests) < r.busy()/2 && (c.last.epochs == 0 || r.throughput() > 1.3*c.last.throughput())
	c.last = r

	saturated := r.busy() >= 0.7*float64(c.Limit())
	need := int(min(float64(c.most), max(1, math.Ceil(float64(s.Demand/max(c.perStream, measured))))))
	const memory = 0.98
	c.best, c.peak = max(float64(measured), memory*c.best), max(r.throughput(), memory*c.peak)
	if s.Starved && saturated && r.throughput() < float64(s.Rate) { // the files or the link are not what they were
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
	case s.Backlog && need > c.Limit() && c.grow(s, r, need, ramping):
	case s.Rate > 0 && s.Staged > model.Bytes(2*s.Rate) && !s.Starved && c.level.epochs >= trialEpochs && c.level.throughput() > float64(s.Rate):
		c.tryFewer(s.Time)
	}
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

func (c *Controller) grow(s Sample, r reading, need int, ramping bool) bool {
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
	if !s.Time.After(c.plateau.until) {
		return false
	}
	most := 2 * c.target
	if ramping {
		most = c.target*3/2 + 1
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
