package batch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/internal/executor/lease"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

const (
	pilotPrefix = "pilot-"
	// maxMishaps is how often pilots may fail in a row, and how often one task may be cut short.
	maxMishaps = 3
)

// pilots is the executor that leases attempts to workers, which it keeps in the queue while there is work.
//
// The scheduler starts an attempt only when one is offered room. So whenever
// more pilots could help, room is offered for one attempt beyond those that
// workers have asked for, and its arrival is the sign that work is ready.
type pilots struct {
	*lease.Desk
	queue  *queue
	spec   model.JobSpec
	site   executor.Site
	access func() (client.Options, error)
	output local.Output
	// inheritsLeases says that a pilot of an earlier process has started, and so may hold a lease.
	inheritsLeases bool

	ctx    context.Context
	ground context.CancelCauseFunc
	flying sync.WaitGroup

	mu       sync.Mutex
	seated   int           // pilots in the queue, running or not
	asked    int           // attempts that workers hold or wait for
	met      bool          // some worker has asked
	arrival  chan struct{} // closed when asked rises from zero
	reason   string        // why a pilot last had to wait
	failures int           // of pilots, since a task last ended
	cutShort map[int64]int // by task number
}

func startPilots(q *queue, job model.Job, site executor.Site, access func() (client.Options, error), output local.Output) *pilots {
	p := &pilots{queue: q, spec: job.JobSpec, site: site, access: access, output: output, arrival: make(chan struct{}), cutShort: map[int64]int{}}
	p.ctx, p.ground = context.WithCancelCause(context.Background())
	site.Offer = p.workersAskFor
	p.Desk = lease.New(job, site)

	p.mu.Lock()
	defer p.mu.Unlock()
	entries, _ := os.ReadDir(q.dir) // missing on a first run
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(q.folder(entry.Name()), orderFile)); err == nil && strings.HasPrefix(entry.Name(), pilotPrefix) {
			_, missing := os.Stat(filepath.Join(q.folder(entry.Name()), startedFile))
			p.inheritsLeases = p.inheritsLeases || missing == nil
			p.seat(entry.Name(), true)
		}
	}
	p.offer()
	if !job.Paused {
		p.flying.Go(p.seatAhead)
	}
	return p
}

// seatAhead submits pilots for a job's first tasks as soon as those are
// planned, so that they wait in the queue while the files are being fetched.
func (p *pilots) seatAhead() {
	for began := time.Now(); delay.For(p.ctx, min(10*time.Millisecond+time.Since(began)/20, 5*time.Second)); {
		first, err := p.site.Tasks(p.ctx, 0, p.spec.Pilots)
		if err == nil && len(first) == 0 {
			continue
		}
		// After an error, or if these are done, the first attempt will call for them.
		if slices.ContainsFunc(first, func(t model.TaskRecord) bool { return t.State == model.TaskPending }) {
			p.mu.Lock()
			p.fillSeats()
			p.mu.Unlock()
		}
		return
	}
}

// fillSeats needs the lock.
func (p *pilots) fillSeats() {
	for p.seated < p.spec.Pilots && p.failures < maxMishaps*p.spec.Pilots {
		p.seat(pilotPrefix+rand.Text()[:10], false)
		p.offer()
	}
}

func (p *pilots) workersAskFor(attempts int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.asked == 0 && attempts > 0 {
		close(p.arrival)
		p.arrival, p.met = make(chan struct{}), true
	}
	p.asked = attempts
	p.offer()
}

func (p *pilots) offer() {
	switch {
	case !p.met: // so that each pilot finds a task staged
		p.site.Offer(p.spec.Pilots)
	case p.asked == 0 || p.seated < p.spec.Pilots:
		p.site.Offer(p.asked + 1)
	default:
		p.site.Offer(p.asked)
	}
}

func (p *pilots) Traits() executor.Traits {
	traits := p.Desk.Traits()
	if p.spec.Slots == 0 {
		traits.OwnSlots = p.spec.Pilots
	}
	return traits
}

func (p *pilots) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	a.Resumed = a.Resumed && p.inheritsLeases
	if !a.Resumed && !p.awaitWorker(ctx, a.Waiting) {
		return executor.Outcome{Result: executor.Returned, Cause: "stopped"}
	}
	outcome := p.Desk.Run(ctx, a)
	if outcome.Result == executor.Returned && p.queue.noteDetach(ctx) {
		return outcome
	}
	if err := replay(filepath.Join(p.queue.dir, spoolPrefix(a.Token)), p.output); err != nil {
		p.site.Fail(err)
		return executor.Outcome{Result: executor.Returned, Cause: err.Error()}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if outcome.Result != executor.Returned {
		p.failures = 0
		delete(p.cutShort, a.Task.Number)
	} else if outcome.Cause == "" { // as a worker reports it when it is stopped
		if p.cutShort[a.Task.Number]++; p.cutShort[a.Task.Number] > maxMishaps {
			outcome.Result, outcome.Cause = executor.Failed, "its pilots keep being stopped before it ends: raise --time"
		}
	}
	return outcome
}

// awaitWorker fills the vacant seats, and returns false if ctx ends before any pilot is at work.
func (p *pilots) awaitWorker(ctx context.Context, waiting func(string)) bool {
	for said := ""; ; {
		p.mu.Lock()
		p.fillSeats()
		present, arrival, reason := p.asked > 0, p.arrival, p.reason
		p.mu.Unlock()
		if present {
			reason = ""
		}
		if reason != said {
			said = reason
			waiting(reason)
		}
		if present {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-arrival:
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// seat sees a pilot through in the background. The caller holds the lock.
func (p *pilots) seat(token string, inherited bool) {
	p.seated++
	p.flying.Go(func() {
		err := p.runPilot(token)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.seated--
		if p.ctx.Err() != nil {
			return
		}
		p.offer()
		// One from an earlier process may have failed only because that was gone.
		if err != nil && !inherited {
			if p.failures++; p.failures == maxMishaps*p.spec.Pilots || errors.Is(err, errNeverAccepts) {
				p.site.Fail(fmt.Errorf("pilots keep failing: %w", err))
			}
		}
	})
}

func (p *pilots) runPilot(token string) error {
	access, err := p.access()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(p.queue.dir, filepath.Dir(spoolPrefix(""))), 0o700); err != nil {
		return err
	}
	o := order{Spec: withoutSecrets(p.spec), Once: true, Pilot: &pilotOrder{Access: access, Idle: p.queue.patience.Idle}}
	outcome, err := p.queue.newJob(token, o, p.pilotWaits).run(p.ctx)
	if err != nil && p.ctx.Err() != nil {
		return err
	}
	_ = os.Remove(filepath.Join(p.queue.folder(token), orderFile)) // so that a restart does not look for it
	p.queue.retire(token)
	if outcome.Result == executor.Failed {
		return errors.New(outcome.Cause)
	}
	return err
}

func (p *pilots) pilotWaits(reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reason = reason; reason != "" {
		p.reason += " (a pilot)"
	}
}

func (p *pilots) Close(ctx context.Context, complete bool) error {
	err := p.Desk.Close(ctx, complete)
	cause := context.Canceled
	if !complete && (p.queue.noteDetach(ctx) || p.queue.detached.Load()) {
		cause = executor.ErrDetach
	}
	p.ground(cause)
	p.flying.Wait()
	return errors.Join(err, p.queue.close(ctx, complete))
}
