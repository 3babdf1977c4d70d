package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// Restore carries on every dataset and job that the journal has.
func (e *Engine) Restore(ctx context.Context) error {
	e.admin.Lock()
	defer e.admin.Unlock()
	return e.store.Explain(e.restore(ctx))
}

func (e *Engine) restore(ctx context.Context) error {
	records, err := e.store.Jobs(ctx)
	if err != nil {
		return err
	}
	left, err := e.survey(ctx)
	if err != nil {
		return err
	}
	jobs := map[string]*job{}
	for _, record := range records {
		jobs[record.Name] = &job{JobRecord: record, with: map[string]*dataset{}}
	}
	if err := e.restoreDatasets(ctx, jobs); err != nil {
		return err
	}
	// Nothing may be admitted until every copy has been counted or deleted.
	e.post(func() { e.restoring = true })
	defer e.post(func() { e.restoring = false })
	var prepared []*opening
	for _, record := range records {
		j := jobs[record.Name]
		if resumed := left.attempts[j.ID]; j.State.Ended() && len(resumed) == 0 {
			e.post(func() { e.jobs[j.Name] = j })
		} else if o, err := e.prepare(j, activation{resumed: resumed, copies: left.copies}); err == nil {
			prepared = append(prepared, o)
		} else if err := e.abandon(j, err); err != nil {
			return errors.Join(err, leaveAll(prepared))
		}
	}
	// All at once, or one job could finish with a file that another's attempt is still using.
	if err := e.beginAll(prepared...); err != nil {
		return err
	}
	return e.sweep(left)
}

func (e *Engine) restoreDatasets(ctx context.Context, jobs map[string]*job) error {
	datasets, err := e.store.Datasets(ctx)
	if err != nil {
		return err
	}
	for _, spec := range datasets {
		jobName, placeholder, isRef := splitRefName(spec.Name)
		switch j := jobs[jobName]; {
		case !isRef:
			var d *dataset
			if d, err = e.register(spec, nil); err == nil {
				err = e.list(d, false)
			}
		case j != nil:
			j.with[placeholder], err = e.register(spec, j)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Launch runs one job on one dataset, in place of Restore. If the journal has
// them by these names, it lists the dataset again and carries on by file;
// fresh forgets them first. It returns how many tasks are done already.
func (e *Engine) Launch(ctx context.Context, d model.Dataset, spec model.Job, fresh bool) (done int64, err error) {
	e.admin.Lock()
	defer e.admin.Unlock()
	if err := e.checkDataset(d.DatasetSpec); err != nil {
		return 0, err
	}
	if err := e.checkJob(spec.JobSpec, []model.DatasetSpec{d.DatasetSpec}); err != nil {
		return 0, err
	}
	// The next run brings its passwords with it, so they need not be stored.
	d.DatasetSpec, spec.With = e.withoutPasswords(d), maps.Clone(spec.With)
	for name, source := range spec.With {
		spec.With[name] = e.keepPassword(spec.Owner, source)
	}
	spec.UploadTo = e.keepPassword(spec.Owner, spec.UploadTo)
	if spec.Pipeline != nil {
		spec.Pipeline = new(*spec.Pipeline)
		spec.Pipeline.App = e.keepPassword(spec.Owner, spec.Pipeline.App)
	}
	done, err = e.launch(ctx, d, spec, fresh)
	return done, e.store.Explain(err)
}

func (e *Engine) launch(ctx context.Context, d model.Dataset, spec model.Job, fresh bool) (done int64, err error) {
	left, err := e.survey(ctx)
	if err != nil {
		return 0, err
	}
	if err := e.makeWay(ctx, left, spec.Name, d.Name, fresh); err != nil {
		return 0, err
	}
	j := &job{JobRecord: store.JobRecord{Job: spec, State: model.JobRunning, Started: time.Now()}}
	if d.ID, err = e.store.SaveDataset(ctx, d); err != nil {
		return 0, err
	}
	if j.ID, err = e.store.SaveJob(ctx, j.JobRecord); err != nil {
		return 0, err
	}
	if _, err := e.register(d, nil); err != nil {
		return 0, err
	}
	e.post(func() { e.restoring = true })
	defer e.post(func() { e.restoring = false })
	if err := e.activate(j, activation{again: true, resumed: left.attempts[j.ID], copies: left.copies}); err != nil {
		return 0, errors.Join(err, e.abandon(j, err))
	}
	if err := e.sweep(left); err != nil {
		return 0, err
	}
	return e.store.EverDone(ctx, j.ID)
}

// makeWay refuses to run beside attempts that it would not look after, and forgets the run if it is to be fresh.
func (e *Engine) makeWay(ctx context.Context, left *remains, jobName, datasetName string, fresh bool) error {
	if len(left.attempts) == 0 && !fresh {
		return nil
	}
	jobs, err := e.store.Jobs(ctx)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		if len(left.attempts[j.ID]) > 0 && (fresh || j.Name != jobName) {
			return model.Mark(model.ErrConflict, fmt.Errorf(
				"job %s still has tasks in a batch system that use %s: run it again to its end, or `sluice cancel --dir %[2]s %[1]s`",
				j.Name, e.config.Dir))
		}
	}
	if !fresh {
		return nil
	}
	// The files go first, since only the journal can tell them from outputs.
	if err := e.sweep(left); err != nil {
		return err
	}
	if i := slices.IndexFunc(jobs, func(j store.JobRecord) bool { return j.Name == jobName }); i >= 0 {
		if err := e.forgetJob(ctx, &job{JobRecord: jobs[i]}); err != nil {
			return err
		}
	}
	datasets, err := e.store.Datasets(ctx)
	for _, d := range datasets {
		if owner, _, isRef := splitRefName(d.Name); err == nil && (d.Name == datasetName || isRef && owner == jobName) {
			err = e.store.DeleteDataset(ctx, d.ID)
		}
	}
	return err
}
