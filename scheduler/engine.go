// Package scheduler is the engine: one loop that tells the policy what has
// happened and carries out what it decides.
//
// The [Engine] opens and closes a site. Requests go to the part that owns what they are about:
//
//	Datasets      registers, lists, changes and removes datasets
//	Jobs          submits, pauses, cancels, retries and removes jobs
//	Tasks         finds tasks and their logs
//	Accounts      has each account's limits, usage and suspension
//	Monitor       takes the snapshots for the tuner, the history and the alarms
//
// These parts do the work:
//
//	dispatcher    runs the loop, and hands each of the policy's decisions to one of the others
//	listings      finds the files of datasets
//	starter       starts jobs, with what recovery has found of an earlier process
//	taskLoader    has a job's tasks planned, and loads the next ones into the policy
//	stager        fetches and deletes the staged copies of files
//	recaller      brings files from tape to their servers' disks
//	jobRun        has one job's phase and executor
//	attemptSet    starts and stops that job's attempts
//	outcomes      takes their results to the policy and the committer
//	committer     writes results to the journal, in groups
//	writeMeter    measures what running tasks write in the staging area
//	diskPressure  holds reservations to what the disk can really take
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
	"slices"
	"sync"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/internal/tasksearch"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/sensors"
)

// An Engine runs a site. It is safe for concurrent use.
type Engine struct {
	*services
	tasks      *Tasks
	dispatcher *dispatcher

	cancel    context.CancelFunc
	closeOnce sync.Once
	closeErr  error
}

// Open locks a site's directory and starts an engine with no work. Call Restore
// to carry on all that the journal has, or else [Jobs.Submit] to run chosen jobs.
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
	saved, err := dir.readSaved(ctx)
	if err != nil {
		return nil, errors.Join(dir.store.Explain(err), dir.close(dir.lock.WasClosed))
	}
	e := newEngine(ctx, c, dir, saved)
	if !c.DryRun {
		e.recaller.adopt(saved.recalls)
	}
	e.configure(c.Capacity)
	go e.dispatcher.run()
	e.helpers.Go(e.monitor.run)
	e.helpers.Go(e.purge) // the last process may have been stopped in the middle of one
	e.helpers.Go(func() { e.writeMeter.run(e.ctx) })
	e.helpers.Go(func() { e.pressure.watch(e.ctx) })
	return e, nil
}

func newEngine(ctx context.Context, c Config, dir *directory, saved savedState) *Engine {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &services{
		directory: dir,
		config:    c,
		ctx:       ctx,
		loop:      newEventLoop(),
		names:     newReservations(),
		recovery:  newRecovery(dir, c.Log),
		catalog:   catalog.New(dir.store, c.Stdin),
		broken:    make(chan struct{}),
		policy:    policy.New(0, dir.disk.Block, 0),
	}
	e := &Engine{
		services:   s,
		tasks:      &Tasks{site: s, finder: tasksearch.New(dir.store)},
		dispatcher: &dispatcher{site: s, drained: make(chan struct{})},
		cancel:     cancel,
	}
	s.pool = s.newPool(slices.Concat(c.KnownHosts, saved.hosts))
	s.clients = newClients(s.pool)
	s.accounts = newAccounts(s, saved.suspended)
	s.datasets = newDatasets(s)
	s.jobs = newJobs(s)
	s.monitor = newMonitor(s)
	s.listings = newListings(s)
	s.committer = newCommitter(ctx, dir.store, dir.identity.Unsafe, s.loop.post, e.dispatcher.committed)
	s.pressure = newDiskPressure(c.Dir, dir.disk, s.policy, s.loop.post)
	s.demand = newDemandPublisher(s.policy, s.datasets)
	s.recaller = newRecaller(s)
	s.stager = newStager(s)
	s.writeMeter = newWriteMeter(dir.area, s.loop.post)
	return e
}

// Datasets takes the requests about the site's datasets.
func (e *Engine) Datasets() *Datasets { return e.datasets }

// Jobs takes the requests about the site's jobs.
func (e *Engine) Jobs() *Jobs { return e.jobs }

// Tasks answers questions about the tasks of those jobs.
func (e *Engine) Tasks() *Tasks { return e.tasks }

// Accounts takes the requests about the owners of datasets and jobs.
func (e *Engine) Accounts() *Accounts { return e.accounts }

// Monitor has the site's measurements and forecasts.
func (e *Engine) Monitor() *Monitor { return e.monitor }

// Status returns a snapshot of the site, with datasets and jobs oldest first.
func (e *Engine) Status() model.SiteStatus { return e.monitor.snapshot() }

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
	c.Slots = cmp.Or(c.Slots, sensors.UsableCPUs())
	e.policy.SetBudget(c.Budget)
	e.policy.SetSlots(c.Slots)
	e.pool.SetMaxRate(c.MaxRate)
	e.accounts.configure(c.Limits)
	e.pressure.apply()
}

// Budget is the most disk that the site may use just now.
func (e *Engine) Budget() model.Bytes { return e.budget() }

// Drain lets running tasks finish and starts no others. The channel is closed
// once they have, and their results are committed.
func (e *Engine) Drain() <-chan struct{} {
	e.loop.post(e.policy.Drain)
	e.draining.Store(true)
	e.loop.wake()
	return e.dispatcher.drained
}

// Draining says whether Drain or Close has been called.
func (e *Engine) Draining() bool { return e.draining.Load() }

// Withdraw takes back the attempts that wait in a batch system's queue, now and from now on.
func (e *Engine) Withdraw() {
	e.loop.post(func() {
		e.jobs.withdrawing = true
		for _, r := range e.jobs.runs {
			r.attempts.withdrawQueued()
		}
	})
}

// Broken is closed if the engine cannot go on, as when its journal fails. Close then gives the cause.
func (e *Engine) Broken() <-chan struct{} { return e.broken }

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
		for _, r := range e.jobs.runs {
			r.suspend()
		}
	})
	e.names.close()
	e.pool.Close()
	e.helpers.Wait()
	e.tasks.finder.Close()
	historyErr := e.monitor.close()
	e.loop.post(func() { e.dispatcher.closing = true })
	<-e.loop.stopped
	return errors.Join(e.fault, historyErr, e.close(e.fault == nil))
}
