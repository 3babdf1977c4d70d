package scheduler

import (
	"context"

	"github.com/sluice/sluice/internal/validate"
	"github.com/sluice/sluice/model"
)

// Refresh lists a dataset again, with other lists unless those are nil, and returns once that has begun.
//
// It starts from nothing if it can, which drops the files that have gone. That would take files from
// jobs that are under way and lose those that were appended, so in those cases it only adds and updates.
func (e *Engine) Refresh(ctx context.Context, name string, lists []string) error {
	release, err := e.names.reserve(ctx, datasetName(name))
	if err != nil {
		return err
	}
	defer release()
	spec, err := e.Dataset(name)
	if err != nil {
		return err
	}
	appended, err := e.store.HasAppended(ctx, spec.ID)
	switch {
	case err != nil:
		return err
	case len(spec.Sources)+len(spec.Lists) == 0:
		return conflictf("dataset %q has no sources or lists to read again: append its new files", name)
	case lists != nil && appended:
		return conflictf("dataset %q may have appended files, which new lists would drop: register another dataset", name)
	case lists != nil:
		return e.replaceLists(ctx, spec, lists)
	}

	var l *lister
	var addsOnly bool
	if err := e.withDataset(name, func(d *dataset) error {
		if d.lister != nil {
			return conflictf("dataset %q is being listed, or followed, already", name)
		}
		addsOnly = appended || len(d.users) > 0
		if !addsOnly {
			l = e.list(d, true)
		}
		return nil
	}); err != nil {
		return err
	}
	if addsOnly {
		return e.listAgainInPlace(ctx, spec)
	}
	return l.awaitBegun()
}

func (e *Engine) listAgainInPlace(ctx context.Context, spec model.Dataset) error {
	if err := e.catalog.Reopen(ctx, spec.ID); err != nil {
		return err
	}
	return e.withDataset(spec.Name, func(d *dataset) error {
		d.listed = false
		d.refreshing = true
		e.list(d, false)
		return nil
	})
}

// replaceLists gives other lists to a dataset that no job is using. The caller has reserved its name.
func (e *Engine) replaceLists(ctx context.Context, spec model.Dataset, lists []string) error {
	spec.Lists = lists
	if err := e.validateDataset(ctx, spec); err != nil {
		return err
	}
	var d *dataset
	var l *lister
	if err := e.withDataset(spec.Name, func(found *dataset) error {
		if err := found.checkUnused(); err != nil {
			return err
		}
		d, l = found, found.lister
		delete(e.datasets.byName, d.Name) // so that no job starts on it meanwhile
		return nil
	}); err != nil {
		return err
	}
	l.stop()
	// The old listing goes first. After a crash the dataset is then listed from whichever lists it has.
	err := e.catalog.Begin(ctx, spec, true)
	if err == nil {
		_, err = e.store.SaveDataset(ctx, spec)
	}
	if closed := e.loop.do(func() {
		if err == nil {
			d.DatasetSpec = spec.DatasetSpec
		}
		e.datasets.add(d)
		d.listed = false
		e.list(d, false)
	}); closed != nil {
		return closed
	}
	return err
}

// validateDataset checks a dataset that is registered by itself, and that its owner has sent the lists that it names.
func (e *Engine) validateDataset(ctx context.Context, d model.Dataset) error {
	d.Name = withoutOwner(d.Owner, d.Name)
	if err := validate.Dataset(d.DatasetSpec, e.Budget()); err != nil {
		return err
	}
	for field, locations := range map[string][]string{"lists": d.Lists, "checksums": {d.Checksums}} {
		for _, location := range locations {
			if sent, isSent := model.ParseSentList(location); isSent {
				if _, err := e.store.OpenList(ctx, d.Owner, sent.Digest); err != nil {
					return &model.FieldError{Field: field, Err: err}
				}
			}
		}
	}
	return nil
}

// replanIfRefreshed starts an ended job's plan again, if one of its datasets has been
// listed from nothing since it was read. Tasks that are done and unchanged stay done.
func (e *Engine) replanIfRefreshed(ctx context.Context, job model.JobID) error {
	plan, _, err := e.store.OpenPlan(ctx, job, false)
	if err != nil {
		return err
	}
	for dataset, lastRead := range plan.Cursors {
		listing, err := e.store.Listing(ctx, dataset)
		if err != nil {
			return err
		}
		if lastRead <= listing.Start {
			_, _, err := e.store.OpenPlan(ctx, job, true)
			return err
		}
	}
	return nil
}
