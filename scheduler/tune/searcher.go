package tune

import (
	"context"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune/inventory"
)

// The time between searches grows with their cost, which keeps them to a small share of one core.
const (
	minSearchInterval  = 10 * time.Second
	intervalPerDataset = time.Second
)

// A searcher runs the genetic search now and then, off the tuner's goroutine.
//
// What it finds is a priority for each dataset, which the closed form applies
// to the latest forecasts. Priorities stand until others beat them, so the
// limits never fall back to another method between searches.
type searcher struct {
	wait bool // for each search to end

	priorities map[model.DatasetID]float64
	report     *model.Search // of the last search
	searches   uint64        // so far, which seeds the next
	nextAt     time.Time
	askedAt    time.Time

	running chan searchResult // nil unless a search is under way
	cancel  context.CancelFunc
}

type searchResult struct {
	priorities map[model.DatasetID]float64
	report     model.Search
}

// prioritiesFor returns the priorities in force, and starts a search if one is due.
func (s *searcher) prioritiesFor(site survey, formula *inventory.Formula, now time.Time) inventory.Priorities {
	if len(s.running) > 0 {
		s.collect()
	}
	if s.running == nil && !now.Before(s.nextAt) {
		interval := max(minSearchInterval, intervalPerDataset*time.Duration(len(site.Datasets)))
		if s.wait && s.searches > 0 {
			interval = max(interval, now.Sub(s.askedAt)) // A long simulation asks ever more seldom.
		}
		step := formula.Step(interval.Seconds())
		s.nextAt = now.Add(max(interval, time.Duration(step*float64(time.Second))))
		s.start(site, formula, step)
		if s.wait {
			s.collect()
		}
	}
	s.askedAt = now
	return s.inForce(site)
}

// inForce gives a dataset that no search has seen the priority zero, as the closed form does.
func (s *searcher) inForce(site survey) inventory.Priorities {
	priorities := make(inventory.Priorities, len(site.statuses))
	for i, d := range site.statuses {
		priorities[i] = s.priorities[d.ID]
	}
	return priorities
}

func (s *searcher) start(site survey, formula *inventory.Formula, step float64) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan searchResult, 1)
	s.running, s.cancel = done, cancel
	s.searches++
	inForce, seed := s.inForce(site), s.searches
	go func() {
		began := time.Now()
		// It fails only when it is stopped, and then nothing reads its result.
		priorities, report, _ := formula.Search(ctx, inForce, step, seed)
		report.Time = began
		report.Took = model.Duration(time.Since(began))
		byID := make(map[model.DatasetID]float64, len(priorities))
		for i, d := range site.statuses {
			byID[d.ID] = priorities[i]
		}
		done <- searchResult{priorities: byID, report: report}
	}()
}

// collect waits for the search that is under way, and puts its result in force.
func (s *searcher) collect() {
	result := <-s.running
	s.cancel()
	s.running = nil
	s.priorities = result.priorities
	s.report = &result.report
}

func (s *searcher) stop() {
	if s.running != nil {
		s.cancel()
		s.collect()
	}
}
