// Package predictor forecasts a series one sample at a time, with intervals,
// and measures how long its memory is.
//
// A Forecaster runs a panel of cheap members side by side: fractal (ARFIMA)
// filters for every degree of memory, moving averages, and an autoregression.
// Each counts by how small its recent errors were, so nothing has to be fitted
// before the first forecast, and a change of regime changes the weights.
package predictor

import "math"

// MaxHorizon bounds the memory and the time that a Forecaster takes.
const MaxHorizon = 10000

const (
	errorDecay = 0.99
	// The first errors say little, so members count equally until there are some more.
	firstErrors = 2
)

// A Forecast is an expected value and its 10-90% interval.
type Forecast struct{ Mean, Low, High float64 }

// A target is the samples from skip+1 to horizon steps ahead, whose mean is forecast.
type target struct{ skip, horizon int }

func (t target) len() int { return t.horizon - t.skip }

// A Forecaster follows one series. It is not safe for concurrent use.
type Forecaster struct {
	target   target
	past     history
	members  []member
	loss     []float64 // each member's discounted squared error
	awaiting []verdict // the last horizon forecasts, as a ring
	recent   []float64 // and the last horizon samples
	interval interval
	signed   bool // some sample was below zero
	latest   Forecast
}

// A verdict is what was forecast at one moment, kept until the outcome is known.
type verdict struct {
	Forecast
	members []float64
}

// New returns a forecaster of the mean of the next horizon samples, from 1 to MaxHorizon.
func New(horizon int) *Forecaster {
	t := target{0, horizon}
	return newForecaster(t, append(fractalBank(t), plainMembers(t)...))
}

// NewAhead returns a forecaster of the one sample that lies that many steps ahead.
func NewAhead(steps int) *Forecaster {
	t := target{steps - 1, steps}
	return newForecaster(t, append(fractalBank(t), plainMembers(t)...))
}

func newForecaster(t target, members []member) *Forecaster {
	f := &Forecaster{
		target: t, members: members, loss: make([]float64, len(members)),
		awaiting: make([]verdict, t.horizon), recent: make([]float64, t.horizon), interval: newInterval(t.horizon),
	}
	for i := range f.awaiting {
		f.awaiting[i].members = make([]float64, len(members))
	}
	return f
}

// Forecast returns what follows the samples so far. It is zero before the first.
func (f *Forecaster) Forecast() Forecast { return f.latest }

// Observe takes the next sample, which must be finite, and returns the new forecast.
func (f *Forecaster) Observe(x float64) Forecast {
	slot := f.past.count % f.target.horizon
	f.recent[slot] = x
	f.past.add(x)
	f.signed = f.signed || x < 0

	v := &f.awaiting[slot]
	if f.past.count > f.target.horizon {
		f.learn(v, f.outcome(x))
	}
	for i, m := range f.members {
		v.members[i] = m.next(&f.past)
	}
	v.Forecast = f.interval.around(f.blend(v.members), &f.past)
	f.latest = v.Forecast
	if !f.signed {
		f.latest = Forecast{max(0, v.Mean), max(0, v.Low), max(0, v.High)}
	}
	return f.latest
}

// outcome is the truth about the forecast that was made horizon samples ago.
func (f *Forecaster) outcome(last float64) float64 {
	if f.target.len() == 1 {
		return last
	}
	return mean(f.recent)
}

func (f *Forecaster) learn(v *verdict, outcome float64) {
	for i, said := range v.members {
		f.loss[i] = errorDecay*f.loss[i] + (said-outcome)*(said-outcome)
	}
	f.interval.learn(v.Forecast, outcome)
}

// blend weights each member by the eighth power of how near its loss is to the least.
func (f *Forecaster) blend(said []float64) float64 {
	least := math.Inf(1)
	for _, loss := range f.loss {
		least = min(least, loss)
	}
	var sum, total float64
	for i, loss := range f.loss {
		weight := 1.0
		if loss > least && f.past.count > f.target.horizon+firstErrors {
			weight = least / loss
			weight *= weight
			weight *= weight
			weight *= weight
		}
		sum, total = sum+weight*said[i], total+weight
	}
	return sum / total
}
