// Package scheduler is the engine: one loop that tells the policy what has
// happened and carries out what it decides.
//
// The [Engine] takes requests and runs the loop. The work is done by its parts:
//
//	taskLoader    has a job's tasks planned, and loads the next ones into the policy
//	stager        fetches and deletes the staged copies of files
//	recaller      brings files from tape to their servers' disks
//	jobRun        runs one job's attempts on its executor, and has the job's phase
//	committer     writes results to the journal, in groups
//	writeMeter    measures what running tasks write in the staging area
//	diskPressure  holds reservations to what the disk can really take
//	recovery      finds what an earlier process left behind
//
// The policy and the state of these parts belong to the loop, which does no
// I/O. Anything that may block runs on another goroutine and posts its result back.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/internal/eta"
	"github.com/sluice/sluice/internal/history"
	"github.com/sluice/sluice/internal/tasksearch"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/scheduler/tune"
	"github.com/sluice/sluice/transfer"
)

// An Engine runs a site. It is safe for concurrent use.
type Engine struct {
	*services
	tuner     *tune.Tuner
	history   *history.History
	eta       *eta.Estimator
	finder    *tasksearch.Finder
	recovery  *recovery
	names     *reservations
	jobOwners *ownerIndex

	cancel    context.CancelFunc
	closeOnce sync.Once
	closeErr  error
	draining  atomic.Bool
	drained   chan struct{}
	// steering is held from the tuner's snapshot until its samples are queued.
	steering sync.Mutex

	// The rest belongs to the loop.
	capacity Capacity
	accounts map[string]*account
	jobs     map[string]*job
	closing  bool

	diskFull      onset
	totalsSavedAt time.Time
}

// services are what the engine shares with each of its running jobs.
type services struct {
	*directory
	config     Config
	ctx        context.Context // ends when Close begins
	helpers    sync.WaitGroup  // goroutines that end with ctx
	loop       *eventLoop
	catalog    *catalog.Catalog
	pool       *transfer.Pool
	writeMeter *writeMeter
	clients    *clients
	broken     chan struct{} // closed once fault is set
	suspended  sync.Map      // says by account whether it is suspended; only the loop writes to it

	// The rest belongs to the loop.
	policy      *policy.Site
	committer   *committer
	stager      *stager
	recaller    *recaller
	pressure    *diskPressure
	demand      *demandPublisher
	datasets    *datasetRegistry
	runs        map[model.JobID]*jobRun
	unpacking   map[*dataset]bool // those that are being listed, and may have a pass over a tar
	lastToken   int64
	withdrawing bool
	fault       error
}

// Open locks a site's directory and starts an engine with no work. Call Restore
// to carry on all that the journal has, or else Submit to run chosen jobs.
func Open(ctx context.Context, c Config) (*Engine, error) {
	var err error
	if c.Dir, err = filepath.Abs(c.Dir); err != nil {
		return nil, err
	}
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	dir, err := openDirectory(ctx, c)
	if err != nil {
		return nil, err
	}
	knownHosts, err := dir.store.Hosts(ctx)
	if err != nil {
		return nil, errors.Join(err, dir.close(dir.lock.WasClosed))
	}
	suspended, err := dir.store.SuspendedAccounts(ctx)
	if err != nil {
		return nil, errors.Join(err, dir.close(dir.lock.WasClosed))
	}
	recalls, err := dir.store.Recalls(ctx)
	if err != nil {
		return nil, errors.Join(err, dir.close(dir.lock.WasClosed))
	}
	e := newEngine(ctx, c, dir, knownHosts)
	for _, account := range suspended {
		e.suspended.Store(account, true)
	}
	if !c.DryRun {
		e.recaller.adopt(recalls)
	}
	e.configure(c.Capacity)
	go e.runLoop()
	e.helpers.Go(e.steer)
	e.helpers.Go(e.purge) // the last process may have been stopped in the middle of one
	e.helpers.Go(func() { e.writeMeter.run(e.ctx) })
	e.helpers.Go(func() { e.pressure.watch(e.ctx) })
	return e, nil
}

