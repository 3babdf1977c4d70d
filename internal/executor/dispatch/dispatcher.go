// Package dispatch hands a job's tasks to nodes: workers that lease tasks ahead
// of their slots, and stage the files on disks of their own.
//
// The scheduler calls [Dispatcher.Run] for more attempts than the nodes hold, and
// those wait in a pool. The board decides which node gets each. A result counts once,
// because only the attempt's own goroutine takes it, and it takes only one.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/internal/hostshare"
	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// maxAttempts bounds the site's memory, at about 10 kB for each.
	maxAttempts = 200_000
	// The pool holds poolPerNode tasks for each node, within these bounds, so that there are runs of neighbours to give out.
	poolPerNode, minPool, maxPool = 128, 256, 2048
	// maxLosses is how many nodes may go while a task runs on them, before the task is blamed.
	maxLosses = 3

	tickInterval = 100 * time.Millisecond
	// arrivalTime is how long after the first node the others that were asked for are still expected.
	arrivalTime = time.Minute

	waitingForNode = "waiting for a node"
)

// Options connect a dispatcher to the rest of the site.
type Options struct {
	// Output is where the tasks' output goes.
	Output local.Options
	// Setup has the fields that neither the job nor its executor.Site gives.
	Setup protocol.Setup
	// Code has the job's programs and scripts.
	Code   []model.Dependency
	Sharer *hostshare.Sharer
	// Delegate returns the login for a location of a dataset or, with no dataset, of the job.
	Delegate func(context.Context, model.DatasetID, model.URL) (remote.Delegation, error)
	// Probe reads the start of a file from this machine.
	Probe  func(context.Context, model.File) error
	Claims ClaimStore
	Log    *slog.Logger
}

// A ClaimStore keeps the claims on the names at a job's destination.
type ClaimStore interface {
	ClaimUpload(ctx context.Context, job model.JobID, name string, decide func(model.UploadClaim) (model.UploadClaim, error)) error
}

// A Source is an executor that serves nodes: a Dispatcher, or one that has one inside.
type Source interface{ Dispatcher() *Dispatcher }

// A Dispatcher is the executor of one job. It is safe for concurrent use.
type Dispatcher struct {
	job      model.Job
	site     executor.Site
	options  Options
	template *command.Template // nil if the workers bring their own command
	output   local.Output
	logins   loginCache
	strays   strayOwners
	roster   roster

	// ctx ends when Close is called, which then waits for the connections' goroutines.
	ctx     context.Context
	cancel  context.CancelFunc
	serving sync.WaitGroup
	// reattached is closed once Run has been called for each attempt of an earlier process.
	reattached chan struct{}

	mu      sync.Mutex
	board   *board
	byID    map[string]*node
	faulty  []faultyNode
	ticker  *time.Timer // nil while there is nothing to watch
	offered int
	// expiredAt is when tasks were last checked for having been held too long.
	expiredAt time.Time
	// firstJoin is when the first node came to this process.
	firstJoin time.Time
	// awaited has the nodes of an earlier process that have not come back, and are waited for until awaitedUntil.
	awaited      map[string]bool
	awaitedUntil time.Time
	inherited    []*task
	toReattach   int
	// fetched is what nodes have fetched from the sources since TakeFetched was last called.
	fetched model.Bytes
	// farewell is what the nodes are told when ctx ends.
	farewell protocol.Orders
	detached bool
}

// An attempt is one call of Run.
type attempt struct {
	executor.Attempt
	pooledAt time.Time
	// deliveries brings it results, until ended is closed.
	deliveries chan delivery
	ended      chan struct{}
}

