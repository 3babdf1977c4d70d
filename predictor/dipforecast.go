package predictor

import (
	"math"
	"math/rand/v2"
	"sort"

	"gonum.org/v1/gonum/stat"

	"github.com/sluice/sluice/model"
)

// Times in this file are in seconds, and rates are dips a second.
const (
	// A dip that is recencyScale old counts half as much as a new one. The weight
	// falls as 1/age from there, so old dips fade but a long history still counts.
	recencyScale = 900
	// priorTime is added to a host's time in use, so that one early dip does not predict a dip every minute.
	priorTime = 120

	// Any host may have an outage unlike those that it has had. This counts as a
	// part of one dip in its history, with a heavy-tailed length of that mean.
	surpriseWeight = 0.25
	surpriseLength = 30

	// priorSpread is how far the next dip may differ from the only one so far, as a deviation of logarithms.
	priorSpread = 0.4

	// scheduleDepth is how many of the latest dips are examined for a schedule.
	scheduleDepth = 8
	// scheduleOdds is the odds that a host's dips keep a schedule, before any has been seen.
	scheduleOdds = 0.25
	// The deviation of a schedule lies between these shares of its period.
	minJitter = 0.02
	maxJitter = 0.1
)

// coverGrid holds the covers at which rates are tabulated. It runs from zero to over an hour.
var coverGrid = func() (grid [80]float64) {
	for i := range grid {
		grid[i] = 2 * (math.Pow(1.1, float64(i)) - 1)
	}
	return grid
}()

// A DipForecast says how often a host will fall behind its jobs, how far, and
// perhaps when. It is safe for concurrent use.
type DipForecast struct {
	History  model.DipHistory
	Schedule Schedule

	odds *dipOdds
}

// dipOdds is the part of a forecast that does not depend on the moment.
type dipOdds struct {
	model.DipHistory
	cumulative []float64               // the running sum of the rates at which each dip is expected to recur
	spread     float64                 // how much a recurrence differs from its dip, as a deviation of logarithms
	surprises  float64                 // the rate of outages unlike any of those
	deeper     [len(coverGrid)]float64 // the rate of dips that outlast each cover in coverGrid
}

func recency(age float64) float64 { return 1 / (1 + age/recencyScale) }

func newDipOdds(h model.DipHistory) *dipOdds {
	// This is the integral of recency over the time in use.
	exposure := priorTime + recencyScale*math.Log1p(min(h.Watched, DipMemory)/recencyScale)
	o := &dipOdds{DipHistory: h, spread: spreadOf(h.Dips), surprises: surpriseWeight / exposure}
	for i, cover := range coverGrid {
		share := surpriseLength / (surpriseLength + cover)
		o.deeper[i] = o.surprises * share * share
	}
	var total float64
	for _, dip := range h.Dips {
		rate := recency(h.Watched-dip.Start) / exposure
		total += rate
		o.cumulative = append(o.cumulative, total)
		for i, cover := range coverGrid {
			deviations := math.Log(cover/dip.Shortfall) / o.spread
			o.deeper[i] += rate * math.Erfc(deviations/math.Sqrt2) / 2
		}
	}
	return o
}

// spreadOf is the bandwidth of a kernel density estimate of the shortfalls'
// logarithms. It narrows as dips of one length pile up.
func spreadOf(dips []model.Dip) float64 {
	if len(dips) < 2 {
		return priorSpread
	}
	logs := make([]float64, len(dips))
	for i, dip := range dips {
		logs[i] = math.Log(dip.Shortfall)
	}
	n := float64(len(dips))
	variance := stat.PopVariance(logs, nil) + priorSpread*priorSpread/n
	return min(priorSpread, math.Sqrt(variance)*math.Pow(n, -0.2))
}

