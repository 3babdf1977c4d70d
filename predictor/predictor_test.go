package predictor

import (
	"math"
	"math/rand/v2"
	"testing"
)

// fractalNoise is ARFIMA(0, hurst-1/2, 0) about a level of 100.
func fractalNoise(seed uint64, n int, hurst float64) []float64 {
	random := rand.New(rand.NewPCG(seed, 0))
	shocks, weights := make([]float64, 2*n), make([]float64, n)
	for i := range shocks {
		shocks[i] = random.NormFloat64()
	}
	weights[0] = 1
	for k := 1; k < n; k++ {
		weights[k] = weights[k-1] * (float64(k) - 1.5 + hurst) / float64(k)
	}
	x := make([]float64, n)
	for t := range x {
		x[t] = 100
		for k, w := range weights {
			x[t] += w * shocks[n+t-k]
		}
	}
	return x
}

func TestForecastsAreNearTheBestMethodAndIntervalsCover(t *testing.T) {
	for _, hurst := range []float64{0.5, 0.8, 1.2} {
		for _, horizon := range []int{1, 10, 30} {
			scores := Compare(fractalNoise(1, 3000, hurst), horizon)
			own := scores[len(scores)-1]
			for _, other := range scores {
				if own.RMSE > 1.05*other.RMSE {
					t.Errorf("H %v, horizon %d: %+v is worse than %+v", hurst, horizon, own, other)
				}
			}
			if own.Coverage < 0.75 || own.Coverage > 0.85 {
				t.Errorf("H %v, horizon %d: intervals cover %.3f", hurst, horizon, own.Coverage)
			}
		}
	}
}

func TestCompareScoresLastByItsDefinition(t *testing.T) {
	ramp := make([]float64, 400)
	for i := range ramp {
		ramp[i] = float64(i)
	}
	if got := Compare(ramp, 9)[0]; got.Method != "LAST" || math.Abs(got.RMSE-5) > 1e-9 {
		t.Errorf("got %+v, want an error of 5", got)
	}
}

func TestRecentHistoryCountsMost(t *testing.T) {
	f := New(10)
	for _, x := range fractalNoise(2, 1000, 0.5) {
		f.Observe(x)
	}
	for _, x := range fractalNoise(3, 25, 0.5) {
		f.Observe(x + 100)
	}
	if got := f.Forecast(); math.Abs(got.Mean-200) > 5 {
		t.Errorf("25 samples after a step from 100 to 200, the forecast is %+v", got)
	}
}

func TestAheadForecastsOneSampleOfACycle(t *testing.T) {
	f, wave := NewAhead(5), func(i int) float64 { return math.Sin(float64(i) * math.Pi / 5) }
	for i := range 1003 {
		f.Observe(wave(i))
	}
	if got := f.Forecast().Mean; math.Abs(got-wave(1007)) > 0.05 {
		t.Errorf("got %v, want %v", got, wave(1007))
	}
}

func TestForecastsOfWildSeriesAreFiniteAndOrdered(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 1))
		f, x, signed := New(1+random.IntN(40)), 0.0, seed%2 == 0
		for i := range 700 {
			if random.IntN(1+int(seed)) == 0 {
				x = []float64{0, 1, 1e-200, 1e100, random.Float64()}[random.IntN(5)]
			}
			if signed {
				x = -x
			}
			got := f.Observe(x)
			if !(got.Low <= got.Mean && got.Mean <= got.High) || math.IsInf(got.High-got.Low, 0) || !signed && got.Low < 0 {
				t.Fatalf("seed %d, sample %d: %+v", seed, i, got)
			}
		}
	}
}

func TestAConstantIsForecastFromItsFirstSample(t *testing.T) {
	f := New(30)
	for i := range 200 {
		if got := f.Observe(7); math.Abs(got.Low-7) > 1e-9 || math.Abs(got.High-7) > 1e-9 {
			t.Fatalf("sample %d: %+v", i, got)
		}
	}
}

func TestHurstRecoversTheExponent(t *testing.T) {
	for _, want := range []float64{0.3, 0.5, 0.7, 0.9, 1.2} {
		var sum float64
		for seed := range uint64(4) {
			h, _ := Hurst(fractalNoise(seed, 2039, want))
			sum += h
		}
		if math.Abs(sum/4-want) > 0.06 {
			t.Errorf("got %.3f, want %v", sum/4, want)
		}
	}
	for _, series := range [][]float64{nil, {1, 2, 3}, make([]float64, 500)} {
		if h, ok := Hurst(series); ok {
			t.Errorf("a short or flat series of %d has the exponent %v", len(series), h)
		}
	}
}

func BenchmarkObserve(b *testing.B) {
	f, x := New(30), fractalNoise(1, 2000, 0.8)
	for i := 0; b.Loop(); i++ {
		f.Observe(x[i%len(x)])
	}
}
