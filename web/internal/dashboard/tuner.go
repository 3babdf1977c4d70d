package dashboard

import (
	"github.com/sluice/sluice/internal/chart"
	"github.com/sluice/sluice/model"
)

type tunerPage struct {
	model.TunerStatus
	Fitness  chart.Chart
	Datasets table[datasetRow]
}

func tuner(r *request) tunerPage {
	p := tunerPage{TunerStatus: require[model.TunerStatus](r, "/tuner"), Datasets: datasets(r)}
	if p.Search == nil {
		return p
	}
	var best, mean []float64
	for _, g := range p.Search.Generations {
		best = append(best, 100*g.Best)
		mean = append(mean, 100*g.Mean)
	}
	p.Fitness = chart.Chart{
		Title: "Fitness by generation",
		X:     chart.Axis{Label: "Generation", Unit: chart.Count},
		Y:     chart.Axis{Label: "slot time expected to be idle; lower is better", Unit: chart.Percent, OmitZero: true},
		Series: []chart.Series{
			{Name: "Best", Kind: chart.Step, Color: blue, Points: chart.Sampled(1, best)},
			{Name: "Mean", Color: orange, Points: chart.Sampled(1, mean)},
			level("Closed form", 100*p.Search.ClosedForm),
		},
	}
	return p
}
