package dashboard

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/chart"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// A datasetRow is a dataset, and one word on how it is doing.
type datasetRow struct {
	model.DatasetStatus
	State badge
}

func datasetRows(datasets []model.DatasetStatus) []datasetRow {
	rows := make([]datasetRow, len(datasets))
	for i, d := range datasets {
		rows[i] = datasetRow{d, datasetState(d)}
	}
	return rows
}

func datasets(r *request) table[datasetRow] {
	site := require[api.Site](r, "/site")
	rows := datasetRows(byActivity(site.Datasets))
	return newTable(r, rows, func(d datasetRow) string { return d.Name + " " + d.Owner })
}

// byActivity puts broken datasets first, then those in use. Names settle the
// rest, since rows that moved with their stock could not be clicked on.
func byActivity(all []model.DatasetStatus) []model.DatasetStatus {
	rank := func(d model.DatasetStatus) int {
		switch {
		case d.Error != "" || len(d.Outages) > 0:
			return 0
		case d.Stock > 0 || d.Slots > 0:
			return 1
		default:
			return 2
		}
	}
	slices.SortFunc(all, func(a, b model.DatasetStatus) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name))
	})
	return all
}

func datasetState(d model.DatasetStatus) badge {
	switch {
	case d.Error != "":
		return badge{bad, "error"}
	case len(d.Outages) > 0:
		return badge{warn, "source failing"}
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
	StockChart chart.Chart
	Charts     []chart.Chart
	Changes    []model.LimitChange
	Jobs       []model.JobStatus
	State      badge
	Alarms     []model.Alarm
	// HasLiveJobs is set while a job that has not ended reads the dataset.
	HasLiveJobs bool
}

func dataset(r *request) datasetPage {
	path := "/datasets/" + r.pathSegment("name")
	p := datasetPage{Dataset: require[api.Dataset](r, path)}
	changes := require[api.Page[model.LimitChange]](r, path+"/limit-changes?limit=50").Items
	slices.Reverse(changes)
	p.Changes = changes
	p.StockChart = stockChart(r, p.DatasetStatus, widePoints)
	for _, change := range changes {
		mark := chart.Mark{X: chart.At(change.Time), Text: sentence(change.Reason)}
		p.StockChart.Marks = append(p.StockChart.Marks, mark)
	}
	demand := r.seriesChart(ofDataset(p.DatasetStatus, model.MetricDemand), chart.Area, purple)
	p.Charts = []chart.Chart{
		r.seriesChart(ofDataset(p.DatasetStatus, model.MetricStreams), chart.Step, green),
		coverChart(r, p.DatasetStatus, demand.Series[0].Points),
		demand,
	}
	site := require[api.Site](r, "/site")
	p.State = datasetState(p.DatasetStatus)
	p.Alarms = outageAlarms(site.Health, p.Outages)
	readers := slices.DeleteFunc(site.Jobs, func(j model.JobStatus) bool { return !slices.Contains(j.Datasets, p.Name) })
	p.HasLiveJobs = slices.ContainsFunc(readers, func(j model.JobStatus) bool { return !j.State.Ended() })
	p.Jobs = head(byUrgency(readers), rowsPerPage)
	return p
}

// stockChart returns the chart of a dataset's stock between its limits.
func stockChart(r *request, d model.DatasetStatus, points int) chart.Chart {
	of := func(metric model.Metric) []chart.Point { return r.means(ofDataset(d, metric), points) }
	return r.timeChart("Stock of "+d.Name, chart.Bytes,
		chart.Series{Name: "Stock", Kind: chart.Area, Color: blue, Points: of(model.MetricStock)},
		chart.Series{Name: "Upper limit", Kind: chart.Step, Color: green, Dashed: true, Points: of(model.MetricUpper)},
		chart.Series{Name: "Lower limit", Kind: chart.Step, Color: orange, Dashed: true, Points: of(model.MetricLower)},
	)
}

func coverChart(r *request, d model.DatasetStatus, demand []chart.Point) chart.Chart {
	rate := byTime(demand)
	lasts := r.means(ofDataset(d, model.MetricStock), narrowPoints)
	for i, p := range lasts {
		lasts[i].Y /= rate[p.X] // Where there was no demand, this is not finite, which draws a gap.
	}
	return r.timeChart("How long the stock would last", chart.Seconds,
		chart.Series{Name: "Stock ÷ demand", Color: blue, Points: lasts}, level("Cover wanted", d.Cover.Std().Seconds()))
}
