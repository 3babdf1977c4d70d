package scheduler

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

// Status returns a snapshot of the site, with datasets and jobs oldest first.
func (e *Engine) Status() (status model.SiteStatus) {
	if e.call(func() error { status = e.status(); return nil }) != nil {
		status = e.status() // the loop has ended, so nothing changes any more
	}
	slices.SortFunc(status.Datasets, func(a, b model.DatasetStatus) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(status.Jobs, func(a, b model.JobStatus) int { return cmp.Compare(a.ID, b.ID) })
	return status
}

func (e *Engine) status() model.SiteStatus {
	view := e.policy.View()
	s := model.SiteStatus{
		Time: time.Now(), Budget: view.Budget, Used: view.Used, Peak: view.Peak, Draining: e.draining,
		Slots: view.Slots, BusySlots: view.Busy, Hosts: e.pool.Hosts(),
		Datasets: make([]model.DatasetStatus, 0, len(e.datasets)), Jobs: make([]model.JobStatus, 0, len(e.jobs)),
	}
	for _, d := range e.datasets {
		s.Datasets = append(s.Datasets, e.datasetStatus(d))
	}
	for _, j := range e.jobs {
		s.Jobs = append(s.Jobs, e.jobStatus(j))
		s.DiskFull = s.DiskFull || j.work != nil && e.waitsForDisk(j.work)
	}
	return s
}

func (e *Engine) datasetStatus(d *dataset) model.DatasetStatus {
	view, flow, need := e.policy.ViewDataset(d.ID), e.pool.Flow(d.ID), e.demandOn(d)
	s := model.DatasetStatus{
		ID: d.ID, Name: d.Name, Owner: d.Owner, Listing: d.lister != nil, Files: d.files,
		Stock: view.Stock, Waiting: view.Waiting, InUse: view.InUse, Filling: view.Filling,
		Limits: view.Limits, Pinned: d.Limits, LimitsReason: d.limitsReason, Cover: *cmp.Or(d.Cover, new(model.DefaultCover)),
		Demand: need.stock, Slots: int(math.Ceil(need.slots)), TaskSize: cmp.Or(need.taskSize, view.FileSize),
		Lead: model.Duration(flow.Lead), Hosts: flow.Origins, Streams: flow.Streams, Fetched: flow.Received,
	}
	if d.Lower > 0 && d.Upper > 0 {
		s.LimitsReason = "pinned"
	}
	if d.fault != nil {
		s.Error = d.fault.Error()
	}
	return s
}

func (e *Engine) jobStatus(j *job) model.JobStatus {
	s := model.JobStatus{
		ID: j.ID, Name: j.Name, Owner: j.Owner, Datasets: j.Datasets, State: j.State, Tasks: j.Tasks, Reason: j.Reason,
		Weight: max(1, j.Weight), Consumed: j.consumed, BusySeconds: j.busy.Seconds(), QueuedSeconds: j.queued.Seconds(),
		StarvedSeconds: j.starved.Seconds(), Kept: j.kept, Started: j.Started, Finished: j.Finished,
	}
	w := j.work
	if w == nil {
		return s
	}
	s.Kept += w.keptSoFar()
	if w.retiring {
		s.Reason = "finishing"
		return s
	}
	view := e.policy.ViewJob(j.ID)
	s.Planning, s.Slots, s.Running, s.Ready, s.Fetching = w.feeder.planning, view.Slots, view.Running, view.Ready, view.Fetching
	s.StarvedSeconds += view.Starved.Seconds()
	s.Reason = w.reason(view.Waits)
	if e.waitsForDisk(w) {
		s.Reason = string(policy.NoDisk)
	}
	return s
}

func (e *Engine) waitsForDisk(w *work) bool {
	return time.Now().Before(w.fullUntil) ||
		!w.retiring && e.room.now < e.config.Budget && e.policy.ViewJob(w.ID).Waits == policy.NoDisk
}

// reason puts a batch system's word for why attempts are queued ahead of the policy's.
func (w *work) reason(waits policy.Reason) string {
	if w.verdict != "" {
		return "stopping"
	}
	// The rarest reason is the news: one job is held while the rest are just queued.
	counts, rarest := map[string]int{}, ""
	for a := range w.attempts {
		if a.waiting != "" {
			counts[a.waiting]++
		}
	}
	for reason, n := range counts {
		if rarest == "" || cmp.Or(cmp.Compare(n, counts[rarest]), cmp.Compare(reason, rarest)) < 0 {
			rarest = reason
		}
	}
	return cmp.Or(rarest, string(waits))
}
