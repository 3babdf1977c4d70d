package predictor

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluice/sluice/model"
)

// Times in this file are in seconds, and rates in bytes a second.
const (
	// usualShare is how much of its usual bandwidth a host must lose to be in a dip. A host that is
	// always too slow for its jobs has no dips, since no amount of cover would help them.
	usualShare = 0.8
	// bandwidthMemory is how long the usual bandwidth takes to follow a change.
	bandwidthMemory = 300
	// A dip is over when the host has caught up, or has fallen no further behind for settleTime.
	settleTime = 10
	maxDips    = 128
)

// DipMemory is how many seconds of a host's time in use a dip is remembered for.
const DipMemory = 2 * 86400

// A Delivery is what a host did since the last one.
type Delivery struct {
	Seconds float64
	Busy    float64 // the part of Seconds in which it had files to send
	Bytes   float64
	// Demand is what its jobs consume.
	Demand float64
	// Backlog says that orders were piling up. Without one, a host that sends
	// less than Demand has merely been asked for less.
	Backlog bool
	// Tolerance is the shortfall that the jobs' ordinary stock absorbs. A smaller dip is not recorded.
	Tolerance float64
}

// A DipTracker finds a host's outages and dips in its deliveries, and forecasts
// those to come. It is not safe for concurrent use.
type DipTracker struct {
	history model.DipHistory
	// resumedAt is where the stored history ended. An unknown time passed there.
	resumedAt float64

	// These sums are discounted. Their ratio is the mean bandwidth, weighted by bytes so that outages do not count.
	weightedBandwidth, bytes float64

	behind  float64   // how far the host is behind its jobs now
	current model.Dip // up to its deepest point; zero if the host is not behind
	serious bool      // current has passed the tolerance

	odds *dipOdds // cached, or nil
}

// NewDipTracker carries on from a stored history, which may be empty.
func NewDipTracker(stored model.DipHistory) *DipTracker {
	return &DipTracker{history: stored, resumedAt: stored.Watched}
}

// History returns what should be stored. The tracker never changes the dips in it.
func (t *DipTracker) History() model.DipHistory { return t.history }

// Bandwidth is what the host usually delivers while it is busy. It is zero until it has delivered something.
func (t *DipTracker) Bandwidth() float64 {
	if t.bytes == 0 {
		return 0
	}
	return t.weightedBandwidth / t.bytes
}

// Unsteady says whether the host has had a dip, or is in one.
func (t *DipTracker) Unsteady() bool { return t.serious || len(t.history.Dips) > 0 }

// Observe takes the next delivery, and reports whether it ended a dip.
func (t *DipTracker) Observe(d Delivery) (dipEnded bool) {
	t.history.Watched += d.Seconds
	if d.Bytes > 0 && d.Busy > 0 {
		kept := math.Exp(-d.Seconds / bandwidthMemory)
		t.weightedBandwidth = kept*t.weightedBandwidth + d.Bytes*d.Bytes/d.Busy
		t.bytes = kept*t.bytes + d.Bytes
	}
	expected := min(d.Demand, usualShare*t.Bandwidth())
	if expected == 0 {
		return false
	}
	lag := d.Busy - d.Bytes/expected
	if d.Bytes > 0 && !d.Backlog {
		lag = min(0, lag)
	}

	now := t.history.Watched
	if t.behind == 0 {
		t.current = model.Dip{Start: now - min(d.Seconds, d.Busy)}
	}
	t.behind = max(0, t.behind+lag)
	if t.behind > t.current.Shortfall {
		t.current.Shortfall = t.behind
		t.current.Length = now - t.current.Start
		t.serious = t.serious || t.behind > d.Tolerance
	}
	sinceDeepest := now - t.current.Start - t.current.Length
	if t.behind > 0 && sinceDeepest < settleTime {
		return false
	}

	dipEnded = t.serious
	if dipEnded {
		t.remember(t.current)
	}
	t.behind = 0
	t.current = model.Dip{}
	t.serious = false
	return dipEnded
}

// remember adds a dip. If there are then too many, it drops the one that matters least to a forecast.
func (t *DipTracker) remember(dip model.Dip) {
	dips := append(slices.Clone(t.history.Dips), dip)
	if len(dips) > maxDips {
		importance := func(d model.Dip) float64 { return d.Shortfall * recency(t.history.Watched-d.Start) }
		least := slices.MinFunc(dips, func(a, b model.Dip) int { return cmp.Compare(importance(a), importance(b)) })
		dips = slices.DeleteFunc(dips, func(d model.Dip) bool { return d == least })
	}
	t.history.Dips = dips
	t.odds = nil
}

// Forecast returns what can be expected of the host from now on.
func (t *DipTracker) Forecast() DipForecast {
	now := t.history.Watched
	// The odds drift slowly between dips, and limits would drift with them.
	if t.odds == nil || now-t.odds.Watched > max(30, min(now, recencyScale)/4) {
		for len(t.history.Dips) > 0 && now-t.history.Dips[0].Start > DipMemory {
			t.history.Dips = t.history.Dips[1:]
		}
		t.odds = newDipOdds(t.history)
	}
	f := DipForecast{odds: t.odds, History: t.history}

	var starts []float64
	for _, dip := range t.history.Dips[max(0, len(t.history.Dips)-scheduleDepth):] {
		if dip.Start >= t.resumedAt {
			starts = append(starts, dip.Start)
		}
	}
	if t.serious {
		starts = append(starts, t.current.Start)
	}
	f.Schedule = findSchedule(starts, now)
	return f
}
