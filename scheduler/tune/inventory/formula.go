package inventory

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluice/sluice/model"
)

const (
	// Slack is how far demand may rise before a lower limit stops giving the cover.
	Slack = 0.05
	// turnaround allows, in seconds, for the commit and the deletion that come before a file's space is used again.
	turnaround = 0.25
	// longestRecovery is how long it may take, in seconds, to notice that a host is back.
	longestRecovery = 5
	// safetyFactor is the 90th percentile of the normal distribution.
	safetyFactor = 1.28
	// mostStock is the upper limit's bound, as a multiple of what the cover and
	// the running tasks need. It is under 2 because demand is only an estimate.
	mostStock = 1.8
)

// reorder is the stock at which a refill must start for the jobs to last
// through an outage: the running tasks, and whole rounds of tasks to follow,
// since slots may all come free together. The last term lets in a task that
// is larger than the mean.
func (n Need) reorder(outage float64) float64 {
	seconds := turnaround + max(3*n.Lead, outage+min(outage/8, longestRecovery)+2*n.Lead)
	return n.round()*(1+math.Ceil((1+Slack)*n.Demand.Level*seconds/n.round())) + 0.9*n.Task
}

// A claim is one dataset's terms in the closed form.
type claim struct {
	floor   float64 // the lower limit that keeps slots busy while the link works
	covered float64 // and the one that gives the cover too
	leeway  float64 // how far above that the upper limit may be
	safety  float64 // for surges in demand and dips in the link
	lot     float64 // from the lower limit to the upper
	portion float64 // of the space that is short, if some is
}

// A Formula is the closed form of a Problem: a reorder point with a safety
// stock, and an economic lot, scaled to fit.
type Formula struct {
	Problem
	claims          []claim
	free            float64 // the space less the upper limits that are pinned
	floors, covered float64 // summed over the other datasets
}

// Solve works out the closed form.
func Solve(p Problem) *Formula {
	f := &Formula{Problem: p, free: p.Space}
	demand, _, load := p.totals()
	for _, n := range p.Needs {
		c := claim{floor: n.reorder(0), covered: n.reorder(n.Cover)}
		c.leeway = max(0, mostStock*(n.round()+n.Demand.Level*n.Cover)-c.covered)
		link, window := p.Links[n.Link], n.Cover+3*n.Lead
		shortfall := safetyFactor*link.deviation(window) - (link.Level-load[n.Link])*window
		c.safety = min(c.leeway/2, safetyFactor*n.Demand.deviation(window)+max(0, shortfall)*n.Demand.Level/load[n.Link])
		// Jobs take part of a lot while it arrives, and that part is never stored.
		stored := max(0.1, 1-n.Demand.Level/max(n.Demand.Level, link.Level-load[n.Link]+n.Demand.Level))
		c.lot = min(c.leeway-c.safety, math.Sqrt(2*startPrice/float64(len(p.Needs))*n.Demand.Level*demand/storagePrice/stored))
		if lower := float64(n.Pinned.Lower); lower > 0 {
			c.floor, c.covered, c.safety = lower, lower, 0
		}
		if n.Pinned.Upper > 0 {
			f.free -= float64(n.Pinned.Upper)
		} else {
			f.floors, f.covered = f.floors+c.floor, f.covered+c.covered
		}
		f.claims = append(f.claims, c)
	}
	// Pins that take all the space must not shut the rest out; the budget holds regardless.
	f.free = max(f.free, min(f.floors, p.Space))
	f.apportion()
	return f
}

// apportion divides space that is short, by weight, and gives no dataset more than it wants. What is
// left after the floors goes in proportion to the covers. If the floors themselves do not fit, their
// sizes do not count, so that one vast want does not starve the small.
func (f *Formula) apportion() {
	type bid struct {
		*claim
		want, share float64
	}
	var bids []bid
	space, shares, floorsFit := f.free, 0.0, f.floors < f.free
	for i, n := range f.Needs {
		b := bid{&f.claims[i], f.claims[i].floor, n.weight()}
		if n.Pinned.Upper > 0 {
			continue
		}
		if floorsFit {
			space, b.want = space-b.floor, b.covered-b.floor
			b.share *= b.want
		}
		if b.want > 0 {
			bids, shares = append(bids, b), shares+b.share
		}
	}
	slices.SortStableFunc(bids, func(a, b bid) int { return cmp.Compare(a.want/a.share, b.want/b.share) })
	for _, b := range bids {
		b.portion = min(b.want, space*b.share/max(shares, b.share))
		space, shares = max(0, space-b.portion), shares-b.share
	}
}

// CoverFits says whether there is space for every dataset's cover. If not,
// each gets a share of all the space, as both its limits.
func (f *Formula) CoverFits() bool { return f.covered <= f.free }

// Choices says whether a search has anything to choose.
func (f *Formula) Choices() bool {
	sharing := 0
	for i, n := range f.Needs {
		if n.Pinned == (model.Limits{}) {
			sharing++
		}
		if f.CoverFits() && f.claims[i].leeway > 0 && (n.Pinned.Lower == 0 || n.Pinned.Upper == 0) {
			return true
		}
	}
	return !f.CoverFits() && sharing > 1 && f.floors < f.free
}

// Wants is the space beyond which more would change no limit.
func (f *Formula) Wants() (space float64) {
	for i, c := range f.claims {
		space += max(c.covered+c.leeway, float64(f.Needs[i].Pinned.Upper))
	}
	return space
}

// A Tweak moves one dataset's limits away from the closed form, which is the zero Tweak.
type Tweak struct {
	// Lower adds to the safety stock or, where the cover does not fit, scales the share of space.
	Lower float64
	// Lot is the logarithm of a factor on the lot.
	Lot float64
}

// Limits returns each dataset's limits, with tweaks unless that is nil. Whatever
// the tweaks, they fit the space, keep the pins, and give the cover if it fits.
func (f *Formula) Limits(tweaks []Tweak) []model.Limits {
	if tweaks == nil {
		tweaks = make([]Tweak, len(f.Needs))
	}
	// Each dataset has a base, and asks for two amounts on top.
	type ask struct{ base, safety, lot float64 }
	asks, fits := make([]ask, len(f.Needs)), f.CoverFits()
	var bases, extras float64
	for i, c := range f.claims {
		t, pinned, a := tweaks[i], f.Needs[i].Pinned, ask{base: c.covered}
		switch {
		case fits || pinned.Upper > 0:
			if pinned.Lower == 0 {
				a.safety = min(c.leeway, max(0, c.safety+t.Lower*c.leeway/4))
			}
			a.lot = min(c.leeway-a.safety, c.lot*math.Exp(t.Lot))
		case f.floors < f.free:
			a = ask{base: c.floor, safety: c.portion * math.Exp(t.Lower)}
		default:
			a = ask{safety: c.portion}
		}
		if asks[i] = a; pinned.Upper == 0 {
			bases, extras = bases+a.base, extras+a.safety+a.lot
		}
	}
	scale := (f.free - bases) / max(extras, math.SmallestNonzeroFloat64)
	if fits {
		scale = min(1, scale)
	}
	limits := make([]model.Limits, len(asks))
	for i, a := range asks {
		pinned, granted := f.Needs[i].Pinned, scale
		if pinned.Upper > 0 {
			granted = 1
		}
		lower := max(1, a.base+granted*a.safety)
		limits[i] = model.Limits{Lower: toBytes(lower), Upper: toBytes(lower + granted*a.lot)}.Under(pinned)
	}
	return limits
}

func toBytes(x float64) model.Bytes { return model.Bytes(math.Round(min(x, 1<<61))) }
