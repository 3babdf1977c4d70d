package scheduler

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/internal/validate"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/transfer"
)

// Datasets has the datasets that the policy knows, and takes the requests about them. It is safe for concurrent use.
type Datasets struct {
	site   *services
	owners *ownerIndex

	// The rest belongs to the loop.
	byID   map[model.DatasetID]*dataset
	byName map[string]*dataset
}

func newDatasets(site *services) *Datasets {
	return &Datasets{site: site, owners: newOwnerIndex(), byID: map[model.DatasetID]*dataset{}, byName: map[string]*dataset{}}
}

func (ds *Datasets) add(d *dataset) {
	ds.byID[d.ID] = d
	ds.byName[d.Name] = d
	if !d.shared {
		ds.owners.add(d.Name)
	}
}

// hide takes a dataset that no job uses from its name, so that none can start on it until it is added again.
func (ds *Datasets) hide(d *dataset) error {
	if err := d.checkUnused(); err != nil {
		return err
	}
	delete(ds.byName, d.Name)
	return nil
}

// find returns a dataset that users may name.
func (ds *Datasets) find(name string) (*dataset, error) {
	if d := ds.byName[name]; d != nil && !d.shared {
		return d, nil
	}
	return nil, model.Mark(model.ErrNotFound, fmt.Errorf("there is no dataset %q", name))
}

// findAll returns the datasets that a job names.
func (ds *Datasets) findAll(names []string) ([]*dataset, error) {
	datasets := make([]*dataset, len(names))
	for i, name := range names {
		var err error
		if datasets[i], err = ds.find(name); err != nil {
			return nil, model.FieldErrorf("datasets", "there is no dataset %q: register it first", name)
		}
	}
	return datasets, nil
}

// Owners returns the accounts that have a dataset with a short name. The engine knows each by its model.FullName.
func (ds *Datasets) Owners(short string) []string { return ds.owners.owners(short) }

// Add registers a dataset and begins to list it. Created is false if the very same one exists.
func (ds *Datasets) Add(ctx context.Context, spec model.Dataset) (created bool, err error) {
	release, err := ds.site.names.reserve(ctx, withAccount(spec.Owner, datasetName(spec.Name))...)
	if err != nil {
		return false, err
	}
	defer release()
	if old, err := ds.Get(spec.Name); err == nil {
		return false, checkSameRequest("dataset", spec.Name, old.Owner == spec.Owner, old.DatasetSpec, spec.DatasetSpec)
	}
	if err := ds.validate(ctx, spec); err != nil {
		return false, err
	}
	if err := ds.site.loop.call(func() error { return ds.site.accounts.checkRoomForDataset(spec.Owner) }); err != nil {
		return false, err
	}
	d, err := ds.save(ctx, spec)
	if err != nil {
		return false, err
	}
	return true, ds.site.loop.do(func() { ds.site.listings.list(d, false) })
}

// save puts a dataset in the journal and the policy, in place of any with its name.
func (ds *Datasets) save(ctx context.Context, spec model.Dataset) (d *dataset, err error) {
	if spec.ID, err = ds.site.store.SaveDataset(ctx, spec); err != nil {
		return nil, err
	}
	err = ds.site.loop.do(func() {
		known := ds.byID[spec.ID] != nil
		d = ds.register(spec)
		if !known && !d.shared {
			ds.site.announce(Event{Kind: DatasetAdded, Owner: spec.Owner, Name: spec.Name})
		}
	})
	return d, err
}

// register tells the policy of a dataset that the journal has, or of its new spec.
func (ds *Datasets) register(spec model.Dataset) *dataset {
	d := ds.byID[spec.ID]
	if d == nil {
		_, _, shared := splitSharedName(spec.Name)
		d = &dataset{Dataset: spec, client: ds.site.clients.ofDataset(spec), shared: shared, users: map[model.JobID]*datasetUser{}}
		ds.add(d)
		ds.site.accounts.get(d.Owner)
		ds.site.policy.AddDataset(policy.Dataset{ID: d.ID, Account: d.Owner, Resident: shared})
	} else {
		d.DatasetSpec = spec.DatasetSpec
	}
	if job, _, shared := splitSharedName(spec.Name); shared {
		d.client.CopySecrets(ds.site.clients.get(jobName(job), spec.Owner))
	}
	ds.site.policy.Pin(d.ID, d.Limits)
	return d
}