// New returns a dispatcher with no nodes. The job's FetchOn must be set.
func New(job model.Job, site executor.Site, options Options) (*Dispatcher, error) {
	options.Setup.LostAfter = cmp.Or(options.Setup.LostAfter, protocol.LostAfter)
	d := &Dispatcher{
		job:        job,
		site:       site,
		options:    options,
		output:     local.NewOutput(options.Output.Stdout, options.Output.Stderr),
		roster:     rosterIn(site.Dir),
		reattached: make(chan struct{}),
		toReattach: site.Resumed,
		board:      newBoard(func(n *node) { n.session.wake() }),
		byID:       map[string]*node{},
	}
	if job.RunsCommand() {
		var err error
		if job.WorkDir == "" {
			if d.job.WorkDir, err = os.Getwd(); err != nil {
				return nil, err
			}
		}
		if d.template, err = command.Parse(d.job.JobSpec); err != nil {
			return nil, err
		}
	}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	d.mu.Lock()
	defer d.mu.Unlock()
	if site.Resumed == 0 {
		close(d.reattached)
	}
	if d.awaited = d.roster.read(); len(d.awaited) > 0 {
		d.awaitedUntil = time.Now().Add(options.Setup.LostAfter)
		d.startTickerLocked()
	}
	d.offerLocked()
	return d, nil
}

// Dispatcher makes d a Source.
func (d *Dispatcher) Dispatcher() *Dispatcher { return d }

// Job returns the job whose tasks d gives out.
func (d *Dispatcher) Job() model.Job { return d.job }

// IsOpen is true until Close is called.
func (d *Dispatcher) IsOpen() bool { return d.ctx.Err() == nil }

func (d *Dispatcher) nodesFetch() bool { return d.job.FetchOn == model.FetchOnWorkers }

// Traits says that attempts are durable, because nodes work on while the site restarts.
func (d *Dispatcher) Traits() executor.Traits {
	return executor.Traits{OwnSlots: maxAttempts, OnDemand: true, Durable: true, OnNodes: true, Unstaged: d.nodesFetch()}
}

// Run waits for a node to take the attempt and send its result.
func (d *Dispatcher) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	outcome, _ := d.run(ctx, a)
	return outcome
}

// run also says whether it has ended only because no node has come for the attempt.
func (d *Dispatcher) run(ctx context.Context, a executor.Attempt) (outcome executor.Outcome, unclaimed bool) {
	t := d.add(a)
	defer d.remove(ctx, t)
	for {
		select {
		case <-ctx.Done():
			return executor.Outcome{Result: executor.Returned, Cause: "stopped"}, false
		case arrived := <-t.attempt.deliveries:
			outcome, err := d.settle(ctx, t, arrived)
			if arrived.taken != nil {
				arrived.taken <- err
			}
			if err == nil {
				return outcome, arrived.unclaimed
			}
		}
	}
}

func (d *Dispatcher) add(a executor.Attempt) *task {
	now := time.Now()
	t := &task{token: a.Token, position: a.Task.Position, files: a.Task.Files}
	t.attempt = &attempt{Attempt: a, pooledAt: now, deliveries: make(chan delivery, 1), ended: make(chan struct{})}
	d.mu.Lock()
	defer d.mu.Unlock()
	inherited := a.Resumed && len(d.awaited) > 0
	if inherited {
		d.inherited = append(d.inherited, t)
	} else {
		a.Waiting(waitingForNode)
	}
	if a.Resumed {
		d.noteReattachedLocked()
	}
	d.board.left = max(d.board.left, int64(len(d.board.tasks)+1))
	d.board.add(t, inherited, now)
	d.offerLocked()
	return t
}

func (d *Dispatcher) noteReattachedLocked() {
	d.toReattach--
	if d.toReattach == 0 {
		close(d.reattached)
	}
}

func (d *Dispatcher) remove(ctx context.Context, t *task) {
	close(t.attempt.ended)
	d.mu.Lock()
	defer d.mu.Unlock()
	n := t.holder
	if n != nil && errors.Is(context.Cause(ctx), executor.ErrDetach) {
		// The node goes on with it, and tells the next process.
		d.detached = true
		d.board.detach(t)
		delete(d.board.tasks, t.token)
		return
	}
	d.board.remove(t)
	if n != nil {
		d.board.feed(n, time.Now())
	}
	d.offerLocked()
}

// offerLocked tells the scheduler how many attempts to have under way.
func (d *Dispatcher) offerLocked() {
	b := d.board
	slots := b.held + len(d.inherited)
	switch {
	case d.nodesFetch():
		slots += min(max(poolPerNode*max(len(b.nodes), d.job.Pilots), minPool), maxPool)
	case d.job.RunsCommand():
		// An attempt in the pool holds the site's disk. One is enough to show that there is work for pilots.
		slots += b.wanted() + 1
	default:
		slots += b.wanted()
	}
	if slots != d.offered {
		d.offered = slots
		d.site.Offer(slots)
	}
}

