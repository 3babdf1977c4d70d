// Package predictor forecasts a series one sample at a time, with intervals,
// and measures how long its memory is.
//
// A Forecaster runs several cheap methods side by side: fractal (ARFIMA)
// filters for every degree of memory, moving averages, and an autoregression.
// Each counts by how small its recent errors were, so nothing has to be fitted
// before the first forecast, and a change of regime changes the weights.
//
// A DipTracker forecasts events rather than levels: how often a host falls behind
// its jobs, by how much, and whether it does so on a schedule.
package predictor

import "gonum.org/v1/gonum/floats"

// MaxHorizon bounds the memory and the time that a Forecaster takes.
const MaxHorizon = 10000

const (
	errorDecay = 0.99
	// The first errors say little, so methods count equally until there are more than this.
	minErrors = 2
)

// A Forecast is an expected value and its 10-90% interval.
type Forecast struct{ Mean, Low, High float64 }

// A target is the samples from skip+1 to horizon steps ahead, whose mean is forecast.
type target struct{ skip, horizon int }

func (t target) len() int { return t.horizon - t.skip }

// A Forecaster follows one series. It is not safe for concurrent use.
type Forecaster struct {
	target   target
	past     window
	methods  []method
	loss     []float64         // each method's discounted squared error
	pending  []pendingForecast // the last horizon forecasts, as a ring
	recent   []float64         // the last horizon samples, likewise
	interval interval
	signed   bool // some sample was below zero
	latest   Forecast
}

// A pendingForecast is kept until its outcome is known.
type pendingForecast struct {
	Forecast
	byMethod []float64
}

// New returns a forecaster of the mean of the next horizon samples, from 1 to MaxHorizon.
func New(horizon int) *Forecaster {
	t := target{horizon: horizon}
	return newForecaster(t, append(fractalBank(t), plainMethods(t)...))
}

// NewAhead returns a forecaster of the one sample that lies that many steps ahead.
func NewAhead(steps int) *Forecaster {
	t := target{skip: steps - 1, horizon: steps}
	return newForecaster(t, append(fractalBank(t), plainMethods(t)...))
}

func newForecaster(t target, methods []method) *Forecaster {
	f := &Forecaster{
		target:   t,
		methods:  methods,
		loss:     make([]float64, len(methods)),
		pending:  make([]pendingForecast, t.horizon),
		recent:   make([]float64, t.horizon),
		interval: newInterval(t.horizon),
	}
	for i := range f.pending {
		f.pending[i].byMethod = make([]float64, len(methods))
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

	p := &f.pending[slot]
	if f.past.count > f.target.horizon {
		f.learn(p, f.outcome(x))
	}
	for i, m := range f.methods {
		p.byMethod[i] = m.next(&f.past)
	}
	p.Forecast = f.interval.around(f.blend(p.byMethod), &f.past)
	f.latest = p.Forecast
	if !f.signed {
		f.latest = Forecast{Mean: max(0, p.Mean), Low: max(0, p.Low), High: max(0, p.High)}
	}
	return f.latest
}

// outcome is the value that was being forecast horizon samples ago.
func (f *Forecaster) outcome(last float64) float64 {
	if f.target.len() == 1 {
		return last
	}
	return mean(f.recent)
}

func (f *Forecaster) learn(p *pendingForecast, outcome float64) {
	for i, forecast := range p.byMethod {
		f.loss[i] = errorDecay*f.loss[i] + (forecast-outcome)*(forecast-outcome)
	}
	f.interval.learn(p.Forecast, outcome)
}

// blend weights each method by the eighth power of how near its loss is to the least.
func (f *Forecaster) blend(forecasts []float64) float64 {
	least := floats.Min(f.loss)
	var sum, totalWeight float64
	for i, loss := range f.loss {
		weight := 1.0
		if loss > least && f.past.count > f.target.horizon+minErrors {
			weight = least / loss
			weight *= weight
			weight *= weight
			weight *= weight
		}
		sum += weight * forecasts[i]
		totalWeight += weight
	}
	return sum / totalWeight
}
