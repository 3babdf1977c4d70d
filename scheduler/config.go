package scheduler

import (
	"context"
	"io"
	"io/fs"
	"log/slog"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune"
	"github.com/sluice/sluice/transfer/remote"
)

// A Config describes a site. Dir, Dialer and Executor are required.
type Config struct {
	Dir string
	Capacity
	MaxStreams int
	Stall      time.Duration
	// GiveUp is how long a host may fail before its files do. Zero means for ever.
	GiveUp time.Duration
	Tuner  tune.Method

	// KeepAllLogs stores the output of tasks that succeed, as well as of those that fail.
	KeepAllLogs bool
	// LogFailures logs the alarms about failed tasks, jobs and listings, as well as the others.
	LogFailures bool
	// AwaitKnownHosts has the engine wait for a host that worked before a restart,
	// even if the first request to it fails.
	AwaitKnownHosts bool
	// KnownHosts count as having worked before, besides those that the journal remembers.
	KnownHosts []model.HostMemory
	// DetachOnDrain lets Drain end while attempts still run in a batch system,
	// since the next process will re-attach them.
	DetachOnDrain bool
	// HoldUnattached keeps a job open, with its inputs staged, when its attempts
	// in a batch system cannot be re-attached. Otherwise the job fails.
	HoldUnattached bool

	// Dialer returns the protocols, with the credentials and rules of an account. It is called for every dial.
	Dialer func(account string) remote.Dialer
	// Executor is called whenever a job starts or carries on. It must return soon after its context ends.
	Executor func(context.Context, model.Job, executor.Site) (executor.Executor, error)
	// Withdraw ends what a cancelled job has left in a batch system, when the job has no executor to do so.
	Withdraw func(context.Context, executor.Site) error
	// CheckWith, unless it is nil, is shown the files of a job's With, by placeholder, before
	// any task starts. It may block. If it returns an error, the job fails with that.
	CheckWith func(ctx context.Context, job model.Job, files map[string][]model.File) error
	// Survivors ends any local job that has outlived an earlier process of the site with that ID.
	Survivors func(siteID string) error
	// Observe is called on the loop, so it must neither block nor call the engine.
	Observe func(Event)
	// Stdin is the content of the list named "-".
	Stdin io.Reader
	// OwnFiles is as in catalog.Planning.
	OwnFiles func() []fs.FileInfo
	// DryRun says that the journal is a copy, so that its recalls from tape belong to another engine.
	// It also lets a pass over a tar archive go on without waiting for orders.
	DryRun bool

	Log *slog.Logger
}

// Capacity is the part of a Config that can change while the engine runs.
type Capacity struct {
	Budget  model.Bytes // zero means half the space that was free at the start
	Slots   int         // zero means the CPUs that this process may use
	MaxRate model.Rate
	// Limits returns what an account may use. It must not block, and may be nil.
	Limits func(account string) model.AccountLimits
}
