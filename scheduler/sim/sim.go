// Package sim runs the engine's own policy and tuner on a virtual clock, with
// models in place of servers, the disk and jobs, to answer: how much disk does
// this work need, and how long will it take?
package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/scheduler/tune"
	"github.com/sluice/sluice/sensors"
)

const (
	block       = 4096
	ampleBudget = 1 << 60
	// Seconds that the engine takes to commit a task's end, and to delete a file.
	commitTime, deleteTime = 0.002, 0.001
	longestRun             = 10 * 365 * 86400
	// maxOutages stops a scenario that is mostly outages.
	maxOutages = 200_000
)

var errOvertime = errors.New("the work would take more than ten years: check the units of its sizes and rates")

type site struct {
	Scenario
	clock
	policy   *policy.Site
	tuner    *tune.Tuner
	links    []*link
	datasets []*dataset
	jobs     []*job
	fetches  map[model.FileID]*transfer
	left     int // jobs
	outages  int // so far
}

type dataset struct {
	Dataset
	id      model.DatasetID
	link    *link
	urls    []model.URL
	lead    float64
	fetched model.Bytes
}

type job struct {
	Job
	id       model.JobID
	datasets []*dataset
	meters   []sensors.Meter // of each dataset's stock
	files    int             // from each dataset, in one epoch
	loaded   int64
	tasks    model.TaskCounts
	cause    string // of the first failure
	busy     float64
	ended    float64
	starved  time.Duration
	removed  bool
}

// Run simulates a scenario to its end. The same scenario gives the same outcome.
func Run(ctx context.Context, s Scenario) (Outcome, error) { return runFor(ctx, s, longestRun) }

// runFor gives up with errOvertime after that many seconds.
func runFor(ctx context.Context, scenario Scenario, limit float64) (Outcome, error) {
	if _, err := scenario.complete(); err != nil {
		return Outcome{}, err
	}
	s := newSite(scenario)
	defer s.tuner.Close()
	s.steerEvery(ctx)
	for moments := 0; ; moments++ {
		switch s.step(); {
		case s.left == 0:
			return s.outcome(), nil
		case s.events.nextKey() > limit:
			return Outcome{}, errOvertime
		case s.outages > maxOutages:
			return Outcome{}, fmt.Errorf("it is not over after %d outages: make them fewer and longer", maxOutages)
		case moments%1024 == 0 && ctx.Err() != nil:
			return Outcome{}, ctx.Err()
		}
		s.advance()
	}
}

func newSite(scenario Scenario) *site {
	s := &site{
		Scenario: scenario, fetches: map[model.FileID]*transfer{}, left: len(scenario.Jobs),
		policy: policy.New(cmp.Or(scenario.Budget, ampleBudget), block, scenario.Slots),
		tuner:  tune.New(tune.Options{Method: scenario.Tuner, Virtual: true}),
	}
	for _, h := range s.Hosts {
		l := newLink(h, &s.clock)
		for _, o := range h.Outages {
			l.interrupt(o, func() { s.outages++ })
		}
		s.links = append(s.links, l)
	}
	for i, spec := range s.Datasets {
		host := s.host(spec.Host)
		d := &dataset{Dataset: spec, id: model.DatasetID(i), link: s.links[host], urls: []model.URL{model.URL(fmt.Sprint("sim://", host))}}
		s.datasets = append(s.datasets, d)
		s.policy.AddDataset(policy.Dataset{ID: d.id})
		s.policy.Pin(d.id, d.Limits)
	}
	for i, spec := range s.Jobs {
		j := &job{Job: spec, id: model.JobID(i), files: s.filesOf(spec), meters: make([]sensors.Meter, len(spec.Datasets))}
		j.tasks.Total = int64((j.files + j.Group - 1) / j.Group * j.Epochs)
		rules := policy.Job{ID: j.id, Slots: j.Slots, Pooled: true, Weight: j.Weight, Scratch: j.Scratch, Epochs: j.Epochs, KeepGoing: true}
		for _, name := range j.Datasets {
			d := s.datasets[s.dataset(name)]
			j.datasets, rules.Datasets = append(j.datasets, d), append(rules.Datasets, d.id)
		}
		s.jobs = append(s.jobs, j)
		s.policy.AddJob(rules)
	}
	return s
}

