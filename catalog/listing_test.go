package catalog

import (
	"testing"

	"github.com/sluice/sluice/model"
)

func TestAPageIsNotPlannedBeforeItsColumnsAreKnown(t *testing.T) {
	t.Parallel()
	s := newSite(t).list("sample,url", "A,http://h/1", "A,http://h/2", "B,http://h/3")
	s.job.GroupBy = "sample"
	s.must(s.catalog.Begin(t.Context(), s.dataset, true))
	l, err := s.catalog.listing(t.Context(), s.dataset.ID)
	s.must(err)
	before := l.snapshot()
	s.must(s.catalog.List(t.Context(), s.dataset, s.remote, func(int64) {}))
	after := l.snapshot()

	// This is the moment between a commit and the news of it, which comes once the planner waits.
	l.update(func(status *listingStatus) { *status = before })
	s.must(s.catalog.Plan(t.Context(), Planning{
		Job:      s.job,
		Datasets: []model.Dataset{s.dataset},
		Progress: func(Progress) {},
		CaughtUp: func(map[model.DatasetID]int64) { l.update(func(status *listingStatus) { *status = after }) },
	}))
	s.wantPending("1+2", "3")
}
