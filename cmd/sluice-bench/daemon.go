package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/model"
)

// A siteBench measures a daemon that has a leasing job on each of many datasets.
type siteBench struct {
	*daemon
	datasets, files int
	span            time.Duration
	results         *table
}

func newDaemonCommand() *cobra.Command {
	var b siteBench
	var common bench
	var sizes []int
	cmd := &cobra.Command{
		Use:   "daemon",
		Short: "Time the daemon's restart, REST calls and dashboard, on a small site and a large one",
	}
	common.attach(cmd)
	setRun(cmd, func(ctx context.Context, t testing.TB) {
		b.results = newTable("Each dataset has %d files and a leasing job", b.files)
		for range common.runs {
			for _, size := range sizes {
				b.datasets = size
				must(t, withDaemon(ctx, common.sluice, func(d *daemon) error {
					b.daemon = d
					return b.run(ctx)
				}))
			}
		}
		b.results.print(common.out)
	})
	flags := cmd.Flags()
	flags.IntSliceVar(&sizes, "datasets", []int{20, 200}, "how many datasets each site has, each with a job")
	flags.IntVar(&b.files, "files", 5000, "files in each dataset")
	flags.DurationVar(&b.span, "span", 6*time.Second, "how long to watch the busy site; the idle one gets half")
	return cmd
}

// record adds a result to the column for this size of site.
func (b *siteBench) record(row string, value float64) {
	b.results.add(row, column{fmt.Sprint(b.datasets, " datasets"), "%.1f"}, value)
}

func datasetName(i int) string { return fmt.Sprintf("d%04d", i) }

// serveFiles uses HTTP, because an FTP server this busy would spend a core on finding free ports.
func serveFiles(spec dataset.Spec) *httptest.Server {
	return httptest.NewServer(http.FileServerFS(dataset.New(spec)))
}

func (b *siteBench) run(ctx context.Context) error {
	server := serveFiles(dataset.Spec{Files: b.files, Size: 250e3, Spread: 0.3, Seed: 1})
	defer server.Close()
	if err := b.fill(ctx, server.URL+"/"); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{b.restart, b.idle, b.status, b.requests, b.pages} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	b.record("Memory, MB", megabytes(b.memory()))
	return nil
}

func (b *siteBench) fill(ctx context.Context, source string) error {
	began := time.Now()
	for i := range b.datasets {
		if err := b.add(ctx, model.DatasetSpec{Name: datasetName(i), Sources: []string{source}}, 1); err != nil {
			return err
		}
	}
	site, settled, err := b.awaitIdle(ctx)
	if err != nil {
		return err
	}
	var tasks int64
	for _, job := range site.Jobs {
		tasks += job.Tasks.Total
	}
	if tasks != int64(b.datasets*b.files) {
		return fmt.Errorf("%d files gave %d tasks", b.datasets*b.files, tasks)
	}
	b.record("Listing and planning every file, s", settled.Sub(began).Seconds())
	return nil
}

func (b *siteBench) restart(ctx context.Context) error {
	b.kill()
	began := time.Now()
	err := b.start(ctx)
	b.record("From a start after a kill to the first status, ms", milliseconds(time.Since(began)))
	return err
}

func (b *siteBench) idle(ctx context.Context) error {
	if _, _, err := b.awaitIdle(ctx); err != nil {
		return err
	}
	percent, err := b.process.PercentWithContext(ctx, b.span/2)
	b.record("Idle, % of a core", percent)
	return err
}
