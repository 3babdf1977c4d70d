package main

import (
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/executor/batch"
	"github.com/sluice/sluice/model"
)

func addClusterFlags(flags *pflag.FlagSet, c *model.Cluster) {
	flags.StringVar((*string)(&c.On), "on", "", "run on `PLACE`: local (the default), htcondor or slurm")
	flags.IntVar(&c.CPUs, "cpus", 0, "ask for `N` CPUs for each batch job")
	flags.Var(sizeFlag{&c.Memory}, "mem", "ask for this much memory for each batch job")
	flags.Var(durationFlag{&c.WallTime}, "time", "ask for this time limit for each batch job")
	flags.StringVar(&c.Queue, "queue", "", "submit to the Slurm partition or HTCondor accounting group called `NAME`")
	flags.StringArrayVar(&c.SubmitArgs, "submit-arg", nil,
		"add `ARG`, an option of sbatch or a line of an HTCondor submit file (repeatable)")
	flags.BoolVar(&c.Transfer, "transfer", false, "use HTCondor's file transfer, for nodes that cannot see --dir")
	flags.IntVar(&c.Pilots, "pilots", 0,
		"submit `N` workers that each run task after task, in place of one batch job a task")
	flags.StringVar((*string)(&c.FetchOn), "fetch-on", "",
		"`WHO` fetches the files: site, or workers (the default with --node-dir)")
	addNodeFlags(flags, &c.NodeDir, &c.NodeBudget)
}

func newBatchJobCommand() *cobra.Command {
	return &cobra.Command{
		Use:    batch.Subcommand,
		Short:  "Be the batch job whose folder this is",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGINT)
			defer stop()
			return batch.RunJob(ctx, runNodePilot)
		},
	}
}