// step does what the engine's loop does on waking.
func (s *site) step() {
	for again := true; again; {
		for _, d := range s.policy.Step(s.time()) {
			s.carryOut(d)
		}
		again = false
		for _, j := range s.jobs {
			again = s.attend(j) || again
		}
	}
}

// attend gives a job more tasks, or removes it once it has ended, and reports whether it did either.
func (s *site) attend(j *job) bool {
	switch {
	case j.removed:
		return false
	case j.tasks.Left() == 0:
		j.removed, j.ended, j.starved = true, s.now, s.policy.ViewJob(j.id).Starved
		s.policy.RemoveJob(j.id)
		s.left--
		return true
	}
	more := min(int64(s.policy.Wants(j.id)), j.tasks.Total-j.loaded)
	for range more {
		s.policy.Enqueue(s.task(j, j.loaded))
		j.loaded++
	}
	s.policy.AllLoaded(j.id, j.loaded == j.tasks.Total)
	return more > 0
}

func (s *site) task(j *job, n int64) model.Task {
	perEpoch := j.tasks.Total / int64(j.Epochs)
	t := model.Task{TaskID: model.TaskID{Job: j.id, Number: n + 1}, Position: n, Epoch: int(n / perEpoch)}
	first := n % perEpoch * int64(j.Group)
	for _, d := range j.datasets {
		for i := first; i < min(first+int64(j.Group), int64(j.files)); i++ {
			id := int64(d.id)*MaxReads + i
			size := float64(d.Size) * (1 + d.Spread*(2*rand.New(rand.NewPCG(s.Seed, uint64(id))).Float64()-1))
			t.Files = append(t.Files, model.File{ID: model.FileID(id), Dataset: d.id, Position: i + 1, URLs: d.urls, Size: model.Bytes(math.Ceil(size))})
		}
	}
	return t
}

func (s *site) carryOut(d policy.Decision) {
	switch d.Action {
	case policy.Fetch:
		s.fetch(d.File, d.Rank)
	case policy.Discard:
		id := d.File.ID
		if t := s.fetches[id]; t != nil {
			t.cancelled = true
			delete(s.fetches, id)
		}
		s.after(deleteTime, func() { s.policy.Removed(id) })
	case policy.Start:
		s.start(d.Task)
	case policy.Commit:
		j, id, cause := s.jobs[d.Task.Job], d.Task.TaskID, d.Cause
		s.after(commitTime, func() {
			if j.cause = cmp.Or(j.cause, cause); cause == "" {
				j.tasks.Done++
			} else {
				j.tasks.Failed++
			}
			s.policy.Committed(id)
		})
	default: // sizes are known and jobs keep going, so there is no Grant or Halt
	}
}

func (s *site) fetch(f *model.File, rank uint64) {
	d := s.datasets[f.Dataset]
	s.fetches[f.ID] = &transfer{size: float64(f.Size), arrived: func(lead float64) {
		d.lead = cmp.Or(d.lead, lead)
		d.lead += (lead - d.lead) / 8
		d.fetched += f.Size
		delete(s.fetches, f.ID)
		s.policy.Fetched(f.ID, f.Size)
	}}
	d.link.order(s.fetches[f.ID], rank)
}

func (s *site) start(t *model.Task) {
	j := s.jobs[t.Job]
	seconds := j.Time.Std().Seconds()
	for _, f := range t.Files {
		if j.Rate > 0 {
			seconds += float64(f.Size) / float64(j.Rate)
		}
	}
	s.after(seconds, func() {
		if j.busy == 0 {
			s.after(0, func() { s.steer(context.Background()) })
		}
		j.busy += seconds
		for i, d := range j.datasets {
			var stock model.Bytes
			for _, f := range t.Files {
				if f.Dataset == d.id {
					stock += s.policy.Footprint(f.Size)
				}
			}
			j.meters[i].Add(s.time(), stock, duration(seconds))
		}
		s.policy.Finished(t.TaskID, "", s.time())
	})
}
