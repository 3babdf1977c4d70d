package main

import (
	"context"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/batch"
	"github.com/sluice/sluice/internal/executor/lease"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

func init() { commands = append(commands, newBatchJobCommand) }

func addClusterFlags(flags *pflag.FlagSet, c *model.Cluster) {
	flags.StringVar((*string)(&c.On), "on", "", "run on `PLACE`: local (the default), htcondor or slurm")
	flags.IntVar(&c.CPUs, "cpus", 0, "ask for `N` CPUs for each batch job")
	flags.Var(sizeFlag{&c.Memory}, "mem", "ask for this much memory for each batch job")
	flags.Var(durationFlag{&c.WallTime}, "time", "ask for this time limit for each batch job")
	flags.StringVar(&c.Queue, "queue", "", "submit to the Slurm partition or HTCondor accounting group called `NAME`")
	flags.StringArrayVar(&c.SubmitArgs, "submit-arg", nil, "add `ARG`, an option of sbatch or a line of an HTCondor submit file (repeatable)")
	flags.BoolVar(&c.Transfer, "transfer", false, "use HTCondor's file transfer, for nodes that cannot see --dir")
	flags.IntVar(&c.Pilots, "pilots", 0, "submit `N` workers that each run task after task, in place of one batch job a task")
}

// settleCluster precedes every executor, since a run may be resumed in another place than it was begun.
func settleCluster(ctx context.Context, cluster model.Cluster, at executor.Site) error {
	if err := cluster.Check(); err != nil {
		return err
	}
	return batch.Withdraw(ctx, at, cluster)
}

func withdrawAll(ctx context.Context, at executor.Site) error {
	return batch.Withdraw(ctx, at, model.Cluster{})
}

func (s *site) newBatchExecutor(ctx context.Context, job model.Job, at executor.Site) (executor.Executor, error) {
	access := func() (client.Options, error) { return s.endpoint.workerAccess(context.WithoutCancel(ctx), job, at) }
	return batch.New(job, at, batch.Options{Options: s.jobs, Access: access})
}

type leasing interface{ Leases() *lease.Desk }

// keepLeases lets the API find the desk of pilots whose executor has been wrapped.
func keepLeases(wrapper, inner executor.Executor) executor.Executor {
	if desk, ok := inner.(leasing); ok {
		return struct {
			executor.Executor
			leasing
		}{wrapper, desk}
	}
	return wrapper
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
			return batch.Obey(ctx)
		},
	}
}
