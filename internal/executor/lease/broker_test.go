package lease

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

var success = executor.Outcome{Result: executor.Succeeded}

type fixture struct {
	*Broker
	t       *testing.T
	offered atomic.Int64
}

func open(t *testing.T, dir string, spec model.JobSpec) *fixture {
	c := &fixture{t: t}
	c.Broker = New(model.Job{JobSpec: spec}, executor.Site{Dir: dir, Offer: func(n int) { c.offered.Store(int64(n)) }})
	return c
}

func (c *fixture) start(a executor.Attempt) <-chan executor.Outcome {
	outcome := make(chan executor.Outcome, 1)
	go func() { outcome <- c.Run(c.t.Context(), a) }()
	return outcome
}

func (c *fixture) lease(token string, ttl time.Duration) <-chan executor.Outcome {
	c.t.Helper()
	outcome := c.start(executor.Attempt{Token: token})
	if a, err := c.Take(c.t.Context(), ttl); err != nil || a.Token != token {
		c.t.Fatalf("took %q, %v; want %q", a.Token, err, token)
	}
	return outcome
}

func TestALeaseLastsWhileItIsRenewed(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		c := open(t, t.TempDir(), model.JobSpec{})
		outcome := c.lease("a", time.Minute)
		for range 5 {
			time.Sleep(59 * time.Second)
			if err := c.Renew("a"); err != nil {
				t.Fatal(err)
			}
		}
		renewed := time.Now()
		if got := <-outcome; got.Result != executor.Returned || time.Since(renewed) != time.Minute {
			t.Errorf("got %+v after %v, want it returned after a minute", got, time.Since(renewed))
		}
		if err := c.Report("a", success); !errors.Is(err, ErrLost) || !strings.Contains(err.Error(), "not renewed within 1m") {
			t.Errorf("a late report got %v", err)
		}
	})
}

func TestAReportMayBeRepeatedButNotChanged(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		c := open(t, t.TempDir(), model.JobSpec{})
		outcome := c.lease("a", time.Minute)
		if err := errors.Join(c.Report("a", success), c.Report("a", success)); err != nil {
			t.Error(err)
		}
		if err := c.Report("a", executor.Outcome{Result: executor.Failed}); !errors.Is(err, ErrLost) {
			t.Errorf("a changed report got %v", err)
		}
		if got := <-outcome; got.Result != executor.Succeeded {
			t.Errorf("got %+v", got)
		}
	})
}

func TestATaskThatKillsItsWorkersFailsInTheEnd(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		c := open(t, t.TempDir(), model.JobSpec{})
		for i := 1; i <= maxExpiries; i++ {
			if got := <-c.lease(strconv.Itoa(i), time.Second); (got.Result == executor.Failed) != (i == maxExpiries) {
				t.Errorf("expiry %d gave %+v", i, got)
			}
		}
	})
}

func TestRenewalsDoNotOutlastTheJobsTimeout(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		c := open(t, t.TempDir(), model.JobSpec{Timeout: model.Duration(90 * time.Second)})
		outcome, began := c.lease("a", time.Minute), time.Now()
		time.Sleep(50 * time.Second)
		if err := c.Renew("a"); err != nil {
			t.Fatal(err)
		}
		if got := <-outcome; got.Result != executor.Failed || time.Since(began) != 90*time.Second {
			t.Errorf("got %+v after %v", got, time.Since(began))
		}
	})
}

func TestAnAttemptThatHasEndedGetsNoScratch(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		c := open(t, t.TempDir(), model.JobSpec{})
		outcome := c.start(executor.Attempt{Token: "a", Scratch: func() (string, error) { return "made", nil }})
		a, _ := c.Take(t.Context(), time.Second)
		if path, err := a.Scratch(); path != "made" {
			t.Errorf("during the lease: got %q, %v", path, err)
		}
		<-outcome
		if path, err := a.Scratch(); !errors.Is(err, ErrLost) {
			t.Errorf("after it: got %q, %v", path, err)
		}
	})
}

func TestAResumedLeaseKeepsItsTerm(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		dir := t.TempDir()
		open(t, dir, model.JobSpec{}).lease("a", time.Hour)
		restarted := open(t, dir, model.JobSpec{})
		early := make(chan error)
		go func() { early <- restarted.Renew("a") }()
		time.Sleep(time.Second)
		outcome := restarted.start(executor.Attempt{Token: "a", Resumed: true})
		if err := <-early; err != nil {
			t.Errorf("a renewal that came before the scheduler got %v", err)
		}
		time.Sleep(59 * time.Minute)
		if err := restarted.Report("a", success); err != nil || (<-outcome).Result != executor.Succeeded {
			t.Errorf("the report got %v", err)
		}
	})
}

// However workers come, dawdle and leave, an attempt goes to at most one, and succeeds only on an accepted report.
func TestOutcomesAgreeWithWorkers(t *testing.T) {
	for seed := range uint64(30) {
		testbed.Bubble(t, func(t *testing.T) {
			c := open(t, t.TempDir(), model.JobSpec{})
			random := rand.New(rand.NewPCG(seed, 0))
			upTo := func(n int) time.Duration { return time.Duration(random.IntN(n)) * time.Second }
			var taken, accepted sync.Map
			var workers sync.WaitGroup
			outcomes := map[string]<-chan executor.Outcome{}
			for i := range 60 {
				token, arrive, patience, work := strconv.Itoa(i), upTo(4), upTo(3), upTo(5)
				outcomes[token] = c.start(executor.Attempt{Token: token})
				workers.Go(func() {
					time.Sleep(arrive)
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					defer cancel()
					if a, err := c.Take(ctx, 3*time.Second); err == nil {
						if _, twice := taken.Swap(a.Token, true); twice {
							t.Errorf("seed %d: %s was leased twice", seed, a.Token)
						}
						time.Sleep(work)
						accepted.Store(a.Token, c.Report(a.Token, success) == nil)
					}
				})
				time.Sleep(upTo(3))
			}
			workers.Wait()
			for token, outcome := range outcomes {
				if ok, _ := accepted.Load(token); (ok == true) != ((<-outcome).Result == executor.Succeeded) {
					t.Errorf("seed %d: the outcome of %s disagrees with its worker", seed, token)
				}
			}
			if n := c.offered.Load(); n != 0 {
				t.Errorf("seed %d: %d slots are still on offer", seed, n)
			}
		})
	}
}
