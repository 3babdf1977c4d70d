package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

// An inspector is an executor that checks its inputs before and after each task, and fails some.
type inspector struct {
	t       *testing.T
	sizes   []model.Bytes
	durable bool

	mu        sync.Mutex
	random    *rand.Rand // nil once nothing is to fail
	successes map[model.TaskID]int
}

func (x *inspector) Traits() executor.Traits         { return executor.Traits{Durable: x.durable} }
func (*inspector) Close(context.Context, bool) error { return nil }

func (x *inspector) inspect(a executor.Attempt) {
	if len(a.Inputs) == 0 {
		x.t.Errorf("task %+v has no input", a.Task.TaskID)
	}
	for i, input := range a.Inputs {
		if info, err := os.Stat(input); err != nil || info.Size() != int64(a.Task.Files[i].Size) {
			x.t.Errorf("task %+v (resumed: %v) was not given %s whole: %v", a.Task.TaskID, a.Resumed, input, err)
		}
	}
}

func (x *inspector) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	x.inspect(a)
	defer x.inspect(a)
	if pause(ctx, time.Duration(a.Task.Number%5)*200*time.Millisecond) != nil {
		return executor.Outcome{Result: executor.Returned}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.random != nil && x.random.IntN(6) == 0 {
		return executor.Outcome{Result: executor.Failed, Cause: "told to fail"}
	}
	x.successes[a.Task.TaskID]++
	return executor.Outcome{Result: executor.Succeeded}
}

// A chaos makes random requests of a site, some at the same moment, between outages and restarts.
type chaos struct {
	site
	random   *rand.Rand
	network  *network
	capacity scheduler.Capacity
}

func (c *chaos) request() func() error {
	ctx, job, dataset := c.t.Context(), fmt.Sprint("j", c.random.IntN(3)), fmt.Sprint("d", c.random.IntN(2))
	spec := model.JobSpec{Name: job, Datasets: []string{dataset}, Lease: true, KeepGoing: true, Retries: c.random.IntN(2)}
	if c.random.IntN(3) == 0 {
		spec.With = map[string]string{"ref": "ftp://server.test/" + fileName(0)}
	}
	add := func() error {
		_, err := c.Datasets().Add(ctx, model.Dataset{DatasetSpec: model.DatasetSpec{Name: dataset, Sources: []string{"ftp://server.test/"}}})
		return err
	}
	submit := func() error {
		if err := add(); err != nil {
			return err
		}
		_, err := c.Jobs().Submit(ctx, model.Job{JobSpec: spec}, scheduler.SubmitOptions{})
		return err
	}
	cancel := func() error { return c.Jobs().Cancel(ctx, job) }
	retry := func() error { return c.Jobs().Retry(ctx, job) }
	requests := []func() error{
		add, submit, submit, submit, cancel, retry, retry,
		func() error { return c.Jobs().Pause(ctx, job) },
		func() error { return c.Jobs().Resume(ctx, job) },
		func() error { return errors.Join(cancel(), c.Jobs().Remove(ctx, job)) },
		func() error { return errors.Join(cancel(), c.Datasets().Remove(ctx, dataset)) },
	}
	return requests[c.random.IntN(len(requests))]
}

func (c *chaos) strike() {
	var requests sync.WaitGroup
	for range 1 + c.random.IntN(2) {
		request := c.request()
		requests.Go(func() {
			if err := request(); err != nil && !errors.Is(err, model.ErrConflict) && !errors.Is(err, model.ErrNotFound) && !errors.Is(err, model.ErrInvalid) {
				c.t.Errorf("a request ended in %v", err)
			}
		})
	}
	requests.Wait()
	if c.random.IntN(15) == 0 && len(c.Status().Hosts) > 0 {
		c.network.cut(time.Duration(c.random.IntN(8))*time.Second, c.random.IntN(2) == 0)
	}
	time.Sleep(time.Duration(c.random.IntN(4)*c.random.IntN(4)) * 100 * time.Millisecond)
	if status := c.Status(); status.Peak > status.Budget {
		c.t.Errorf("%v was reserved, of %v", status.Peak, status.Budget)
	}
}

// settle sees every job to its end, once nothing goes wrong any more.
func (c *chaos) settle(x *inspector) {
	time.Sleep(time.Minute)
	for _, job := range c.Status().Jobs {
		if job.State == model.JobPaused {
			_ = c.Jobs().Resume(c.t.Context(), job.Name) // it may just have ended
		}
		if err := c.Jobs().Retry(c.t.Context(), job.Name); errors.Is(err, model.ErrInvalid) || errors.Is(err, model.ErrConflict) {
			continue // its dataset has been removed
		}
		want := int64(len(x.sizes))
		if ended := c.finish(job.Name, model.JobDone); ended.Tasks != (model.TaskCounts{Total: want, Done: want}) {
			c.t.Errorf("job %s ended with %+v", job.Name, ended.Tasks)
		}
		x.mu.Lock()
		for number := range want {
			if n := x.successes[model.TaskID{Job: job.ID, Number: number + 1}]; n != 1 {
				c.t.Errorf("task %d of %s succeeded %d times", number+1, job.Name, n)
			}
		}
		x.mu.Unlock()
	}
	time.Sleep(time.Second)
}

func TestPromisesHoldThroughRandomRequestsOutagesAndRestarts(t *testing.T) {
	for seed := range uint64(testbed.Rounds(4, 40)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				c := &chaos{
					random: rand.New(rand.NewPCG(seed, 1)), network: wideArea(lognormal(16, 30e3, 0.5, seed)),
					capacity: scheduler.Capacity{Budget: 400e3, Slots: 3},
				}
				x := &inspector{
					t: t, sizes: c.network.sizes, durable: seed%2 == 1,
					random: rand.New(rand.NewPCG(seed, 2)), successes: map[model.TaskID]int{},
				}
				for range 4 {
					c.site = openSite(t, dir, c.capacity, c.network, x)
					for range 15 {
						c.strike()
					}
					must(t, c.Close())
				}
				x.random = nil
				c.site = openSite(t, dir, c.capacity, c.network, x)
				c.settle(x)
				if used, left := c.Status().Used, stagedFiles(t, dir); used != 0 || len(left) > 0 {
					t.Errorf("%v is still reserved, and %v still staged", used, left)
				}
			})
		})
	}
}
