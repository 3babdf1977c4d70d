// Package scheduler is the engine: one loop that tells the policy what has
// happened and carries out what it decides, by way of the catalog, the
// transfer pool, the staging area, the executors and the journal.
//
// All state belongs to the loop. Anything that may block runs on another
// goroutine and posts its result back.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/scheduler/tune"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// A Config describes a site. Dir, Dialer and Executor are required.
type Config struct {
	Dir string
	Capacity
	MaxStreams int
	Stall      time.Duration
	Tuner      tune.Method
	// Unattended says that nobody reads the jobs' output as it comes, or is there to
	// run it again: every task's log is kept, and a host that has ever worked is awaited.
	Unattended bool

	// Dialer returns the protocols, with the credentials and rules of an account. It is called for every dial.
	Dialer func(account string) remote.Dialer
	// Executor is called whenever a job starts or carries on.
	Executor func(context.Context, model.Job, executor.Site) (executor.Executor, error)
	// Withdraw ends what a cancelled job has left in a batch system, when it could get no Executor. An Unattended site needs it.
	Withdraw func(context.Context, executor.Site) error
	// Survivors ends any local job that has outlived an earlier process of the site with that ID.
	Survivors func(siteID string) error
	// Observe is called on the loop, so it must neither block nor call the engine.
	Observe func(Event)
	Stdin   io.Reader // for the list named "-"
	Log     *slog.Logger
}

// Capacity is the part of a Config that can change while the engine runs.
type Capacity struct {
	Budget  model.Bytes // zero means half the space that was free at the start
	Slots   int         // zero means the CPUs that this process may use
	MaxRate model.Rate
	// Quota returns the cap on an account's space, or zero for none. It runs on the loop, and may be nil.
	Quota func(account string) model.Bytes
}

// An Engine runs a site. It is safe for concurrent use.
type Engine struct {
	config  Config
	site    store.Site
	disk    cleanup.Disk // as it was at the start
	lock    *cleanup.Lock
	store   *store.Store
	area    *cleanup.Area
	catalog *catalog.Catalog
	pool    *transfer.Pool
	tuner   *tune.Tuner

	ctx     context.Context // ends when Close begins
	cancel  context.CancelFunc
	helpers sync.WaitGroup // goroutines that end with ctx
	// admin is held by a request from its first look at the state until its last change.
	admin     sync.Mutex
	closeOnce sync.Once
	closeErr  error

	events           *mailbox[func()]
	removals         *mailbox[removal]
	batches          chan *entry
	hurry            chan struct{} // an attempt waits for the commit after the one that is due
	firstRate        chan struct{}
	drained, stopped chan struct{}
	broken           chan struct{}

	// The rest belongs to the loop.
	policy      *policy.Site
	datasets    map[string]*dataset
	datasetOf   map[model.DatasetID]*dataset
	jobs        map[string]*job
	active      map[model.JobID]*work
	copies      map[model.FileID]*staged
	ledger      ledger
	room        room
	fetches     int // under way
	removing    int
	revivals    int // times that a host has come back
	tokens      int64
	fedAt       time.Time
	restoring   bool
	draining    bool
	withdrawing bool
	closing     bool
	fault       error
}

// Open locks a site's directory and starts an engine with no work. Call Restore or Launch next.
func Open(ctx context.Context, c Config) (*Engine, error) {
	var err error
	if c.Dir, err = filepath.Abs(c.Dir); err != nil {
		return nil, err
	}
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	e := &Engine{
		config: c, events: newMailbox[func()](), removals: newMailbox[removal](), batches: make(chan *entry, 1),
		hurry:     make(chan struct{}, 1),
		firstRate: make(chan struct{}, 1), drained: make(chan struct{}), stopped: make(chan struct{}), broken: make(chan struct{}),
		datasets: map[string]*dataset{}, datasetOf: map[model.DatasetID]*dataset{}, jobs: map[string]*job{},
		active: map[model.JobID]*work{}, copies: map[model.FileID]*staged{},
	}
	worked, err := e.openSite(ctx)
	if err != nil {
		return nil, errors.Join(err, e.closeSite(e.lock != nil && e.lock.WasClosed))
	}
	e.ctx, e.cancel = context.WithCancel(context.WithoutCancel(ctx))
	e.ledger = newLedger(e.site)
	e.catalog = catalog.New(e.store, c.Stdin)
	e.pool = transfer.NewPool(transfer.Config{
		Dialer: c.Dialer, MaxStreams: c.MaxStreams, Stall: c.Stall, Worked: worked,
		Reachable: func(origin string) { e.post(func() { e.revivals++; e.policy.Reachable(origin) }) },
	})
	e.tuner = tune.New(tune.Options{Method: c.Tuner, Store: e.store, Dir: c.Dir, Log: c.Log})
	e.policy = policy.New(0, e.disk.Block, 0)
	e.configure(c.Capacity)
	go e.loop()
	e.helpers.Go(e.steer)
	return e, nil
}

