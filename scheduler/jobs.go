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

// A job is known from its submission until it is removed. Its spec never changes.
type job struct {
	store.JobRecord
	with     map[string]*dataset // guarded by e.admin
	work     *work               // nil once it has ended
	executor executor.Executor   // the last that it had
	fault    error               // why it failed, if not for its tasks alone

	consumed              model.Bytes
	busy, queued, starved time.Duration
	kept                  int64
}

// Submit starts a job on datasets that exist. Created is false if the very same one exists.
func (e *Engine) Submit(ctx context.Context, spec model.Job) (created bool, err error) {
	e.admin.Lock()
	defer e.admin.Unlock()
	if old, err := e.Job(spec.Name); err == nil {
		return false, sameRequest("job", spec.Name, old.Owner == spec.Owner, old.JobSpec, spec.JobSpec)
	}
	datasets, err := e.datasetsOf(spec)
	if err != nil {
		return false, err
	}
	specs := make([]model.DatasetSpec, len(datasets))
	for i, d := range datasets {
		specs[i] = d.DatasetSpec
	}
	if err := e.checkJob(spec.JobSpec, specs); err != nil {
		return false, err
	}
	j := &job{JobRecord: store.JobRecord{Job: spec, State: model.JobRunning, Started: time.Now()}}
	if spec.Paused {
		j.State = model.JobPaused
	}
	if j.ID, err = e.store.SaveJob(ctx, j.JobRecord); err != nil {
		return false, err
	}
	if err := e.activate(j, activation{}); err != nil {
		return false, errors.Join(err, e.forgetJob(ctx, j))
	}
	return true, nil
}

func (e *Engine) datasetsOf(j model.Job) (datasets []*dataset, err error) {
	for _, name := range j.Datasets {
		d, err := e.findDataset(name)
		if errors.Is(err, model.ErrNotFound) {
			return nil, model.Invalidf("there is no dataset %q: register it first", name)
		} else if err != nil {
			return nil, err
		}
		datasets = append(datasets, d)
	}
	return datasets, nil
}

// withJob runs request on the loop.
func (e *Engine) withJob(name string, request func(*job) error) error {
	return e.call(func() error {
		if j := e.jobs[name]; j != nil {
			return request(j)
		}
		return model.Mark(model.ErrNotFound, fmt.Errorf("there is no job %q", name))
	})
}

// Job returns a job as it was submitted, passwords included.
func (e *Engine) Job(name string) (spec model.Job, err error) {
	err = e.withJob(name, func(j *job) error { spec = j.Job; return nil })
	return spec, err
}

// JobStatus returns a snapshot of one job.
func (e *Engine) JobStatus(name string) (status model.JobStatus, err error) {
	err = e.withJob(name, func(j *job) error { status = e.jobStatus(j); return nil })
	return status, err
}

// Executor returns the last executor that a job has had in this process, which may be closed, or nil.
func (e *Engine) Executor(name string) (x executor.Executor, err error) {
	err = e.withJob(name, func(j *job) error { x = j.executor; return nil })
	return x, err
}

