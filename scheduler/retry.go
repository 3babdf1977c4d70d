package scheduler

import (
	"context"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// Retry queues a job's failed tasks again and, if it has ended, carries on from where it stopped.
func (js *Jobs) Retry(ctx context.Context, name string) error {
	return js.RetryOnly(ctx, name, model.FailureFilter{})
}

// RetryOnly is Retry for some of the failed tasks. It refuses a filter that picks none that could run.
func (js *Jobs) RetryOnly(ctx context.Context, name string, only model.FailureFilter) error {
	owner, _ := model.SplitName(name)
	release, err := js.site.names.reserve(ctx, withAccount(owner, jobName(name))...)
	if err != nil {
		return err
	}
	defer release()
	if err := js.checkFailureFilter(ctx, name, only); err != nil {
		return err
	}
	var j *job
	var r *jobRun
	var active bool
	if err := js.with(name, func(found *job) error {
		if js.site.draining.Load() {
			return ErrClosed
		}
		j, r = found, found.run
		if r == nil {
			return js.site.accounts.checkRoomForJob(j.Owner)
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
		return js.requeueFailed(ctx, r, only)
	}
	if r != nil {
		select {
		case <-r.done:
		case <-time.After(time.Second):
			return conflictf("job %q is still starting or stopping: retry it once it has", name)
		}
	}
	st, err := newStarter(ctx, js.site)
	if err != nil {
		return err
	}
	defer st.release()
	return st.restart(ctx, j, only)
}

func (js *Jobs) requeueFailed(ctx context.Context, r *jobRun, only model.FailureFilter) error {
	requeued, err := js.site.store.RetryFailed(ctx, r.ID, only)
	js.site.loop.post(func() {
		r.Tasks.Failed -= requeued
		r.loader.requeuing = false
		r.loader.rewind()
	})
	return err
}

// restart gives a new run to a job that has ended.
func (st *starter) restart(ctx context.Context, j *job, only model.FailureFilter) error {
	if err := st.checkPlan(ctx, j); err != nil {
		return err
	}
	if err := st.checkBatchAttempts(ctx, j.Name, false); err != nil {
		return err
	}
	resumed := st.left.attempts[j.ID]
	if len(resumed) == 0 {
		// The journal may have attempts that a restart could not re-attach. Their inputs have been swept since.
		if err := st.site.store.ForgetAttempts(ctx, j.ID); err != nil {
			return err
		}
		if err := st.replanIfRefreshed(ctx, j.ID); err != nil {
			return err
		}
	}
	if _, err := st.site.store.RetryFailed(ctx, j.ID, only); err != nil {
		return err
	}
	if _, err := st.site.store.SaveJob(ctx, store.JobRecord{Job: j.Job, State: model.JobRunning, Started: j.Started}); err != nil {
		return err
	}
	if err := st.start(ctx, runRequest{job: j, state: model.JobRunning, retried: true, resumed: resumed}); err != nil {
		return st.failToStart(ctx, j, err)
	}
	return nil
}

// checkPlan sees that a job's datasets are the ones that it has read, and not later ones with their names.
func (st *starter) checkPlan(ctx context.Context, j *job) error {
	datasets, err := ask(st.site.loop, func() ([]*dataset, error) { return st.site.datasets.findAll(j.Datasets) })
	if err != nil {
		return err
	}
	plan, _, err := st.site.store.OpenPlan(ctx, j.ID, false)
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

// replanIfRefreshed starts an ended job's plan again, if one of its datasets has been
// listed from nothing since it was read. Tasks that are done and unchanged stay done.
func (st *starter) replanIfRefreshed(ctx context.Context, job model.JobID) error {
	plan, _, err := st.site.store.OpenPlan(ctx, job, false)
	if err != nil {
		return err
	}
	for dataset, lastRead := range plan.Cursors {
		listing, err := st.site.store.Listing(ctx, dataset)
		if err != nil {
			return err
		}
		if lastRead <= listing.Start {
			_, _, err := st.site.store.OpenPlan(ctx, job, true)
			return err
		}
	}
	return nil
}

// checkFailureFilter keeps a retry of a few tasks, which someone else has retried already, from starting the whole job again.
func (js *Jobs) checkFailureFilter(ctx context.Context, name string, only model.FailureFilter) error {
	if only == (model.FailureFilter{}) {
		return nil
	}
	job, err := js.Get(name)
	if err != nil {
		return err
	}
	found, err := js.site.store.CanRetry(ctx, job.ID, only)
	if err == nil && !found {
		return conflictf("job %q has no such failed task that a retry would run: see its failures again", model.ShortName(name))
	}
	return err
}
