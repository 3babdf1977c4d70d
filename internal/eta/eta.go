// Package eta forecasts how long each running job has left.
package eta

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
)

const (
	// horizon counts samples. There is one sample for each second in which a task ended.
	horizon = 10
	// maxStarvation bounds the wait for data that one sample charges to a task, as a multiple of a
	// task's forecast time. A slower link is still learnt within a few samples, but one long
	// outage is not expected again before every task.
	maxStarvation = 2
	// minSlotWindow is the least time, in seconds, over which a job's slots are averaged.
	minSlotWindow = 30
	// maxSeconds is a century, which keeps a forecast within the range of a Duration.
	maxSeconds = 100 * 365 * 86400
)

// An Estimator follows the jobs of one site. It is safe for concurrent use.
type Estimator struct {
	mu   sync.Mutex
	jobs map[model.JobID]*progress
}

// New returns an Estimator that knows of no job yet.
func New() *Estimator { return new(Estimator) }

// Observe takes a snapshot of the site, about once a second.
func (e *Estimator) Observe(status model.SiteStatus) {
	e.mu.Lock()
	defer e.mu.Unlock()
	inTrouble := datasetsInTrouble(status)
	running := map[model.JobID]*progress{}
	for _, job := range status.Jobs {
		if job.State != model.JobRunning {
			continue
		}
		p := e.jobs[job.ID]
		if p == nil {
			p = &progress{atLastEnd: job, work: predictor.New(horizon), queue: predictor.New(horizon)}
		} else if elapsed := status.Time.Sub(p.latestAt).Seconds(); elapsed > 0 {
			p.averageSlots(job, elapsed)
			p.sampleTasks(job, elapsed)
		}
		p.stalled = job.Parked > 0 || job.Running == 0 && job.Ready == 0 && slices.ContainsFunc(job.Datasets, inTrouble)
		p.latest = job
		p.latestAt = status.Time
		running[job.ID] = p
	}
	e.jobs = running
}

// datasetsInTrouble returns a function that says whether a dataset has a host that is being waited for.
func datasetsInTrouble(status model.SiteStatus) func(name string) bool {
	type host struct{ origin, owner string }
	hosts := map[host]bool{}
	for _, h := range status.Hosts {
		if h.Trouble != "" {
			hosts[host{h.Origin, h.Owner}] = true
		}
	}
	datasets := map[string]bool{}
	for _, d := range status.Datasets {
		waitedFor := func(origin string) bool { return hosts[host{origin, d.Owner}] }
		if len(hosts) > 0 && slices.ContainsFunc(d.Hosts, waitedFor) {
			datasets[d.Name] = true
		}
	}
	return func(name string) bool { return datasets[name] }
}

// TimeLeft forecasts how long a job's known tasks will take. It reports false unless the
// job is running, some of its tasks have been seen to end, and it is not stalled by a host.
func (e *Estimator) TimeLeft(id model.JobID) (model.TimeLeft, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.jobs[id]
	if p == nil || p.stalled || p.perTask().Mean == 0 || p.slots < 0.01 {
		return model.TimeLeft{}, false
	}
	f := p.perTask()
	return model.TimeLeft{Expected: p.timeLeft(f.Mean), Low: p.timeLeft(f.Low), High: p.timeLeft(f.High)}, true
}

// A progress follows how fast one job gets through its tasks. Its times are in seconds.
type progress struct {
	latest       model.JobStatus
	latestAt     time.Time
	atLastEnd    model.JobStatus // the last snapshot in which a task had ended
	sinceLastEnd float64
	stalled      bool // some of its tasks wait for a host that is slow or in trouble

	// A task's slot time is forecast in two parts, because a batch queue varies independently of the work.
	work, queue *predictor.Forecaster

	slots      float64 // the mean number that ran its tasks or waited for its data
	slotWindow float64 // the time that this mean covers
}

func (p *progress) averageSlots(job model.JobStatus, elapsed float64) {
	starving := (job.StarvedSeconds - p.latest.StarvedSeconds) / elapsed
	slots := min(float64(job.Slots), float64(job.Running)+starving)
	p.slotWindow = min(p.slotWindow+elapsed, max(minSlotWindow, elapsed, 2*p.perTask().Mean))
	p.slots += (slots - p.slots) * elapsed / p.slotWindow
}

// sampleTasks gives the forecasters the slot time of the tasks that have ended since the last sample.
func (p *progress) sampleTasks(job model.JobStatus, elapsed float64) {
	before := p.atLastEnd
	ended := float64(job.Tasks.Done + job.Tasks.Failed - before.Tasks.Done - before.Tasks.Failed)
	if ended == 0 {
		p.sinceLastEnd += elapsed
		return
	}
	p.atLastEnd = job
	p.sinceLastEnd = 0

	busy := job.BusySeconds - before.BusySeconds
	if ended < 0 || busy <= 0 {
		return // The tasks were reset, or were found to be done without running.
	}
	queued := min(busy, max(0, job.QueuedSeconds-before.QueuedSeconds))
	starved := max(0, job.StarvedSeconds-before.StarvedSeconds)
	if usual := p.perTask().Mean; usual > 0 {
		starved = min(starved, maxStarvation*usual*ended)
	}
	p.work.Observe((busy - queued + starved) / ended)
	p.queue.Observe(queued / ended)
}

func (p *progress) perTask() predictor.Forecast {
	work, queue := p.work.Forecast(), p.queue.Forecast()
	return predictor.Forecast{Mean: work.Mean + queue.Mean, Low: work.Low + queue.Low, High: work.High + queue.High}
}

func (p *progress) timeLeft(perTask float64) model.Duration {
	rounds := max(1, float64(p.latest.Tasks.Left())/p.slots)
	seconds := min(maxSeconds, rounds*perTask-min(p.sinceLastEnd, perTask))
	return model.Duration(time.Duration(seconds * float64(time.Second)).Round(time.Second))
}
