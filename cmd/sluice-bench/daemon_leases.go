package main

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// stagedFiles are few enough to stay on disk from one epoch to the next.
const stagedFiles = 50

// A leaseCase is a new daemon whose jobs' workers report success at once.
type leaseCase struct{ datasets, files, epochs, workers int }

func newLeasesCommand() *cobra.Command {
	var b bench
	var tasks int
	var sizes []int
	cmd := &cobra.Command{
		Use:   "leases",
		Short: "Time leases on staged files, and the daemon's cost for each file as datasets grow in number",
	}
	b.attach(cmd)
	setRun(cmd, func(ctx context.Context, t testing.TB) {
		cases := []leaseCase{
			{datasets: 1, files: stagedFiles, epochs: max(1, tasks/stagedFiles/10), workers: 1},
			{datasets: 1, files: stagedFiles, epochs: max(1, tasks/stagedFiles), workers: 64},
		}
		for _, n := range sizes {
			cases = append(cases, leaseCase{datasets: n, files: max(1, tasks/n), epochs: 1, workers: max(200, n)})
		}
		results := newTable("Workers that report success at once")
		for range b.runs {
			for _, c := range cases {
				must(t, withDaemon(ctx, b.sluice, func(d *daemon) error { return c.run(ctx, d, results) }))
			}
		}
		results.print(b.out)
	})
	flags := cmd.Flags()
	flags.IntVar(&tasks, "tasks", 30_000, "tasks in each case; a lone worker gets a tenth")
	flags.IntSliceVar(&sizes, "datasets", []int{20, 200}, "how many datasets to spread the files over")
	return cmd
}

// run measures the time from the first request to the end of the last job.
func (c leaseCase) run(ctx context.Context, d *daemon, results *table) error {
	server := serveFiles(dataset.Spec{Files: c.files, Size: 1000, Seed: 2})
	defer server.Close()
	spec := model.DatasetSpec{Sources: []string{server.URL + "/"}}
	if c.epochs > 1 {
		spec.Limits = model.Limits{Lower: 1e9, Upper: 1e9}
	}
	idle, err := d.cpu()
	if err != nil {
		return err
	}
	began := time.Now()
	for i := range c.datasets {
		spec.Name = datasetName(i)
		if err := d.add(ctx, spec, c.epochs); err != nil {
			return err
		}
	}
	var workers errgroup.Group
	for i := range c.workers {
		workers.Go(func() error { return d.workUntilDone(ctx, datasetName(i%c.datasets)) })
	}
	failed := workers.Wait()
	took := time.Since(began)
	spent, err := d.cpu()
	if err := errors.Join(failed, err); err != nil {
		return err
	}
	row := fmt.Sprintf("%d datasets of %d files, %d epochs, %d workers", c.datasets, c.files, c.epochs, c.workers)
	d.addTaskCosts(results, row, c.datasets*c.files*c.epochs, took, spent-idle)
	return nil
}

func (d *daemon) workUntilDone(ctx context.Context, job string) error {
	succeed := func(context.Context, api.Lease) api.Report { return api.Report{Result: api.Succeeded} }
	state, err := d.Work(ctx, job, api.LeaseRequest{}, succeed)
	if err == nil && state != model.JobDone {
		err = fmt.Errorf("job %s ended as %s", job, state)
	}
	return err
}
