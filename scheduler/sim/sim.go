// Package sim runs the engine's own policy and tuner on a virtual clock, with
// models in place of servers, the disk and jobs, to answer: how much disk does
// this work need, and how long will it take?
package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/scheduler/tune"
)

const (
	blockSize   = 4096
	ampleBudget = 1 << 60
	maxSeconds  = 10 * 365 * 86400
	// maxOutages stops a scenario that is mostly outages. Each second of a profile counts as one.
	maxOutages = 200_000
)

var errTooLong = errors.New("the work would take more than ten years: check the units of its sizes and rates")

// A simulation is a scenario in progress.
type simulation struct {
	Scenario
	clock
	policy   *policy.Site
	tuner    *tune.Tuner
	links    []*link
	datasets []*dataset
	jobs     []*job
	fetches  map[model.FileID]*transfer
	recalls  map[model.FileID]bool // asked for, and not released

	jobsLeft     int
	peakRecalls  int
	outageEdges  int  // starts and ends so far
	steerIsDue   bool // the tuner runs before the next step
	nextCommitAt float64
}

type dataset struct {
	Dataset
	id      model.DatasetID
	link    *link
	urls    []model.URL
	lead    float64
	fetched model.Bytes

	reason       string // for its latest limits
	limitChanges int
	recalled     int
}

// Run simulates a scenario to its end. The same scenario gives the same outcome.
func Run(ctx context.Context, s Scenario) (Outcome, error) { return runFor(ctx, s, maxSeconds) }

// runFor gives up with errTooLong after that many seconds.
func runFor(ctx context.Context, scenario Scenario, limit float64) (Outcome, error) {
	if _, err := scenario.complete(); err != nil {
		return Outcome{}, err
	}
	s := newSimulation(scenario.oneNode())
	defer s.tuner.Close()
	for moments := 0; ; moments++ {
		if s.steerIsDue {
			s.steer(ctx)
		}
		s.step()
		switch {
		case s.jobsLeft == 0:
			return scenario.forAllNodes(s.outcome()), nil
		case s.events.minKey() > limit:
			return Outcome{}, errTooLong
		case s.outageEdges > 2*maxOutages:
			return Outcome{}, fmt.Errorf(
				"it is not over after %d outages or seconds of a profile: make the outages fewer and longer, or the work shorter",
				maxOutages)
		case moments%1024 == 0 && ctx.Err() != nil:
			return Outcome{}, ctx.Err()
		}
		s.advance()
	}
}

func newSimulation(scenario Scenario) *simulation {
	s := &simulation{
		Scenario: scenario,
		policy:   policy.New(cmp.Or(scenario.Budget, ampleBudget), blockSize, scenario.Slots),
		tuner:    tune.New(tune.Options{Method: scenario.Tuner, Virtual: true}),
		fetches:  map[model.FileID]*transfer{},
		recalls:  map[model.FileID]bool{},
		jobsLeft: len(scenario.Jobs),
	}
	for _, h := range s.Hosts {
		s.addLink(h)
	}
	for _, d := range s.Datasets {
		s.addDataset(d)
	}
	for _, j := range s.Jobs {
		s.addJob(j)
	}
	s.scheduleSteering()
	return s
}

func (s *simulation) addLink(h Host) {
	l := newLink(h, &s.clock)
	for _, o := range h.Outages {
		l.scheduleOutage(o, s.onOutageEdge)
	}
	if len(h.Profile) > 0 {
		l.followProfile(0, func() { s.outageEdges += 2 })
	}
	s.links = append(s.links, l)
}

func (s *simulation) addDataset(spec Dataset) {
	host := s.hostIndex(spec.Host)
	d := &dataset{
		Dataset: spec,
		id:      model.DatasetID(len(s.datasets)),
		link:    s.links[host],
		urls:    []model.URL{model.URL(fmt.Sprint("sim://", host))},
	}
	s.datasets = append(s.datasets, d)
	s.policy.AddDataset(policy.Dataset{ID: d.id})
	s.policy.Pin(d.id, d.Limits)
	if d.Recall > 0 {
		s.policy.HasTape(model.OriginsOf(d.urls))
	}
}

// step does what the engine's loop does each time that it wakes.
func (s *simulation) step() {
	for changed := true; changed; {
		for _, d := range s.policy.Step(s.time()) {
			s.carryOut(d)
		}
		changed = false
		for _, j := range s.jobs {
			if s.removeIfEnded(j) || s.loadTasks(j) {
				changed = true
			}
		}
	}
}

func (s *simulation) carryOut(d policy.Decision) {
	switch d.Action {
	case policy.Fetch:
		s.fetch(d.File, d.Rank)
	case policy.Discard:
		s.discard(d.File.ID)
	case policy.Start:
		s.start(d.Task)
	case policy.Commit:
		s.commit(d.Task.TaskID, d.Cause)
	case policy.Reload:
		s.jobs[d.Job].loaded = 0
	case policy.Locate:
		s.locate(d.File)
	case policy.Recall:
		s.recall(d.File)
	case policy.Release:
		delete(s.recalls, d.File.ID)
	default: // Sizes are known and jobs keep going, so there is no Grant or Halt.
	}
}

func (s *simulation) fetch(f *model.File, rank uint64) {
	d := s.datasets[f.Dataset]
	t := &transfer{size: float64(f.Size)}
	t.arrived = func(lead float64) {
		d.lead = cmp.Or(d.lead, lead)
		d.lead += (lead - d.lead) / 8
		d.fetched += f.Size
		delete(s.fetches, f.ID)
		s.policy.Fetched(f.ID, f.Size)
	}
	s.fetches[f.ID] = t
	d.link.order(t, rank)
}

// deleteSeconds is how long the engine takes to delete a file.
const deleteSeconds = 0.001

func (s *simulation) discard(id model.FileID) {
	if t := s.fetches[id]; t != nil {
		t.cancelled = true
		delete(s.fetches, id)
	}
	s.after(deleteSeconds, func() { s.policy.Removed(id) })
}
