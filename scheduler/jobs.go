package scheduler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// withJob runs request on the loop.
func (e *Engine) withJob(name string, request func(*job) error) error {
	return e.loop.call(func() error {
		if j := e.jobs[name]; j != nil {
			return request(j)
		}
		return model.Mark(model.ErrNotFound, fmt.Errorf("there is no job %q", name))
	})
}

// readJob returns what look makes of a job, on the loop.
func readJob[T any](e *Engine, name string, look func(*job) T) (result T, err error) {
	err = e.withJob(name, func(j *job) error {
		result = look(j)
		return nil
	})
	return result, err
}

// Job returns a job as it was submitted, passwords included.
func (e *Engine) Job(name string) (model.Job, error) {
	return readJob(e, name, func(j *job) model.Job { return j.Job })
}

// DoneAlready is how many of a job's tasks had succeeded in earlier runs when it was last submitted with Relist.
func (e *Engine) DoneAlready(name string) (int64, error) {
	return readJob(e, name, func(j *job) int64 { return j.doneAlready })
}

// Wait returns when a job has ended, with the error that stopped it if one did.
// That some of its tasks have failed is no error.
func (e *Engine) Wait(ctx context.Context, name string) error {
	return e.waitFor(ctx, name, func(*jobRun) <-chan struct{} { return nil })
}

// WaitPlanned returns when all of a job's tasks are in the journal, or with the error that ended it before that.
func (e *Engine) WaitPlanned(ctx context.Context, name string) error {
	return e.waitFor(ctx, name, func(r *jobRun) <-chan struct{} { return r.loader.planned })
}

// waitFor waits for a job to reach a milestone, or else to end.
func (e *Engine) waitFor(ctx context.Context, name string, milestone func(*jobRun) <-chan struct{}) error {
	var j *job
	var r *jobRun
	if err := e.withJob(name, func(found *job) error {
		j, r = found, found.run
		return nil
	}); err != nil {
		return err
	}
	if r != nil {
		select {
		case <-milestone(r):
			return nil
		case <-r.done:
		case <-e.broken:
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return e.loop.call(func() error {
		if j.run == nil && !j.State.Ended() {
			return ErrClosed
		}
		return j.fault
	})
}

// Pause lets a job's running tasks finish, and starts no others.
func (e *Engine) Pause(ctx context.Context, name string) error {
	return e.setState(ctx, name, model.JobPaused)
}

// Resume lets a paused job go on.
func (e *Engine) Resume(ctx context.Context, name string) error {
	return e.setState(ctx, name, model.JobRunning)
}

func (e *Engine) setState(ctx context.Context, name string, state model.JobState) error {
	release, err := e.names.reserve(ctx, jobName(name))
	if err != nil {
		return err
	}
	defer release()
	var r *jobRun
	if err := e.withJob(name, func(j *job) error {
		r = j.run
		if r == nil || j.State.Ended() {
			return conflictf("job %q is %s: only retry can start it again", name, j.State)
		}
		return nil
	}); err != nil {
		return err
	}
	if err := e.store.SetJobState(ctx, r.ID, state, "", time.Time{}); err != nil {
		return err
	}
	return e.loop.do(func() { r.setPaused(state == model.JobPaused) })
}

// Cancel ends a job's running tasks and starts no others. It returns when they have gone, or ctx has ended.
// The job may be one that the journal has and this process has not started.
func (e *Engine) Cancel(ctx context.Context, name string) error {
	// The request that is starting a job holds its name, so that start is cut short first.
	_ = e.withJob(name, func(j *job) error {
		if j.run != nil && j.run.phase == starting {
			j.run.cancel()
		}
		return nil
	})
	r, err := e.cancelRun(ctx, name)
	if r != nil {
		select {
		case <-r.done:
		case <-ctx.Done():
		}
	}
	return err
}

// cancelRun returns the run that it has cancelled, if the job had one.
func (e *Engine) cancelRun(ctx context.Context, name string) (*jobRun, error) {
	release, err := e.names.reserve(ctx, jobName(name))
	if err != nil {
		return nil, err
	}
	defer release()
	var r *jobRun
	var tooLate bool
	err = e.withJob(name, func(j *job) error {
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
		return nil, e.cancelStored(ctx, name)
	case tooLate:
		return r, nil
	}
	// The journal is told at once, so that a crash while its tasks are ending does not bring the job back.
	return r, e.store.SetJobState(ctx, r.ID, model.JobCancelled, "", time.Now())
}

// cancelStored ends a job that has no run, and whatever it has left in a batch system.
func (e *Engine) cancelStored(ctx context.Context, name string) error {
	left, err := e.acquireLeftovers(ctx)
	if err != nil {
		return err
	}
	defer left.release()
	record, err := e.store.Job(ctx, name)
	if err != nil {
		return err
	}
	if record.State.Ended() && len(left.attempts[record.ID]) == 0 {
		if record.State == model.JobCancelled {
			return nil
		}
		return conflictf("job %q has ended already: it is %s", name, record.State)
	}
	if e.config.Withdraw != nil {
		at := executor.Site{ID: e.identity.ID, Dir: e.area.JobFolder(record.ID)}
		if err := e.config.Withdraw(ctx, at); err != nil {
			return err
		}
	}
	if err := e.store.SetJobState(ctx, record.ID, model.JobCancelled, "", time.Now()); err != nil {
		return err
	}
	if err := e.store.ForgetAttempts(ctx, record.ID); err != nil {
		return err
	}
	delete(left.attempts, record.ID)
	return nil
}

// RemoveJob forgets a job that has ended, with its done marks and logs.
// The job may be one that the journal has and this process has not started.
func (e *Engine) RemoveJob(ctx context.Context, name string) error {
	release, err := e.names.reserve(ctx, jobName(name))
	if err != nil {
		return err
	}
	defer release()
	if err := e.loop.call(func() error {
		if j := e.jobs[name]; j != nil && j.run != nil {
			return conflictf("job %q is %s: cancel it first", name, j.State)
		}
		return nil
	}); err != nil {
		return err
	}
	left, err := e.acquireLeftovers(ctx)
	if err != nil {
		return err
	}
	defer left.release()
	record, err := e.store.Job(ctx, name)
	if err != nil {
		return err
	}
	if len(left.attempts[record.ID]) > 0 {
		return conflictf("job %q still has tasks in a batch system: cancel it first", name)
	}
	if err := e.forgetJob(ctx, record, left); err != nil {
		return err
	}
	return errors.Join(
		e.forgetHistory(ctx, model.OfJob, name, record.Owner),
		e.loop.do(func() { e.announce(Event{Kind: JobRemoved, Owner: record.Owner, Name: name}) }),
	)
}

// forgetJob deletes a job that has no run. The caller has reserved its name.
func (e *Engine) forgetJob(ctx context.Context, record store.JobRecord, left *leftovers) error {
	shared, err := e.store.DatasetsUnder(ctx, sharedName(record.Name, ""))
	if err != nil {
		return err
	}
	for _, d := range shared {
		if err := e.forgetDataset(ctx, d, left); err != nil {
			return err
		}
	}
	if err := e.store.DeleteJob(context.WithoutCancel(ctx), record.ID); err != nil {
		return err
	}
	e.clients.forget(jobName(record.Name))
	defer e.purge()
	return errors.Join(e.area.RemoveJobFolder(record.ID), e.loop.do(func() { e.dropJob(record.Name) }))
}
