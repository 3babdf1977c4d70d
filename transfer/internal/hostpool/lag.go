package hostpool

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
)

const (
	// A download's speed is measured over a few round trips, and at least this long.
	minLagWindow = 250 * time.Millisecond
	// It is given up if a new request would finish this many times sooner.
	hurriedLagFactor, lagFactor = 2, 4
	// Unless the file is wanted in a hurry, that must also save this much.
	minLagSaving = time.Second
	// Patience is doubled at most this often.
	maxLags = 10
)

var (
	errLagging = fmt.Errorf("%w: it lagged behind the others", errInterrupted)
	// ErrOutpaced ends a request that another mirror would serve much sooner.
	ErrOutpaced = fmt.Errorf("%w: a mirror is faster", errInterrupted)
)

// A Download describes a lease's request for part of a file, so that the host can tell when it lags.
type Download struct {
	// Bytes is how many the request should bring, or negative if that is unknown.
	Bytes model.Bytes
	// Resumable says that another request could carry on from wherever this one stops.
	Resumable bool
	// Due is when the jobs will want the file, if that is known.
	Due time.Time
	// Mirrors are the claims on other hosts that could take the work over.
	Mirrors []*Claim
	// Redo, unless it is zero, is how many bytes a mirror would have to bring, since it could not carry on.
	Redo model.Bytes
}

// A lagWatch measures a download's speed, in windows.
type lagWatch struct {
	download       Download
	since          time.Time
	bytes, pauses  int64   // the lease's counters at that time
	rate, previous float64 // in the last two windows
	windows        int
}

// pace is how fast a host's downloads usually are.
type pace struct {
	// typical is the rate of the requests that have lately finished, or zero.
	typical         float64
	measuredAt      time.Time
	passedOverUntil time.Time
}

// Expect describes the request that the lease is about to make.
func (l *Lease) Expect(d Download) {
	p := l.claim.host.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	l.lag.download = d
}

// Downloading is Answered for a file that has begun to arrive.
func (l *Lease) Downloading(d Download) {
	h := l.claim.host
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	now := time.Now()
	l.noteAnswer(now)
	l.lag = lagWatch{download: d, since: now, pauses: l.pauses.Load()}
	h.succeeded(probeTarget{url: l.claim.request.URL, isFile: true})
}

// notePace learns from a lease that has ended.
func (l *Lease) notePace(now time.Time) {
	c, pace := l.claim, &l.claim.host.pace
	bytes := l.bytes.Load()
	if l.failed || l.lag.since.IsZero() || bytes < streams.MinSplit/4 {
		return
	}
	c.lags = max(0, c.lags-1)
	rate := float64(bytes) / max(time.Millisecond, now.Sub(l.began)).Seconds()
	// The end of a file, or a small one, is mostly a wait for the answer, and shows no more than a lower bound.
	waited := l.answeredAt.Sub(l.began)
	switch connection := l.connection; {
	case connection.rate == 0: // It was in slow start, and ended much faster than it began.
		connection.rate = model.Rate(3 * rate)
	case now.Sub(l.answeredAt) > waited/2 || model.Rate(rate) > connection.rate:
		connection.rate = model.Rate(rate)
	}
	if l.pauses.Load() != 0 {
		return
	}
	if pace.typical == 0 {
		pace.typical = rate
	}
	pace.typical += (rate - pace.typical) / 4
	pace.measuredAt = now
}

// watchLag interrupts the downloads that a new request would finish much sooner.
func (h *host) watchLag(now time.Time) {
	window := max(minLagWindow, 4*h.controller.Latency())
	for _, l := range h.leases {
		measured := now.Sub(l.lag.since)
		switch {
		case l.ctx.Err() != nil:
		case l.answeredAt.IsZero():
			h.watchUnanswered(l, now)
		case l.lag.since.IsZero():
		case measured >= window, measured >= window/2 && l.holdsUpTask(now):
			if l.measure(now) {
				h.judgeSpeed(l, now)
			}
		}
	}
}

