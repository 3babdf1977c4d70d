package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// restoreTimeout is how long Restore waits for an executor that has no attempts to re-attach.
// A job that takes longer starts when it can, and fetches its files again.
const restoreTimeout = 3 * time.Second

// Restore carries on every dataset and job that the journal has. It must come before any other request.
func (e *Engine) Restore(ctx context.Context) error {
	release, err := e.names.reserve(ctx) // no name, but Close waits for it
	if err != nil {
		return err
	}
	defer release()
	st, err := newStarter(ctx, e.services)
	if err != nil {
		return err
	}
	defer st.release()
	return e.store.Explain(st.restore(ctx))
}

func (st *starter) restore(ctx context.Context) error {
	records, err := st.site.store.Jobs(ctx)
	if err != nil {
		return err
	}
	if err := st.site.datasets.restore(ctx); err != nil {
		return err
	}
	var runs []*jobRun
	for _, record := range records {
		r, err := st.restoreJob(ctx, record)
		if err != nil {
			abandonAll(runs)
			return err
		}
		if r != nil {
			runs = append(runs, r)
		}
	}
	prepared, err := awaitPrepared(ctx, restoreTimeout, runs...)
	if err != nil {
		return err
	}
	return st.beginRuns(prepared)
}

func (ds *Datasets) restore(ctx context.Context) error {
	datasets, err := ds.site.store.Datasets(ctx)
	if err != nil {
		return err
	}
	fetched, err := ds.site.store.Fetched(ctx)
	if err != nil {
		return err
	}
	return ds.site.loop.do(func() {
		for _, spec := range datasets {
			d := ds.register(spec)
			d.fetchedElsewhere = fetched[d.ID]
			if d.fetchedElsewhere > 0 {
				d.client.LoginWorked()
			}
			if !d.shared {
				ds.site.listings.list(d, false)
			}
		}
	})
}

// restoreJob returns the job's run, or nil if it has ended or cannot be carried on.
func (st *starter) restoreJob(ctx context.Context, record store.JobRecord) (*jobRun, error) {
	resumed := st.left.attempts[record.ID]
	j := &job{JobRecord: record, savedTotals: record.Totals}
	if !record.State.Ended() || len(resumed) > 0 {
		r, err := st.startRun(ctx, runRequest{job: j, resumed: resumed})
		if !errors.Is(err, model.ErrInvalid) {
			return r, err
		}
		j.State, j.Reason = model.JobFailed, err.Error()
		j.Finished = time.Now()
		j.fault = err
		if err := st.site.store.SetJobState(ctx, j.ID, j.State, j.Reason, j.Finished); err != nil {
			return nil, err
		}
	}
	return nil, st.site.loop.do(func() { st.site.jobs.add(j) })
}