// CoverFor returns the cover that dips will outlast at the given rate. It is
// zero if dips are rarer than that, and infinite if no cover is long enough.
func (f DipForecast) CoverFor(rate float64) float64 {
	deeper := &f.odds.deeper
	i := sort.Search(len(deeper), func(i int) bool { return deeper[i] <= rate })
	switch i {
	case 0:
		return 0
	case len(deeper):
		return math.Inf(1)
	}
	share := (deeper[i-1] - rate) / (deeper[i-1] - deeper[i])
	return coverGrid[i-1] + share*(coverGrid[i]-coverGrid[i-1])
}

// Deepest is the largest shortfall in the history.
func (f DipForecast) Deepest() (shortfall float64) {
	for _, dip := range f.History.Dips {
		shortfall = max(shortfall, dip.Shortfall)
	}
	return shortfall
}

// Surprises describes the outages that Draw leaves out because the host has had none like them.
func (f DipForecast) Surprises() Surprises { return Surprises(f.odds.surprises) }

// Surprises is a rate of outages. They are too rare to be sampled, so their cost is worked out.
type Surprises float64

// Idle is the share of time that they leave a slot idle if it has that much cover.
func (s Surprises) Idle(cover float64) float64 {
	return float64(s) * surpriseLength * surpriseLength / (surpriseLength + cover)
}

// Draw returns one possible future, up to a horizon: dips like those in the
// history, with starts counted from now. The quantile, between 0 and 1, sets
// how soon the first comes, so that a caller can spread a few futures evenly.
//
// A dip that is under way is taken to end now. Were it drawn to last, the search
// would lend the host's space to others, and they would be slow to give it back.
func (f DipForecast) Draw(random *rand.Rand, quantile, horizon float64) (dips []model.Dip) {
	if len(f.odds.Dips) == 0 {
		return nil
	}
	rate := f.odds.cumulative[len(f.odds.cumulative)-1]
	start := -math.Log(quantile) / rate
	gap := func() float64 { return random.ExpFloat64() / rate }
	if s := f.Schedule; random.Float64() < s.Confidence {
		start = math.Abs(s.Next + s.Jitter*math.Sqrt2*math.Erfinv(2*quantile-1))
		gap = func() float64 { return math.Abs(s.Period + s.Jitter*random.NormFloat64()) }
	}
	for ; start < horizon; start += gap() {
		length := f.odds.draw(random)
		dips = append(dips, model.Dip{Start: start, Length: length, Shortfall: length})
	}
	return dips
}

// draw returns the shortfall of one dip.
func (o *dipOdds) draw(random *rand.Rand) float64 {
	i := sort.SearchFloat64s(o.cumulative, random.Float64()*o.cumulative[len(o.cumulative)-1])
	return o.Dips[i].Shortfall * math.Exp(o.spread*random.NormFloat64())
}

// A Schedule is the rhythm of a host whose dips come at regular intervals, as
// with a periodic restart or backup. The zero Schedule says that they come at random.
type Schedule struct {
	Confidence     float64 // the chance that there is such a rhythm
	Period, Jitter float64 // the mean and the deviation of the time from one start to the next
	Next           float64 // how long until the next is due
}

// findSchedule weighs regular intervals between the starts against exponential ones.
func findSchedule(starts []float64, now float64) Schedule {
	if len(starts) < 3 {
		return Schedule{}
	}
	intervals := make([]float64, len(starts)-1)
	for i := range intervals {
		intervals[i] = starts[i+1] - starts[i]
	}
	period, deviation := stat.MeanStdDev(intervals, nil)
	s := Schedule{Period: period, Jitter: max(deviation, minJitter*period), Next: starts[len(starts)-1] + period - now}
	overdue := s.Next < -3*s.Jitter
	if overdue || s.Jitter > maxJitter*period {
		return Schedule{}
	}
	// This is how much likelier a typical interval is under a normal distribution than under an exponential one.
	likelihoodRatio := math.Sqrt(math.E/(2*math.Pi)) * period / s.Jitter
	odds := scheduleOdds * math.Pow(likelihoodRatio, float64(len(intervals)-1))
	s.Confidence = odds / (1 + odds)
	return s
}
