package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
)

// retire ends a job that has no task left in the policy.
func (e *Engine) retire(w *work) {
	w.retiring = true
	w.starved += e.policy.ViewJob(w.ID).Starved
	e.policy.RemoveJob(w.ID)
	verdict, fault := w.verdict, w.fault
	// By the time that this is run, the deletions that follow from RemoveJob are queued.
	e.post(func() {
		cleared := make(chan struct{})
		e.removals.put(removal{passed: cleared})
		go func() {
			<-cleared
			e.conclude(w, verdict, fault)
		}()
	})
}

// conclude closes the executor and commits the job's end. It runs beside the loop.
func (e *Engine) conclude(w *work, state model.JobState, fault error) {
	ctx := context.Background()
	record, err := e.store.Job(ctx, w.Name)
	tasks := record.Tasks
	complete := err == nil && state == "" && tasks.Done == tasks.Total
	if complete && !w.traits.Durable {
		ctx = w.running // a pipeline may have much left to do
	}
	closeErr := w.executor.Close(ctx, complete)
	switch interrupted := closeErr != nil && ctx.Err() != nil; {
	case interrupted && e.ctx.Err() != nil:
		e.post(func() { e.release(w, nil) })
		return
	case interrupted:
		state, closeErr = model.JobCancelled, nil
	case complete:
		fault, closeErr = closeErr, nil
	}
	reason := causeOf(fault)
	switch {
	case state != "":
	case complete && fault == nil:
		state = model.JobDone
	default:
		state, reason = model.JobFailed, cmp.Or(reason, fmt.Sprintf("%d of %d tasks failed", tasks.Failed, tasks.Total))
	}
	now := time.Now()
	if err == nil {
		err = e.record(func(ctx context.Context) error { return e.store.SetJobState(ctx, w.ID, state, reason, now) })
	}
	e.post(func() {
		if err != nil {
			e.fail(err)
		} else {
			w.Tasks, w.fault, w.Finished = tasks, fault, now
			defer e.setState(w.job, state, reason)
		}
		e.release(w, closeErr)
	})
}

func (e *Engine) release(w *work, closeErr error) {
	if closeErr != nil {
		e.config.Log.Warn("a job's executor did not close cleanly", "job", w.Name, "error", closeErr)
	}
	w.interrupt(context.Canceled)
	w.kept += w.keptSoFar()
	for _, d := range w.allDatasets() {
		if delete(d.uses, w.ID); len(d.uses) == 0 {
			e.pool.SetAppetite(d.ID, streams.Appetite{})
		}
	}
	delete(e.active, w.ID)
	w.work = nil
	close(w.over)
}
