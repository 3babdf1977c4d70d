package streams

import (
	"time"

	"github.com/sluice/sluice/model"
)

// A Demand is what the jobs on a dataset need from the network.
type Demand struct {
	// Rate is what they consume when no slot waits, or zero if that is not known yet.
	Rate model.Rate
	// Staged is the stock that has arrived and waits for a slot.
	Staged model.Bytes
	// Surplus is how far the stock, files on order included, is above its lower limit.
	Surplus model.Bytes
	// Short is how many files the slots need before each has something to run next.
	Short int
	// Idle is how many slots are waiting for data already.
	Idle int
}

// A Sample is a host's counters at one moment, and what its datasets need from it.
type Sample struct {
	Time time.Time

	// These four only rise.
	Bytes         model.Bytes
	StreamSeconds float64     // the time that streams have spent busy, summed
	Requests      int         // that have ended
	FileBytes     model.Bytes // the sizes of the files that those were for

	Busy      int  // how many streams have a request at this moment
	Backlog   bool // work is waiting for a stream
	Throttled bool // our own cap on the rate has held streams back since the last sample
	// CostlyRanges says that each request makes a new connection.
	CostlyRanges bool

	// Rate is the part of the jobs' consumption that this host supplies.
	Rate model.Rate
	// Staged is the stock that covers that rate, and Refill is how far it is below its lower limit.
	Staged, Refill model.Bytes
	// Unbounded says that any rate would be used: one is unknown, or there are uploads.
	Unbounded bool
	// Short says that some slot has nothing to run next, and Starved that one is idle.
	Short, Starved bool
	// Downtime is the share of recent time in which the host could not be reached.
	Downtime float64
}

// Add counts a dataset that gets some share of its bytes from the host, and
// has queued bytes waiting for a stream there.
func (s *Sample) Add(d Demand, share float64, queued model.Bytes) {
	s.Rate += model.Rate(share * float64(d.Rate))
	s.Staged += model.Bytes(share * float64(d.Staged))
	s.Refill += model.Bytes(share * float64(max(0, queued-d.Surplus)))
	s.Unbounded = s.Unbounded || d.Rate == 0
	s.Short = s.Short || d.Short > 0
	s.Starved = s.Starved || d.Idle > 0
}

// sustained is the throughput that keeps up with the jobs, given that the host is sometimes down.
func (s Sample) sustained() float64 {
	const maxDowntime = 0.75
	return float64(s.Rate) / (1 - min(maxDowntime, s.Downtime))
}

// cover is how many seconds the jobs could run on their stock.
func (s Sample) cover() float64 {
	if s.Rate == 0 {
		return 0
	}
	return float64(s.Staged) / float64(s.Rate)
}
