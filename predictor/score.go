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
// LAST, the other usual methods, the blend with no fractal member, and last of
// all the Forecaster itself.
func Compare(series []float64, horizon int) []Score {
	t := target{0, horizon}
	methods := []struct {
		name string
		*Forecaster
	}{
		{"LAST", alone(t, movingMean(1))},
		{"MEAN", alone(t, movingMean(32))},
		{"EWMA", alone(t, &ewma{rate: 0.3})},
		{"AR", alone(t, &autoregression{target: t})},
		{"no-fractal", newForecaster(t, append(plainMembers(t), movingMean(1), movingMean(window)))},
		{"fractal", New(horizon)},
	}
	scores := make([]Score, len(methods))
	origins := float64(len(series) - horizon - Warmup + 1)
	for i, m := range methods {
		var squares, covered float64
		for seen, x := range series[:len(series)-horizon] {
			if f := m.Observe(x); seen+1 >= Warmup {
				outcome := mean(series[seen+1:][:horizon])
				squares += (f.Mean - outcome) * (f.Mean - outcome)
				if f.Low <= outcome && outcome <= f.High {
					covered++
				}
			}
		}
		scores[i] = Score{m.name, math.Sqrt(squares / origins), covered / origins}
	}
	return scores
}

// alone runs a method as the textbook has it, with no floor at zero.
func alone(t target, m member) *Forecaster {
	f := newForecaster(t, []member{m})
	f.signed = true
	return f
}
