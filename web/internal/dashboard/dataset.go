package dashboard

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/chart"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func datasets(v *visit) table[model.DatasetStatus] {
	return tabulate(v, byActivity(need[api.Site](v, "/site").Datasets), func(d model.DatasetStatus) string { return d.Name + " " + d.Owner })
}

// byActivity puts broken datasets first, then those in use. Names settle the
// rest, since rows that moved with their stock could not be clicked on.
func byActivity(all []model.DatasetStatus) []model.DatasetStatus {
	rank := func(d model.DatasetStatus) int {
		return slices.Index([]bool{d.Error != "", d.Stock > 0 || d.Slots > 0, true}, true)
	}
	slices.SortFunc(all, func(a, b model.DatasetStatus) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name)) })
	return all
}

func datasetState(d model.DatasetStatus) badge {
	switch {
	case d.Error != "":
		return badge{bad, "error"}
	case d.Filling || d.Streams > 0:
		return badge{busy, "fetching"}
	case d.Stock > 0:
		return badge{good, "stocked"}
	case d.Listing:
		return badge{busy, "listing"}
	default:
		return badge{calm, "idle"}
	}
}

// cover is how long the dataset's jobs could run on the files that wait for them.
func cover(d model.DatasetStatus) string {
	if d.Demand <= 0 {
		return "–"
	}
	return chart.Seconds.Format(float64(int64(float64(d.Waiting) / float64(d.Demand))))
}

type datasetPage struct {
	api.Dataset
	Sawtooth chart.Chart
	Charts   []chart.Chart
	Changes  []model.LimitChange
	Jobs     []model.JobStatus
}

func dataset(v *visit) datasetPage {
	path := "/datasets/" + v.part("name")
	p := datasetPage{Dataset: need[api.Dataset](v, path)}
	changes := need[api.Page[model.LimitChange]](v, path+"/limit-changes?limit=50").Items
	slices.Reverse(changes)
	p.Changes = changes
	p.Sawtooth = sawtooth(v, p.DatasetStatus, wide)
	for _, change := range changes {
		p.Sawtooth.Marks = append(p.Sawtooth.Marks, chart.Mark{X: chart.At(change.Time), Text: sentence(change.Reason)})
	}
	demand := v.single(ofDataset(p.DatasetStatus, model.MetricDemand), chart.Area, purple)
	p.Charts = []chart.Chart{
		v.single(ofDataset(p.DatasetStatus, model.MetricStreams), chart.Step, green),
		coverChart(v, p.DatasetStatus, demand.Series[0].Points),
		demand,
	}
	p.Jobs = head(byUrgency(slices.DeleteFunc(need[api.Site](v, "/site").Jobs, func(j model.JobStatus) bool {
		return !slices.Contains(j.Datasets, p.Name)
	})), rowsPerPage)
	return p
}

// sawtooth is the chart of a dataset's stock between its limits.
func sawtooth(v *visit, d model.DatasetStatus, points int) chart.Chart {
	return v.overTime("Stock of "+d.Name, chart.Bytes,
		chart.Series{Name: "Stock", Kind: chart.Area, Color: blue, Points: v.means(ofDataset(d, model.MetricStock), points)},
		chart.Series{Name: "Upper limit", Kind: chart.Step, Color: green, Dashed: true, Points: v.means(ofDataset(d, model.MetricUpper), points)},
		chart.Series{Name: "Lower limit", Kind: chart.Step, Color: orange, Dashed: true, Points: v.means(ofDataset(d, model.MetricLower), points)},
	)
}

func coverChart(v *visit, d model.DatasetStatus, demand []chart.Point) chart.Chart {
	rate := byTime(demand)
	lasts := v.means(ofDataset(d, model.MetricStock), narrow)
	for i, p := range lasts {
		lasts[i].Y /= rate[p.X] // a gap, where there was no demand
	}
	return v.overTime("How long the stock would last", chart.Seconds,
		chart.Series{Name: "Stock ÷ demand", Color: blue, Points: lasts}, level("Cover wanted", d.Cover.Std().Seconds()))
}
