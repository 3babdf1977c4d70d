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
	left, err := e.acquireLeftovers(ctx)
	if err != nil {
		return err
	}
	defer left.release()
	return e.store.Explain(e.restore(ctx, left))
}

func (e *Engine) restore(ctx context.Context, left *leftovers) error {
	records, err := e.store.Jobs(ctx)
	if err != nil {
		return err
	}
	if err := e.restoreDatasets(ctx); err != nil {
		return err
	}
	var runs []*jobRun
	for _, record := range records {
		r, err := e.restoreJob(ctx, record, left)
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
	return e.beginRuns(prepared, left)
}

func (e *Engine) restoreDatasets(ctx context.Context) error {
	datasets, err := e.store.Datasets(ctx)
	if err != nil {
		return err
	}
	fetched, err := e.store.Fetched(ctx)
	if err != nil {
		return err
	}
	return e.loop.do(func() {
		for _, spec := range datasets {
			d := e.register(spec)
			d.fetchedElsewhere = fetched[d.ID]
			if d.fetchedElsewhere > 0 {
				d.client.LoginWorked()
			}
			if !d.shared {
				e.list(d, false)
			}
		}
	})
}

// restoreJob returns the job's run, or nil if it has ended or cannot be carried on.
func (e *Engine) restoreJob(ctx context.Context, record store.JobRecord, left *leftovers) (*jobRun, error) {
	resumed := left.attempts[record.ID]
	j := &job{JobRecord: record, savedTotals: record.Totals}
	if !record.State.Ended() || len(resumed) > 0 {
		r, err := e.startRun(ctx, runRequest{job: j, resumed: resumed}, left)
		if !errors.Is(err, model.ErrInvalid) {
			return r, err
		}
		j.State, j.Reason = model.JobFailed, err.Error()
		j.Finished = time.Now()
		j.fault = err
		if err := e.store.SetJobState(ctx, j.ID, j.State, j.Reason, j.Finished); err != nil {
			return nil, err
		}
	}
	return nil, e.loop.do(func() { e.addJob(j) })
}
