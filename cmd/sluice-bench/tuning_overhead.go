package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune"
	"github.com/sluice/sluice/store"
)

func init() { commands = append(commands, newTunerCommand) }

func newTunerCommand() *cobra.Command {
	var datasets, seconds int
	cmd := &cobra.Command{
		Use:   "tuner",
		Short: "Measure the CPU that sensing, storing, forecasting and tuning take, alone in a process",
		Long: `Measure the CPU that sensing, storing, forecasting and tuning take, alone in a process.
The sensors and the database are real. The site is made up, with rates that never
settle, so that the search runs as often as it may.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return timeTuner(cmd.Context(), cmd.OutOrStdout(), datasets, seconds)
		},
	}
	cmd.Flags().IntVar(&datasets, "datasets", 4, "each with one job")
	cmd.Flags().IntVar(&seconds, "seconds", 600, "how long to run")
	return cmd
}

func timeTuner(ctx context.Context, out io.Writer, datasets, seconds int) error {
	dir, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	journal, err := store.Open(ctx, filepath.Join(dir, model.JournalFile), store.Options{})
	if err != nil {
		return err
	}
	defer journal.Close()
	tuner, searches, changes := tune.New(tune.Options{Store: journal, Dir: dir}), map[*model.Search]bool{nil: true}, 0
	before, tick := cpuSoFar(), time.Tick(time.Second)
	for second := 0; second < seconds && ctx.Err() == nil; second++ {
		<-tick
		changes += len(tuner.Steer(ctx, restlessSite(datasets, float64(second))))
		searches[tuner.Status().Search] = true
	}
	err = errors.Join(tuner.Close(), ctx.Err())
	fmt.Fprintf(out, "%d datasets for %d s: %.2f%% of a core, with %d searches and %d changes of limits\n",
		datasets, seconds, 100*(cpuSoFar()-before).Seconds()/float64(seconds), len(searches)-1, changes)
	return err
}

func cpuSoFar() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // fails only on wrong arguments
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func restlessSite(datasets int, second float64) model.SiteStatus {
	const origin = "ftp://example.org"
	link := 30e6 * float64(datasets)
	site := model.SiteStatus{
		Time: time.Now(), Budget: model.Bytes(datasets) * 400e6,
		Hosts: []model.HostStatus{{Origin: origin, Received: model.Bytes(link * (second + rand.Float64()/2)), BusySeconds: second}},
	}
	for i := range datasets {
		name, demand := fmt.Sprint(i), 4e6*float64(1+i%4)*(1+math.Sin(second/20+float64(i))/2)
		site.Datasets = append(site.Datasets, model.DatasetStatus{
			ID: model.DatasetID(i), Name: name, Demand: model.Rate(demand), Slots: 2, TaskSize: 4e6, Limits: model.Limits{Lower: 1, Upper: 1},
			Lead: model.Duration(time.Second), Cover: model.DefaultCover, Hosts: []string{origin},
		})
		site.Jobs = append(site.Jobs, model.JobStatus{
			ID: model.JobID(i), Name: name, State: model.JobRunning, Slots: 2, Running: 2,
			Tasks: model.TaskCounts{Total: 1e6, Done: int64(second)}, Consumed: model.Bytes(4e6 * second), BusySeconds: 2 * second,
		})
	}
	return site
}
