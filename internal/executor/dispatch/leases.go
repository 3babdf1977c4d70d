package dispatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/lease"
	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/model"
)

// unclaimedTimeout is how long a staged attempt waits for a node, if it could go to a plain worker instead.
const unclaimedTimeout = time.Second

// WithLeases is the executor of a leasing job whose files the site stages. Each
// of its workers may be a node, or may take one lease at a time over the API.
type WithLeases struct {
	*lease.Broker
	nodes *Dispatcher
	site  executor.Site

	mu                  sync.Mutex
	forLeases, forNodes int
}

// NewWithLeases returns an executor that has no workers yet.
func NewWithLeases(job model.Job, site executor.Site, options Options) (*WithLeases, error) {
	x := &WithLeases{site: site}
	site.Offer = func(slots int) { x.offer(&x.forLeases, slots) }
	x.Broker = lease.New(job, site)
	site.Offer = func(slots int) { x.offer(&x.forNodes, slots) }
	var err error
	x.nodes, err = New(job, site, options)
	return x, err
}

func (x *WithLeases) offer(part *int, slots int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	*part = slots
	x.site.Offer(x.forLeases + x.forNodes)
}

// Dispatcher makes x a Source.
func (x *WithLeases) Dispatcher() *Dispatcher { return x.nodes }

// NodeReport implements executor.NodeReporter.
func (x *WithLeases) NodeReport() executor.NodeReport { return x.nodes.NodeReport() }

// TakeFetched implements executor.NodeReporter.
func (x *WithLeases) TakeFetched() model.Bytes { return x.nodes.TakeFetched() }

// Run offers an attempt to the nodes if they have room for it, and otherwise to the other workers.
func (x *WithLeases) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	if x.nodes.mayWant(a) {
		outcome, unclaimed := x.nodes.run(ctx, a)
		if !unclaimed {
			return outcome
		}
		a.Waiting("")
	}
	return x.Broker.Run(ctx, a)
}

// Close implements executor.Executor.
func (x *WithLeases) Close(ctx context.Context, complete bool) error {
	return errors.Join(x.Broker.Close(ctx, complete), x.nodes.Close(ctx, complete))
}

func (d *Dispatcher) sharesWithLeases() bool { return d.job.Lease && !d.nodesFetch() }

// mayWant says whether a node has room for an attempt, or may have had it before a restart.
func (d *Dispatcher) mayWant(a executor.Attempt) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if a.Resumed && len(d.awaited) > 0 {
		return true
	}
	if a.Resumed {
		d.noteReattachedLocked()
		return false
	}
	return slices.ContainsFunc(d.board.hungry, func(n *node) bool { return d.board.appetite(n) > 0 })
}

// passOnUnclaimedLocked lets go of the attempts that have been waiting for a node, so that other workers can have them.
func (d *Dispatcher) passOnUnclaimedLocked(now time.Time) {
	if !d.sharesWithLeases() {
		return
	}
	for _, t := range slices.Clone(d.board.pool) {
		if now.Sub(t.attempt.pooledAt) > unclaimedTimeout || t.attempt.Resumed {
			d.board.detach(t)
			delete(d.board.tasks, t.token)
			t.attempt.deliver(delivery{unclaimed: true})
		}
	}
}

// expireLocked holds the nodes of a leasing job to its timeout, as it does any other worker, since they are not the site's own.
func (d *Dispatcher) expireLocked(now time.Time) {
	if !d.job.Lease || d.job.Timeout == 0 || now.Sub(d.expiredAt) < time.Second {
		return
	}
	d.expiredAt = now
	for _, t := range d.board.tasks {
		switch {
		case t.holder == nil || now.Sub(t.since) <= d.job.Timeout.Std()+time.Second:
		case t.started:
			cause := fmt.Sprintf("timed out after %v", d.job.Timeout)
			t.attempt.deliver(delivery{result: protocol.Result{Verdict: protocol.Failed, Cause: cause}})
		default:
			t.attempt.deliver(delivery{unclaimed: true})
		}
	}
}
