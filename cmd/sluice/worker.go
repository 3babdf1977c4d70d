package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/internal/executor/worker"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

// A workerPool is the workers of one `sluice worker`.
type workerPool struct {
	// size is zero unless it was given.
	size      int
	idle      model.Duration
	timeLimit model.Duration
	// own has the command and the outputs.
	own        model.JobSpec
	nodeDir    string
	nodeBudget model.Bytes
}

func newWorkerCommand() *cobra.Command {
	var w workerPool
	var daemon connection
	cmd := &cobra.Command{
		Use:   "worker JOB [flags] [-- COMMAND...]",
		Short: "Lease a job's tasks from a daemon, and run a command on each",
		Long: `Lease a job's tasks from a daemon, and run a command on each, until the job ends.
Placeholders are as for run. A job that has a command of its own needs none here.
Without --node-dir, this machine must see the daemon's directory at the same path.`,
		Example:               "  sluice worker scan --server https://login1:7450 --token-file scan.token -j 8 -- ./scan {}",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, w.own.Command = args[:dash], args[dash:]
			}
			if len(args) != 1 {
				return model.Invalidf("name one job, and put the command after --, as in `sluice worker scan -- ./scan {}`")
			}
			c, err := daemon.open()
			if err != nil {
				return err
			}
			defer c.Close()
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
			defer stop()
			err = w.work(ctx, c, args[0])
			if ctx.Err() != nil {
				return errInterrupted
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.VarP(countFlag{&w.size}, "jobs", "j", "how many tasks run at once (default 1, or as the job says of its nodes)")
	flags.StringVar(&w.own.Shell, "shell", "", "a `SCRIPT` to run in place of a command")
	flags.StringVar(&w.own.Stdout, "stdout", "", "a `TEMPLATE` for the file that takes each task's output")
	flags.StringVar(&w.own.Stderr, "stderr", "", "a `TEMPLATE` for the file that takes each task's error output")
	flags.StringArrayVar(&w.own.Output, "output", nil, outputUsage)
	flags.Var(durationFlag{&w.idle}, "idle", "leave after this long without a task (default never)")
	flags.Var(durationFlag{&w.timeLimit}, "time", "take no task that is unlikely to end within this time from now")
	addNodeFlags(flags, &w.nodeDir, &w.nodeBudget)
	daemon.addFlags(cmd)
	return cmd
}

func (w workerPool) work(ctx context.Context, c *client.Client, name string) (err error) {
	each := worker.Worker{Client: c, Job: name, Idle: w.idle.Std()}
	if w.timeLimit > 0 {
		each.Deadline = time.Now().Add(w.timeLimit.Std())
	}
	job, err := c.Job(ctx, name)
	if err != nil {
		return err
	}
	if job.Spec == nil {
		return model.Invalidf("this token cannot work on job %s: make one with `sluice token create worker %[1]s`", name)
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SLUICE_TOKEN=") })
	output := local.Options{Stdout: os.Stdout, Stderr: os.Stderr, Env: env}
	if w.nodeDir != "" || job.Spec.UsesNodes() {
		err := node.Run(ctx, node.Options{
			Client: c, Job: name, Dir: w.nodeDir, Budget: w.nodeBudget, Slots: w.size, Work: w.own,
			Idle: each.Idle, Deadline: each.Deadline, Output: output,
		})
		if errors.Is(err, node.ErrIncomplete) {
			return fmt.Errorf("%w; see `sluice status %s`", err, name)
		}
		return err
	}
	if w.nodeBudget > 0 {
		return model.Invalidf("--node-budget is for this machine's own disk: say where that is with --node-dir")
	}
	spec := job.Spec.WithWorkOf(w.own)

	group, ctx := errgroup.WithContext(ctx)
	site := executor.Site{ID: name, Fail: func(err error) { group.Go(func() error { return err }) }}
	e, err := local.New(spec, site, output)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close(ctx, false)) }()
	each.Run = e.Run
	each.Scratch = command.NeedsScratch(spec)
	for range max(1, w.size) {
		group.Go(func() error {
			state, err := each.Work(ctx)
			if err == nil && state != "" && state != model.JobDone {
				return fmt.Errorf("job %s has ended as %s; see `sluice status %[1]s`", name, state)
			}
			return err
		})
	}
	return group.Wait()
}
