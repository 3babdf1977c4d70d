package scheduler

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/validate"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

// AddDataset registers a dataset and begins to list it. Created is false if the very same one exists.
func (e *Engine) AddDataset(ctx context.Context, spec model.Dataset) (created bool, err error) {
	release, err := e.names.reserve(ctx, withAccount(spec.Owner, datasetName(spec.Name))...)
	if err != nil {
		return false, err
	}
	defer release()
	if old, err := e.Dataset(spec.Name); err == nil {
		return false, checkSameRequest("dataset", spec.Name, old.Owner == spec.Owner, old.DatasetSpec, spec.DatasetSpec)
	}
	if err := e.validateDataset(ctx, spec); err != nil {
		return false, err
	}
	if err := e.loop.call(func() error { return e.checkRoomForDataset(spec.Owner) }); err != nil {
		return false, err
	}
	d, err := e.saveDataset(ctx, spec)
	if err != nil {
		return false, err
	}
	return true, e.loop.do(func() { e.list(d, false) })
}

// saveDataset puts a dataset in the journal and the policy, in place of any with its name.
func (e *Engine) saveDataset(ctx context.Context, spec model.Dataset) (d *dataset, err error) {
	if spec.ID, err = e.store.SaveDataset(ctx, spec); err != nil {
		return nil, err
	}
	err = e.loop.do(func() {
		known := e.datasets.byID[spec.ID] != nil
		d = e.register(spec)
		if !known && !d.shared {
			e.announce(Event{Kind: DatasetAdded, Owner: spec.Owner, Name: spec.Name})
		}
	})
	return d, err
}

// register tells the policy of a dataset that the journal has, or of its new spec.
func (e *Engine) register(spec model.Dataset) *dataset {
	d := e.datasets.byID[spec.ID]
	if d == nil {
		_, _, shared := splitSharedName(spec.Name)
		d = &dataset{Dataset: spec, client: e.clients.ofDataset(spec), shared: shared, users: map[model.JobID]*datasetUser{}}
		e.datasets.add(d)
		e.account(d.Owner)
		e.policy.AddDataset(policy.Dataset{ID: d.ID, Account: d.Owner, Resident: shared})
	} else {
		d.DatasetSpec = spec.DatasetSpec
	}
	if job, _, shared := splitSharedName(spec.Name); shared {
		d.client.CopySecrets(e.clients.get(jobName(job), spec.Owner))
	}
	e.policy.Pin(d.ID, d.Limits)
	return d
}

// withDataset runs request on the loop.
func (e *Engine) withDataset(name string, request func(*dataset) error) error {
	return e.loop.call(func() error {
		d, err := e.datasets.find(name)
		if err != nil {
			return err
		}
		return request(d)
	})
}

// Dataset returns a dataset as it was registered, passwords included.
func (e *Engine) Dataset(name string) (spec model.Dataset, err error) {
	err = e.withDataset(name, func(d *dataset) error {
		spec = d.Dataset
		return nil
	})
	return spec, err
}

// SetLimits pins each of a dataset's limits that is not zero, and frees the other.
func (e *Engine) SetLimits(ctx context.Context, name string, limits model.Limits) error {
	release, err := e.names.reserve(ctx, datasetName(name))
	if err != nil {
		return err
	}
	defer release()
	spec, err := e.Dataset(name)
	if err != nil {
		return err
	}
	if err := validate.Limits(limits, e.Budget()); err != nil {
		return err
	}
	spec.Limits = limits
	if _, err := e.store.SaveDataset(ctx, spec); err != nil {
		return err
	}
	return e.withDataset(name, func(d *dataset) error {
		d.Limits = limits
		e.policy.Pin(d.ID, limits)
		e.announce(Event{Kind: DatasetChanged, Owner: d.Owner, Name: name})
		signal(e.demand.steerNow)
		return nil
	})
}

