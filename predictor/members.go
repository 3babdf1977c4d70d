package predictor

import (
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
)

// A member makes one forecast after each sample.
type member interface{ next(past *history) float64 }

func plainMembers(t target) []member {
	return []member{&ewma{rate: 0.03}, &ewma{rate: 0.1}, &ewma{rate: 0.3}, &autoregression{target: t}}
}

// A filter weighs the latest samples' departures from the mean, oldest first.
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
	return filter{taps, floats.Sum(taps)}
}

func (f filter) next(past *history) float64 {
	x, sum := past.last(len(f.taps)), f.sum
	taps := f.taps[len(f.taps)-len(x):]
	if len(taps) < len(f.taps) {
		sum = floats.Sum(taps)
	}
	return floats.Dot(taps, x) + (1-sum)*past.mean
}

const fractalTaps = 64

// banks keeps the filters of each target, since every series has the same.
var banks sync.Map

// fractalBank returns ARFIMA(0,d,0) predictors from white noise (d = 0) to a
// random walk (d = 1). Letting errors choose among them beats estimating d.
func fractalBank(t target) []member {
	if bank, ok := banks.Load(t); ok {
		return slices.Clone(bank.([]member))
	}
	var bank []member
	for tenths := range 11 {
		d, term := float64(tenths)/10, -1.0
		rule := make([]float64, fractalTaps)
		for k := range rule {
			term *= (float64(k) - d) / float64(k+1)
			rule[k] = term
		}
		bank = append(bank, newFilter(rule, t))
	}
	banks.Store(t, bank)
	return slices.Clone(bank)
}

type ewma struct{ rate, level float64 }

func (e *ewma) next(past *history) float64 {
	x := past.last(1)[0]
	if past.count == 1 {
		e.level = x
	}
	e.level += e.rate * (x - e.level)
	return e.level
}

// A movingMean of one sample is LAST.
type movingMean int

func (n movingMean) next(past *history) float64 { return mean(past.last(int(n))) }

const (
	arOrder    = 16
	refitEvery = 32
)

// An autoregression is refitted now and then by Yule-Walker, and repeats the last sample until it can be.
type autoregression struct {
	target target
	fitted filter
}

func (a *autoregression) next(past *history) float64 {
	if past.count%refitEvery == 0 && past.count >= 2*refitEvery {
		a.fitted = newFilter(yuleWalker(past), a.target)
	}
	if a.fitted.taps == nil {
		return past.last(1)[0]
	}
	return a.fitted.next(past)
}

// yuleWalker solves for the one-step rule by the Levinson-Durbin recursion.
func yuleWalker(past *history) []float64 {
	var room [window]float64
	x := room[:copy(room[:], past.last(window))]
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
