package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/model"
)

func init() { commands = append(commands, newDaemonCommand, newLeasesCommand) }

// A siteBench measures a daemon that has a leasing job on each of many datasets.
type siteBench struct {
	*daemon
	datasets, files int
	span            time.Duration
}

func newDaemonCommand() *cobra.Command {
	var b siteBench
	var program string
	var sizes []int
	cmd := &cobra.Command{
		Use:   "daemon",
		Short: "Time the daemon's restart, REST calls and dashboard, on a small site and a large one",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, size := range sizes {
				err := withDaemon(cmd.Context(), program, func(d *daemon) error {
					b.daemon = d
					b.datasets = size
					return b.run(cmd.Context())
				})
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	addProgramFlag(flags, &program)
	flags.IntSliceVar(&sizes, "datasets", []int{20, 200}, "how many datasets each site has, each with a job")
	flags.IntVar(&b.files, "files", 5000, "files in each dataset")
	flags.DurationVar(&b.span, "span", 6*time.Second, "how long to watch the busy site; the idle one gets half")
	return cmd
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
	fmt.Printf("memory:  %v resident at most\n\n", b.memory())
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
	var tasks int64
	for _, job := range site.Jobs {
		tasks += job.Tasks.Total
	}
	fmt.Printf("site:    %d datasets and %d files listed and planned, and %v staged, in %.1f s; %v resident at most\n",
		len(site.Datasets), tasks, site.Used, settled.Sub(began).Seconds(), b.memory())
	return err
}

func (b *siteBench) restart(ctx context.Context) error {
	b.kill()
	began := time.Now()
	err := b.start(ctx)
	fmt.Printf("restart: %.2f s from the start after a kill to the first status\n", time.Since(began).Seconds())
	return err
}

func (b *siteBench) idle(ctx context.Context) error {
	if _, _, err := b.awaitIdle(ctx); err != nil {
		return err
	}
	percent, err := b.process.PercentWithContext(ctx, b.span/2)
	fmt.Printf("idle:    %.1f%% of a core\n", percent)
	return err
}