// Wait returns when a job has ended, with the error that stopped it if one did.
// That some of its tasks have failed is no error.
func (e *Engine) Wait(ctx context.Context, name string) error {
	var found *job
	var w *work
	if err := e.withJob(name, func(j *job) error { found, w = j, j.work; return nil }); err != nil {
		return err
	}
	if w != nil {
		select {
		case <-w.over:
		case <-e.broken:
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return e.call(func() error {
		if found.work == nil && !found.State.Ended() {
			return ErrClosed
		}
		return found.fault
	})
}

// Pause lets a job's running tasks finish, and starts no others.
func (e *Engine) Pause(ctx context.Context, name string) error {
	return e.hold(ctx, name, model.JobPaused)
}

// Resume lets a paused job go on.
func (e *Engine) Resume(ctx context.Context, name string) error {
	return e.hold(ctx, name, model.JobRunning)
}

func (e *Engine) hold(ctx context.Context, name string, state model.JobState) error {
	e.admin.Lock()
	defer e.admin.Unlock()
	var id model.JobID
	if err := e.withJob(name, func(j *job) error {
		if id = j.ID; j.work == nil {
			return model.Mark(model.ErrConflict, fmt.Errorf("job %q is %s: only retry can start it again", name, j.State))
		}
		return nil
	}); err != nil {
		return err
	}
	if err := e.store.SetJobState(ctx, id, state, "", time.Time{}); err != nil {
		return err
	}
	return e.withJob(name, func(j *job) error {
		if j.work != nil && !j.work.retiring && j.State != state {
			e.policy.Pause(j.ID, state == model.JobPaused)
			e.setState(j, state, "")
		}
		return nil
	})
}

func (e *Engine) setState(j *job, state model.JobState, reason string) {
	j.State, j.Reason = state, reason
	e.announce(Event{Kind: JobChanged, Owner: j.Owner, Name: j.Name, State: state, Cause: reason})
}

// Cancel ends a job's running tasks and starts no others. It returns when they have gone, or ctx has ended.
func (e *Engine) Cancel(ctx context.Context, name string) error {
	w, err := e.beginCancel(ctx, name)
	if w != nil {
		select {
		case <-w.over:
		case <-ctx.Done():
		}
	}
	return err
}

func (e *Engine) beginCancel(ctx context.Context, name string) (w *work, err error) {
	e.admin.Lock()
	defer e.admin.Unlock()
	var stopped bool
	err = e.withJob(name, func(j *job) error {
		if w = j.work; w == nil && j.State != model.JobCancelled {
			return model.Mark(model.ErrConflict, fmt.Errorf("job %q has ended already: it is %s", name, j.State))
		}
		if stopped = w != nil && !w.retiring; stopped {
			w.verdict, w.fault = "", nil
			e.stop(w, model.JobCancelled, nil)
		}
		if w != nil {
			w.interrupt(context.Canceled)
		}
		return nil
	})
	if stopped { // so that a crash while its tasks are ending does not bring it back
		err = e.store.SetJobState(ctx, w.ID, model.JobCancelled, "", time.Now())
	}
	return w, err
}

// Retry queues a job's failed tasks again and, if it has ended, carries on from where it stopped.
func (e *Engine) Retry(ctx context.Context, name string) error {
	e.admin.Lock()
	defer e.admin.Unlock()
	var j *job
	var w *work
	var live bool
	if err := e.withJob(name, func(found *job) error {
		if j, w = found, found.work; e.draining {
			return ErrClosed
		}
		if live = w != nil && w.verdict == "" && !w.retiring; live {
			w.held = true
		}
		return nil
	}); err != nil {
		return err
	}
	if live {
		n, err := e.store.RetryFailed(ctx, j.ID)
		e.post(func() { w.held = false; j.Tasks.Failed -= n; w.feeder.rewind() })
		return err
	}
	if w != nil {
		select {
		case <-w.over:
		case <-time.After(time.Second):
			return model.Mark(model.ErrConflict, fmt.Errorf("job %q is still stopping: retry it once it has", name))
		}
	}
	return e.revive(ctx, j)
}

func (e *Engine) revive(ctx context.Context, j *job) error {
	if err := e.checkPlan(ctx, j); err != nil {
		return err
	}
	// It has some only if a restart could not re-attach them, and their inputs have gone since.
	if err := e.store.ForgetAttempts(ctx, j.ID); err != nil {
		return err
	}
	if _, err := e.store.RetryFailed(ctx, j.ID); err != nil {
		return err
	}
	if _, err := e.store.SaveJob(ctx, store.JobRecord{Job: j.Job, State: model.JobRunning, Started: j.Started}); err != nil {
		return err
	}
	if err := e.activate(j, activation{}); err != nil {
		return errors.Join(err, e.abandon(j, err))
	}
	return nil
}

// errDatasetReplaced refuses to go on with tasks whose files the journal no longer has.
var errDatasetReplaced = model.Mark(model.ErrConflict,
	errors.New("a dataset that the job was planned on has been removed since: remove the job, and submit it again"))

// checkPlan sees that a job's datasets are the ones that it has read, and not later ones with their names.
func (e *Engine) checkPlan(ctx context.Context, j *job) error {
	datasets, err := e.datasetsOf(j.Job)
	if err != nil {
		return err
	}
	plan, _, err := e.store.OpenPlan(ctx, j.ID, false)
	for _, d := range datasets {
		delete(plan.Cursors, d.ID)
	}
	if err == nil && len(plan.Cursors) > 0 {
		return errDatasetReplaced
	}
	return err
}

// abandon fails a job that could not be started.
func (e *Engine) abandon(j *job, cause error) error {
	now := time.Now()
	if err := e.store.SetJobState(e.ctx, j.ID, model.JobFailed, cause.Error(), now); err != nil {
		return err
	}
	return e.call(func() error {
		e.jobs[j.Name], j.fault, j.Finished = j, cause, now
		e.setState(j, model.JobFailed, cause.Error())
		return nil
	})
}

// RemoveJob forgets a job that has ended, with its done marks and logs.
func (e *Engine) RemoveJob(ctx context.Context, name string) error {
	e.admin.Lock()
	defer e.admin.Unlock()
	var j *job
	if err := e.withJob(name, func(found *job) error {
		if j = found; j.work != nil {
			return model.Mark(model.ErrConflict, fmt.Errorf("job %q is %s: cancel it first", name, j.State))
		}
		return nil
	}); err != nil {
		return err
	}
	return e.forgetJob(ctx, j)
}

func (e *Engine) forgetJob(ctx context.Context, j *job) error {
	for name, d := range j.with {
		if err := e.forgetDataset(ctx, d); err != nil {
			return err
		}
		delete(j.with, name)
	}
	if err := e.store.DeleteJob(context.WithoutCancel(ctx), j.ID); err != nil {
		return err
	}
	return errors.Join(e.area.RemoveJobFolder(j.ID), e.call(func() error {
		if e.jobs[j.Name] == j {
			delete(e.jobs, j.Name)
			e.announce(Event{Kind: JobRemoved, Owner: j.Owner, Name: j.Name})
		}
		return nil
	}))
}
