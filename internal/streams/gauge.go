package streams

import (
	"time"

	"github.com/sluice/sluice/model"
)

const (
	longestLull   = time.Second // a longer silence is an outage
	shortestEpoch = 100 * time.Millisecond
)

// A gauge measures a host's streams, in epochs of a few round trips.
type gauge struct {
	epoch      Sample     // at the start of the one under way
	last       reading    // of the one before that
	perStream  model.Rate // smoothed, and counting the waits between requests
	best, peak float64    // the most that one stream, and all of them, have carried lately
	piece      float64    // the bytes in a request, smoothed
	work       float64    // the stream seconds in an epoch, smoothed
	latency    time.Duration
}

// A reading is what the streams did in one or more epochs.
type reading struct {
	bytes, streamSeconds, seconds, requests float64
	epochs                                  int
}

func (r reading) throughput() float64 { return r.bytes / r.seconds }
func (r reading) busy() float64       { return r.streamSeconds / r.seconds }

// plus lets older epochs fade, so that a level follows a link that changes.
func (r reading) plus(next reading) reading {
	const kept = 0.75
	return reading{kept*r.bytes + next.bytes, kept*r.streamSeconds + next.streamSeconds, kept*r.seconds + next.seconds, kept*r.requests + next.requests, r.epochs + 1}
}

// PerStream is what one busy stream has recently carried.
func (g *gauge) PerStream() model.Rate { return g.perStream }

// Answered notes how long a request waited for its first byte.
func (g *gauge) Answered(wait time.Duration) {
	if g.latency == 0 {
		g.latency = wait
	}
	// One wait through an outage must not make every later epoch long.
	g.latency += (min(wait, 3*g.latency) - g.latency) / 8
}

// Due says whether an epoch has ended, so that it is time for Observe.
func (g *gauge) Due(now time.Time) bool {
	length := max(shortestEpoch, 2*g.latency)
	if g.perStream == 0 { // the first news is wanted soon
		length = max(2*leastLatency, g.latency)
	}
	return now.Sub(g.epoch.Time) >= length
}

// measure ends an epoch, and returns what one stream carried in it, if it has told anything.
func (g *gauge) measure(s Sample) (measured model.Rate, told bool) {
	r := reading{
		bytes: float64(s.Bytes - g.epoch.Bytes), streamSeconds: s.StreamSeconds - g.epoch.StreamSeconds,
		seconds: s.Time.Sub(g.epoch.Time).Seconds(), requests: float64(s.Requests - g.epoch.Requests), epochs: 1,
	}
	if r.bytes == 0 && r.streamSeconds > 0 && r.seconds < longestLull.Seconds() {
		return 0, false // or a slow stream would be timed only in the epochs when its bursts land
	}
	first := g.epoch.Time.IsZero()
	if g.epoch = s; first || r.bytes == 0 || r.streamSeconds == 0 { // a silent link says nothing about streams
		return 0, false
	}
	measured = model.Rate(r.bytes / r.streamSeconds)
	if g.perStream == 0 {
		g.perStream = measured
	}
	// An epoch that caught only the last bytes of a burst says little.
	g.work += (r.streamSeconds - g.work) / 3
	measured = g.perStream + (measured-g.perStream)*model.Rate(min(1, 2*r.streamSeconds/g.work))
	g.perStream += (measured - g.perStream) / 3
	if r.requests > 0 {
		g.piece += (r.bytes/r.requests - g.piece) / 3
	}
	const memory = 0.99
	g.last, g.best, g.peak = r, max(float64(measured), memory*g.best), max(r.throughput(), memory*g.peak)
	return measured, true
}
