package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// Pause lets a job's running tasks finish, and starts no others.
func (js *Jobs) Pause(ctx context.Context, name string) error {
	return js.setState(ctx, name, model.JobPaused)
}

// Resume lets a paused job go on.
func (js *Jobs) Resume(ctx context.Context, name string) error {
	return js.setState(ctx, name, model.JobRunning)
}

func (js *Jobs) setState(ctx context.Context, name string, state model.JobState) error {
	release, err := js.site.names.reserve(ctx, jobName(name))
	if err != nil {
		return err
	}
	defer release()
	var r *jobRun
	if err := js.with(name, func(j *job) error {
		r = j.run
		if r == nil || j.State.Ended() {
			return conflictf("job %q is %s: only retry can start it again", name, j.State)
		}
		return nil
	}); err != nil {
		return err
	}
	if err := js.site.store.SetJobState(ctx, r.ID, state, "", time.Time{}); err != nil {
		return err
	}
	return js.site.loop.do(func() { r.setPaused(state == model.JobPaused) })
}

// Cancel ends a job's running tasks and starts no others. It returns when they have gone, or ctx has ended.
// The job may be one that the journal has and this process has not started.
func (js *Jobs) Cancel(ctx context.Context, name string) error {
	// The request that is starting a job holds its name, so that start is cut short first.
	_ = js.with(name, func(j *job) error {
		if j.run != nil && j.run.phase == starting {
			j.run.cancel()
		}
		return nil
	})
	r, err := js.cancelRun(ctx, name)
	if r != nil {
		select {
		case <-r.done:
		case <-ctx.Done():
		}
	}
	return err
}

// cancelRun returns the run that it has cancelled, if the job had one.
func (js *Jobs) cancelRun(ctx context.Context, name string) (*jobRun, error) {
	release, err := js.site.names.reserve(ctx, jobName(name))
	if err != nil {
		return nil, err
	}
	defer release()
	var r *jobRun
	var tooLate bool
	err = js.with(name, func(j *job) error {
		r = j.run
		if r != nil {
			tooLate = r.phase == finalizing
			r.cancel()
		}
		return nil
	})
	switch {
	case err != nil && !errors.Is(err, model.ErrNotFound):
		return nil, err
	case r == nil:
		return nil, js.cancelStored(ctx, name)
	case tooLate:
		return r, nil
	}
	// The journal is told at once, so that a crash while its tasks are ending does not bring the job back.
	return r, js.site.store.SetJobState(ctx, r.ID, model.JobCancelled, "", time.Now())
}

// cancelStored ends a job that has no run, and whatever it has left in a batch system.
func (js *Jobs) cancelStored(ctx context.Context, name string) error {
	left, err := js.site.acquireLeftovers(ctx)
	if err != nil {
		return err
	}
	defer left.release()
	record, err := js.site.store.Job(ctx, name)
	if err != nil {
		return err
	}
	if record.State.Ended() && len(left.attempts[record.ID]) == 0 {
		if record.State == model.JobCancelled {
			return nil
		}
		return conflictf("job %q has ended already: it is %s", name, record.State)
	}
	if js.site.config.Withdraw != nil {
		at := executor.Site{ID: js.site.identity.ID, Dir: js.site.area.JobFolder(record.ID)}
		if err := js.site.config.Withdraw(ctx, at); err != nil {
			return err
		}
	}
	if err := js.site.store.SetJobState(ctx, record.ID, model.JobCancelled, "", time.Now()); err != nil {
		return err
	}
	if err := js.site.store.ForgetAttempts(ctx, record.ID); err != nil {
		return err
	}
	delete(left.attempts, record.ID)
	return nil
}

// Remove forgets a job that has ended, with its done marks and logs.
// The job may be one that the journal has and this process has not started.
func (js *Jobs) Remove(ctx context.Context, name string) error {
	release, err := js.site.names.reserve(ctx, jobName(name))
	if err != nil {
		return err
	}
	defer release()
	if err := js.site.loop.call(func() error {
		if j := js.byName[name]; j != nil && j.run != nil {
			return conflictf("job %q is %s: cancel it first", name, j.State)
		}
		return nil
	}); err != nil {
		return err
	}
	left, err := js.site.acquireLeftovers(ctx)
	if err != nil {
		return err
	}
	defer left.release()
	record, err := js.site.store.Job(ctx, name)
	if err != nil {
		return err
	}
	if len(left.attempts[record.ID]) > 0 {
		return conflictf("job %q still has tasks in a batch system: cancel it first", name)
	}
	if err := js.forget(ctx, record, left); err != nil {
		return err
	}
	return errors.Join(
		js.site.store.DeleteOwnPaths(context.WithoutCancel(ctx), name),
		js.site.monitor.forgetHistory(ctx, model.OfJob, name, record.Owner),
		js.site.loop.do(func() { js.site.announce(Event{Kind: JobRemoved, Owner: record.Owner, Name: name}) }),
	)
}

// forget deletes a job that has no run. The caller has reserved its name.
func (js *Jobs) forget(ctx context.Context, record store.JobRecord, left *leftovers) error {
	shared, err := js.site.store.DatasetsUnder(ctx, sharedName(record.Name, ""))
	if err != nil {
		return err
	}
	for _, d := range shared {
		if err := js.site.datasets.forget(ctx, d, left); err != nil {
			return err
		}
	}
	if err := js.site.store.DeleteJob(context.WithoutCancel(ctx), record.ID); err != nil {
		return err
	}
	js.site.clients.forget(jobName(record.Name))
	defer js.site.purge()
	return errors.Join(js.site.area.RemoveJobFolder(record.ID), js.site.loop.do(func() { js.drop(record.Name) }))
}
