package scheduler

import (
	"context"
	"slices"

	"github.com/sluice/sluice/model"
)

// The files of a job's With are often large, and a trial on the first few tasks is followed
// by the real run. So those files stay staged after a trial, as spares that any work may evict.
// The next job that needs the same source takes their hidden dataset over, and lists it again.

func isTrial(j model.JobSpec) bool { return j.First > 0 }

func (ds *Datasets) setRetained(d *dataset, retained bool) {
	d.retained = retained
	ds.site.policy.Retain(d.ID, retained)
}

// acquireLeftovers returns what an earlier process has left, less what its trials have retained.
// The caller must release them.
func (s *services) acquireLeftovers(ctx context.Context) (*leftovers, error) {
	left, err := s.recovery.acquire(ctx)
	if err != nil || len(left.retained) == 0 {
		return left, err
	}
	err = s.loop.do(func() {
		for _, spec := range left.retained {
			s.datasets.setRetained(s.datasets.register(spec), true)
			for _, c := range left.takeWholeCopiesOf(spec.ID) {
				s.stager.adopt(c)
			}
		}
		left.retained = nil
	})
	if err != nil {
		left.release()
		return nil, err
	}
	return left, nil
}

// takeOverRetained gives spec's name to a hidden dataset that a trial has retained, if one has the same source.
// The caller has reserved the name of spec's job.
func (ds *Datasets) takeOverRetained(ctx context.Context, spec model.Dataset, left *leftovers) error {
	donor, _ := ask(ds.site.loop, func() (model.Dataset, error) { return ds.findRetained(spec), nil })
	if donor.Name == "" {
		return nil
	}
	donorJob, _, _ := splitSharedName(donor.Name)
	release, reserved := ds.site.names.reserveIfFree(jobName(donorJob))
	if !reserved {
		return nil // another request is at work on that job, so the files are fetched again
	}
	defer release()
	if still, _ := ask(ds.site.loop, func() (model.Dataset, error) { return ds.findRetained(spec), nil }); still.Name != donor.Name {
		return nil
	}

	own, err := ds.site.store.DatasetsUnder(ctx, spec.Name)
	if err == nil && len(own) > 0 && own[0].Name == spec.Name {
		err = ds.forget(ctx, own[0], left)
	}
	if err == nil {
		err = ds.site.store.RenameDataset(ctx, donor.ID, spec.Name)
	}
	if err != nil {
		return err
	}
	return ds.site.loop.do(func() {
		d := ds.byID[donor.ID]
		delete(ds.byName, d.Name)
		ds.site.clients.forget(datasetName(d.Name))
		d.Name = spec.Name
		d.client = ds.site.clients.ofDataset(d.Dataset)
		ds.add(d)
	})
}

// findRetained returns another job's dataset that could stand in for spec, or the zero Dataset.
func (ds *Datasets) findRetained(spec model.Dataset) model.Dataset {
	if own := ds.byName[spec.Name]; own != nil && own.retained {
		return model.Dataset{}
	}
	var latest model.Dataset
	for _, d := range ds.byName {
		idle := d.retained && len(d.users) == 0 && d.lister == nil
		if idle && d.ID > latest.ID && d.Owner == spec.Owner && slices.Equal(d.Sources, spec.Sources) {
			latest = d.Dataset
		}
	}
	return latest
}
