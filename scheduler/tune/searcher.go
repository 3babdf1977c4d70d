package tune

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune/inventory"
)

const (
	// These are counts of samples. The rest between searches grows with their
	// cost, which keeps them to a small share of one core.
	firstSearch             = 5
	leastRest, restEachNeed = 10, 4
	longestRest             = 1200
	// A large site waits longer for its first, which would else go stale at once and hold up the next.
	needsEachSample = 4

	// drift is the factor by which a forecast must move for a search to go stale.
	drift = 1.25
)

// A searcher keeps the genetic search in step with the forecasts, off the tuner's goroutine.
type searcher struct {
	samples int // taken so far
	begunAt int // the count of samples when the last search began
	report  *model.Search

	last    winner
	running chan winner
	cancel  context.CancelFunc
}

// A winner is the outcome of a search, and what it was for. The zero winner is the closed form.
type winner struct {
	site    survey
	formula *inventory.Formula
	tweaks  []inventory.Tweak
	report  *model.Search
}

// winnerFor returns the last winner if it still applies, and begins a search if one is due.
func (s *searcher) winnerFor(site survey, formula *inventory.Formula, wait bool) winner {
	if len(s.running) > 0 {
		s.collect()
	}
	rested := s.samples - s.begunAt
	// A history that has grown fourfold is news too.
	news := !s.last.suits(site, formula) || rested >= min(3*s.begunAt, longestRest)
	rest := max(leastRest, restEachNeed*len(site.Needs))
	if s.begunAt == 0 {
		rest = max(firstSearch, len(site.Needs)/needsEachSample)
	}
	if s.running == nil && news && rested >= rest {
		s.begin(site, formula)
		if wait {
			s.collect()
		}
	}
	if !s.last.suits(site, formula) {
		return winner{}
	}
	return s.last
}

func (s *searcher) begin(site survey, formula *inventory.Formula) {
	var earlier []inventory.Tweak
	if slices.Equal(site.datasets, s.last.site.datasets) {
		earlier = s.last.tweaks
	}
	ctx, cancel := context.WithCancel(context.Background())
	done, seed := make(chan winner, 1), uint64(s.samples)
	s.begunAt, s.running, s.cancel = s.samples, done, cancel
	go func() {
		began := time.Now()
		tweaks, report, _ := formula.Search(ctx, earlier, seed) // it fails only when stopped, and is then not used
		report.Time, report.Took = began, model.Duration(time.Since(began))
		done <- winner{site, formula, tweaks, &report}
	}()
}

func (s *searcher) collect() {
	s.last = <-s.running
	s.cancel()
	s.running, s.report = nil, s.last.report
}

func (s *searcher) stop() {
	if s.running != nil {
		s.cancel()
		s.collect()
	}
}

// suits says whether the jobs are the same as they were for the search, and the forecasts much the same.
func (w winner) suits(site survey, now *inventory.Formula) bool {
	then := w.formula
	near := func(a, b float64) bool { return a <= drift*b && b <= drift*a }
	return then != nil && slices.Equal(site.datasets, w.site.datasets) && now.CoverFits() == then.CoverFits() &&
		near(min(now.Space, now.Wants()), min(then.Space, then.Wants())) &&
		slices.EqualFunc(now.Needs, then.Needs, func(a, b inventory.Need) bool {
			// Bandwidth is forecast far less closely than demand, and matters less.
			linkNow, linkThen := now.Links[a.Link].Level, then.Links[b.Link].Level
			return a.Pinned == b.Pinned && a.Cover == b.Cover && a.Weight == b.Weight && near(a.Slots, b.Slots) && near(a.Demand.Level, b.Demand.Level) &&
				near(math.Sqrt(linkNow), math.Sqrt(linkThen))
		})
}
