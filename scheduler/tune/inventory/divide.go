package inventory

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// divide shares out all of a space that is not ample. A dataset with a pinned upper limit gets none of it.
func (f *Formula) divide(priorities Priorities) []float64 {
	if f.Regime == Scarce {
		// Sizes do not count here, so that one vast floor does not starve the small ones.
		return f.fill(func(i int, level float64) float64 {
			return min(f.terms[i].floor, f.Datasets[i].weight()*level)
		})
	}

	// One more byte lengthens a dataset's cover by 1/demand seconds. That saves its
	// slots as much time in every dip that outlasts the cover. So at a common
	// price for a byte, each dataset buys cover until such dips are rare enough.
	slotsPerByte := make([]float64, len(f.Datasets))
	for i := range f.Datasets {
		var slots, demand, priority float64
		join := f.join(i)
		for _, member := range join {
			slots = max(slots, f.Datasets[member].weightedSlots())
			demand += f.Datasets[member].Demand.Level
			if priorities != nil {
				priority += priorities[member] / float64(len(join))
			}
		}
		slotsPerByte[i] = slots / demand * math.Exp(priority)
	}
	return f.fill(func(i int, level float64) float64 {
		d, t := &f.Datasets[i], &f.terms[i]
		cover := t.dips.CoverFor(1 / (level * slotsPerByte[i]))
		return min(t.atMost, max(t.atLeast, d.overhead()+cover*d.Demand.Level))
	})
}

// fill is water-filling. Each dataset's amount must rise with the level, and
// fill returns the amounts at the level where they add up to the shared space.
func (f *Formula) fill(amount func(dataset int, level float64) float64) []float64 {
	n := len(f.Datasets)
	measure := func(amounts []float64, logLevel float64) {
		level := math.Exp(logLevel)
		for i := range amounts {
			if f.Datasets[i].Pinned.Upper == 0 {
				amounts[i] = amount(i, level)
			}
		}
	}
	under := make([]float64, n)
	over := make([]float64, n)
	middle := make([]float64, n)
	low, high := -64.0, 64.0
	measure(under, low)
	measure(over, high)
	for high-low > 1e-3 {
		mid := (low + high) / 2
		measure(middle, mid)
		if floats.Sum(middle) <= f.shared {
			low = mid
			copy(under, middle)
		} else {
			high = mid
			copy(over, middle)
		}
	}
	// An amount may jump between two levels, so the last step is an interpolation.
	if gap := floats.Sum(over) - floats.Sum(under); gap > 0 {
		floats.Sub(over, under)
		floats.AddScaled(under, min(1, (f.shared-floats.Sum(under))/gap), over)
	}
	return under
}
