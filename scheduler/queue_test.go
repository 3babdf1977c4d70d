package scheduler_test

import (
	"context"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/transfer/remote"
)

// A queue makes each attempt wait before it runs, as a batch system does.
type queue struct {
	sleeper
	wait time.Duration
}

func (*queue) Traits() executor.Traits { return executor.Traits{OwnSlots: 10} }

func (q *queue) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	a.Waiting("queued")
	if pause(ctx, q.wait) != nil {
		return executor.Outcome{Result: executor.Returned}
	}
	a.Waiting("")
	return q.sleeper.Run(ctx, a)
}

func TestTimeInAQueueIsPartOfThePace(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		n, q := wideArea(lognormal(200, 50e3, 0, 9)), &queue{wait: 58 * time.Second}
		q.fixed = 2 * time.Second
		e, err := scheduler.Open(t.Context(), scheduler.Config{
			Dir: t.TempDir(), Capacity: scheduler.Capacity{Budget: 1e12},
			Dialer:   func(string) remote.Dialer { return n },
			Executor: func(context.Context, model.Job, executor.Site) (executor.Executor, error) { return q, nil },
		})
		must(t, err)
		defer e.Close()
		s := site{e, t}
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
		job := s.finish("j", model.JobDone)
		// The two seconds of work alone would call for 300 files of cover; with the queue, ten tasks hold ten and need ten.
		if status := s.Status(); status.Peak > 2*20*60e3 {
			t.Errorf("stock reached %v", status.Peak)
		}
		if job.StarvedSeconds > job.BusySeconds/100 || job.QueuedSeconds != 200*58 {
			t.Errorf("slots were idle for %.0f s, and queued for %.0f s of %.0f", job.StarvedSeconds, job.QueuedSeconds, job.BusySeconds)
		}
	})
}
