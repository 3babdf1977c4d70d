package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/eta"
	"github.com/sluice/sluice/internal/history"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune"
	"github.com/sluice/sluice/store"
)

func newTunerCommand() *cobra.Command {
	var datasets, seconds, runs int
	cmd := &cobra.Command{
		Use:   "tuner",
		Short: "Measure the CPU that sensing, storing, forecasting and tuning take, alone in a process",
		Long: `Measure the CPU that sensing, storing, forecasting and tuning take, alone in a process.
The sensors and the database are real. The site is made up, with short space, rates
that never settle and hosts that keep failing, so that the search runs as often as it may.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			results := newTable("Sensing, storing, forecasting and tuning for %d s", seconds)
			for range runs {
				if err := timeTuner(cmd.Context(), results, datasets, seconds); err != nil {
					return err
				}
			}
			results.print(cmd.OutOrStdout())
			return nil
		},
	}
	cmd.Flags().IntVar(&datasets, "datasets", 4, "each with one job")
	cmd.Flags().IntVar(&seconds, "seconds", 600, "how long to run")
	cmd.Flags().IntVar(&runs, "runs", 1, runsUsage)
	return cmd
}

func timeTuner(ctx context.Context, results *table, datasets, seconds int) error {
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
	records := history.New(journal)
	tuner := tune.New(tune.Options{History: records, Dir: dir})
	estimator := eta.New()
	site := newRestlessSite(datasets)

	var searches, changes int
	var lastSearch *model.Search
	before := cpuSoFar()
	tick := time.Tick(time.Second)
	for second := 0; second < seconds && ctx.Err() == nil; second++ {
		<-tick
		status := site.at(second)
		estimator.Observe(status)
		changes += len(tuner.Steer(ctx, status))
		if search := tuner.Status().Search; search != lastSearch {
			lastSearch = search
			searches++
		}
	}
	tuner.Close()
	err = errors.Join(records.Close(), ctx.Err())
	row := fmt.Sprint(datasets, " datasets")
	results.add(row, column{"% of a core", "%.2f"}, 100*(cpuSoFar()-before).Seconds()/float64(seconds))
	results.add(row, column{"Searches", "%.0f"}, float64(searches))
	results.add(row, column{"Changes of limits", "%.0f"}, float64(changes))
	return err
}

func cpuSoFar() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // It fails only on wrong arguments.
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// A restlessSite has a host for each dataset. Demand never settles, and every other host keeps going down.
type restlessSite struct{ hosts []model.HostStatus }

func newRestlessSite(datasets int) *restlessSite {
	s := new(restlessSite)
	for i := range datasets {
		s.hosts = append(s.hosts, model.HostStatus{Origin: fmt.Sprintf("ftp://%d.example.org", i)})
	}
	return s
}

// at must be called for each second in turn.
func (s *restlessSite) at(second int) model.SiteStatus {
	status := model.SiteStatus{Time: time.Now(), Budget: model.Bytes(len(s.hosts)) * 300e6}
	for i := range s.hosts {
		host := &s.hosts[i]
		host.BusySeconds++
		if down := i%2 == 0 && (second+7*i)%120 >= 100; !down {
			host.Received += model.Bytes(30e6 * (1 + rand.Float64()))
		}
		name := fmt.Sprint(i)
		demand := 4e6 * float64(1+i%4) * (1 + math.Sin(float64(second)/20+float64(i))/2)
		status.Datasets = append(status.Datasets, model.DatasetStatus{
			ID:       model.DatasetID(i),
			Name:     name,
			Demand:   model.Rate(demand),
			Slots:    2,
			TaskSize: 4e6,
			Limits:   model.Limits{Lower: 1, Upper: 1},
			Lead:     model.Duration(time.Second),
			Cover:    model.DefaultCover,
			Hosts:    []string{host.Origin},
		})
		status.Jobs = append(status.Jobs, model.JobStatus{
			ID:          model.JobID(i),
			Name:        name,
			State:       model.JobRunning,
			Slots:       2,
			Running:     2,
			Tasks:       model.TaskCounts{Total: 1e6, Done: int64(second)},
			Consumed:    model.Bytes(4e6 * second),
			BusySeconds: float64(2 * second),
		})
	}
	status.Hosts = slices.Clone(s.hosts)
	return status
}
