package scheduler

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/transfer"
)

// services are what the parts of an engine share, each other included.
type services struct {
	*directory
	config     Config
	ctx        context.Context // ends when Close begins
	helpers    sync.WaitGroup  // goroutines that end with ctx
	loop       *eventLoop
	names      *reservations
	recovery   *recovery
	catalog    *catalog.Catalog
	pool       *transfer.Pool
	clients    *clients
	writeMeter *writeMeter
	accounts   *Accounts
	datasets   *Datasets
	jobs       *Jobs
	monitor    *Monitor
	draining   atomic.Bool
	broken     chan struct{} // closed once fault is set

	// The rest belongs to the loop.
	policy    *policy.Site
	listings  *listings
	committer *committer
	stager    *stager
	recaller  *recaller
	pressure  *diskPressure
	demand    *demandPublisher
	fault     error
}

// newPool gives the pool no log, because the trouble of servers is logged with the other alarms.
func (s *services) newPool(knownHosts []model.HostMemory) *transfer.Pool {
	return transfer.NewPool(transfer.Config{
		Dialer:     s.config.Dialer,
		MaxStreams: s.config.MaxStreams,
		Stall:      s.config.Stall,
		GiveUp:     s.config.GiveUp,
		Known:      knownHosts,
		AwaitKnown: s.config.AwaitKnownHosts,
		Remember:   s.rememberHosts,
		Reachable:  func(origin string) { s.loop.post(func() { s.stager.hostIsBack(origin) }) },

		PassBlocked: s.onPassBlocked(),
		Rereading:   s.warnOfRereading,
	})
}

func (s *services) budget() (budget model.Bytes) {
	s.loop.read(func() { budget = s.policy.View().Budget })
	return budget
}

// rememberHosts saves what the pool has learnt. Without it the next run only starts more slowly.
func (s *services) rememberHosts(hosts []model.HostMemory) {
	const patience = time.Second // with a full disk
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), patience)
	defer cancel()
	if err := s.store.SaveHosts(ctx, hosts); err != nil {
		s.config.Log.Warn("what is known of the hosts could not be saved", "error", err)
	}
}

// purge deletes the rows of what has been removed. Nothing depends on it, and the next one makes up for a failure.
func (s *services) purge() {
	if err := s.store.Purge(s.ctx); err != nil && s.ctx.Err() == nil {
		s.config.Log.Warn("the records of what was removed still take space", "error", s.store.Explain(err))
	}
}

// fail stops the engine from starting anything more. Only the first fault is kept.
func (s *services) fail(err error) {
	if s.fault != nil {
		return
	}
	s.fault = s.store.Explain(err)
	s.policy.Drain()
	close(s.broken)
}
