package predictor

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

const (
	tail       = 0.1 // the share of outcomes that should fall beyond each end
	scaleDecay = 0.98
)

// An interval tracks two quantiles of the error, in units of its recent size.
// Each end moves out when it is passed and creeps in when it is not, so the
// coverage comes right whatever the errors' distribution.
type interval struct {
	below, above float64
	step         float64
	sum, weight  float64 // of the absolute errors, discounted
}

func newInterval(horizon int) interval {
	return interval{below: 1.6, above: 1.6, step: 0.05 / math.Sqrt(float64(horizon))}
}

func (v *interval) around(mean float64, past *window) Forecast {
	scale := v.sum / v.weight
	if v.weight == 0 { // No outcome is known yet.
		scale = stat.PopStdDev(past.last(windowSize), nil)
	}
	return Forecast{Mean: mean, Low: mean - v.below*scale, High: mean + v.above*scale}
}

func (v *interval) learn(forecast Forecast, outcome float64) {
	v.sum = scaleDecay*v.sum + math.Abs(outcome-forecast.Mean)
	v.weight = scaleDecay*v.weight + 1
	v.below = v.moved(v.below, outcome < forecast.Low)
	v.above = v.moved(v.above, outcome > forecast.High)
}

func (v *interval) moved(end float64, passed bool) float64 {
	if passed {
		return end + v.step*(1-tail)
	}
	// Without the floor, a long constant stretch would push the end far past the mean.
	return max(0, end-v.step*tail)
}