// holdsUpTask says whether the lease has one of the last few ranges of a file that the jobs need about now.
func (l *Lease) holdsUpTask(now time.Time) bool {
	c := l.claim
	d := l.lag.download
	isPart := d.Bytes >= 0 && d.Bytes < c.size/2
	isLast := c.counted == 0 && 4*c.held <= c.host.controller.Limit()
	due := l.isUrgent() || !d.Due.IsZero() && d.Due.Sub(now) < minLagSaving
	return isPart && isLast && due
}

// measure ends a window, and says whether the download's speed can be judged by it.
func (l *Lease) measure(now time.Time) bool {
	w := &l.lag
	w.previous = w.rate
	w.rate = float64(l.seenBytes-w.bytes) / now.Sub(w.since).Seconds()
	w.windows++
	if l.seenPauses != w.pauses || l.paused() {
		w.windows = 0
	}
	w.since = now
	w.bytes = l.seenBytes
	w.pauses = l.seenPauses
	// One that is speeding up is in slow start.
	return w.windows >= 2 && w.rate <= 1.5*w.previous
}

func (h *host) judgeSpeed(l *Lease, now time.Time) {
	d := l.lag.download
	left := float64(d.Bytes) - float64(l.seenBytes)
	rate := (l.lag.rate + l.lag.previous) / 2
	// A silence that is shorter than TCP's own retry is no reason to act, unless a task is waiting.
	holdsUpTask := l.holdsUpTask(now)
	brieflySilent := rate == 0 && !holdsUpTask && now.Sub(l.heardAt) < time.Second<<min(l.claim.lags, maxLags)
	if d.Bytes < 0 || left <= 0 || brieflySilent {
		return
	}
	present := left / rate // the seconds that it still needs, which may be infinite

	if h.yieldsToMirror(l, present, max(left, float64(d.Redo)), now) {
		l.interrupt(ErrOutpaced)
		return
	}

	// When the whole host is silent, no one stream is to blame.
	if !d.Resumable || now.Sub(h.path.heardAt) > minLagWindow {
		return
	}
	late := !d.Due.IsZero() && present > d.Due.Sub(now).Seconds()
	hurried := holdsUpTask || l.isUrgent() && !h.controller.Queueing() || late && len(h.idle) > 0
	freshRate := h.usualRate(l)
	if hurried { // What is left would be shared with the idle streams.
		smallest := float64(streams.MinSplit)
		if h.capabilities.CostlyRanges {
			smallest = streams.MinCostlySplit
		}
		freshRate *= min(float64(1+len(h.idle)), max(1, left/smallest))
	}
	if l.lags(present, h.secondsFor(left, freshRate), hurried) {
		l.interrupt(errLagging)
	}
}

// secondsFor is how long new requests would take to bring some bytes. It is infinite if the rate is unknown.
func (h *host) secondsFor(bytes, rate float64) float64 {
	const roundTripsToRestart = 3
	return roundTripsToRestart*h.controller.Latency().Seconds() + bytes/rate
}

// lags says whether a download that needs some seconds more should give way to a fresh one.
func (l *Lease) lags(present, fresh float64, hurried bool) bool {
	if hurried {
		return present > math.Ldexp(hurriedLagFactor, l.claim.lags)*fresh
	}
	return present > math.Ldexp(lagFactor, l.claim.lags)*fresh && present > fresh+minLagSaving.Seconds()
}

func (l *Lease) interrupt(why error) {
	l.claim.lags++
	l.cancel(why)
}

func (l *Lease) isUrgent() bool {
	r := l.claim.request
	return r.Staged && r.Consumer != nil && r.Rank <= r.Consumer.urgentRank.Load()
}

// usualRate is the median speed of the host's other downloads or, if they are few, that of the ones before.
func (h *host) usualRate(except *Lease) float64 {
	var rates []float64
	for _, l := range h.leases {
		if l != except && l.lag.windows > 0 {
			rates = append(rates, l.lag.rate)
		}
	}
	if len(rates) < 3 {
		return h.pace.typical
	}
	slices.Sort(rates)
	return rates[len(rates)/2]
}
