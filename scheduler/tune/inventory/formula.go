package inventory

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
)

const (
	// Slack is how far demand may rise before a lower limit stops giving the cover.
	Slack = 0.05
	// turnaround is the seconds for the commit and the deletion that come before a file's space is used again.
	turnaround = 0.25
	// maxRecovery is the most seconds that it takes to notice that a host is back.
	maxRecovery = 5

	// With room to spare, the cover grows by dipMargin times the host's deepest dip, up to maxExtraCover seconds.
	dipMargin     = 2
	maxExtraCover = 1800

	// safetyFactor is the 90th percentile of the normal distribution.
	safetyFactor = 1.28
	// maxStock bounds the upper limit, as a multiple of what the cover and the
	// running tasks need. It is under 2 because demand is only an estimate.
	maxStock = 1.8

	// The economic lot balances these two prices, which are in seconds of all the slots' time.
	storagePrice = 0.002 // for holding one second of the site's demand for one second
	refillPrice  = 0.5   // for starting one refill of every dataset
)

// A Regime says how much of what the datasets want there is space for.
type Regime int

const (
	// Ample space holds every cover, and perhaps safety stocks and lots too.
	Ample Regime = iota
	// Short space keeps the slots busy while the links work, but does not hold every cover.
	Short
	// Scarce space cannot even keep the slots busy.
	Scarce
)

// A Formula is the closed form of a Problem. With ample space it gives each
// dataset a reorder point, a safety stock and an economic lot. With less, it
// divides all the space so that the last byte saves the same slot time everywhere.
type Formula struct {
	Problem
	Regime Regime
	terms  []terms
	shared float64 // the space less the upper limits that are pinned
}

// terms are one dataset's part of the closed form. The amounts are in bytes, except for cover.
type terms struct {
	dips    predictor.DipForecast
	cover   float64 // the seconds that it wants
	floor   float64 // the lower limit that keeps slots busy while the link works
	covered float64 // the lower limit that gives the cover too
	safety  float64 // on top of covered, for surges in demand and in the link
	lot     float64 // from the lower limit to the upper
	// When space is short, both limits lie in this range.
	atLeast, atMost float64
}

// Solve works out the closed form.
func Solve(p Problem) *Formula {
	f := &Formula{Problem: p, shared: p.Space}
	loads := p.Loads()
	var floors, givenCovers, allCovers float64
	for i := range p.Datasets {
		d := &p.Datasets[i]
		t := p.termsOf(i, loads)
		f.terms = append(f.terms, t)
		if d.Pinned.Upper > 0 {
			f.shared -= float64(d.Pinned.Upper)
			continue
		}
		floors += t.floor
		allCovers += t.covered
		if d.CoverGiven {
			givenCovers += t.covered - t.floor
		}
	}
	// Pins that take all the space must not shut the rest out. The budget holds regardless.
	f.shared = max(f.shared, min(floors, p.Space))

	switch {
	case allCovers <= f.shared:
		f.Regime = Ample
	case floors < f.shared:
		f.Regime = Short
		f.putGivenCoversFirst(floors+givenCovers <= f.shared)
	default:
		f.Regime = Scarce
	}
	return f
}

func (p Problem) termsOf(dataset int, loads []float64) terms {
	d := &p.Datasets[dataset]
	link := p.Links[d.Link]
	load := loads[d.Link]
	demand := d.Demand.Level

	t := terms{dips: p.Links[p.WeakestLink(dataset)].Dips, cover: d.Cover}
	if !d.CoverGiven {
		t.cover += min(maxExtraCover, dipMargin*t.dips.Deepest())
	}
	t.floor = d.reorderPoint(0)
	t.covered = d.reorderPoint(t.cover)
	headroom := max(0, maxStock*(d.round()+demand*t.cover)-t.covered)

	window := t.cover + 3*d.Lead
	spareBandwidth := link.Bandwidth.Level - load
	linkShortfall := max(0, safetyFactor*link.Bandwidth.deviation(window)-spareBandwidth*window)
	t.safety = min(headroom/2, safetyFactor*d.Demand.deviation(window)+linkShortfall*demand/load)

	// Jobs take part of a lot while it arrives, and that part is never stored.
	storedShare := max(0.1, 1-demand/(demand+max(0, spareBandwidth)))
	refillCost := refillPrice / float64(len(p.Datasets))
	holdingCost := storagePrice / floats.Sum(loads) * storedShare
	t.lot = min(headroom-t.safety, math.Sqrt(2*refillCost*demand/holdingCost))

	if pin := float64(d.Pinned.Lower); pin > 0 {
		t.floor = pin
		t.covered = pin
		t.safety = 0
	}
	t.atLeast = t.floor
	t.atMost = t.covered
	return t
}

