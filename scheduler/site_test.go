package scheduler_test

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/transfer/remote"
)

// A sleeper is an executor whose tasks take time in proportion to their input.
type sleeper struct {
	rate  model.Rate
	fixed time.Duration
	fails func(executor.Attempt) bool

	mu   sync.Mutex
	runs map[model.TaskID]int
}

func (s *sleeper) cost(size model.Bytes) time.Duration {
	if s.rate == 0 {
		return s.fixed
	}
	return s.fixed + timeFor(size, s.rate)
}

func (*sleeper) Traits() executor.Traits           { return executor.Traits{} }
func (*sleeper) Close(context.Context, bool) error { return nil }

func (s *sleeper) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	var total model.Bytes
	for i, input := range a.Inputs {
		size := a.Task.Files[i].Size
		if info, err := os.Stat(input); err != nil || size >= 0 && info.Size() != int64(size) {
			return executor.Outcome{Result: executor.Failed, Cause: "its input is not whole"}
		}
		total += max(0, size)
	}
	if pause(ctx, s.cost(total)) != nil {
		return executor.Outcome{Result: executor.Returned}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fails != nil && s.fails(a) {
		return executor.Outcome{Result: executor.Failed, Cause: "told to fail"}
	}
	if s.runs == nil {
		s.runs = map[model.TaskID]int{}
	}
	s.runs[a.Task.TaskID]++
	return executor.Outcome{Result: executor.Succeeded}
}

// A site is a real engine, with its database and staging area, on a network in memory.
type site struct {
	*scheduler.Engine
	t *testing.T
}

func openSite(t *testing.T, dir string, capacity scheduler.Capacity, n *network, x executor.Executor) site {
	t.Helper()
	s := openEmptySite(t, dir, capacity, n, func(model.Job) (executor.Executor, error) { return x, nil })
	must(t, s.Restore(t.Context()))
	return s
}

// openEmptySite leaves Restore to the caller.
func openEmptySite(t *testing.T, dir string, capacity scheduler.Capacity, n *network, executorOf func(model.Job) (executor.Executor, error)) site {
	t.Helper()
	config := siteConfig(dir, capacity)
	config.Dialer = func(string) remote.Dialer { return n }
	config.Executor = func(_ context.Context, j model.Job, _ executor.Site) (executor.Executor, error) { return executorOf(j) }
	config.Withdraw = func(context.Context, executor.Site) error { n.withdrawals.Add(1); return nil }
	return openWith(t, config)
}

// siteConfig has the options of a daemon.
func siteConfig(dir string, capacity scheduler.Capacity) scheduler.Config {
	return scheduler.Config{Dir: dir, Capacity: capacity, KeepAllLogs: true, AwaitKnownHosts: true, DetachOnDrain: true, HoldUnattached: true}
}

func openWith(t *testing.T, config scheduler.Config) site {
	t.Helper()
	e, err := scheduler.Open(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return site{e, t}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s site) addDataset(name string) {
	s.t.Helper()
	_, err := s.Datasets().Add(s.t.Context(), model.Dataset{DatasetSpec: model.DatasetSpec{Name: name, Sources: []string{"ftp://server.test/"}}})
	must(s.t, err)
}

func (s site) submit(spec model.JobSpec) {
	s.t.Helper()
	spec.Lease = true // any kind of work will do, since the executor is ours
	_, err := s.Jobs().Submit(s.t.Context(), model.Job{JobSpec: spec}, scheduler.SubmitOptions{})
	must(s.t, err)
}

// run submits a job with a dataset of its own, as a command line that may be repeated does.
func (s site) run(spec model.JobSpec, source string) {
	s.t.Helper()
	dataset := model.Dataset{DatasetSpec: model.DatasetSpec{Name: spec.Name, Sources: []string{source}}}
	spec.Datasets = []string{spec.Name}
	spec.Lease = spec.Pipeline == nil && spec.Command == nil
	options := scheduler.SubmitOptions{Datasets: []model.Dataset{dataset}, Relist: true}
	_, err := s.Jobs().Submit(s.t.Context(), model.Job{JobSpec: spec}, options)
	must(s.t, err)
}

// finish waits for a job to end in a state.
func (s site) finish(name string, want model.JobState) model.JobStatus {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 3*time.Hour)
	defer cancel()
	err := s.Jobs().Wait(ctx, name)
	status, _ := s.Jobs().Status(name)
	if status.State != want {
		s.t.Fatalf("job %s is %+v (%v), want it %s", name, status, err, want)
	}
	return status
}

func lognormal(count int, mean model.Bytes, spread float64, seed uint64) (sizes []model.Bytes) {
	random := rand.New(rand.NewPCG(seed, 1))
	for range count {
		sizes = append(sizes, max(1, model.Bytes(float64(mean)*min(4, math.Exp(spread*random.NormFloat64()-spread*spread/2)))))
	}
	return sizes
}

func total(sizes []model.Bytes) (sum model.Bytes) {
	for _, size := range sizes {
		sum += size
	}
	return sum
}
