package predictor

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
)

const minHurstSamples = 64

// Hurst estimates a series' Hurst exponent by the local Whittle method: 0.5
// for independent samples, more for long memory, and above 1 if the series
// wanders. It reports false for one that is too short or flat.
func Hurst(series []float64) (h float64, ok bool) {
	if len(series) < minHurstSamples || floats.Min(series) == floats.Max(series) {
		return 0, false
	}
	x := slices.Clone(series[len(series)-smoothLength(len(series)):])
	floats.AddConst(-mean(x), x)
	frequencies := int(math.Pow(float64(len(x)), 0.65))
	lowest := fourier.NewFFT(len(x)).Coefficients(nil, x)[1 : 1+frequencies]
	power, logFrequency := make([]float64, len(lowest)), make([]float64, len(lowest))
	for j, c := range lowest {
		power[j] = real(c)*real(c) + imag(c)*imag(c)
		logFrequency[j] = math.Log(float64(j + 1))
	}
	if floats.Sum(power) == 0 {
		return 0, false
	}
	floats.AddConst(-mean(logFrequency), logFrequency)
	// The objective is convex, so its minimum is where its slope turns positive.
	const perUnit = 1000
	minimum := sort.Search(1.5*perUnit-1, func(i int) bool {
		exponent := 2*float64(i+1)/perUnit - 1
		slope := 0.0
		for j, l := range logFrequency {
			slope += l * math.Exp(exponent*l) * power[j]
		}
		return slope >= 0
	})
	return float64(minimum+1) / perUnit, true
}

// smoothLength is the longest length up to n that has only small factors: the
// transform of a prime length takes quadratic time.
func smoothLength(n int) int {
	for ; ; n-- {
		rest := n
		for factor := 2; factor <= 61; factor++ {
			for rest%factor == 0 {
				rest /= factor
			}
		}
		if rest == 1 {
			return n
		}
	}
}
