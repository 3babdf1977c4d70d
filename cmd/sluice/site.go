package main

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/lease"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/web"
)

const defaultDir = ".sluice"

// A site is an engine wired to the protocols and executors, as run and serve share it.
type site struct {
	// config needs no Executor, Survivors or Observe. Without a Dialer, it reaches servers as the user would.
	config scheduler.Config
	// jobs says where commands' output goes, and what environment they get.
	jobs local.Options
	// launched is what `sluice launch` adds to a job that is a pipeline.
	launched launched
	// engine and feed are set by open, and endpoint by bind.
	engine   *scheduler.Engine
	feed     *web.Feed
	endpoint *endpoint
}

// addFlags adds the flags of a site that runs one job.
func (s *site) addFlags(flags *pflag.FlagSet) {
	c := &s.config
	flags.StringVar(&c.Dir, "dir", defaultDir, "directory for staged files and the record of what is done")
	flags.Var(sizeFlag{&c.Budget}, "budget", "the most disk to use (default half the free space)")
	flags.Var(countFlag{&c.MaxStreams}, "max-streams", "the most connections to one host (default 64)")
	flags.Var(rateFlag{&c.MaxRate}, "max-rate", "the most bytes a second to fetch")
	c.Stall = transfer.DefaultStall
	flags.Var(durationFlag{(*model.Duration)(&c.Stall)}, "stall", "how long a server may send nothing before it is tried again")
	flags.Var(&c.Tuner, "tuner", "how limits are set: by a genetic search, or by the closed form alone")
}

func (s *site) open(ctx context.Context) (err error) {
	c := &s.config
	if c.Dialer == nil {
		c.Dialer = ownDialer()
	}
	c.Executor, c.Survivors, c.Log = s.newExecutor, local.EndSurvivors, cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	c.Withdraw = withdrawAll
	s.feed = web.NewFeed()
	c.Observe = s.feed.Observe
	s.engine, err = scheduler.Open(ctx, *c)
	return err
}

func (s *site) newExecutor(ctx context.Context, job model.Job, at executor.Site) (x executor.Executor, err error) {
	if err := settleCluster(ctx, job.Cluster, at); err != nil {
		return nil, err
	}
	switch {
	case job.Lease:
		x = lease.New(job, at)
	case job.Pipeline != nil:
		x, err = s.newPipelineExecutor(ctx, job, at)
	case job.Remote():
		x, err = s.newBatchExecutor(ctx, job, at)
	default:
		x, err = local.New(job.JobSpec, at, s.jobs)
	}
	if err != nil {
		return nil, err
	}
	uploading, err := s.withUploads(ctx, x, job, at)
	return keepLeases(uploading, x), err
}
