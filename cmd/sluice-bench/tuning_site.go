package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/transfer/protocols"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	watchTick   = 250 * time.Millisecond
	readerSlots = 2
)

// A reader is a dataset on an FTP server of its own, and a job whose speed may change.
type reader struct {
	model.DatasetSpec
	files dataset.Spec
	link  link.Shape
	// rate is what all its slots consume, that many seconds into the experiment.
	rate func(seconds float64) float64
	// hoard keeps every file, by way of a second job that is never let run.
	hoard bool

	began time.Time
}

func (*reader) Traits() executor.Traits           { return executor.Traits{} }
func (*reader) Close(context.Context, bool) error { return nil }

// Run reads its input, and sleeps for the rest of its time.
func (r *reader) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	content, err := os.ReadFile(a.Inputs[0])
	if err != nil {
		return executor.Outcome{Result: executor.Failed, Cause: err.Error()}
	}
	seconds := float64(len(content)) * readerSlots / r.rate(time.Since(r.began).Seconds())
	select {
	case <-time.After(time.Duration(seconds * float64(time.Second))):
		return executor.Outcome{Result: executor.Succeeded}
	case <-ctx.Done():
		return executor.Outcome{Result: executor.Returned}
	}
}

// watchReaders runs the real engine, and shows see its status and its directory at each tick until see returns false.
func watchReaders(ctx context.Context, maxStreams int, readers []*reader, see func(seconds float64, s model.SiteStatus, dir string) bool) (err error) {
	dir, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	byDataset := map[string]*reader{}
	for _, r := range readers {
		server, err := ftpd.Start(dataset.New(r.files), ftpd.Options{})
		if err != nil {
			return err
		}
		defer server.Close()
		wan := link.New(r.link)
		defer wan.Close()
		address, err := wan.ForwardFTP(server.Address)
		if err != nil {
			return err
		}
		r.Sources, r.began, byDataset[r.Name] = []string{"ftp://" + address + "/"}, time.Now(), r
	}
	dialer := protocols.New(remote.Options{})
	engine, err := scheduler.Open(ctx, scheduler.Config{
		Dir: dir, MaxStreams: maxStreams, Capacity: scheduler.Capacity{Budget: 1e9, Slots: readerSlots * len(readers)},
		Dialer: func(string) remote.Dialer { return dialer },
		Executor: func(_ context.Context, j model.Job, _ executor.Site) (executor.Executor, error) {
			return byDataset[j.Datasets[0]], nil
		},
	})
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
	for tick := time.Tick(watchTick); ctx.Err() == nil && see(time.Since(readers[0].began).Seconds(), engine.Status(), dir); {
		<-tick
	}
	return ctx.Err()
}

func (r *reader) submit(ctx context.Context, engine *scheduler.Engine) error {
	if _, err := engine.AddDataset(ctx, model.Dataset{DatasetSpec: r.DatasetSpec}); err != nil {
		return err
	}
	// Any kind of work will do, since the executor is ours.
	job := model.Job{JobSpec: model.JobSpec{Name: r.Name, Datasets: []string{r.Name}, Slots: readerSlots, Lease: true}}
	_, err := engine.Submit(ctx, job, scheduler.SubmitOptions{})
	if err == nil && r.hoard {
		job.Name, job.Paused = "hoard", true
		_, err = engine.Submit(ctx, job, scheduler.SubmitOptions{})
	}
	return err
}
