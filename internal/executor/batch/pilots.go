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
	// maxFailures is how often each pilot may fail in a row, and how often one task may be interrupted.
	maxFailures = 3
)

// A pilotExecutor leases attempts to workers, which it keeps in the batch queue while there is work.
//
// The scheduler starts an attempt only when the executor offers a slot. So whenever more
// pilots could help, it offers one slot beyond those that workers have asked for. The
// arrival of an attempt for that slot is the sign that work is ready.
type pilotExecutor struct {
	*lease.Broker
	queue  *queue
	spec   model.JobSpec
	site   executor.Site
	access func() (client.Options, error)
	output local.Output
	// inheritsLeases says that a pilot of an earlier process has started, and so may hold a lease.
	inheritsLeases bool

	ctx    context.Context
	cancel context.CancelCauseFunc
	wg     sync.WaitGroup

	mu             sync.Mutex
	submitted      int           // pilots in the queue, running or not
	demand         int           // attempts that workers hold or wait for
	anyWorkerAsked bool          // demand has been above zero
	arrival        chan struct{} // closed when demand rises from zero
	reason         string        // why a pilot last had to wait
	failures       int           // pilots that have failed since a task last ended
	interruptions  map[int64]int // by task number
}

func startPilots(
	q *queue, job model.Job, site executor.Site, access func() (client.Options, error), output local.Output,
) *pilotExecutor {
	p := &pilotExecutor{
		queue: q, spec: job.JobSpec, site: site, access: access, output: output,
		arrival: make(chan struct{}), interruptions: map[int64]int{},
	}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	site.Offer = p.setDemand
	p.Broker = lease.New(job, site)

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, token := range q.submittedTokens() {
		if !strings.HasPrefix(token, pilotPrefix) {
			continue
		}
		if exists(filepath.Join(q.folder(token), startedFile)) {
			p.inheritsLeases = true
		}
		p.submitPilotLocked(token, true)
	}
	p.offerLocked()
	if !job.Paused {
		p.wg.Go(p.submitEarly)
	}
	return p
}

// submitEarly submits pilots for a job's first tasks as soon as those are
// planned, so that they wait in the queue while the files are being fetched.
func (p *pilotExecutor) submitEarly() {
	began := time.Now()
	for delay.For(p.ctx, min(10*time.Millisecond+time.Since(began)/20, 5*time.Second)) {
		first, err := p.site.Tasks(p.ctx, 0, p.spec.Pilots)
		if err == nil && len(first) == 0 {
			continue
		}
		// After an error, or if these tasks are done, the first attempt submits the pilots instead.
		if slices.ContainsFunc(first, func(t model.TaskRecord) bool { return t.State == model.TaskPending }) {
			p.mu.Lock()
			p.submitMissingLocked()
			p.mu.Unlock()
		}
		return
	}
}

// submitMissingLocked brings the pilots up to the number that the job asks for.
func (p *pilotExecutor) submitMissingLocked() {
	for p.submitted < p.spec.Pilots && p.failures < maxFailures*p.spec.Pilots {
		p.submitPilotLocked(pilotPrefix+rand.Text()[:10], false)
		p.offerLocked()
	}
}

func (p *pilotExecutor) setDemand(attempts int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.demand == 0 && attempts > 0 {
		close(p.arrival)
		p.arrival = make(chan struct{})
		p.anyWorkerAsked = true
	}
	p.demand = attempts
	p.offerLocked()
}

func (p *pilotExecutor) offerLocked() {
	switch {
	case !p.anyWorkerAsked:
		// Each pilot should find a task staged when it starts.
		p.site.Offer(p.spec.Pilots)
	case p.demand == 0 || p.submitted < p.spec.Pilots:
		p.site.Offer(p.demand + 1)
	default:
		p.site.Offer(p.demand)
	}
}

func (p *pilotExecutor) Traits() executor.Traits {
	traits := p.Broker.Traits()
	if p.spec.Slots == 0 {
		traits.OwnSlots = p.spec.Pilots
	}
	return traits
}

func (p *pilotExecutor) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	a.Resumed = a.Resumed && p.inheritsLeases
	if !a.Resumed && !p.awaitWorker(ctx, a.Waiting) {
		return executor.Outcome{Result: executor.Returned, Cause: "stopped"}
	}
	outcome := p.Broker.Run(ctx, a)
	if outcome.Result == executor.Returned && p.queue.noteDetach(ctx) {
		return outcome
	}
	if err := replay(ctx, filepath.Join(p.queue.dir, spoolPrefix(a.Token)), p.output.For(a)); err != nil {
		if ctx.Err() == nil {
			p.site.Fail(err)
		}
		return executor.Outcome{Result: executor.Returned, Cause: err.Error()}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case outcome.Result != executor.Returned:
		p.failures = 0
		delete(p.interruptions, a.Task.Number)
	case outcome.Cause == "":
		// A worker that is stopped returns its task with no cause.
		p.interruptions[a.Task.Number]++
		if p.interruptions[a.Task.Number] > maxFailures {
			outcome.Result = executor.Failed
			outcome.Cause = "its pilots keep being stopped before it ends: raise `time`"
		}
	}
	return outcome
}

// awaitWorker submits any missing pilots, and returns false if ctx ends before any pilot is at work.
func (p *pilotExecutor) awaitWorker(ctx context.Context, waiting func(string)) bool {
	lastReason := ""
	for {
		p.mu.Lock()
		p.submitMissingLocked()
		present := p.demand > 0
		arrival, reason := p.arrival, p.reason
		p.mu.Unlock()
		if present {
			reason = ""
		}
		if reason != lastReason {
			lastReason = reason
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

// submitPilotLocked runs a pilot in the background. An inherited one was submitted by an earlier process.
func (p *pilotExecutor) submitPilotLocked(token string, inherited bool) {
	p.submitted++
	p.wg.Go(func() {
		err := p.runPilot(token)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.submitted--
		if p.ctx.Err() != nil {
			return
		}
		p.offerLocked()
		// An inherited pilot may have failed only because the process that submitted it was gone.
		if err == nil || inherited {
			return
		}
		p.failures++
		if p.failures == maxFailures*p.spec.Pilots || errors.Is(err, errNoneAccepted) {
			p.site.Fail(fmt.Errorf("pilots keep failing: %w", err))
		}
	})
}

func (p *pilotExecutor) runPilot(token string) error {
	access, err := p.access()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(p.queue.dir, filepath.Dir(spoolPrefix(""))), 0o700); err != nil {
		return err
	}
	pilot := &pilotSpec{Access: access, Idle: p.queue.timeouts.Idle}
	spec := jobSpec{Spec: withoutSecrets(p.spec), Once: true, Pilot: pilot}
	_, err = p.queue.runPilot(p.ctx, p.queue.newJob(token, spec, p.setPilotReason))
	return err
}

func (p *pilotExecutor) setPilotReason(reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reason = reason
	if reason != "" {
		p.reason += " (a pilot)"
	}
}

func (p *pilotExecutor) Close(ctx context.Context, complete bool) error {
	err := p.Broker.Close(ctx, complete)
	cause := context.Canceled
	if !complete && (p.queue.noteDetach(ctx) || p.queue.detached.Load()) {
		cause = executor.ErrDetach
	}
	p.cancel(cause)
	p.wg.Wait()
	return errors.Join(err, p.queue.close(ctx, complete))
}