func newEngine(ctx context.Context, c Config, dir *directory, knownHosts []model.HostMemory) *Engine {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &services{
		directory: dir,
		config:    c,
		ctx:       ctx,
		loop:      newEventLoop(),
		catalog:   catalog.New(dir.store, c.Stdin),
		broken:    make(chan struct{}),
		policy:    policy.New(0, dir.disk.Block, 0),
		datasets:  newDatasetRegistry(),
		unpacking: map[*dataset]bool{},
		runs:      map[model.JobID]*jobRun{},
	}
	// The pool is given no log, because the trouble of servers is logged with the other alarms.
	s.pool = transfer.NewPool(transfer.Config{
		Dialer:     c.Dialer,
		MaxStreams: c.MaxStreams,
		Stall:      c.Stall,
		GiveUp:     c.GiveUp,
		Known:      knownHosts,
		AwaitKnown: c.AwaitKnownHosts,
		Remember:   s.rememberHosts,
		Reachable:  func(origin string) { s.loop.post(func() { s.stager.hostIsBack(origin) }) },

		PassBlocked: s.onPassBlocked(),
		Rereading:   s.warnOfRereading,
	})
	s.clients = newClients(s.pool)
	measurements := history.New(dir.store)
	e := &Engine{
		services:  s,
		tuner:     tune.New(tune.Options{Method: c.Tuner, History: measurements, Dir: c.Dir}),
		history:   measurements,
		eta:       eta.New(),
		finder:    tasksearch.New(dir.store),
		recovery:  newRecovery(dir, c.Log),
		names:     newReservations(),
		jobOwners: newOwnerIndex(),
		cancel:    cancel,
		drained:   make(chan struct{}),
		accounts:  map[string]*account{},
		jobs:      map[string]*job{},
	}
	s.committer = newCommitter(ctx, dir.store, dir.identity.Unsafe, s.loop.post, e.committed)
	s.pressure = newDiskPressure(c.Dir, dir.disk, s.policy, s.loop.post)
	s.demand = newDemandPublisher(s.policy, s.datasets)
	s.recaller = newRecaller(s)
	s.stager = newStager(s)
	s.writeMeter = newWriteMeter(dir.area, s.loop.post)
	return e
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
func (e *Engine) purge() {
	if err := e.store.Purge(e.ctx); err != nil && e.ctx.Err() == nil {
		e.config.Log.Warn("the records of what was removed still take space", "error", e.store.Explain(err))
	}
}

// Dir is the absolute path of the site's directory.
func (e *Engine) Dir() string { return e.config.Dir }

// Reconfigure applies a new capacity to work that is under way. Later requests
// use new connections, since the credentials may have changed too.
func (e *Engine) Reconfigure(c Capacity) {
	e.pool.Reconnect()
	_ = e.loop.do(func() { e.configure(c) }) // a closed engine has no work to apply it to
}

func (e *Engine) configure(c Capacity) {
	c.Budget = cmp.Or(c.Budget, e.disk.Free/2)
	c.Slots = cmp.Or(c.Slots, min(runtime.NumCPU(), runtime.GOMAXPROCS(0)))
	e.capacity = c
	e.policy.SetBudget(c.Budget)
	e.policy.SetSlots(c.Slots)
	e.pool.SetMaxRate(c.MaxRate)
	for name := range e.accounts {
		e.applyLimits(name)
	}
	e.pressure.apply()
}

// Budget is the most disk that the site may use just now.
func (e *Engine) Budget() (budget model.Bytes) {
	e.loop.read(func() { budget = e.capacity.Budget })
	return budget
}

// Drain lets running tasks finish and starts no others. The channel is closed
// once they have, and their results are committed.
func (e *Engine) Drain() <-chan struct{} {
	e.loop.post(e.policy.Drain)
	e.draining.Store(true)
	e.loop.wake()
	return e.drained
}

// Draining says whether Drain or Close has been called.
func (e *Engine) Draining() bool { return e.draining.Load() }

// Withdraw takes back the attempts that wait in a batch system's queue, now and from now on.
func (e *Engine) Withdraw() {
	e.loop.post(func() {
		e.withdrawing = true
		for _, r := range e.runs {
			r.withdrawQueued()
		}
	})
}

// Broken is closed if the engine cannot go on, as when its journal fails. Close then gives the cause.
func (e *Engine) Broken() <-chan struct{} { return e.broken }

// fail stops the engine from starting anything more. Only the first fault is kept.
func (s *services) fail(err error) {
	if s.fault != nil {
		return
	}
	s.fault = s.store.Explain(err)
	s.policy.Drain()
	close(s.broken)
}

// Close stops all work, to be carried on by a later Open. Attempts that can
// outlive the process are left running, and the others are ended.
func (e *Engine) Close() error {
	e.closeOnce.Do(func() { e.closeErr = e.shutDown() })
	return e.closeErr
}

func (e *Engine) shutDown() error {
	e.cancel()
	e.Drain()
	e.loop.read(func() {
		for _, r := range e.runs {
			r.suspend()
		}
	})
	e.names.close()
	e.pool.Close()
	e.helpers.Wait()
	e.tuner.Close()
	e.finder.Close()
	historyErr := e.history.Close()
	e.loop.post(func() { e.closing = true })
	<-e.loop.stopped
	return errors.Join(e.fault, historyErr, e.close(e.fault == nil))
}
