package history

import (
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
)

// trainingPoints is how many of the latest points a forecast of the future learns from.
const trainingPoints = 1024

// forecastSteps are the steps ahead that get a forecaster. Those between them are interpolated.
var forecastSteps = []int{1, 4, 12, 30}

// addForecasts fills in h.Past, h.Future and h.Hurst. The points in all end with those of h.
func addForecasts(h *model.History, all []model.Point) {
	means := make([]float64, len(all))
	for i, p := range all {
		means[i] = p.Mean
	}
	h.Hurst, _ = predictor.Hurst(means)

	oneStep := predictor.New(1)
	firstShown := len(all) - len(h.Points)
	for i, p := range all {
		if i > 0 && i >= firstShown {
			h.Past = append(h.Past, pointOf(oneStep.Forecast(), p.Time, h.Unit))
		}
		oneStep.Observe(p.Mean)
	}

	last := all[len(all)-1].Time
	for i, f := range forecastAhead(means[max(0, len(means)-trainingPoints):]) {
		at := last.Add(time.Duration(i+1) * h.Step.Std())
		h.Future = append(h.Future, pointOf(f, at, h.Unit))
	}
}

// forecastAhead returns a forecast for each step up to the last of forecastSteps.
func forecastAhead(series []float64) (future []predictor.Forecast) {
	var near predictor.Forecast
	for _, ahead := range forecastSteps {
		forecaster := predictor.NewAhead(ahead)
		for _, x := range series {
			forecaster.Observe(x)
		}
		far := forecaster.Forecast()
		steps := ahead - len(future)
		for step := 1; step <= steps; step++ {
			future = append(future, interpolate(near, far, float64(step)/float64(steps)))
		}
		near = far
	}
	return future
}

func interpolate(from, to predictor.Forecast, share float64) predictor.Forecast {
	between := func(a, b float64) float64 { return a + (b-a)*share }
	return predictor.Forecast{
		Mean: between(from.Mean, to.Mean),
		Low:  between(from.Low, to.Low),
		High: between(from.High, to.High),
	}
}

func pointOf(f predictor.Forecast, at time.Time, unit model.Unit) model.Point {
	if unit == model.UnitPercent {
		return model.Point{Time: at, Mean: min(100, f.Mean), Low: min(100, f.Low), High: min(100, f.High)}
	}
	return model.Point{Time: at, Mean: f.Mean, Low: f.Low, High: f.High}
}
