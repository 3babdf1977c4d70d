package scheduler_test

import (
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/transfer/remote"
)

// A load is work for a site: that many jobs, each with a dataset of that many files, spread over that many hosts.
type load struct {
	jobs, files, hosts int
	budget             model.Bytes
}

// BenchmarkTenTimesTheWork reports how many times more CPU the engine uses for ten times the
// tasks, jobs or hosts. The tasks do nothing and the network is in memory, so all of it is the engine's own.
func BenchmarkTenTimesTheWork(b *testing.B) {
	for _, c := range []struct {
		name         string
		small, large load
	}{
		{"tasks", load{1, 2000, 1, 1e9}, load{1, 20000, 1, 1e9}},
		{"jobs", load{100, 10, 1, 1e9}, load{1000, 10, 1, 1e9}},
		{"jobs short of space", load{100, 10, 1, 500e3}, load{1000, 10, 1, 500e3}},
		{"hosts", load{1, 1000, 100, 1e9}, load{1, 10000, 1000, 1e9}},
	} {
		b.Run(c.name, func(b *testing.B) {
			var small, large time.Duration
			for b.Loop() {
				small += cpuFor(b, c.small)
				large += cpuFor(b, c.large)
			}
			b.ReportMetric(large.Seconds()/float64(b.N), "cpu-s")
			b.ReportMetric(float64(large)/float64(small), "times")
		})
	}
}

func cpuUsed(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// cpuFor submits all the jobs of a load before any task may end, and runs them to their ends.
func cpuFor(b *testing.B, l load) time.Duration {
	ctx, before := b.Context(), cpuUsed(b)
	n := &network{linkRate: 1e15, streamRate: 1e15, rtt: time.Nanosecond, sizes: lognormal(l.files, 100, 0, 1)}
	submitted := make(chan struct{})
	x := function(func(context.Context, executor.Attempt) error {
		<-submitted
		return nil
	})
	e, err := scheduler.Open(ctx, scheduler.Config{
		Dir:      b.TempDir(),
		Capacity: scheduler.Capacity{Budget: l.budget, Slots: 8},
		Dialer:   func(string) remote.Dialer { return n },
		Executor: func(context.Context, model.Job, executor.Site) (executor.Executor, error) { return x, nil },
	})
	must(b, err)
	files := make([]model.File, l.files)
	for i := range files {
		url := model.URL(fmt.Sprintf("http://host%d.test/%s", i%l.hosts, fileName(i)))
		files[i] = model.File{URLs: []model.URL{url}, Size: n.sizes[i]}
	}
	for i := range l.jobs {
		name := fmt.Sprint("j", i)
		_, err := e.Datasets().Add(ctx, model.Dataset{DatasetSpec: model.DatasetSpec{Name: name}})
		must(b, err)
		must(b, e.Datasets().Append(ctx, name, files))
		job := model.Job{JobSpec: model.JobSpec{Name: name, Datasets: []string{name}, Lease: true}}
		_, err = e.Jobs().Submit(ctx, job, scheduler.SubmitOptions{})
		must(b, err)
	}
	close(submitted)
	for i := range l.jobs {
		name := fmt.Sprint("j", i)
		must(b, e.Jobs().Wait(ctx, name))
		if job, err := e.Jobs().Status(name); job.Tasks.Done != int64(l.files) {
			b.Fatalf("job %s ended as %+v (%v)", name, job, err)
		}
	}
	must(b, e.Close())
	return cpuUsed(b) - before
}