// Append adds files to a dataset. Jobs that are under way take them on; one that has ended does when it is retried.
func (e *Engine) Append(ctx context.Context, name string, files []model.File) error {
	release, err := e.names.reserve(ctx, datasetName(name))
	if err != nil {
		return err
	}
	defer release()
	spec, err := e.Dataset(name)
	if err != nil {
		return err
	}
	if len(spec.Sources)+len(spec.Lists) > 0 { // Only such a dataset can be refreshed.
		if err := e.store.MarkAppended(ctx, spec.ID); err != nil {
			return err
		}
	}
	total, err := e.catalog.Append(ctx, spec, files)
	if err != nil {
		return err
	}
	return e.withDataset(name, func(d *dataset) error {
		d.files = total
		for _, u := range d.users {
			u.run.loader.replan()
		}
		e.announce(Event{Kind: DatasetChanged, Owner: d.Owner, Name: name})
		return nil
	})
}

// RemoveDataset forgets a dataset, unless a job that has not ended uses it.
func (e *Engine) RemoveDataset(ctx context.Context, name string) error {
	release, err := e.names.reserve(ctx, datasetName(name))
	if err != nil {
		return err
	}
	defer release()
	left, err := e.acquireLeftovers(ctx)
	if err != nil {
		return err
	}
	defer left.release()
	spec, err := e.findDataset(ctx, name)
	if err != nil {
		return err
	}
	if err := e.forgetDataset(ctx, spec, left); err != nil {
		return err
	}
	return e.forgetHistory(ctx, model.OfDataset, spec.Name, spec.Owner)
}

// findDataset also finds one that the journal has and this process has not registered.
func (e *Engine) findDataset(ctx context.Context, name string) (model.Dataset, error) {
	spec, notFound := e.Dataset(name)
	if _, _, shared := splitSharedName(name); shared || !errors.Is(notFound, model.ErrNotFound) {
		return spec, notFound
	}
	stored, err := e.store.Datasets(ctx)
	if err != nil {
		return spec, err
	}
	if i := slices.IndexFunc(stored, func(d model.Dataset) bool { return d.Name == name }); i >= 0 {
		return stored[i], nil
	}
	return spec, notFound
}

// forgetDataset deletes a dataset that no job uses. The caller has reserved its name, or its job's.
func (e *Engine) forgetDataset(ctx context.Context, spec model.Dataset, left *leftovers) error {
	var d *dataset
	var l *lister
	var totalsSaved <-chan error
	if err := e.loop.call(func() error {
		d = e.datasets.byID[spec.ID]
		if d == nil {
			return nil
		}
		if err := d.checkUnused(); err != nil {
			return err
		}
		delete(e.datasets.byName, d.Name) // so that no job starts on it meanwhile
		l = d.lister
		d.saveFetched(e.committer)
		totalsSaved = e.committer.awaitAll()
		return nil
	}); err != nil {
		return err
	}
	l.stop()
	if totalsSaved != nil {
		// Its account's totals rise through its row, so that must outlast their commit.
		select {
		case err := <-totalsSaved:
			if err != nil {
				return errors.Join(err, e.loop.do(func() { e.datasets.add(d) }))
			}
		case <-ctx.Done():
		}
	}
	awaitReleases, err := ask(e.loop, func() (func(), error) { return e.recaller.releaseAll(spec.ID), nil })
	if err != nil {
		return err
	}
	awaitReleases()

	// Its copies go first, since only the journal can tell them from outputs.
	err = left.deleteCopiesOf(spec.ID)
	if err == nil {
		err = e.store.DeleteDataset(context.WithoutCancel(ctx), spec.ID)
	}
	defer e.purge()
	if d == nil {
		return err
	}
	if err != nil {
		return errors.Join(err, e.loop.do(func() { e.datasets.add(d) }))
	}
	e.catalog.Forget(d.ID)
	return e.loop.do(func() {
		e.policy.RemoveDataset(d.ID)
		e.clients.forget(datasetName(d.Name))
		delete(e.datasets.byID, d.ID)
		e.datasets.owners.remove(d.Name)
		if !d.shared {
			e.announce(Event{Kind: DatasetRemoved, Owner: d.Owner, Name: d.Name})
		}
	})
}
