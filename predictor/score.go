package predictor

import "math"

// Warmup is how many samples a forecaster sees before Compare starts to score it.
const Warmup = 256

// A Score is how well one method forecast a series.
type Score struct {
	Method string
	RMSE   float64
	// Coverage is the share of outcomes within the method's 10-90% interval.
	Coverage float64
}

// Compare walks through a series of at least Warmup+horizon samples, and scores
// LAST, the other usual methods, the blend with no fractal method, and last of
// all the Forecaster itself.
func Compare(series []float64, horizon int) []Score {
	t := target{horizon: horizon}
	rivals := []struct {
		name string
		*Forecaster
	}{
		{"LAST", alone(t, movingMean(1))},
		{"MEAN", alone(t, movingMean(32))},
		{"EWMA", alone(t, &ewma{rate: 0.3})},
		{"AR", alone(t, &autoregression{target: t})},
		{"no-fractal", newForecaster(t, append(plainMethods(t), movingMean(1), movingMean(windowSize)))},
		{"fractal", New(horizon)},
	}
	scores := make([]Score, len(rivals))
	origins := float64(len(series) - horizon - Warmup + 1)
	for i, m := range rivals {
		var squares, covered float64
		for seen, x := range series[:len(series)-horizon] {
			f := m.Observe(x)
			if seen+1 < Warmup {
				continue
			}
			outcome := mean(series[seen+1:][:horizon])
			squares += (f.Mean - outcome) * (f.Mean - outcome)
			if f.Low <= outcome && outcome <= f.High {
				covered++
			}
		}
		scores[i] = Score{Method: m.name, RMSE: math.Sqrt(squares / origins), Coverage: covered / origins}
	}
	return scores
}

// alone runs a method as the textbook has it, with no floor at zero.
func alone(t target, m method) *Forecaster {
	f := newForecaster(t, []method{m})
	f.signed = true
	return f
}