// reorderPoint is the stock at which a refill must start for the jobs to last
// through an outage. It holds the running tasks and whole rounds of tasks to
// follow, since all the slots may come free together. The last term lets in a
// task that is larger than the mean.
func (d *Dataset) reorderPoint(outage float64) float64 {
	recovery := min(outage/8, maxRecovery)
	seconds := turnaround + max(3*d.Lead, outage+recovery+2*d.Lead)
	rounds := math.Ceil((1 + Slack) * d.Demand.Level * seconds / d.round())
	return d.round()*(1+rounds) + 0.9*d.TaskSize
}

// putGivenCoversFirst grants the covers that users gave, if they all fit. If
// they do not, the datasets that have one share all the space above the floors.
func (f *Formula) putGivenCoversFirst(allFit bool) {
	for i := range f.terms {
		t, given := &f.terms[i], f.Datasets[i].CoverGiven
		if given && allFit {
			t.atLeast = t.covered
		}
		if !given && !allFit {
			t.atMost = t.floor
		}
	}
}

// Floor is the lower limit that keeps a dataset's slots busy while its link works.
func (f *Formula) Floor(dataset int) model.Bytes { return toLimit(f.terms[dataset].floor) }

// WantedCover is the cover that a dataset gets when space is ample.
func (f *Formula) WantedCover(dataset int) float64 { return f.terms[dataset].cover }

// Covered says whether a lower limit gives a dataset all the cover that it wants.
func (f *Formula) Covered(dataset int, lower model.Bytes) bool {
	return float64(lower)+1 >= f.terms[dataset].covered
}

// competes says whether a dataset's limits depend on how short space is divided.
func (f *Formula) competes(dataset int) bool {
	t := &f.terms[dataset]
	return f.Regime == Short && f.Datasets[dataset].Pinned.Upper == 0 && t.atMost > t.atLeast
}

// Priorities adjust the closed form when space is short. Each is the logarithm
// of a factor on what its dataset's cover is worth. Nil leaves the closed form as it is.
type Priorities []float64

// Limits returns each dataset's limits. Whatever the priorities, they fit the
// space, keep the pins, and give the covers that users gave if those fit.
func (f *Formula) Limits(priorities Priorities) []model.Limits {
	limits := make([]model.Limits, len(f.Datasets))
	if f.Regime == Ample {
		granted := f.shareOfExtras()
		for i, t := range f.terms {
			limits[i] = t.ampleLimits(granted)
		}
	} else {
		for i, bytes := range f.divide(priorities) {
			limits[i] = model.Limits{Lower: toLimit(bytes), Upper: toLimit(bytes)}
		}
	}
	for i := range limits {
		pinned := f.Datasets[i].Pinned
		if pinned.Upper > 0 { // Its space is its own.
			limits[i] = f.terms[i].ampleLimits(1)
		}
		limits[i] = limits[i].Under(pinned)
	}
	return limits
}

// shareOfExtras is how much of the safety stocks and lots fits beside the covers.
func (f *Formula) shareOfExtras() float64 {
	spare, extras := f.shared, 0.0
	for i, t := range f.terms {
		if f.Datasets[i].Pinned.Upper == 0 {
			spare -= t.covered
			extras += t.safety + t.lot
		}
	}
	spare = max(0, spare) // Rounding may take it just below.
	if extras <= spare {
		return 1
	}
	return spare / extras
}

func (t terms) ampleLimits(shareOfExtras float64) model.Limits {
	lower := t.covered + shareOfExtras*t.safety
	return model.Limits{Lower: toLimit(lower), Upper: toLimit(lower + shareOfExtras*t.lot)}
}

// toLimit never returns zero, which would mean that there is no limit yet.
func toLimit(bytes float64) model.Bytes { return model.Bytes(math.Round(min(max(1, bytes), 1<<61))) }
