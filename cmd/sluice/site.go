package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/web"
	"github.com/sluice/sluice/web/client"
)

// addSiteFlags adds the flags of a site that runs one job.
func addSiteFlags(flags *pflag.FlagSet, o *sluice.Options) {
	flags.StringVar(&o.Dir, "dir", sluice.DefaultDir, "directory for staged files and the record of what is done")
	flags.Var(sizeFlag{&o.Budget}, "budget", "the most disk to use (default half the free space)")
	flags.Var(countFlag{&o.MaxStreams}, "max-streams", "the most connections to one host (default 64)")
	flags.Var(rateFlag{&o.MaxRate}, "max-rate", "the most bytes a second to fetch")
	o.Stall = transfer.DefaultStall
	flags.Var(durationFlag{(*model.Duration)(&o.Stall)}, "stall", "how long a server may send nothing before it is tried again")
	flags.Var(&o.Tuner, "tuner", "how limits are set: by a genetic search, or by the closed form alone")
}

// A hostedSite is a site that may have an API in front of it, as run and serve share it.
type hostedSite struct {
	options sluice.Options
	// site and feed are set by open, and endpoint by bind.
	site     *sluice.Site
	feed     *web.Feed
	endpoint *endpoint
}

func (s *hostedSite) open(ctx context.Context) (err error) {
	s.feed = web.NewFeed()
	s.options.Server.Observe = s.feed.Observe
	s.options.Server.WorkerAccess = func(ctx context.Context, job model.Job, at executor.Site) (client.Options, error) {
		return s.endpoint.workerAccess(ctx, job, at)
	}
	s.site, err = sluice.Open(ctx, s.options)
	return err
}
