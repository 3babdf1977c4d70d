package sluice

import (
	"context"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/internal/results"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/tune"
	"github.com/sluice/sluice/transfer/remote"
	"github.com/sluice/sluice/web/client"
)

// DefaultDir is the site's directory when none is named.
const DefaultDir = ".sluice"

// DefaultGiveUp lets a run wait out a day of maintenance, and still end if its host is gone for good.
const DefaultGiveUp = 24 * time.Hour

// Options describe a site. Every field has a default.
type Options struct {
	// Dir holds the staged files and the journal. The default is DefaultDir.
	Dir string
	// Budget is the most disk to use. The default is half the free space.
	Budget model.Bytes
	// Slots is how many local tasks run at once. The default is the number of CPUs that may be used.
	Slots int
	// MaxStreams caps the connections to one host.
	MaxStreams int
	// MaxRate caps the bytes a second over all hosts. The default is no cap.
	MaxRate model.Rate
	// Stall is how long a server may send nothing before it is asked again.
	Stall time.Duration
	// GiveUp is how long a host that has worked may fail before its files do.
	// The default is DefaultGiveUp, or no limit for a daemon.
	GiveUp time.Duration
	// RequesterPays is consent to being charged by S3 buckets that charge their readers.
	RequesterPays bool
	// Restore is consent to paying for S3 to restore archived objects, at that tier.
	Restore model.RestoreTier
	// Tuner says how the limits on stock are chosen.
	Tuner tune.Method

	// Stdin is read for the list named "-".
	Stdin io.Reader
	// Stdout and Stderr get the output of commands, in whole lines. Where one
	// is nil, only the end of that output is kept, in the task's log.
	Stdout, Stderr io.Writer
	// OwnFiles names any other files that this program writes, such as a log. They are never taken
	// for inputs if they lie in a local source. Nor are the files that its output is redirected to.
	OwnFiles []string
	// Env is the whole environment of commands. The default is this process's.
	Env []string
	// Log gets warnings and events. The default discards them.
	Log *slog.Logger

	// Server is for a program that serves the site to others.
	Server ServerOptions
}

// statOwnFiles describes those of the files that this process writes which exist.
func (o Options) statOwnFiles() []fs.FileInfo {
	var files []fs.FileInfo
	for _, w := range []io.Writer{o.Stdout, o.Stderr, os.Stdout, os.Stderr} {
		if info := results.StatOf(w); info != nil {
			files = append(files, info)
		}
	}
	for _, path := range o.OwnFiles {
		if info, err := os.Stat(path); err == nil {
			files = append(files, info)
		}
	}
	return files
}

// ServerOptions connect a site to a server in front of it, as package daemon does.
type ServerOptions struct {
	// Daemon says that nobody reads the jobs' output as it comes, or is there to run
	// a job again. Every task's log is then kept, and a host that has ever worked is awaited.
	Daemon bool
	// Dialer returns the protocols with the credentials and rules of an account.
	// The default reaches servers as the user of this process would.
	Dialer func(account string) remote.Dialer
	// Limits returns what an account may use. It must not block. The default is no limits.
	Limits func(account string) model.AccountLimits
	// Confine returns what gives the policy for each task of an account's job. The default confines nothing.
	Confine func(model.Job) func() (confine.Policy, error)
	// MaxOutput returns the cap on an account's outputs, or zero for half of the space. Without it, there is none.
	MaxOutput func(account string) model.Bytes
	// Observe is told of every event. It must neither block nor call the site.
	Observe func(scheduler.Event)
	// NodeTimeout is how long a node may be silent before its tasks go to others. The default is 30 seconds.
	NodeTimeout time.Duration
	// WorkerAccess says how a job's pilots reach the server. Without it, a job cannot have pilots.
	WorkerAccess func(context.Context, model.Job, executor.Site) (client.Options, error)
}
