package scheduler

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

type dataset struct {
	model.Dataset
	// refOf is the job whose every task needs these files. Users do not see such a dataset.
	refOf *job

	lister       *lister // while files are being found
	listed       bool    // to the end, by this process
	files        int64
	fault        error // of the last listing
	uses         map[model.JobID]*use
	strays       bool // a worker that was given up for lost may still read its files' paths
	kept         int64
	limitsReason string
	fedAt        time.Time
}

type lister struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (d *dataset) place(f model.File) cleanup.Place {
	if d.refOf != nil {
		return cleanup.Together(f)
	}
	return cleanup.Alone(f)
}

// AddDataset registers a dataset and begins to list it. Created is false if the very same one exists.
func (e *Engine) AddDataset(ctx context.Context, spec model.Dataset) (created bool, err error) {
	e.admin.Lock()
	defer e.admin.Unlock()
	if old, err := e.Dataset(spec.Name); err == nil {
		return false, sameRequest("dataset", spec.Name, old.Owner == spec.Owner, old.DatasetSpec, spec.DatasetSpec)
	}
	if err := e.checkDataset(spec.DatasetSpec); err != nil {
		return false, err
	}
	if spec.ID, err = e.store.SaveDataset(ctx, spec); err != nil {
		return false, err
	}
	d, err := e.register(spec, nil)
	if err == nil {
		err = e.list(d, false)
	}
	e.post(func() { e.announce(Event{Kind: DatasetAdded, Owner: spec.Owner, Name: spec.Name}) })
	return true, err
}

func (e *Engine) register(spec model.Dataset, refOf *job) (*dataset, error) {
	d := &dataset{Dataset: spec, refOf: refOf, uses: map[model.JobID]*use{}}
	return d, e.call(func() error {
		if e.datasetOf[d.ID] = d; refOf == nil {
			e.datasets[d.Name] = d
		}
		e.applyQuota(d.Owner)
		e.policy.AddDataset(policy.Dataset{ID: d.ID, Account: d.Owner, Resident: refOf != nil})
		e.policy.Pin(d.ID, d.Limits)
		return nil
	})
}

// list finds a dataset's files in the background: all over again, or else any that are left to find.
// The caller holds e.admin.
func (e *Engine) list(d *dataset, again bool) error {
	spec := d.Dataset
	spec.DatasetSpec = e.withoutPasswords(spec)
	if err := e.catalog.Begin(e.ctx, spec, again); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(e.ctx)
	l := &lister{cancel: cancel, done: make(chan struct{})}
	e.post(func() { d.lister, d.fault = l, nil })
	e.helpers.Go(func() {
		defer close(l.done)
		defer cancel()
		err := e.catalog.List(ctx, spec, e.pool.Browser(spec.Owner), func(files int64) { e.post(func() { d.files = files }) })
		stopped := ctx.Err() != nil
		e.post(func() {
			if d.lister, d.fault, d.listed = nil, err, err == nil; !stopped && d.refOf == nil {
				e.announce(Event{Kind: DatasetListed, Owner: d.Owner, Name: d.Name, Cause: causeOf(err)})
			}
		})
	})
	return nil
}

// relist lists a dataset for a job that is starting, unless that has been done or is under way.
func (e *Engine) relist(d *dataset, again bool) error {
	var needless bool
	if err := e.call(func() error { needless = d.lister != nil || d.listed; return nil }); err != nil || needless {
		return err
	}
	return e.list(d, again)
}

func causeOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// withoutPasswords hands a dataset's passwords to the pool, so that they are not copied into every file's URL.
func (e *Engine) withoutPasswords(d model.Dataset) model.DatasetSpec {
	strip := func(text string) string { return e.keepPassword(d.Owner, text) }
	d.Sources, d.Lists, d.Base, d.Checksums = slices.Clone(d.Sources), slices.Clone(d.Lists), strip(d.Base), strip(d.Checksums)
	for _, texts := range [][]string{d.Sources, d.Lists} {
		for i, text := range texts {
			texts[i] = strip(text)
		}
	}
	return d.DatasetSpec
}

func (e *Engine) keepPassword(account, text string) string {
	bare := model.URL(text).WithoutPassword()
	if u, err := catalog.Locate(text, ""); err == nil && string(bare) != text {
		e.pool.KeepPassword(account, u)
		return string(bare)
	}
	return text
}

func (e *Engine) findDataset(name string) (d *dataset, err error) {
	err = e.call(func() error {
		if d = e.datasets[name]; d == nil {
			return model.Mark(model.ErrNotFound, fmt.Errorf("there is no dataset %q", name))
		}
		return nil
	})
	return d, err
}

// Dataset returns a dataset as it was registered, passwords included.
func (e *Engine) Dataset(name string) (spec model.Dataset, err error) {
	d, err := e.findDataset(name)
	if err == nil {
		err = e.call(func() error { spec = d.Dataset; return nil })
	}
	return spec, err
}

// SetLimits pins each of a dataset's limits that is not zero, and frees the other.
func (e *Engine) SetLimits(ctx context.Context, name string, limits model.Limits) error {
	e.admin.Lock()
	defer e.admin.Unlock()
	d, err := e.findDataset(name)
	if err != nil {
		return err
	}
	spec := d.Dataset
	spec.Limits = limits
	if err := e.checkLimits(limits); err != nil {
		return err
	}
	if _, err := e.store.SaveDataset(ctx, spec); err != nil {
		return err
	}
	return e.call(func() error {
		d.Limits = limits
		e.policy.Pin(d.ID, limits)
		e.announce(Event{Kind: DatasetChanged, Owner: d.Owner, Name: name})
		return nil
	})
}

// Append adds files to a dataset. Jobs that are under way take them on; one that has ended does when it is retried.
func (e *Engine) Append(ctx context.Context, name string, files []model.File) error {
	e.admin.Lock()
	defer e.admin.Unlock()
	d, err := e.findDataset(name)
	if err != nil {
		return err
	}
	total, err := e.catalog.Append(ctx, d.Dataset, files)
	if err != nil {
		return err
	}
	return e.call(func() error {
		d.files = total
		for _, u := range d.uses {
			u.work.feeder.replan = true
		}
		e.announce(Event{Kind: DatasetChanged, Owner: d.Owner, Name: name})
		return nil
	})
}

// RemoveDataset forgets a dataset, unless a job that has not ended uses it.
func (e *Engine) RemoveDataset(ctx context.Context, name string) error {
	e.admin.Lock()
	defer e.admin.Unlock()
	d, err := e.findDataset(name)
	if err != nil {
		return err
	}
	if err := e.call(func() error {
		for _, u := range d.uses {
			return model.Mark(model.ErrConflict, fmt.Errorf("job %q uses dataset %q: cancel it first", u.work.Name, name))
		}
		return nil
	}); err != nil {
		return err
	}
	return e.forgetDataset(ctx, d)
}

func (e *Engine) forgetDataset(ctx context.Context, d *dataset) error {
	var l *lister
	if err := e.call(func() error { l = d.lister; return nil }); err != nil {
		return err
	}
	if l != nil {
		l.cancel()
		<-l.done
	}
	if err := e.store.DeleteDataset(context.WithoutCancel(ctx), d.ID); err != nil {
		return err
	}
	e.catalog.Forget(d.ID)
	return e.call(func() error {
		e.policy.RemoveDataset(d.ID)
		e.pool.Forget(d.ID)
		if delete(e.datasetOf, d.ID); d.refOf == nil {
			delete(e.datasets, d.Name)
			e.announce(Event{Kind: DatasetRemoved, Owner: d.Owner, Name: d.Name})
		}
		return nil
	})
}
