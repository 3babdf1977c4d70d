package adapt

import "math"

const (
	// fade is the factor by which sums decay at each step, so that they cover about a second.
	fade = 0.78
	// Records are whole, so a ratio of fewer than enoughRecords is more than 1% off.
	// To gather that many, sums may decay by as little as slowFade, and cover five seconds.
	enoughRecords = 100
	slowFade      = 0.95
	// maxHeldSteps is how many steps without output it takes to conclude that the ratio is zero.
	maxHeldSteps = 20
)

// A ratio is a recent amount per unit of work. Work is held back until some
// amount comes of it, so that a stage that emits in bursts reads as steady.
type ratio struct {
	amount, work, records float64
	heldAmount, heldWork  float64
	heldSteps             int
}

// add takes one step's figures, and reports whether they changed the ratio.
// Records is how many items the amount was made of. For an amount of time it is infinite.
func (r *ratio) add(amount, work, records float64) (updated bool) {
	r.heldAmount += amount
	r.heldWork += work
	r.heldSteps++
	silent := r.known() && r.amount == 0
	if r.heldWork == 0 || records == 0 && r.heldSteps < maxHeldSteps && !silent {
		return false
	}
	keep := math.Pow(fade, float64(r.heldSteps))
	records = min(records, enoughRecords)
	if records > 0 {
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
