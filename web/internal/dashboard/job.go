package dashboard

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/sluice/sluice/internal/chart"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func jobs(r *request) table[model.JobStatus] {
	return newTable(r, byUrgency(require[api.Site](r, "/site").Jobs), func(j model.JobStatus) string {
		return j.Name + " " + j.Owner + " " + string(j.State)
	})
}

// byUrgency puts the jobs that need nothing more last, and the newest first among equals.
func byUrgency(all []model.JobStatus) []model.JobStatus {
	order := []model.JobState{model.JobRunning, model.JobFailed, model.JobPaused, model.JobDone, model.JobCancelled}
	slices.SortFunc(all, func(a, b model.JobStatus) int {
		return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), cmp.Compare(b.ID, a.ID))
	})
	return all
}

// maxDatasetCharts bounds the charts of a job that joins many datasets.
const maxDatasetCharts = 3

type jobPage struct {
	api.Job
	Alarms  []model.Alarm
	Actions []api.Action
	Took    model.Duration // so far, or in all
	Starved float64        // the share of its slots' time that was spent waiting for data
	Charts  []chart.Chart

	Nodes      nodeList
	Recalling  []model.JobStatus // the job itself, if it has a recall window
	Failures   failures
	HasOutputs bool
}

func job(r *request) jobPage {
	path := "/jobs/" + r.pathSegment("name")
	p := jobPage{Job: require[api.Job](r, path)}
	if r.MayChange(p.Owner) {
		p.Actions = actions(p.JobStatus)
	}
	if !p.State.Ended() {
		site := require[api.Site](r, "/site")
		p.Alarms = outageAlarms(site.Health, p.Outages)
		isOthers := func(n model.NodeStatus) bool { return n.Job != p.Name }
		p.Nodes = firstNodes(slices.DeleteFunc(site.Nodes, isOthers), p.Name)
		p.Recalling = recalling(p.JobStatus)
	}
	if p.State.Ended() {
		r.defaultSpan = r.Now.Sub(p.Started)
	}
	p.Took = model.Duration(cmp.Or(p.Finished, r.Now).Sub(p.Started))
	if p.StarvedSeconds > 0 {
		p.Starved = p.StarvedSeconds / (p.StarvedSeconds + p.BusySeconds)
	}
	consumption := model.SeriesID{Scope: model.OfJob, Subject: p.Name, Owner: p.Owner, Metric: model.MetricConsumption}
	p.Charts = append(p.Charts, r.seriesChart(consumption, chart.Area, purple))
	for _, name := range head(p.Datasets, maxDatasetCharts) {
		// A dataset may be removed once its jobs have ended.
		if d, err := get[api.Dataset](r, "/datasets/"+url.PathEscape(name)); err == nil {
			p.Charts = append(p.Charts, stockChart(r, d.DatasetStatus, narrowPoints))
		}
	}
	if p.Tasks.Failed > 0 {
		p.Failures = loadFailures(r, path, p.Tasks.Failed)
	}
	p.HasOutputs = hasOutputs(r, p.JobStatus)
	return p
}

// recalling returns those of the jobs that have files brought from tape.
func recalling(jobs ...model.JobStatus) []model.JobStatus {
	return slices.DeleteFunc(slices.Clone(jobs), func(j model.JobStatus) bool { return j.Recall.Window == 0 })
}

// actions returns those that would change the job.
func actions(j model.JobStatus) (all []api.Action) {
	if j.Tasks.Failed > 0 || j.State == model.JobFailed || j.State == model.JobCancelled {
		all = append(all, api.Retry)
	}
	switch j.State {
	case model.JobRunning:
		return append(all, api.Pause, api.Cancel)
	case model.JobPaused:
		return append(all, api.Resume, api.Cancel)
	default:
		return all
	}
}
