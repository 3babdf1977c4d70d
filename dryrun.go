package sluice

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/internal/executor/pipeline"
	"github.com/sluice/sluice/internal/validate"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
)

// DryRun lists a request's sources and says what running it on the site would do. It refuses
// what a run would. It works on a copy of the journal, so the site may be in use and is not changed.
func DryRun(ctx context.Context, options Options, r Request) (plan *Plan, err error) {
	dir, err := os.MkdirTemp("", "sluice-dry-run-")
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, os.RemoveAll(dir)) }()
	site := newSite(options)
	options = site.options
	disk, err := nearestDisk(options.Dir)
	if err != nil {
		return nil, err
	}
	d := &dryRun{plan: &Plan{Budget: cmp.Or(options.Budget, disk.Free/2)}}
	if d.store, err = copyJournal(ctx, options.Dir, dir, r.Fresh); err != nil {
		return nil, err
	}
	defer d.store.Close()
	d.catalog = catalog.New(d.store, options.Stdin)
	d.pool = transfer.NewPool(transfer.Config{Dialer: options.Server.Dialer, MaxStreams: options.MaxStreams, Stall: options.Stall})
	defer d.pool.Close()

	if r, err = r.Resolve(); err != nil {
		return nil, err
	}
	stored, err := storedRuns(ctx, d.store)
	if err != nil {
		return nil, err
	}
	site.dialer.trust(r.dataLocations())
	r = r.continuing(stored)
	d.builder = planBuilder{plan: d.plan, job: r.Job, scratch: dir, block: disk.Block}
	if err := d.list(ctx, r); err != nil {
		return nil, model.Mark(model.ErrInvalid, err)
	}
	return d.plan, d.readTasks(ctx)
}

type dryRun struct {
	store   *store.Store
	catalog *catalog.Catalog
	pool    *transfer.Pool
	job     model.JobID
	plan    *Plan
	builder planBuilder
}

func copyJournal(ctx context.Context, from, to string, empty bool) (*store.Store, error) {
	original := filepath.Join(from, model.JournalFile)
	copied := filepath.Join(to, model.JournalFile)
	if _, err := os.Stat(original); err == nil && !empty {
		if err := store.Snapshot(ctx, original, copied); err != nil {
			return nil, err
		}
	}
	return store.Open(ctx, copied, store.Options{})
}

// nearestDisk is the disk that dir is on, or would be created on.
func nearestDisk(dir string) (cleanup.Disk, error) {
	disk, err := cleanup.DiskAt(dir)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		return nearestDisk(parent)
	}
	return disk, err
}

func (d *dryRun) check(ctx context.Context, r Request) (err error) {
	if err := validate.Dataset(r.Dataset, d.plan.Budget); err != nil {
		return err
	}
	if err := validate.Job(r.Job, []Dataset{r.Dataset}, d.plan.Budget); err != nil {
		return err
	}
	switch {
	case r.Job.Lease:
		return nil
	case r.Job.Pipeline != nil:
		application, err := applicationOf(ctx, r.Job, r.Pipeline.Application, d.pool.Browser("").Read)
		if err != nil {
			return err
		}
		return pipeline.Check(application, r.Job)
	}
	if d.builder.template, err = command.Parse(r.Job); err != nil || r.Job.Remote() {
		return err
	}
	_, err = local.FindProgram(d.builder.template.Program(), r.Job.WorkDir)
	return err
}

func (d *dryRun) list(ctx context.Context, r Request) error {
	if err := d.check(ctx, r); err != nil {
		return err
	}
	var shared []model.File
	for _, source := range r.Job.With {
		with, err := d.begin(ctx, Dataset{Name: "/with", Sources: []string{source}})
		if err != nil {
			return err
		}
		if err := d.catalog.List(ctx, with, d.pool.Browser(""), func(int64) {}); err != nil {
			return err
		}
		if shared, err = d.catalog.AppendWith(ctx, shared, with.ID); err != nil {
			return err
		}
	}
	d.builder.addShared(shared)
	if err := d.planTasks(ctx, r); err != nil || d.builder.template == nil {
		return err
	}
	return d.builder.template.Check(d.plan.Columns)
}

func (d *dryRun) begin(ctx context.Context, spec Dataset) (dataset model.Dataset, err error) {
	dataset.DatasetSpec = spec
	if dataset.ID, err = d.store.SaveDataset(ctx, dataset); err != nil {
		return dataset, err
	}
	return dataset, d.catalog.Begin(ctx, dataset, true)
}

// planTasks takes a source that is to be followed as it stands now.
func (d *dryRun) planTasks(ctx context.Context, r Request) error {
	follow := r.Dataset.Follow
	r.Dataset.Follow = false
	r.Dataset.Settle = 0
	dataset, err := d.begin(ctx, r.Dataset)
	if err != nil {
		return err
	}
	d.job, err = d.store.SaveJob(ctx, store.JobRecord{Job: model.Job{JobSpec: r.Job}, State: model.JobRunning})
	if err != nil {
		return err
	}
	planning := catalog.Planning{Job: model.Job{ID: d.job, JobSpec: r.Job}, Datasets: []model.Dataset{dataset}, Again: true}
	planning.Progress = func(p catalog.Progress) {
		d.plan.Tasks = d.plan.Tasks.Plus(p.Added)
		d.plan.Columns = p.Columns
	}
	if d.builder.template != nil && r.Job.Stdout != "" {
		planning.Output = d.builder.template.Output
	}
	group, listing := errgroup.WithContext(ctx)
	group.Go(func() error {
		return d.catalog.List(listing, dataset, d.pool.Browser(""), func(n int64) { d.plan.Files = n })
	})
	group.Go(func() error { return d.catalog.Plan(listing, planning) })
	if err := group.Wait(); err != nil && (!follow || !errors.Is(err, catalog.ErrNoFiles)) {
		return err
	}
	d.plan.Origins, err = d.catalog.Origins(ctx, dataset.ID)
	return err
}

func (d *dryRun) readTasks(ctx context.Context) error {
	var after int64
	for more := true; more; {
		var tasks []model.Task
		var err error
		if tasks, more, err = d.store.PendingTasks(ctx, d.job, after, tasksPerRead); err != nil {
			return err
		}
		for _, task := range tasks {
			d.builder.addTask(task)
			after = task.Position
		}
	}
	rejected, err := d.store.Tasks(ctx, d.job, model.TaskFailed, 0, rejectionsShown)
	for _, task := range rejected {
		d.plan.Rejected = append(d.plan.Rejected, task.Cause)
	}
	d.plan.WouldFail += d.plan.Tasks.Failed
	return err
}
