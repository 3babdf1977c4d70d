package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
)

// A rehearsal lists and plans a run in a copy of the site's journal, so that
// it knows what is done already and changes nothing.
type rehearsal struct {
	dir      string
	store    *store.Store
	catalog  *catalog.Catalog
	pool     *transfer.Pool
	template *command.Template // nil unless the job runs a command

	job     model.JobID
	origins []catalog.Origin
	files   int64
	columns []string
	counts  model.TaskCounts
	// withFiles are those that every task needs.
	withFiles []model.File
}

// open makes the copy in h.dir.
func (h *rehearsal) open(ctx context.Context, site scheduler.Config, fresh bool) (err error) {
	original, copied := filepath.Join(site.Dir, model.JournalFile), filepath.Join(h.dir, model.JournalFile)
	if _, err := os.Stat(original); err == nil && !fresh {
		if err := store.Snapshot(ctx, original, copied); err != nil {
			return err
		}
	}
	if h.store, err = store.Open(ctx, copied, store.Options{}); err != nil {
		return err
	}
	h.catalog = catalog.New(h.store, os.Stdin)
	h.pool = transfer.NewPool(transfer.Config{Dialer: site.Dialer, MaxStreams: site.MaxStreams, Stall: site.Stall})
	return nil
}

func (h *rehearsal) close() {
	h.pool.Close()
	_ = h.store.Close() // the copy is thrown away
}

func (h *rehearsal) begin(ctx context.Context, spec model.DatasetSpec) (d model.Dataset, err error) {
	d.DatasetSpec = spec
	if d.ID, err = h.store.SaveDataset(ctx, d); err != nil {
		return d, err
	}
	return d, h.catalog.Begin(ctx, d, true)
}

// plan takes a source that is to be followed as it stands now.
func (h *rehearsal) plan(ctx context.Context, r request) error {
	follow := r.dataset.Follow
	r.dataset.Follow, r.dataset.Settle = false, 0
	d, err := h.begin(ctx, r.dataset)
	if err != nil {
		return err
	}
	if h.job, err = h.store.SaveJob(ctx, store.JobRecord{Job: model.Job{JobSpec: r.job}, State: model.JobRunning}); err != nil {
		return err
	}
	planning := catalog.Planning{Job: model.Job{ID: h.job, JobSpec: r.job}, Datasets: []model.Dataset{d}, Again: true,
		Progress: func(p catalog.Progress) { h.counts, h.columns = h.counts.Plus(p.Added), p.Columns }}
	if h.template != nil && r.job.Stdout != "" {
		planning.Output = h.template.Output
	}
	group, listing := errgroup.WithContext(ctx)
	group.Go(func() error { return h.catalog.List(listing, d, h.pool.Browser(""), func(n int64) { h.files = n }) })
	group.Go(func() error { return h.catalog.Plan(listing, planning) })
	if err := group.Wait(); err != nil && (!follow || !errors.Is(err, catalog.ErrNoFiles)) {
		return err
	}
	h.origins, err = h.catalog.Origins(ctx, d.ID)
	return err
}

func (h *rehearsal) listWith(ctx context.Context, source string) error {
	d, err := h.begin(ctx, model.DatasetSpec{Name: "/with", Sources: []string{source}})
	if err != nil {
		return err
	}
	if err := h.catalog.List(ctx, d, h.pool.Browser(""), func(int64) {}); err != nil {
		return err
	}
	h.withFiles, err = h.catalog.AppendWith(ctx, h.withFiles, d.ID)
	return err
}

// eachPending calls visit for the tasks that the run would do, in order.
func (h *rehearsal) eachPending(ctx context.Context, visit func(model.Task)) error {
	for after := int64(0); ; {
		tasks, more, err := h.store.PendingTasks(ctx, h.job, after, tasksAtOnce)
		for _, task := range tasks {
			visit(task)
			after = task.Position
		}
		if !more {
			return err
		}
	}
}
