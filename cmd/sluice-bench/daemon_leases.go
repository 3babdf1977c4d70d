package main

import (
	"context"
	"errors"
	"fmt"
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
	var program string
	var tasks int
	var sizes []int
	cmd := &cobra.Command{
		Use:   "leases",
		Short: "Time leases on staged files, and the daemon's cost for each file as datasets grow in number",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cases := []leaseCase{
				{datasets: 1, files: stagedFiles, epochs: max(1, tasks/stagedFiles/10), workers: 1},
				{datasets: 1, files: stagedFiles, epochs: max(1, tasks/stagedFiles), workers: 64},
			}
			for _, n := range sizes {
				cases = append(cases, leaseCase{datasets: n, files: max(1, tasks/n), epochs: 1, workers: 200})
			}
			fmt.Println("datasets  files each  epochs  workers  tasks a second  CPU a task  memory")
			for _, c := range cases {
				err := withDaemon(cmd.Context(), program, func(d *daemon) error { return c.run(cmd.Context(), d) })
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	addProgramFlag(flags, &program)
	flags.IntVar(&tasks, "tasks", 30_000, "tasks in each case; a lone worker gets a tenth")
	flags.IntSliceVar(&sizes, "datasets", []int{20, 200}, "how many datasets to spread the files over")
	return cmd
}

// run measures the time from the first request to the end of the last job.
func (c leaseCase) run(ctx context.Context, d *daemon) error {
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
	for i := range max(c.workers, c.datasets) {
		workers.Go(func() error { return d.workUntilDone(ctx, datasetName(i%c.datasets)) })
	}
	failed := workers.Wait()
	took := time.Since(began)
	spent, err := d.cpu()
	if err := errors.Join(failed, err); err != nil {
		return err
	}
	tasks := c.datasets * c.files * c.epochs
	fmt.Printf("%8d  %10d  %6d  %7d  %14.0f  %7d µs  %v\n", c.datasets, c.files, c.epochs, max(c.workers, c.datasets),
		float64(tasks)/took.Seconds(), (spent-idle).Microseconds()/int64(tasks), d.memory())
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
