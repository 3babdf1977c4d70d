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
func (ds *Datasets) Refresh(ctx context.Context, name string, lists []string) error {
	spec, release, err := ds.reserve(ctx, name)
	if err != nil {
		return err
	}
	defer release()
	appended, err := ds.site.store.HasAppended(ctx, spec.ID)
	switch {
	case err != nil:
		return err
	case len(spec.Sources)+len(spec.Lists) == 0:
		return conflictf("dataset %q has no sources or lists to read again: append its new files", name)
	case lists != nil && appended:
		return conflictf("dataset %q may have appended files, which new lists would drop: register another dataset", name)
	case lists != nil:
		return ds.replaceLists(ctx, spec, lists)
	}

	var l *lister
	var addsOnly bool
	if err := ds.with(name, func(d *dataset) error {
		if d.lister != nil {
			return conflictf("dataset %q is being listed, or followed, already", name)
		}
		addsOnly = appended || len(d.users) > 0
		if !addsOnly {
			l = ds.site.listings.list(d, true)
		}
		return nil
	}); err != nil {
		return err
	}
	if addsOnly {
		return ds.listAgainInPlace(ctx, spec)
	}
	return l.awaitBegun()
}

func (ds *Datasets) listAgainInPlace(ctx context.Context, spec model.Dataset) error {
	if err := ds.site.catalog.Reopen(ctx, spec.ID); err != nil {
		return err
	}
	return ds.with(spec.Name, func(d *dataset) error {
		d.listed = false
		d.refreshing = true
		ds.site.listings.list(d, false)
		return nil
	})
}

// replaceLists gives other lists to a dataset that no job is using. The caller has reserved its name.
func (ds *Datasets) replaceLists(ctx context.Context, spec model.Dataset, lists []string) error {
	spec.Lists = lists
	if err := ds.validate(ctx, spec); err != nil {
		return err
	}
	var d *dataset
	var l *lister
	if err := ds.with(spec.Name, func(found *dataset) error {
		d, l = found, found.lister
		return ds.hide(d)
	}); err != nil {
		return err
	}
	l.stop()
	// The old listing goes first. After a crash the dataset is then listed from whichever lists it has.
	err := ds.site.catalog.Begin(ctx, spec, true)
	if err == nil {
		_, err = ds.site.store.SaveDataset(ctx, spec)
	}
	if closed := ds.site.loop.do(func() {
		if err == nil {
			d.DatasetSpec = spec.DatasetSpec
		}
		ds.add(d)
		d.listed = false
		ds.site.listings.list(d, false)
	}); closed != nil {
		return closed
	}
	return err
}

// validate checks a dataset that is registered by itself, and that its owner has sent the lists that it names.
func (ds *Datasets) validate(ctx context.Context, d model.Dataset) error {
	d.Name = withoutOwner(d.Owner, d.Name)
	if err := validate.Dataset(d.DatasetSpec, ds.site.budget()); err != nil {
		return err
	}
	for field, locations := range map[string][]string{"lists": d.Lists, "checksums": {d.Checksums}} {
		for _, location := range locations {
			if sent, isSent := model.ParseSentList(location); isSent {
				if _, err := ds.site.store.OpenList(ctx, d.Owner, sent.Digest); err != nil {
					return &model.FieldError{Field: field, Err: err}
				}
			}
		}
	}
	return nil
}
