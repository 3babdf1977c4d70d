package predictor

import (
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
)

// A method is one way to forecast. It is asked once after each sample.
type method interface{ next(past *window) float64 }

func plainMethods(t target) []method {
	return []method{&ewma{rate: 0.03}, &ewma{rate: 0.1}, &ewma{rate: 0.3}, &autoregression{target: t}}
}

// A filter forecasts by a weighted sum of the latest samples' departures from the mean. Its taps are oldest first.
type filter struct {
	taps []float64
	sum  float64
}

// newFilter folds a one-step rule, whose first weight is for the latest
// sample, into one filter that gives the mean of the target's steps.
func newFilter(rule []float64, t target) filter {
	step, taps := make([]float64, len(rule)+1), make([]float64, len(rule))
	step[0] = 1
	for ahead := range t.horizon {
		latest := step[0]
		for i, weight := range rule {
			step[i] = latest*weight + step[i+1]
		}
		if ahead >= t.skip {
			floats.AddScaled(taps, 1/float64(t.len()), step[:len(rule)])
		}
	}
	slices.Reverse(taps)
	return filter{taps: taps, sum: floats.Sum(taps)}
}

func (f filter) next(past *window) float64 {
	x := past.last(len(f.taps))
	sum := f.sum
	taps := f.taps[len(f.taps)-len(x):]
	if len(taps) < len(f.taps) {
		sum = floats.Sum(taps)
	}
	return floats.Dot(taps, x) + (1-sum)*past.mean
}

const fractalTaps = 64

// bankCache holds the filters for each target, since they are the same for every series.
var bankCache sync.Map

// fractalBank returns ARFIMA(0,d,0) predictors from white noise (d = 0) to a
// random walk (d = 1). Letting errors choose among them beats estimating d.
func fractalBank(t target) []method {
	if bank, ok := bankCache.Load(t); ok {
		return slices.Clone(bank.([]method))
	}
	var bank []method
	for tenths := range 11 {
		d := float64(tenths) / 10
		term := -1.0
		rule := make([]float64, fractalTaps)
		for k := range rule {
			term *= (float64(k) - d) / float64(k+1)
			rule[k] = term
		}
		bank = append(bank, newFilter(rule, t))
	}
	bankCache.Store(t, bank)
	return slices.Clone(bank)
}

// An ewma is an exponentially weighted moving average.
type ewma struct{ rate, level float64 }

func (e *ewma) next(past *window) float64 {
	x := past.last(1)[0]
	if past.count == 1 {
		e.level = x
	}
	e.level += e.rate * (x - e.level)
	return e.level
}

// A movingMean forecasts the mean of that many samples. With one, it repeats the last.
type movingMean int

func (n movingMean) next(past *window) float64 { return mean(past.last(int(n))) }

const (
	arOrder    = 16
	refitEvery = 32
)

// An autoregression is refitted now and then by Yule-Walker, and repeats the last sample until it can be.
type autoregression struct {
	target target
	fitted filter
}

func (a *autoregression) next(past *window) float64 {
	if past.count%refitEvery == 0 && past.count >= 2*refitEvery {
		a.fitted = newFilter(yuleWalker(past), a.target)
	}
	if a.fitted.taps == nil {
		return past.last(1)[0]
	}
	return a.fitted.next(past)
}

// yuleWalker solves for the one-step rule by the Levinson-Durbin recursion.
func yuleWalker(past *window) []float64 {
	var buffer [windowSize]float64
	n := copy(buffer[:], past.last(windowSize))
	x := buffer[:n]
	floats.AddConst(-past.mean, x)
	var covariance, rule [arOrder + 1]float64
	for lag := range covariance {
		covariance[lag] = floats.Dot(x[lag:], x[:len(x)-lag])
	}
	variance := covariance[0] * (1 + 1e-9)
	for order := 1; order <= arOrder && variance > 0; order++ {
		reflection := covariance[order]
		for k := 1; k < order; k++ {
			reflection -= rule[k] * covariance[order-k]
		}
		reflection /= variance
		previous := rule
		for k := 1; k < order; k++ {
			rule[k] -= reflection * previous[order-k]
		}
		rule[order] = reflection
		variance *= 1 - reflection*reflection
	}
	return rule[1:]
}
