package adapt

import "math"

const (
	// fade is what a step leaves of the past: it is remembered for about a second.
	fade = 0.78
	// Records are whole, so a ratio of fewer than this many is more than 1% off.
	// To gather them, the past may fade as slowly as over five seconds.
	enoughRecords, slowFade = 100, 0.95
	// After this many steps without any, no output is itself the news.
	maxHeldSteps = 20
)

// A ratio is a recent amount per unit of work. Work is held back until some
// amount comes of it, so that a stage that emits in bursts reads as steady.
type ratio struct {
	amount, work, records float64
	heldAmount, heldWork  float64
	heldSteps             int
}

// add takes one step's figures. Records is how many things the amount was made of: infinitely many, for time.
func (r *ratio) add(amount, work, records float64) (updated bool) {
	r.heldAmount, r.heldWork, r.heldSteps = r.heldAmount+amount, r.heldWork+work, r.heldSteps+1
	silent := r.known() && r.amount == 0
	if r.heldWork == 0 || records == 0 && r.heldSteps < maxHeldSteps && !silent {
		return false
	}
	keep := math.Pow(fade, float64(r.heldSteps))
	if records = min(records, enoughRecords); records > 0 {
		keep = clamp((enoughRecords-records)/max(r.records, 1), keep, math.Pow(slowFade, float64(r.heldSteps)))
	}
	*r = ratio{amount: r.amount*keep + r.heldAmount, work: r.work*keep + r.heldWork, records: r.records*keep + records}
	return true
}

func (r *ratio) known() bool { return r.work > 0 }

// value is zero until something is known.
func (r *ratio) value() float64 {
	if !r.known() {
		return 0
	}
	return r.amount / r.work
}
