package scheduler

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/validate"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// startTimeout is how long a request waits to learn whether a job's executor can be made.
// After that the job is accepted, and shows as starting until it has one.
const startTimeout = 30 * time.Second

// SubmitOptions are for a caller that runs the same job again and again, as `sluice run` does.
type SubmitOptions struct {
	// Datasets are those that the job brings with it. They take the place of any with their names.
	Datasets []model.Dataset
	// Relist carries on a job of the same name by file: its datasets are listed again,
	// and its failed and changed tasks run again. Since the caller brings the job's
	// passwords each time, the journal does not store them.
	Relist bool
	// Fresh first forgets the job, and the datasets that it brings.
	Fresh bool
}

// Submit starts a job. Created is false if the very same one exists, and is left as it is.
func (e *Engine) Submit(ctx context.Context, spec model.Job, o SubmitOptions) (created bool, err error) {
	names := withAccount(spec.Owner, jobName(spec.Name))
	for _, d := range o.Datasets {
		names = append(names, datasetName(d.Name))
	}
	release, err := e.names.reserve(ctx, names...)
	if err != nil {
		return false, err
	}
	defer release()
	if old, err := e.Job(spec.Name); err == nil && !o.Relist && !o.Fresh {
		return false, checkSameRequest("job", spec.Name, old.Owner == spec.Owner, old.JobSpec, spec.JobSpec)
	}
	if err := e.loop.call(func() error { return e.checkSubmission(spec, o.Datasets) }); err != nil {
		return false, err
	}
	if err := e.validate(spec, o.Datasets); err != nil {
		return false, err
	}
	left, err := e.acquireLeftovers(ctx)
	if err != nil {
		return false, err
	}
	defer left.release()
	err = e.submit(ctx, spec, o, left)
	return err == nil, e.store.Explain(err)
}

// checkSubmission refuses to replace a job or a dataset that is in use.
func (e *Engine) checkSubmission(spec model.Job, brought []model.Dataset) error {
	if e.Draining() {
		return ErrClosed
	}
	if j := e.jobs[spec.Name]; j != nil && j.run != nil {
		return conflictf("job %q is %s: wait for it to end, or cancel it", j.Name, j.State)
	}
	for _, spec := range brought {
		if d := e.datasets.byName[spec.Name]; d != nil {
			if err := d.checkUnused(); err != nil {
				return err
			}
		}
	}
	return e.checkRoomForJob(spec.Owner)
}

func (e *Engine) validate(spec model.Job, brought []model.Dataset) error {
	budget := e.Budget()
	if spec.UsesNodes() && spec.FetchOn != model.FetchOnSite {
		// The limits are each node's, and a node lowers them to its budget if that is left to it.
		budget = cmp.Or(spec.NodeBudget, math.MaxInt64)
	}
	for _, d := range brought {
		d.Name = withoutOwner(d.Owner, d.Name)
		if err := validate.Dataset(d.DatasetSpec, budget); err != nil {
			return err
		}
	}
	specs, err := ask(e.loop, func() (specs []model.DatasetSpec, err error) {
		for _, name := range spec.Datasets {
			if i := slices.IndexFunc(brought, func(d model.Dataset) bool { return d.Name == name }); i >= 0 {
				specs = append(specs, brought[i].DatasetSpec)
				continue
			}
			registered, err := e.datasets.findAll([]string{name})
			if err != nil {
				return nil, err
			}
			specs = append(specs, registered[0].DatasetSpec)
		}
		return specs, nil
	})
	if err != nil {
		return err
	}
	spec.Name = withoutOwner(spec.Owner, spec.Name)
	return validate.Job(spec.JobSpec, specs, budget)
}

func (e *Engine) submit(ctx context.Context, spec model.Job, o SubmitOptions, left *leftovers) (err error) {
	if err := e.checkBatchAttempts(ctx, left, spec.Name, o.Fresh); err != nil {
		return err
	}
	if o.Fresh {
		if err := e.forgetRun(ctx, spec.Name, o.Datasets, left); err != nil {
			return err
		}
	}
	if o.Relist {
		spec, o.Datasets = e.clients.takePasswords(spec, o.Datasets)
	}
	for _, d := range o.Datasets {
		if err := e.replaceDataset(ctx, d); err != nil {
			return err
		}
	}

	_, err = e.store.Job(ctx, spec.Name)
	isNew := errors.Is(err, model.ErrNotFound)
	record := store.JobRecord{Job: spec, State: model.JobRunning, Started: time.Now()}
	if spec.Paused {
		record.State = model.JobPaused
	}
	if record.ID, err = e.store.SaveJob(ctx, record); err != nil {
		return err
	}
	request := runRequest{job: &job{JobRecord: record}, relist: o.Relist, resumed: left.attempts[record.ID]}
	err = e.start(ctx, request, left)
	switch {
	case err == nil:
		return nil
	case isNew && !o.Relist:
		return errors.Join(err, e.forgetJob(context.WithoutCancel(ctx), record, left))
	}
	return e.failToStart(ctx, request.job, err)
}

