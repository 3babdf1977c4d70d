package policy

import (
	"iter"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// delayPerJob sets how long a visit to every job may be put off. A visit costs about a hundredth of it.
	delayPerJob = 20 * time.Microsecond
	// filesPerJob is how many files of a task cost as much to look at as one job does.
	filesPerJob = 8
)

// An agenda says which jobs a step looks at.
//
// Any event may matter to any job, since they share slots and space. A small site
// therefore visits them all in every step. On a large one that would make the cost of
// a task grow with the number of jobs, so most steps visit only the jobs that have
// changed, and a full visit follows within a few steps or milliseconds.
type agenda struct {
	changed []*job // since the last step ended
	visited []*job // by the last step
	full    bool   // this step visits every job

	cost         int // of the last full visit, counted in jobs
	partialSteps int // since then
	fullAt       time.Time
	owedAt       time.Time // when a full visit that was put off is due
	// contended says that some job lacks space. Only a full visit can then say who should have it.
	contended bool
}

// touch has the next step, or the rest of this one, look at a job.
func (s *Site) touch(j *job) {
	if !j.changed {
		j.changed = true
		s.agenda.changed = append(s.agenda.changed, j)
	}
}

func (s *Site) openAgenda() {
	a := &s.agenda
	a.partialSteps++
	cost := max(a.cost, len(s.jobs))
	dueAt := a.fullAt.Add(time.Duration(cost) * delayPerJob)
	a.full = a.partialSteps*s.bounds.jobsPerStep >= cost || !s.now.Before(dueAt)
	a.owedAt = time.Time{}
	if !a.full {
		a.owedAt = dueAt
	}
	s.searchesLeft = maxFailedSearches
}

func (s *Site) jobsToVisit() []*job {
	if s.agenda.full {
		return s.jobs
	}
	return s.agenda.changed
}

func (s *Site) closeAgenda() {
	a := &s.agenda
	a.visited = append(a.visited[:0], s.jobsToVisit()...)
	for _, j := range a.changed {
		j.changed = false
	}
	a.changed = a.changed[:0]
	if !a.full {
		return
	}
	a.fullAt = s.now
	a.partialSteps = 0
	a.cost = len(s.jobs)
	for _, j := range s.jobs {
		if t := j.queue.first(); t != nil {
			a.cost += len(t.files) / filesPerJob
		}
	}
}

// Visited yields the jobs that the last Step looked at. The answers of Wants and Idle have changed for no others.
func (s *Site) Visited() iter.Seq[model.JobID] {
	return func(yield func(model.JobID) bool) {
		for _, j := range s.agenda.visited {
			if !yield(j.ID) {
				return
			}
		}
	}
}