func (d *Dispatcher) startTickerLocked() {
	if d.ticker == nil {
		d.ticker = time.AfterFunc(tickInterval, d.tick)
	}
}

// tick does whatever depends on the passing of time.
func (d *Dispatcher) tick() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.IsOpen() {
		return
	}
	now := time.Now()
	d.countLeftLocked(now)
	for _, n := range slices.Clone(d.board.nodes) {
		if n.absent && now.After(n.session.lostAt) {
			d.dropLocked(n, fmt.Sprintf("it was lost: %v", n.session.lostFor), now)
		} else {
			d.board.feed(n, now)
		}
	}
	d.stopAwaitingLocked(now)
	d.board.rebalance(now)
	d.passOnUnclaimedLocked(now)
	d.expireLocked(now)
	d.offerLocked()
	if len(d.board.nodes)+len(d.awaited) > 0 || d.sharesWithLeases() && len(d.board.pool) > 0 {
		d.ticker.Reset(tickInterval)
	} else {
		d.ticker = nil
	}
}

func (d *Dispatcher) countLeftLocked(now time.Time) {
	d.board.left = max(d.site.Left(), int64(len(d.board.tasks)))
	d.board.expected = 0
	if now.Sub(d.firstJoin) < arrivalTime {
		d.board.expected = d.job.Pilots
	}
}

// stopAwaitingLocked gives out the attempts of an earlier process that no node has claimed, once none still may.
func (d *Dispatcher) stopAwaitingLocked(now time.Time) {
	if now.After(d.awaitedUntil) {
		for id := range d.awaited {
			d.roster.remove(id)
		}
		clear(d.awaited)
	}
	if len(d.awaited) > 0 {
		return
	}
	for _, t := range d.inherited {
		if d.board.tasks[t.token] == t && t.holder == nil && !t.pooled {
			d.requeueLocked(t, now)
		}
	}
	d.inherited = nil
}

// requeueLocked puts a task that may have been running back in the pool.
func (d *Dispatcher) requeueLocked(t *task, now time.Time) {
	t.attempt.Waiting(waitingForNode)
	d.board.release(t, now)
}

// dropLocked forgets a node. Fault, unless it is empty, is why it has gone before the job has ended.
func (d *Dispatcher) dropLocked(n *node, fault string, now time.Time) {
	s := n.session
	if fault != "" {
		d.noteFaultLocked(n, fault, now)
	}
	delete(d.byID, n.id)
	d.roster.remove(n.id)
	s.share.Leave()
	for _, t := range d.board.leave(n, now) {
		if t.losses > maxLosses {
			cause := "its nodes keep being stopped or lost before it ends: raise `time`, or see whether it brings them down"
			t.attempt.deliver(delivery{result: protocol.Result{Verdict: protocol.Failed, Cause: cause}})
		} else {
			d.requeueLocked(t, now)
		}
	}
}

// Close sends the nodes away, unless they hold attempts that a later process will carry on.
func (d *Dispatcher) Close(ctx context.Context, complete bool) error {
	d.mu.Lock()
	// A daemon's nodes wait for it to restart, though they may be idle just now.
	restarts := errors.Is(context.Cause(ctx), executor.ErrDetach) && d.job.Pilots == 0
	d.detached = d.detached || restarts
	d.farewell = protocol.Orders{End: !d.detached, Complete: complete}
	d.cancel()
	if d.ticker != nil {
		d.ticker.Stop()
	}
	d.mu.Unlock()
	d.serving.Wait()

	d.mu.Lock()
	defer d.mu.Unlock()
	for _, n := range d.board.nodes {
		n.session.share.Leave()
	}
	d.board.nodes = nil
	if d.detached {
		return nil
	}
	return d.roster.clear()
}

// Detached says whether Close has left the nodes at work.
func (d *Dispatcher) Detached() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.detached
}
