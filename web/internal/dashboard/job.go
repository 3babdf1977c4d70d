package dashboard

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/chart"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func jobs(v *visit) table[model.JobStatus] {
	return tabulate(v, byUrgency(need[api.Site](v, "/site").Jobs), func(j model.JobStatus) string {
		return j.Name + " " + j.Owner + " " + string(j.State)
	})
}

// byUrgency puts the jobs that are done with last, and the newest first among equals.
func byUrgency(all []model.JobStatus) []model.JobStatus {
	order := []model.JobState{model.JobRunning, model.JobFailed, model.JobPaused, model.JobDone, model.JobCancelled}
	slices.SortFunc(all, func(a, b model.JobStatus) int {
		return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), cmp.Compare(b.ID, a.ID))
	})
	return all
}

type jobPage struct {
	api.Job
	Actions []api.Action
	Took    model.Duration // so far, or in all
	Starved float64        // the share of its slots' time that was spent waiting for data
	Charts  []chart.Chart

	Failures     []model.TaskRecord
	FirstLog     api.Log // of the first of them
	MoreFailures string  // links to the next page of them
	Withheld     error   // why there are none to show
}

func job(v *visit) jobPage {
	path := "/jobs/" + v.part("name")
	p := jobPage{Job: need[api.Job](v, path)}
	if v.MayChange(p.Owner) {
		p.Actions = actions(p.JobStatus)
	}
	if p.State.Ended() {
		v.reach = v.Now.Sub(p.Started)
	}
	p.Took = model.Duration(cmp.Or(p.Finished, v.Now).Sub(p.Started))
	if p.StarvedSeconds > 0 {
		p.Starved = p.StarvedSeconds / (p.StarvedSeconds + p.BusySeconds)
	}
	p.Charts = append(p.Charts, v.single(model.SeriesID{Scope: model.OfJob, Subject: p.Name, Owner: p.Owner, Metric: model.MetricConsumption}, chart.Area, purple))
	for _, name := range head(p.Datasets, 3) {
		// A dataset may be removed once its jobs have ended.
		if d, err := read[api.Dataset](v, "/datasets/"+url.PathEscape(name)); err == nil {
			p.Charts = append(p.Charts, sawtooth(v, d.DatasetStatus, narrow))
		}
	}
	if p.Tasks.Failed > 0 {
		query := url.Values{"state": {string(model.TaskFailed)}, "limit": {"20"}, "after": {cmp.Or(v.Query.Get("after"), "0")}}
		failures, err := read[api.Page[model.TaskRecord]](v, path+"/tasks?"+query.Encode())
		p.Failures, p.Withheld = failures.Items, err
		if len(p.Failures) > 0 {
			p.FirstLog, _ = read[api.Log](v, fmt.Sprintf("%s/tasks/%d/log", path, p.Failures[0].Number)) // it may have expired
		}
		if failures.Next != 0 {
			p.MoreFailures = v.With("after", strconv.FormatInt(failures.Next, 10))
		}
	}
	return p
}

// actions are those that would change the job.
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

type taskPage struct {
	model.TaskRecord
	JobName string
	Log     api.Log
	NoLog   error
}

func task(v *visit) taskPage {
	path := "/jobs/" + v.part("name") + "/tasks/" + v.part("number")
	p := taskPage{TaskRecord: need[model.TaskRecord](v, path), JobName: v.request.PathValue("name")}
	p.Log, p.NoLog = read[api.Log](v, path+"/log")
	return p
}
