package streams

import (
	"math"
	"time"

	"github.com/sluice/sluice/model"
)

// An Appetite is what the jobs on a dataset need from the network.
type Appetite struct {
	// Rate is what they consume when no slot waits, or zero if that is not known yet.
	Rate model.Rate
	// Staged is the stock that has arrived and waits for a slot.
	Staged model.Bytes
	// Surplus is how far the stock, files on order included, is above its lower limit.
	Surplus model.Bytes
	// Short is how many slots have nothing staged to run next, and Idle how many wait already.
	Short, Idle int
}

const (
	headroom      = 1.35 // so that a burst of orders does not queue
	refillSeconds = 2
	// Refilling may use this much more of the jobs' rate: a lot while they are
	// within thinSeconds of running dry, and otherwise little enough to be polite.
	urgentRefill, calmRefill = 1.75, 0.35
	thinSeconds              = 4
)

// Demand is the rate to aim for when queued bytes are on order and not yet begun.
func (a Appetite) Demand(queued model.Bytes) model.Rate {
	if a.Rate == 0 || a.Short > 0 {
		return model.Rate(math.Inf(1))
	}
	refill := calmRefill * a.Rate
	if a.Staged < model.Bytes(thinSeconds*a.Rate) {
		refill = urgentRefill * a.Rate
	}
	return headroom*a.Rate + min(refill, model.Rate(max(0, queued-a.Surplus))/refillSeconds)
}

// A Sample is a host's counters at one moment, and what its datasets need.
type Sample struct {
	Time          time.Time
	Bytes         model.Bytes // received so far
	StreamSeconds float64     // the time that streams have spent busy so far, summed
	Requests      int         // ended so far
	Busy          int         // streams, at this moment
	Backlog       bool        // work is waiting for a stream
	Coarse        bool        // files cannot be split cheaply

	// Demand is the rate to aim for. Rate is what the jobs consume, as far as it is known.
	Demand, Rate model.Rate
	Staged       model.Bytes
	Starved      bool // some slot is idle
}

// Add counts a dataset that has queued bytes waiting for a stream.
func (s *Sample) Add(a Appetite, queued model.Bytes) {
	s.Demand += a.Demand(queued)
	s.Rate += a.Rate
	s.Staged += a.Staged
	s.Starved = s.Starved || a.Idle > 0
}
