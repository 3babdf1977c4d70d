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
func (js *Jobs) Submit(ctx context.Context, spec model.Job, o SubmitOptions) (created bool, err error) {
	names := withAccount(spec.Owner, jobName(spec.Name))
	for _, d := range o.Datasets {
		names = append(names, datasetName(d.Name))
	}
	release, err := js.site.names.reserve(ctx, names...)
	if err != nil {
		return false, err
	}
	defer release()
	if old, err := js.Get(spec.Name); err == nil && !o.Relist && !o.Fresh {
		return false, checkSameRequest("job", spec.Name, old.Owner == spec.Owner, old.JobSpec, spec.JobSpec)
	}
	if err := js.site.loop.call(func() error { return js.checkSubmission(spec, o.Datasets) }); err != nil {
		return false, err
	}
	if err := js.validate(spec, o.Datasets); err != nil {
		return false, err
	}
	st, err := newStarter(ctx, js.site)
	if err != nil {
		return false, err
	}
	defer st.release()
	err = st.submit(ctx, spec, o)
	return err == nil, js.site.store.Explain(err)
}

// checkSubmission refuses to replace a job or a dataset that is in use.
func (js *Jobs) checkSubmission(spec model.Job, brought []model.Dataset) error {
	if js.site.draining.Load() {
		return ErrClosed
	}
	if j := js.byName[spec.Name]; j != nil && j.run != nil {
		return conflictf("job %q is %s: wait for it to end, or cancel it", j.Name, j.State)
	}
	for _, spec := range brought {
		if d := js.site.datasets.byName[spec.Name]; d != nil {
			if err := d.checkUnused(); err != nil {
				return err
			}
		}
	}
	return js.site.accounts.checkRoomForJob(spec.Owner)
}

func (js *Jobs) validate(spec model.Job, brought []model.Dataset) error {
	budget := js.site.budget()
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
	specs, err := ask(js.site.loop, func() (specs []model.DatasetSpec, err error) {
		for _, name := range spec.Datasets {
			if i := slices.IndexFunc(brought, func(d model.Dataset) bool { return d.Name == name }); i >= 0 {
				specs = append(specs, brought[i].DatasetSpec)
				continue
			}
			registered, err := js.site.datasets.findAll([]string{name})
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

func (st *starter) submit(ctx context.Context, spec model.Job, o SubmitOptions) (err error) {
	if err := st.checkBatchAttempts(ctx, spec.Name, o.Fresh); err != nil {
		return err
	}
	if o.Fresh {
		if err := st.forgetRun(ctx, spec.Name, o.Datasets); err != nil {
			return err
		}
	}
	if o.Relist {
		spec, o.Datasets = st.site.clients.takePasswords(spec, o.Datasets)
	}
	for _, d := range o.Datasets {
		if err := st.site.datasets.replace(ctx, d); err != nil {
			return err
		}
	}

	_, err = st.site.store.Job(ctx, spec.Name)
	isNew := errors.Is(err, model.ErrNotFound)
	record := store.JobRecord{Job: spec, State: model.JobRunning, Started: time.Now()}
	if spec.Paused {
		record.State = model.JobPaused
	}
	if record.ID, err = st.site.store.SaveJob(ctx, record); err != nil {
		return err
	}
	request := runRequest{job: &job{JobRecord: record}, relist: o.Relist, resumed: st.left.attempts[record.ID]}
	err = st.start(ctx, request)
	switch {
	case err == nil:
		return nil
	case isNew && !o.Relist:
		return errors.Join(err, st.site.jobs.forget(context.WithoutCancel(ctx), record, st.left))
	}
	return st.failToStart(ctx, request.job, err)
}

// forgetRun removes a job and the datasets that it brings, as far as they exist.
func (st *starter) forgetRun(ctx context.Context, name string, datasets []model.Dataset) error {
	record, err := st.site.store.Job(ctx, name)
	if err == nil {
		err = st.site.jobs.forget(ctx, record, st.left)
	}
	if err != nil && !errors.Is(err, model.ErrNotFound) {
		return err
	}
	for _, d := range datasets {
		stored, err := st.site.datasets.findStored(ctx, d.Name)
		if err == nil {
			err = st.site.datasets.forget(ctx, stored, st.left)
		}
		if err != nil && !errors.Is(err, model.ErrNotFound) {
			return err
		}
	}
	return nil
}
