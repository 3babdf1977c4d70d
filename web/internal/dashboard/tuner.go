package dashboard

import (
	"github.com/sluice/sluice/internal/chart"
	"github.com/sluice/sluice/model"
)

type tunerPage struct {
	model.TunerStatus
	Fitness  chart.Chart
	Datasets table[model.DatasetStatus]
}

func tuner(v *visit) tunerPage {
	p := tunerPage{TunerStatus: need[model.TunerStatus](v, "/tuner"), Datasets: datasets(v)}
	if p.Search == nil {
		return p
	}
	var best, mean []float64
	for _, g := range p.Search.Generations {
		best, mean = append(best, 100*g.Best), append(mean, 100*g.Mean)
	}
	p.Fitness = chart.Chart{
		Title: "Fitness by generation",
		X:     chart.Axis{Label: "Generation", Unit: chart.Count},
		Y:     chart.Axis{Label: "cost as a share of the slots' time; lower is better", Unit: chart.Percent},
		Series: []chart.Series{
			{Name: "Best", Kind: chart.Step, Color: blue, Points: chart.Sampled(1, best)},
			{Name: "Mean", Color: orange, Points: chart.Sampled(1, mean)},
			level("Closed form", 100*p.Search.ClosedForm),
		},
	}
	return p
}
