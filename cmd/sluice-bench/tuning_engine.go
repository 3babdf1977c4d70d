package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/transfer/protocols"
	"github.com/sluice/sluice/transfer/remote"
)

const watchInterval = 250 * time.Millisecond

// A reader is a dataset, and a job that reads it at a set rate without using the CPU.
type reader struct {
	model.DatasetSpec
	slots int
	// rate is what all its slots consume, that many seconds into the experiment.
	rate func(seconds float64) float64
	// keepFiles stops files from being deleted, by way of a second job that stays paused.
	keepFiles bool

	began time.Time
}

func constantRate(rate float64) func(float64) float64 { return func(float64) float64 { return rate } }

func (*reader) Traits() executor.Traits           { return executor.Traits{} }
func (*reader) Close(context.Context, bool) error { return nil }

// Run reads its input, and sleeps for the rest of its time.
func (r *reader) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	content, err := os.ReadFile(a.Inputs[0])
	if err != nil {
		return executor.Outcome{Result: executor.Failed, Cause: err.Error()}
	}
	seconds := float64(len(content)*r.slots) / r.rate(time.Since(r.began).Seconds())
	select {
	case <-time.After(time.Duration(seconds * float64(time.Second))):
		return executor.Outcome{Result: executor.Succeeded}
	case <-ctx.Done():
		return executor.Outcome{Result: executor.Returned}
	}
}

func (r *reader) submit(ctx context.Context, engine *scheduler.Engine) error {
	if _, err := engine.Datasets().Add(ctx, model.Dataset{DatasetSpec: r.DatasetSpec}); err != nil {
		return err
	}
	// Any kind of work will do, since the executor is ours.
	job := model.Job{JobSpec: model.JobSpec{Name: r.Name, Datasets: []string{r.Name}, Slots: r.slots, Lease: true}}
	_, err := engine.Jobs().Submit(ctx, job, scheduler.SubmitOptions{})
	if err != nil || !r.keepFiles {
		return err
	}
	job.Name = "keeper"
	job.Paused = true
	_, err = engine.Jobs().Submit(ctx, job, scheduler.SubmitOptions{})
	return err
}

// A watcher is shown a site's status and directory at each tick, until it returns false.
type watcher func(seconds float64, status model.SiteStatus, dir string) (more bool)

// runReaders runs the real engine in a temporary directory, with a slot for each of the readers' slots.
func runReaders(ctx context.Context, config scheduler.Config, readers []*reader, watch watcher) (err error) {
	config.Dir, err = os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(config.Dir)

	began := time.Now()
	byDataset := map[string]*reader{}
	for _, r := range readers {
		r.began = began
		byDataset[r.Name] = r
		config.Slots += r.slots
	}
	dialer := protocols.New(remote.Options{})
	config.Dialer = func(string) remote.Dialer { return dialer }
	config.Executor = func(_ context.Context, j model.Job, _ executor.Site) (executor.Executor, error) {
		return byDataset[j.Datasets[0]], nil
	}
	engine, err := scheduler.Open(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close()) }()
	if err := engine.Restore(ctx); err != nil {
		return err
	}
	for _, r := range readers {
		if err := r.submit(ctx, engine); err != nil {
			return err
		}
	}
	tick := time.Tick(watchInterval)
	for ctx.Err() == nil && watch(time.Since(began).Seconds(), engine.Status(), config.Dir) {
		<-tick
	}
	return ctx.Err()
}
