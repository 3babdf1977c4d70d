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

	shortestEpoch = 100 * time.Millisecond
	// A trial of more streams gets this many epochs, which is time for them to get past slow start.
	trialEpochs = 4
	// A trial succeeds if the new streams add this much of what the old ones each carried.
	worthwhile   = 0.25
	shrinkAfter  = time.Second
	shortestHold = time.Second
	longestHold  = time.Minute
)

// A Sample is a host's counters at one moment.
type Sample struct {
	Time          time.Time
	Bytes         model.Bytes // received so far
	StreamSeconds float64     // the time that streams have spent busy so far, summed
	Backlog       bool        // work is waiting for a stream
	Demand        model.Rate
}

// A Controller finds the fewest streams that meet one host's demand.
type Controller struct {
	most, target int

	epoch     Sample     // at the start of the measurement under way
	perStream model.Rate // smoothed, and counting the waits between requests
	latency   time.Duration

	trial     trial
	plateau   hold // growth stopped paying
	surplusAt time.Time

	allowed int // zero until the server refuses a stream
	step    int // how far allowed rises at the next try
	refusal hold
}

// A trial remembers what a host did before it was given more streams.
type trial struct {
	target, epochs   int
	busy, throughput float64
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
func NewController(most int) *Controller { return &Controller{most: most, target: min(most, Initial)} }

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
	c.allowed, c.step, c.trial = max(1, min(others, c.Limit())), 1, trial{}
}

// Observe takes a sample, and adjusts the limit if an epoch has ended.
func (c *Controller) Observe(s Sample) {
	elapsed := s.Time.Sub(c.epoch.Time)
	if elapsed < max(shortestEpoch, 2*c.latency) {
		return
	}
	bytes, streamSeconds, first := float64(s.Bytes-c.epoch.Bytes), s.StreamSeconds-c.epoch.StreamSeconds, c.epoch.Time.IsZero()
	c.epoch = s
	if first || bytes == 0 || streamSeconds == 0 { // a silent link says nothing about streams
		return
	}
	measured := model.Rate(bytes / streamSeconds)
	if c.perStream == 0 {
		c.perStream = measured
	}
	c.perStream += (measured - c.perStream) / 3

	busy, throughput := streamSeconds/elapsed.Seconds(), bytes/elapsed.Seconds()
	need := int(min(float64(c.most), max(1, math.Ceil(float64(s.Demand/c.perStream)))))
	saturated := s.Backlog && busy >= 0.7*float64(c.Limit())
	switch {
	case need < c.target:
		c.shrink(s.Time, need)
	case saturated:
		c.surplusAt = time.Time{}
	default:
		c.surplusAt = time.Time{}
		return
	}
	if saturated && need > c.Limit() && c.paidOff(s.Time, busy, throughput) {
		c.grow(s.Time, need, busy, throughput)
	}
}

func (c *Controller) shrink(now time.Time, need int) {
	if c.surplusAt.IsZero() {
		c.surplusAt = now
	}
	if now.Sub(c.surplusAt) >= shrinkAfter {
		c.target, c.trial = max(need, c.target*2/3), trial{}
	}
}

// paidOff judges the trial under way, if there is one, and takes back one that has failed.
func (c *Controller) paidOff(now time.Time, busy, throughput float64) bool {
	t := &c.trial
	if t.target == 0 {
		return true
	}
	if hoped := t.throughput * (busy/t.busy - 1); hoped > 0 && throughput-t.throughput >= worthwhile*hoped {
		c.trial, c.plateau = trial{}, hold{}
		return true
	}
	if t.epochs++; t.epochs >= trialEpochs {
		c.target, c.trial = t.target, trial{}
		c.plateau.extend(now, longestHold)
	}
	return false
}

func (c *Controller) grow(now time.Time, need int, busy, throughput float64) {
	switch {
	case c.allowed > 0 && c.allowed < c.target:
		// The server's limit may have been a passing one, so lean on it now and then.
		if now.After(c.refusal.until) {
			c.allowed += c.step
			c.step *= 2
		}
	case now.After(c.plateau.until):
		c.trial = trial{target: c.target, busy: busy, throughput: throughput}
		c.target = min(need, 2*c.target)
	}
}
