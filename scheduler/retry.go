package scheduler

import (
	"context"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// Retry queues a job's failed tasks again and, if it has ended, carries on from where it stopped.
func (e *Engine) Retry(ctx context.Context, name string) error {
	return e.RetryOnly(ctx, name, model.FailureFilter{})
}

// RetryOnly is Retry for some of the failed tasks. It refuses a filter that picks none that could run.
func (e *Engine) RetryOnly(ctx context.Context, name string, only model.FailureFilter) error {
	owner, _ := model.SplitName(name)
	release, err := e.names.reserve(ctx, withAccount(owner, jobName(name))...)
	if err != nil {
		return err
	}
	defer release()
	if err := e.checkFailureFilter(ctx, name, only); err != nil {
		return err
	}
	var j *job
	var r *jobRun
	var active bool
	if err := e.withJob(name, func(found *job) error {
		if e.Draining() {
			return ErrClosed
		}
		j, r = found, found.run
		if r == nil {
			return e.checkRoomForJob(j.Owner)
		}
		active = r.phase == running
		if active {
			r.loader.requeuing = true // or the run could end before its tasks are pending again
		}
		return nil
	}); err != nil {
		return err
	}
	if active {
		return e.requeueFailed(ctx, r, only)
	}
	if r != nil {
		select {
		case <-r.done:
		case <-time.After(time.Second):
			return conflictf("job %q is still starting or stopping: retry it once it has", name)
		}
	}
	return e.restart(ctx, j, only)
}

func (e *Engine) requeueFailed(ctx context.Context, r *jobRun, only model.FailureFilter) error {
	requeued, err := e.store.RetryFailed(ctx, r.ID, only)
	e.loop.post(func() {
		r.Tasks.Failed -= requeued
		r.loader.requeuing = false
		r.loader.rewind()
	})
	return err
}

// restart gives a new run to a job that has ended.
func (e *Engine) restart(ctx context.Context, j *job, only model.FailureFilter) error {
	if err := e.checkPlan(ctx, j); err != nil {
		return err
	}
	left, err := e.acquireLeftovers(ctx)
	if err != nil {
		return err
	}
	defer left.release()
	if err := e.checkBatchAttempts(ctx, left, j.Name, false); err != nil {
		return err
	}
	resumed := left.attempts[j.ID]
	if len(resumed) == 0 {
		// The journal may have attempts that a restart could not re-attach. Their inputs have been swept since.
		if err := e.store.ForgetAttempts(ctx, j.ID); err != nil {
			return err
		}
		if err := e.replanIfRefreshed(ctx, j.ID); err != nil {
			return err
		}
	}
	if _, err := e.store.RetryFailed(ctx, j.ID, only); err != nil {
		return err
	}
	if _, err := e.store.SaveJob(ctx, store.JobRecord{Job: j.Job, State: model.JobRunning, Started: j.Started}); err != nil {
		return err
	}
	if err := e.start(ctx, runRequest{job: j, state: model.JobRunning, retried: true, resumed: resumed}, left); err != nil {
		return e.failToStart(ctx, j, err)
	}
	return nil
}

// checkPlan sees that a job's datasets are the ones that it has read, and not later ones with their names.
func (e *Engine) checkPlan(ctx context.Context, j *job) error {
	datasets, err := ask(e.loop, func() ([]*dataset, error) { return e.datasets.findAll(j.Datasets) })
	if err != nil {
		return err
	}
	plan, _, err := e.store.OpenPlan(ctx, j.ID, false)
	if err != nil {
		return err
	}
	for _, d := range datasets {
		delete(plan.Cursors, d.ID)
	}
	if len(plan.Cursors) > 0 {
		return errDatasetReplaced
	}
	return nil
}
