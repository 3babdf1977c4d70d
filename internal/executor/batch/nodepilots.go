package batch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/internal/executor/dispatch"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

const (
	// fleetInterval is how often the demand for pilots is looked at.
	fleetInterval = 50 * time.Millisecond
	// avoidFor is how long no pilot is sent to a machine on which one has failed.
	avoidFor = 30 * time.Minute
	// While other nodes work, a pilot that has failed is replaced after a delay that doubles with each failure.
	minReplaceDelay, maxReplaceDelay = time.Second, 5 * time.Minute
)

// credentialVariables hold secrets that nodes are given over TLS, and so must stay out of the batch system's files.
var credentialVariables = regexp.MustCompile(
	`^(AWS_ACCESS_KEY_ID|AWS_SECRET_ACCESS_KEY|AWS_SESSION_TOKEN|BEARER_TOKEN|SLUICE_TOKEN)=`)

var _ executor.NodeReporter = (*nodePilots)(nil)

// nodePilots is a dispatcher whose nodes are pilots, which it keeps in the batch queue while there is work.
type nodePilots struct {
	dispatcher *dispatch.Dispatcher
	queue      *queue
	spec       model.JobSpec
	site       executor.Site
	access     func() (client.Options, error)
	machines   func() ([]machine, error)

	ctx    context.Context
	cancel context.CancelCauseFunc
	wg     sync.WaitGroup

	mu        sync.Mutex
	submitted int    // pilots in the queue, running or not
	reason    string // why a pilot last had to wait
	// failures counts the pilots that have failed since a task last ended, when left tasks were still to do.
	failures    int
	left        int64
	lastFailure error
	// faulty has the machines on which pilots have failed, and when.
	faulty       map[string]time.Time
	replaceDelay time.Duration
	replaceAt    time.Time
}

// NewNodePilots returns the executor for a job whose pilots stage files on their own disks.
func NewNodePilots(job model.Job, site executor.Site, options Options, nodes dispatch.Options) (executor.Executor, error) {
	if options.Env == nil {
		options.Env = os.Environ()
	}
	options.Env = slices.DeleteFunc(slices.Clone(options.Env), credentialVariables.MatchString)
	q, err := openValidated(job.Cluster, site, options)
	if err != nil {
		return nil, err
	}
	p := &nodePilots{queue: q, spec: job.JobSpec, site: site, access: options.Access, faulty: map[string]time.Time{}}
	if p.dispatcher, err = dispatch.New(job, site, nodes); err != nil {
		q.stop()
		return nil, err
	}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	p.machines = sync.OnceValues(func() ([]machine, error) { return q.system.machines(p.ctx) })

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, token := range q.submittedTokens() {
		if strings.HasPrefix(token, pilotPrefix) {
			p.submitLocked(token, true)
		}
	}
	p.wg.Go(func() {
		for delay.For(p.ctx, fleetInterval) && p.keepUp(p.dispatcher.Demand()) {
			continue
		}
	})
	return p, nil
}

// keepUp submits the pilots that there is work for. It returns false once it has stopped the job.
func (p *nodePilots) keepUp(demand dispatch.Demand) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if demand.Left < p.left {
		p.failures = 0
	}
	p.left = demand.Left
	hopeless := p.failures > 0 && p.failures >= maxFailures*p.spec.Pilots || errors.Is(p.lastFailure, errNoneAccepted)
	if hopeless && demand.Nodes == 0 {
		p.site.Fail(fmt.Errorf("pilots keep failing: %w", p.lastFailure))
		return false
	}
	if demand.Unplaced == 0 || demand.Nodes > 0 && time.Now().Before(p.replaceAt) {
		return true
	}
	for int64(p.submitted) < min(int64(p.spec.Pilots), demand.Left) {
		p.submitLocked(pilotPrefix+rand.Text()[:10], false)
	}
	return true
}

