package scheduler_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/transfer/remote"
)

// openWithStuckJob opens a site on which the executor of the job "stuck" cannot be made until ready is closed.
func openWithStuckJob(t *testing.T, dir string, ready <-chan struct{}) site {
	t.Helper()
	n := wideArea([]model.Bytes{10, 20})
	e, err := scheduler.Open(t.Context(), scheduler.Config{
		Dir:      dir,
		Capacity: smallSite,
		Dialer:   func(string) remote.Dialer { return n },
		Executor: func(ctx context.Context, j model.Job, _ executor.Site) (executor.Executor, error) {
			if j.Name == "stuck" {
				select {
				case <-ready:
				case <-ctx.Done():
					return nil, ctx.Err()
				}
			}
			return &sleeper{}, nil
		},
	})
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	must(t, e.Restore(t.Context()))
	return site{e, t}
}

func TestAJobThatIsSlowToStartHoldsUpNoRequestAndCanBeCancelled(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		s, began := openWithStuckJob(t, t.TempDir(), nil), time.Now()
		s.addDataset("d")
		var submitting sync.WaitGroup
		submitting.Go(func() {
			job := model.Job{JobSpec: model.JobSpec{Name: "stuck", Datasets: []string{"d"}, Lease: true}}
			if _, err := s.Jobs().Submit(t.Context(), job, scheduler.SubmitOptions{}); err != nil {
				t.Errorf("the submission ended in %v", err)
			}
		})
		synctest.Wait()

		s.submit(model.JobSpec{Name: "other", Datasets: []string{"d"}})
		s.finish("other", model.JobDone)
		must(t, s.Jobs().Cancel(t.Context(), "stuck"))
		submitting.Wait()
		s.finish("stuck", model.JobCancelled)
		if took := time.Since(began); took > 2*time.Second {
			t.Errorf("all that took %v on the test's clock", took)
		}
	})
}

func TestAJobThatIsSlowToStartHoldsUpNeitherCloseNorRestore(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		dir, ready := t.TempDir(), make(chan struct{})
		s := openWithStuckJob(t, dir, ready)
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "stuck", Datasets: []string{"d"}})
		must(t, s.Close())

		s = openWithStuckJob(t, dir, ready)
		if job, err := s.Jobs().Status("stuck"); job.State != model.JobRunning || job.Reason == "" {
			t.Errorf("after the restart the job is %+v (%v)", job, err)
		}
		close(ready)
		s.finish("stuck", model.JobDone)
	})
}

func TestAStoredJobIsCancelledAndRemovedWithoutTouchingAnother(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		dir, n := t.TempDir(), wideArea([]model.Bytes{1000})
		open := func() site {
			return openEmptySite(t, dir, smallSite, n, func(model.Job) (executor.Executor, error) { return &batchSystem{stuck: true}, nil })
		}
		s := open()
		s.run(model.JobSpec{Name: "a"}, "ftp://server.test/")
		s.run(model.JobSpec{Name: "b"}, "ftp://server.test/")
		time.Sleep(5 * time.Second)
		must(t, s.Close())

		s = open()
		if err := s.Jobs().Remove(t.Context(), "a"); !errors.Is(err, model.ErrConflict) {
			t.Errorf("removing a job with tasks in a batch system gave %v", err)
		}
		must(t, s.Jobs().Cancel(t.Context(), "a"))
		must(t, s.Jobs().Remove(t.Context(), "a"))
		must(t, s.Datasets().Remove(t.Context(), "a"))
		jobs, err := s.Records().Jobs(t.Context())
		must(t, errors.Join(err, s.Close()))
		if staged := stagedFiles(t, dir); len(jobs) != 1 || len(staged) != 1 || n.withdrawals.Load() != 1 {
			t.Errorf("%d jobs and the files %q are left, after %d withdrawals", len(jobs), staged, n.withdrawals.Load())
		}
	})
}