// openSite returns the origins to wait for even if the first try fails.
func (e *Engine) openSite(ctx context.Context) (worked []string, err error) {
	c := e.config
	if e.lock, err = cleanup.TakeLock(c.Dir); err != nil {
		return nil, err
	}
	if e.disk, err = cleanup.DiskAt(c.Dir); err != nil {
		return nil, err
	}
	if e.disk.Network && c.Budget == 0 {
		return nil, model.Invalidf("%s is on a network filesystem, whose quota cannot be seen: give a budget", c.Dir)
	}
	if e.disk.Free < e.disk.Block*64 && c.Budget == 0 {
		return nil, model.Invalidf("the disk under %s is full: free some space, or choose another --dir", c.Dir)
	}
	if e.store, err = store.Open(ctx, filepath.Join(c.Dir, model.JournalFile), store.Options{Shared: e.disk.Network}); err != nil {
		return nil, err
	}
	if e.site, err = e.store.OpenSite(ctx, bootID(), e.lock.WasClosed); err != nil {
		return nil, e.store.Explain(err)
	}
	if c.Survivors != nil && e.site.Opening > 1 && !e.lock.WasClosed {
		if err := c.Survivors(e.site.ID); err != nil {
			return nil, err
		}
	}
	if e.area, err = cleanup.Open(c.Dir, e.site.ID); err != nil || !c.Unattended {
		return nil, err
	}
	return e.store.Origins(ctx)
}

func (e *Engine) closeSite(orderly bool) (err error) {
	if e.area != nil {
		err = e.area.Close()
	}
	if e.store != nil {
		err = errors.Join(err, e.store.Close())
	}
	if e.lock != nil {
		err = errors.Join(err, e.lock.Release(orderly))
	}
	return err
}

// Dir is the absolute path of the site's directory.
func (e *Engine) Dir() string { return e.config.Dir }

// Store is the journal, for reading tasks, files and logs.
func (e *Engine) Store() *store.Store { return e.store }

// Tuner has the site's measurements and forecasts.
func (e *Engine) Tuner() *tune.Tuner { return e.tuner }

// Pool has the site's connections.
func (e *Engine) Pool() *transfer.Pool { return e.pool }

// Reconfigure applies a new capacity to work that is under way.
func (e *Engine) Reconfigure(c Capacity) { _ = e.call(func() error { e.configure(c); return nil }) }

func (e *Engine) configure(c Capacity) {
	c.Budget, c.Slots = cmp.Or(c.Budget, e.disk.Free/2), cmp.Or(c.Slots, min(runtime.NumCPU(), runtime.GOMAXPROCS(0)))
	e.config.Capacity = c
	e.policy.SetBudget(c.Budget)
	e.policy.SetSlots(c.Slots)
	e.pool.SetMaxRate(c.MaxRate)
	for _, d := range e.datasets {
		e.applyQuota(d.Owner)
	}
	e.measureRoom(time.Now())
}

func (e *Engine) applyQuota(account string) {
	var quota model.Bytes
	if e.config.Quota != nil && account != "" {
		quota = e.config.Quota(account)
	}
	e.policy.SetQuota(account, quota)
}

// Drain lets running tasks finish and starts no others. The channel is closed
// once they have, and their results are committed. An unattended site does not
// wait for attempts that outlive it, since it will find them again.
func (e *Engine) Drain() <-chan struct{} {
	e.post(func() { e.draining = true; e.policy.Drain() })
	return e.drained
}

// Withdraw takes back the attempts that wait in a batch system's queue, now and from now on.
func (e *Engine) Withdraw() {
	e.post(func() {
		e.withdrawing = true
		for _, w := range e.active {
			for a := range w.attempts {
				e.queued(a, a.waiting)
			}
		}
	})
}

// Broken is closed if the engine cannot go on, as when its journal fails. Close then gives the cause.
func (e *Engine) Broken() <-chan struct{} { return e.broken }

func (e *Engine) fail(err error) {
	if e.fault == nil {
		e.fault = e.store.Explain(err)
		e.policy.Drain()
		close(e.broken)
	}
}

// Close stops all work, to be carried on by a later Open. Attempts that can
// outlive the process are left running, and the others are ended.
func (e *Engine) Close() error {
	e.closeOnce.Do(func() {
		e.cancel()
		e.admin.Lock()
		defer e.admin.Unlock()
		_ = e.call(func() error { e.beginClose(); return nil })
		e.pool.Close()
		e.helpers.Wait()
		err := e.tuner.Close()
		e.post(func() { e.closing = true })
		<-e.stopped
		e.closeErr = errors.Join(e.fault, err, e.closeSite(e.fault == nil))
	})
	return e.closeErr
}

func (e *Engine) beginClose() {
	e.draining = true
	e.policy.Drain()
	for _, w := range e.active {
		e.suspend(w)
	}
}
