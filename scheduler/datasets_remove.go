package scheduler

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/model"
)

// Remove forgets a dataset, unless a job that has not ended uses it.
func (ds *Datasets) Remove(ctx context.Context, name string) error {
	release, err := ds.site.names.reserve(ctx, datasetName(name))
	if err != nil {
		return err
	}
	defer release()
	left, err := ds.site.acquireLeftovers(ctx)
	if err != nil {
		return err
	}
	defer left.release()
	spec, err := ds.findStored(ctx, name)
	if err != nil {
		return err
	}
	if err := ds.forget(ctx, spec, left); err != nil {
		return err
	}
	return ds.site.monitor.forgetHistory(ctx, model.OfDataset, spec.Name, spec.Owner)
}

// findStored is like Get, but also finds a dataset that the journal has and this process has not registered.
func (ds *Datasets) findStored(ctx context.Context, name string) (model.Dataset, error) {
	spec, notFound := ds.Get(name)
	if _, _, shared := splitSharedName(name); shared || !errors.Is(notFound, model.ErrNotFound) {
		return spec, notFound
	}
	stored, err := ds.site.store.Datasets(ctx)
	if err != nil {
		return spec, err
	}
	if i := slices.IndexFunc(stored, func(d model.Dataset) bool { return d.Name == name }); i >= 0 {
		return stored[i], nil
	}
	return spec, notFound
}

// forget deletes a dataset that no job uses. The caller has reserved its name, or its job's.
func (ds *Datasets) forget(ctx context.Context, spec model.Dataset, left *leftovers) error {
	var d *dataset
	var l *lister
	var totalsSaved <-chan error
	if err := ds.site.loop.call(func() error {
		d = ds.byID[spec.ID]
		if d == nil {
			return nil
		}
		if err := ds.hide(d); err != nil {
			return err
		}
		l = d.lister
		d.saveFetched(ds.site.committer)
		totalsSaved = ds.site.committer.awaitAll()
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
				return errors.Join(err, ds.site.loop.do(func() { ds.add(d) }))
			}
		case <-ctx.Done():
		}
	}
	awaitReleases, err := ask(ds.site.loop, func() (func(), error) { return ds.site.recaller.releaseAll(spec.ID), nil })
	if err != nil {
		return err
	}
	awaitReleases()

	// Its copies go first, since only the journal can tell them from outputs.
	err = left.deleteCopiesOf(spec.ID)
	if err == nil {
		err = ds.site.store.DeleteDataset(context.WithoutCancel(ctx), spec.ID)
	}
	defer ds.site.purge()
	if d == nil {
		return err
	}
	if err != nil {
		return errors.Join(err, ds.site.loop.do(func() { ds.add(d) }))
	}
	ds.site.catalog.Forget(d.ID)
	return ds.site.loop.do(func() {
		ds.site.policy.RemoveDataset(d.ID)
		ds.site.clients.forget(datasetName(d.Name))
		delete(ds.byID, d.ID)
		ds.owners.remove(d.Name)
		if !d.shared {
			ds.site.announce(Event{Kind: DatasetRemoved, Owner: d.Owner, Name: d.Name})
		}
	})
}