// submitLocked runs a pilot in the background. An inherited one was submitted by an earlier process.
func (p *nodePilots) submitLocked(token string, inherited bool) {
	p.submitted++
	p.wg.Go(func() {
		outcome, err := p.runPilot(token)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.submitted--
		// An inherited pilot may have failed only because the process that submitted it was gone.
		if err == nil || inherited || p.ctx.Err() != nil {
			return
		}
		p.failures++
		p.lastFailure = err
		p.replaceDelay = min(max(2*p.replaceDelay, minReplaceDelay), maxReplaceDelay)
		p.replaceAt = time.Now().Add(p.replaceDelay)
		if outcome.Execution != nil {
			p.faulty[outcome.Execution.Host] = time.Now()
		}
	})
}

func (p *nodePilots) runPilot(token string) (executor.Outcome, error) {
	access, err := p.access()
	if err != nil {
		return executor.Outcome{}, err
	}
	// The node asks the site for the rest.
	spec := jobSpec{
		Spec: model.JobSpec{Name: p.spec.Name, Cluster: p.spec.Cluster},
		Once: true, Pilot: &pilotSpec{Access: access, Idle: p.queue.timeouts.Idle, IsNode: true},
	}
	j := p.queue.newJob(token, spec, p.setReason)
	j.avoid = p.machinesToAvoid()
	if j.Transfer {
		// The node's disk is the job's share of the machine's.
		j.scratch = p.spec.NodeBudget
	}
	return p.queue.runPilot(p.ctx, j)
}

// machinesToAvoid returns the pool's names for those that are faulty, unless that would leave none.
func (p *nodePilots) machinesToAvoid() (names []string) {
	var hosts []string
	p.mu.Lock()
	for host, at := range p.faulty {
		if time.Since(at) < avoidFor {
			hosts = append(hosts, host)
		}
	}
	p.mu.Unlock()
	if len(hosts) == 0 {
		return nil
	}
	machines, _ := p.machines() // With no list of them, none is avoided.
	for _, host := range hosts {
		if name, err := findMachine(machines, host, 0, 0); err == nil && plainName.MatchString(name) {
			names = append(names, name)
		}
	}
	if !slices.ContainsFunc(machines, func(m machine) bool { return !slices.Contains(names, m.name) }) {
		return nil
	}
	return names
}

// runPilot sees a pilot through. Its error is the pilot's own, if that has failed.
func (q *queue) runPilot(ctx context.Context, j *job) (executor.Outcome, error) {
	outcome, err := j.run(ctx)
	if err != nil && ctx.Err() != nil {
		return outcome, err
	}
	// Without its spec, a restart does not look for the pilot.
	_ = os.Remove(filepath.Join(j.folder, specFile))
	q.retire(j.token)
	if outcome.Result == executor.Failed {
		return outcome, errors.New(outcome.Cause)
	}
	return outcome, err
}

func (p *nodePilots) setReason(reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reason = reason
}

// Unwrap returns the dispatcher.
func (p *nodePilots) Unwrap() executor.Executor { return p.dispatcher }

func (p *nodePilots) Traits() executor.Traits { return p.dispatcher.Traits() }

func (p *nodePilots) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	return p.dispatcher.Run(ctx, a)
}

// NodeReport says why the pilots have not come.
func (p *nodePilots) NodeReport() executor.NodeReport {
	report := p.dispatcher.NodeReport()
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case report.Waiting == "":
	case p.reason != "":
		report.Waiting = p.reason + " (a pilot)"
	default:
		report.Waiting = "waiting for its pilots"
	}
	return report
}

func (p *nodePilots) TakeFetched() model.Bytes { return p.dispatcher.TakeFetched() }

func (p *nodePilots) Close(ctx context.Context, complete bool) error {
	err := p.dispatcher.Close(ctx, complete)
	// Pilots that hold nothing are not left to wait for a restart that may never come.
	cause := context.Canceled
	if p.dispatcher.Detached() {
		cause = executor.ErrDetach
		p.queue.detached.Store(true)
	}
	p.cancel(cause)
	p.wg.Wait()
	return errors.Join(err, p.queue.close(context.WithoutCancel(ctx), complete))
}