// with runs request on the loop.
func (ds *Datasets) with(name string, request func(*dataset) error) error {
	return ds.site.loop.call(func() error {
		d, err := ds.find(name)
		if err != nil {
			return err
		}
		return request(d)
	})
}

// Get returns a dataset as it was registered, passwords included.
func (ds *Datasets) Get(name string) (spec model.Dataset, err error) {
	err = ds.with(name, func(d *dataset) error {
		spec = d.Dataset
		return nil
	})
	return spec, err
}

// reserve returns a dataset, which no other request can change until release is called.
func (ds *Datasets) reserve(ctx context.Context, name string) (spec model.Dataset, release func(), err error) {
	release, err = ds.site.names.reserve(ctx, datasetName(name))
	if err != nil {
		return model.Dataset{}, nil, err
	}
	spec, err = ds.Get(name)
	if err != nil {
		release()
		return model.Dataset{}, nil, err
	}
	return spec, release, nil
}

// SetLimits pins each of a dataset's limits that is not zero, and frees the other.
func (ds *Datasets) SetLimits(ctx context.Context, name string, limits model.Limits) error {
	spec, release, err := ds.reserve(ctx, name)
	if err != nil {
		return err
	}
	defer release()
	if err := validate.Limits(limits, ds.site.budget()); err != nil {
		return err
	}
	spec.Limits = limits
	if _, err := ds.site.store.SaveDataset(ctx, spec); err != nil {
		return err
	}
	return ds.with(name, func(d *dataset) error {
		d.Limits = limits
		ds.site.policy.Pin(d.ID, limits)
		ds.site.announce(Event{Kind: DatasetChanged, Owner: d.Owner, Name: name})
		signal(ds.site.demand.steerNow)
		return nil
	})
}

// Append adds files to a dataset. Jobs that are under way take them on; one that has ended does when it is retried.
func (ds *Datasets) Append(ctx context.Context, name string, files []model.File) error {
	spec, release, err := ds.reserve(ctx, name)
	if err != nil {
		return err
	}
	defer release()
	if len(spec.Sources)+len(spec.Lists) > 0 { // Only such a dataset can be refreshed.
		if err := ds.site.store.MarkAppended(ctx, spec.ID); err != nil {
			return err
		}
	}
	total, err := ds.site.catalog.Append(ctx, spec, files)
	if err != nil {
		return err
	}
	return ds.with(name, func(d *dataset) error {
		d.files = total
		for _, u := range d.users {
			u.run.loader.replan()
		}
		ds.site.announce(Event{Kind: DatasetChanged, Owner: d.Owner, Name: name})
		return nil
	})
}

// replace saves a dataset, after stopping any listing of an earlier spec.
func (ds *Datasets) replace(ctx context.Context, spec model.Dataset) error {
	var l *lister
	if err := ds.site.loop.do(func() {
		if d := ds.byName[spec.Name]; d != nil {
			l = d.lister
		}
	}); err != nil {
		return err
	}
	l.stop()
	_, err := ds.save(ctx, spec)
	return err
}

// Client makes requests for the files of a dataset that a job is using, as the dataset's owner.
func (ds *Datasets) Client(id model.DatasetID) (client *transfer.Client) {
	ds.site.loop.read(func() { client = ds.byID[id].client })
	return client
}

// SourceSummaries describes what each source and list of a dataset gave in its last listing.
func (ds *Datasets) SourceSummaries(ctx context.Context, dataset model.DatasetID) ([]catalog.SourceSummary, error) {
	return ds.site.catalog.Summaries(ctx, dataset)
}