// checkBatchAttempts refuses to run beside attempts in a batch system that nothing would look after.
func (e *Engine) checkBatchAttempts(ctx context.Context, left *leftovers, name string, fresh bool) error {
	if len(left.attempts) == 0 {
		return nil
	}
	jobs, err := e.store.Jobs(ctx)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		if len(left.attempts[j.ID]) > 0 && (fresh || j.Name != name) {
			return conflictf("job %s still has tasks in a batch system that use %s: "+
				"run it again to its end, or `sluice cancel --dir %[2]s %[1]s`", j.Name, e.config.Dir)
		}
	}
	return nil
}

// forgetRun removes a job and the datasets that it brings, as far as they exist.
func (e *Engine) forgetRun(ctx context.Context, name string, datasets []model.Dataset, left *leftovers) error {
	record, err := e.store.Job(ctx, name)
	if err == nil {
		err = e.forgetJob(ctx, record, left)
	}
	if err != nil && !errors.Is(err, model.ErrNotFound) {
		return err
	}
	for _, d := range datasets {
		stored, err := e.findDataset(ctx, d.Name)
		if err == nil {
			err = e.forgetDataset(ctx, stored, left)
		}
		if err != nil && !errors.Is(err, model.ErrNotFound) {
			return err
		}
	}
	return nil
}

// replaceDataset saves a dataset, after stopping any listing of an earlier spec.
func (e *Engine) replaceDataset(ctx context.Context, spec model.Dataset) error {
	var l *lister
	if err := e.loop.do(func() {
		if d := e.datasets.byName[spec.Name]; d != nil {
			l = d.lister
		}
	}); err != nil {
		return err
	}
	l.stop()
	_, err := e.saveDataset(ctx, spec)
	return err
}

// startRun gives a job that the journal has a run that is starting.
func (e *Engine) startRun(ctx context.Context, request runRequest, left *leftovers) (r *jobRun, err error) {
	j := request.job
	if request.shared, err = e.saveSharedDatasets(ctx, j.Job, left); err != nil {
		return nil, err
	}
	return ask(e.loop, func() (*jobRun, error) {
		if e.ctx.Err() != nil {
			return nil, ErrClosed
		}
		r, err := e.newRun(request, e.account(j.Owner))
		if err == nil {
			e.addJob(j)
		}
		return r, err
	})
}

// start runs a job that the journal has. If it fails, the job has no run, and the leftovers are untouched.
func (e *Engine) start(ctx context.Context, request runRequest, left *leftovers) error {
	r, err := e.startRun(ctx, request, left)
	if err != nil {
		return err
	}
	prepared, err := awaitPrepared(ctx, startTimeout, r)
	if err != nil {
		return err
	}
	if len(prepared) > 0 && r.prepareErr != nil {
		if e.ctx.Err() != nil {
			abandonAll(prepared)
			return ErrClosed
		}
		cancelled, _ := ask(e.loop, func() (bool, error) { return r.verdict == model.JobCancelled, nil })
		if !cancelled {
			abandonAll(prepared)
			return r.prepareErr
		}
	}
	return e.beginRuns(prepared, left)
}

// failToStart records why a job could not be started, unless that is only that the engine is closing.
func (e *Engine) failToStart(ctx context.Context, j *job, cause error) error {
	if errors.Is(cause, ErrClosed) {
		return cause
	}
	now := time.Now()
	if err := e.store.SetJobState(context.WithoutCancel(ctx), j.ID, model.JobFailed, cause.Error(), now); err != nil {
		return errors.Join(cause, err)
	}
	return errors.Join(cause, e.loop.do(func() {
		e.addJob(j)
		j.fault = cause
		j.Finished = now
		j.setState(e.services, model.JobFailed, cause.Error())
	}))
}
