package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/transfer/remote"
)

// The site and two accounts each have a job, on either of two datasets.
var (
	chaosJobs     = []string{"j", model.FullName("ann", "j"), model.FullName("bob", "j")}
	chaosDatasets = []string{"d", model.FullName("ann", "d")}
	chaosAccounts = []string{"ann", "bob"}
)

// A chaos makes random requests of a site, some at the same moment, between outages and restarts.
type chaos struct {
	site
	dir      string
	random   *rand.Rand
	internet internet
	scores   *scorecard
	sourceOf map[string]source          // by dataset
	traitsOf map[string]executor.Traits // by job
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

func newChaos(t *testing.T, seed uint64) *chaos {
	c := &chaos{
		site:     site{t: t},
		dir:      t.TempDir(),
		random:   rand.New(rand.NewPCG(seed, 1)),
		internet: newInternet(t, seed),
		scores:   &scorecard{random: rand.New(rand.NewPCG(seed, 2)), successes: map[reading]int{}},
		traitsOf: map[string]executor.Traits{},
	}
	// The first few seeds take the sources in turn, so that a brief run meets them all.
	c.sourceOf = map[string]source{chaosDatasets[0]: sources[seed%uint64(len(sources))], chaosDatasets[1]: pick(c.random, sources...)}
	local, batch := executor.Traits{}, executor.Traits{Durable: true}
	nodes := executor.Traits{OwnSlots: 2, OnNodes: true, Unstaged: true}
	for _, job := range chaosJobs {
		c.traitsOf[job] = pick(c.random, local, local, batch, batch, nodes)
	}
	return c
}

func (c *chaos) executorOf(_ context.Context, job model.Job, _ executor.Site) (executor.Executor, error) {
	x := inspector{t: c.t, traits: c.traitsOf[job.Name], scores: c.scores}
	if c.sourceOf[job.Datasets[0]] == largeFiles && !x.traits.Unstaged {
		x.traits = executor.Traits{ReadsStreams: true}
	}
	return x, nil
}

// capacity gives the accounts random limits, within which every task can still run.
func (c *chaos) capacity() scheduler.Capacity {
	limits := map[string]model.AccountLimits{}
	for _, account := range chaosAccounts {
		limits[account] = model.AccountLimits{Quota: pick[model.Bytes](c.random, 0, 280e3), Slots: c.random.IntN(3), Share: c.random.IntN(3)}
	}
	return scheduler.Capacity{Budget: chaosBudget, Slots: 3, Limits: func(account string) model.AccountLimits { return limits[account] }}
}

func (c *chaos) open() {
	config := siteConfig(c.dir, c.capacity())
	config.Dialer = func(string) remote.Dialer { return c.internet }
	config.Executor = c.executorOf
	c.site = openWith(c.t, config)
	must(c.t, c.Restore(c.t.Context()))
}

func (c *chaos) request() func() error {
	ctx := c.t.Context()
	dataset := model.Dataset{DatasetSpec: model.DatasetSpec{Name: pick(c.random, chaosDatasets...)}}
	dataset.Owner, _ = model.SplitName(dataset.Name)
	dataset.Sources = []string{c.sourceOf[dataset.Name].url()}
	dataset.Unpack = c.sourceOf[dataset.Name].unpack
	job := model.Job{JobSpec: model.JobSpec{
		Name: pick(c.random, chaosJobs...), Datasets: []string{dataset.Name}, Lease: true, KeepGoing: true, Retries: c.random.IntN(2),
	}}
	job.Owner, _ = model.SplitName(job.Name)
	if c.random.IntN(3) == 0 {
		job.With = map[string]string{"ref": plainFiles.url() + fileName(0)}
	}
	account, suspended, capacity := pick(c.random, chaosAccounts...), c.random.IntN(3) == 0, c.capacity()

	add := func() error {
		_, err := c.Datasets().Add(ctx, dataset)
		return err
	}
	submit := func() error {
		if err := add(); err != nil {
			return err
		}
		_, err := c.Jobs().Submit(ctx, job, scheduler.SubmitOptions{})
		return err
	}
	cancel := func() error { return c.Jobs().Cancel(ctx, job.Name) }
	retry := func() error { return c.Jobs().Retry(ctx, job.Name) }
	return pick(c.random,
		add, submit, submit, submit, submit, cancel, retry, retry,
		func() error { return c.Jobs().Pause(ctx, job.Name) },
		func() error { return c.Jobs().Resume(ctx, job.Name) },
		func() error { return errors.Join(cancel(), c.Jobs().Remove(ctx, job.Name)) },
		func() error { return errors.Join(cancel(), c.Datasets().Remove(ctx, dataset.Name)) },
		func() error { return c.Datasets().Refresh(ctx, dataset.Name, nil) },
		func() error { return c.Accounts().SetSuspended(ctx, account, suspended) },
		func() error { c.Reconfigure(capacity); return nil },
	)
}

// isRefusal says whether a request did not suit the state that the site was in.
func isRefusal(err error) bool {
	return errors.Is(err, model.ErrConflict) || errors.Is(err, model.ErrNotFound) || errors.Is(err, model.ErrInvalid)
}

func (c *chaos) strike() {
	var requests sync.WaitGroup
	for range 1 + c.random.IntN(2) {
		request := c.request()
		requests.Go(func() {
			if err := request(); err != nil && !isRefusal(err) {
				c.t.Errorf("a request ended in %v", err)
			}
		})
	}
	requests.Wait()
	if c.random.IntN(10) == 0 {
		c.cut(c.sourceOf[pick(c.random, chaosDatasets...)].host, time.Duration(c.random.IntN(8))*time.Second, c.random.IntN(2) == 0)
	}
	time.Sleep(time.Duration(c.random.IntN(4)*c.random.IntN(4)) * 100 * time.Millisecond)
	if status := c.Status(); status.Peak > status.Budget {
		c.t.Errorf("%v was reserved, of %v", status.Peak, status.Budget)
	}
}

// cut spares a host that has never worked, since the engine rightly does not wait for that.
func (c *chaos) cut(host string, length time.Duration, refusing bool) {
	if _, carried := c.internet[host].counts(); carried > 0 {
		c.internet[host].cut(length, refusing)
	}
}

// settle sees every job to its end, once nothing goes wrong any more.
func (c *chaos) settle() {
	ctx := c.t.Context()
	for _, account := range chaosAccounts {
		must(c.t, c.Accounts().SetSuspended(ctx, account, false))
	}
	time.Sleep(time.Minute)
	for _, job := range c.Status().Jobs {
		if job.State == model.JobPaused {
			_ = c.Jobs().Resume(ctx, job.Name) // It may just have ended.
		}
		if isRefusal(c.Jobs().Retry(ctx, job.Name)) {
			continue // Its dataset has been removed.
		}
		if ended := c.finish(job.Name, model.JobDone); ended.Tasks != (model.TaskCounts{Total: chaosFiles, Done: chaosFiles}) {
			c.t.Errorf("job %s ended with %+v", job.Name, ended.Tasks)
		}
		c.checkEachFileSucceededOnce(job)
	}
	time.Sleep(time.Second)
}

func (c *chaos) checkEachFileSucceededOnce(job model.JobStatus) {
	datasets := c.Status().Datasets
	i := slices.IndexFunc(datasets, func(d model.DatasetStatus) bool { return d.Name == job.Datasets[0] })
	successes := c.scores.successesOf(job.ID, datasets[i].ID)
	if len(successes) != chaosFiles {
		c.t.Errorf("%s succeeded only on %v", job.Name, successes)
	}
	for path, count := range successes {
		if count != 1 {
			c.t.Errorf("%s succeeded %d times on %s", job.Name, count, path)
		}
	}
}

// checkNothingIsHeld follows the end of every job.
func (c *chaos) checkNothingIsHeld() {
	if used, left := c.Status().Used, stagedFiles(c.t, c.dir); used != 0 || len(left) > 0 {
		c.t.Errorf("%v is still reserved, and %v still staged", used, left)
	}
	usage, err := c.Accounts().Usage(c.t.Context())
	must(c.t, err)
	for _, u := range usage {
		if u.Held != 0 || u.Running != 0 || u.Jobs != 0 {
			c.t.Errorf("an account is still charged: %+v", u)
		}
	}
	must(c.t, c.Close())
	if held := c.internet[tapeFiles.host].tape.onlineAt; len(held) > 0 {
		c.t.Errorf("the tape library still holds %v", held)
	}
}

// Its sites have streams, archives, tape, accounts, batch systems and nodes, in any mixture.
func TestPromisesHoldThroughRandomRequestsOutagesAndRestarts(t *testing.T) {
	for seed := range uint64(testbed.Rounds(len(sources), 200)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				c := newChaos(t, seed)
				for range 4 {
					c.open()
					for range 15 {
						c.strike()
					}
					must(t, c.Close())
				}
				c.scores.random = nil
				c.open()
				c.settle()
				c.checkNothingIsHeld()
			})
		})
	}
}
