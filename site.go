package sluice

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/internal/executor/outputcap"
	"github.com/sluice/sluice/internal/hostshare"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

// ErrLocked says that another process has a site's directory open.
var ErrLocked = cleanup.ErrLocked

// A Site is a directory with a budget of disk, and the engine that works in it.
// One process at a time may have it open. It is safe for concurrent use.
type Site struct {
	options Options
	engine  *scheduler.Engine
	dialer  *userDialer
	// outputMeters is nil unless accounts' outputs are capped.
	outputMeters *outputcap.Meters

	// closing ends when Close begins.
	closing      context.Context
	beginClosing context.CancelFunc

	// control answers other processes, from the first run until Close.
	control     *controlFiles
	controlOnce sync.Once

	// sharer divides the caps on connections and rate among the nodes of all jobs.
	sharer     *hostshare.Sharer
	sharerOnce sync.Once

	// inProcess holds the names of the jobs that Each and Files are running.
	inProcess sync.Map
	// sweepOnce removes the unnamed jobs of a process that was killed.
	sweepOnce sync.Once

	mu sync.Mutex
	// ownExecutors has, by job name, the makers of executors that need more
	// than the stored job says, such as a Go function or a pipeline's secrets.
	ownExecutors map[string]executorMaker
}

type executorMaker func(context.Context, model.Job, executor.Site) (executor.Executor, error)

// Open creates or locks a site's directory. The caller must Close the site.
func Open(ctx context.Context, options Options) (*Site, error) {
	s := newSite(options)
	var err error
	if s.engine, err = scheduler.Open(ctx, s.engineConfig()); err != nil {
		return nil, err
	}
	return s, nil
}

// newSite returns a site that has no engine yet.
func newSite(options Options) *Site {
	options.Dir = cmp.Or(options.Dir, DefaultDir)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	if !options.Server.Daemon {
		options.GiveUp = cmp.Or(options.GiveUp, DefaultGiveUp)
	}
	s := &Site{options: options, dialer: newUserDialer(options), ownExecutors: map[string]executorMaker{}}
	s.closing, s.beginClosing = context.WithCancel(context.Background())
	if options.Server.MaxOutput != nil {
		s.outputMeters = outputcap.NewMeters(options.Server.MaxOutput)
	}
	if options.Server.Dialer == nil {
		s.options.Server.Dialer = s.dialer.forAccount
	}
	return s
}

func (s *Site) engineConfig() scheduler.Config {
	o := s.options
	return scheduler.Config{
		Dir:        o.Dir,
		Capacity:   scheduler.Capacity{Budget: o.Budget, Slots: o.Slots, MaxRate: o.MaxRate, Limits: o.Server.Limits},
		MaxStreams: o.MaxStreams,
		Stall:      o.Stall,
		GiveUp:     o.GiveUp,
		Tuner:      o.Tuner,
		Dialer:     o.Server.Dialer,
		Executor:   s.newExecutor,
		CheckWith:  s.checkWith,
		Withdraw:   withdrawBatchJobs,
		Survivors:  local.EndSurvivors,
		Observe:    o.Server.Observe,
		Stdin:      o.Stdin,
		OwnFiles:   o.statOwnFiles,
		Log:        o.Log,

		// Nobody reads a daemon's output as it comes, or is there to run it again.
		KeepAllLogs:     o.Server.Daemon,
		LogFailures:     o.Server.Daemon,
		AwaitKnownHosts: o.Server.Daemon,
		DetachOnDrain:   o.Server.Daemon,
		HoldUnattached:  o.Server.Daemon,
	}
}

// Dir is the absolute path of the site's directory.
func (s *Site) Dir() string { return s.engine.Dir() }

// Status returns a snapshot of the site.
func (s *Site) Status() model.SiteStatus { return s.engine.Status() }

// Engine is for a server that offers the site's whole API, as package daemon does.
func (s *Site) Engine() *scheduler.Engine { return s.engine }

// Drain lets the running tasks finish and starts no others. Tasks that still wait in
// a batch system's queue are withdrawn. The channel is closed once all has been recorded.
func (s *Site) Drain() <-chan struct{} {
	drained := s.engine.Drain()
	s.engine.Withdraw()
	return drained
}

// Close stops all work and unlocks the directory. What is staged stays, and the
// same requests carry on from here. Tasks in a batch system are left running.
func (s *Site) Close() error {
	s.beginClosing()
	s.controlOnce.Do(func() {}) // No run may start serving the control files after this.
	if s.control != nil {
		s.control.stop()
	}
	return s.engine.Close()
}
