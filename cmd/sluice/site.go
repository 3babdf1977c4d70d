package main

import (
	"github.com/spf13/pflag"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
)

// addSiteFlags adds the flags of a site that runs one job.
func addSiteFlags(flags *pflag.FlagSet, o *sluice.Options) {
	flags.StringVar(&o.Dir, "dir", sluice.DefaultDir, "the `DIR` that holds staged files and the record of what is done")
	flags.Var(sizeFlag{&o.Budget}, "budget", "the most disk to use (default half the free space)")
	flags.Var(countFlag{&o.MaxStreams}, "max-streams", "the most connections to one host (default 64)")
	flags.Var(rateFlag{&o.MaxRate}, "max-rate", "the most bytes a second to fetch and upload")
	o.Stall = transfer.DefaultStall
	flags.Var(durationFlag{(*model.Duration)(&o.Stall)}, "stall", "how long a server may send nothing before it is tried again")
	flags.Var(durationFlag{(*model.Duration)(&o.GiveUp)}, "give-up",
		"how long a host that has worked may fail before its files do (default 24h)")
	flags.BoolVar(&o.RequesterPays, "requester-pays", false, "agree to be charged by S3 buckets that charge their readers")
	flags.Var(&o.Restore, "restore", "agree to pay for S3 to restore archived objects: bulk, standard or expedited")
	flags.Var(&o.Tuner, "tuner", "how limits are set: by a genetic search, or by the closed form alone")
}
