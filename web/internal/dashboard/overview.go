package dashboard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/chart"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

const (
	rowsInOverview = 6
	alarmsShown    = 5
)

type overviewPage struct {
	api.Site
	Verdict                badge
	Alarms                 []model.Alarm
	MoreAlarms             int // how many are left out
	Throughput             model.Rate
	Streams                int
	Tasks                  model.TaskCounts // of the jobs that have not ended
	Running                int
	Disk, Network, Working chart.Chart
	SomeJobs               []model.JobStatus
	SomeDatasets           []datasetRow
	SomeNodes              nodeList
	Recalling              []model.JobStatus
	SomeHosts              []model.HostStatus
}

func overview(r *request) overviewPage {
	site := require[api.Site](r, "/site")
	p := overviewPage{
		Site:    site,
		Verdict: verdictBadge(site.Health),
		Alarms:  site.Health.Alarms,
		Disk:    diskChart(r, site.SiteStatus),
		Network: r.seriesChart(ofSite(model.MetricThroughput), chart.Area, green),
		Working: r.seriesChart(ofSite(model.MetricBusySlots), chart.Area, purple),
	}
	p.Working.Series = append(p.Working.Series, level("Slots", float64(site.Slots)))
	if !r.Query.Has("alarms") {
		p.MoreAlarms = max(0, len(p.Alarms)-alarmsShown)
		p.Alarms = head(p.Alarms, alarmsShown)
	}
	// The badge has said "Idle" already.
	p.Bottleneck = strings.TrimPrefix(site.Bottleneck, p.Verdict.Text+": ")
	p.Throughput = throughputNow(r)
	for _, h := range site.Hosts {
		p.Streams += h.Busy
	}
	for _, alarm := range p.Alarms {
		// The alarm gives the cause.
		p.Bottleneck = strings.TrimSuffix(p.Bottleneck, ": "+alarm.Cause+".")
	}
	for _, j := range site.Jobs {
		if !j.State.Ended() {
			p.Tasks = p.Tasks.Plus(j.Tasks)
		}
		if j.State == model.JobRunning {
			p.Running++
		}
	}
	slices.SortStableFunc(site.Hosts, func(a, b model.HostStatus) int { return cmp.Compare(b.Received, a.Received) })
	p.SomeJobs = head(byUrgency(site.Jobs), rowsInOverview)
	p.SomeDatasets = datasetRows(head(byActivity(site.Datasets), rowsInOverview))
	p.SomeNodes = firstNodes(site.Nodes, "")
	p.Recalling = head(recalling(site.Jobs...), rowsPerPage)
	p.SomeHosts = head(site.Hosts, rowsInOverview)
	return p
}

// throughputNow is the mean of the last few seconds, whatever the charts' window.
func throughputNow(r *request) (mean model.Rate) {
	points := r.historyOver(10*time.Second, ofSite(model.MetricThroughput), 10, false).Points
	for _, p := range points {
		mean += model.Rate(p.Mean / float64(len(points)))
	}
	return mean
}

// diskChart stacks the stock of the leading datasets under the rest of what is used.
func diskChart(r *request, site model.SiteStatus) chart.Chart {
	var series []chart.Series
	used := r.means(ofSite(model.MetricUsed), narrowPoints)
	rest := slices.Clone(used)
	leading := slices.Clone(head(byActivity(site.Datasets), rowsInOverview))
	// This order keeps each dataset's colour from one refresh to the next.
	slices.SortFunc(leading, func(a, b model.DatasetStatus) int { return cmp.Compare(a.ID, b.ID) })
	for i, d := range leading {
		stock := byTime(r.means(ofDataset(d, model.MetricStock), narrowPoints))
		points := slices.Clone(used)
		for j, p := range points {
			if !p.IsGap() {
				points[j].Y = stock[p.X]
				rest[j].Y = max(0, rest[j].Y-stock[p.X])
			}
		}
		if exceeds(points, 0) {
			series = append(series, chart.Series{Name: d.Name, Kind: chart.Stack, Color: i + 1, Points: points})
		}
	}
	if exceeds(rest, float64(site.Peak)/100) {
		series = append(series, chart.Series{Name: "Everything else", Kind: chart.Stack, Color: chart.Grey, Points: rest})
	}
	// A budget far above the stock would flatten it, and the tile gives both.
	if exceeds(used, float64(site.Budget)/10) {
		series = append(series, level("Budget", float64(site.Budget)))
	}
	return r.timeChart("Disk by dataset", chart.Bytes, series...)
}

func exceeds(points []chart.Point, y float64) bool {
	return slices.ContainsFunc(points, func(p chart.Point) bool { return p.Y > y })
}
