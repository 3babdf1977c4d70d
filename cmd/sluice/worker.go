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
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

// A workerPool is the workers of one `sluice worker`.
type workerPool struct {
	size      int
	idle      model.Duration
	timeLimit model.Duration
	command   []string
	shell     string
	stdout    string
	stderr    string
	outputs   []string
}

func newWorkerCommand() *cobra.Command {
	w := workerPool{size: 1}
	var daemon connection
	cmd := &cobra.Command{
		Use:   "worker JOB [flags] -- COMMAND...",
		Short: "Lease a job's tasks from a daemon, and run a command on each",
		Long: `Lease a job's tasks from a daemon, and run a command on each, until the job ends.
This machine must see the daemon's directory at the same path. Placeholders are as for run.`,
		Example:               "  sluice worker scan --server https://login1:7450 --token-file scan.token -j 8 -- ./scan {}",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, w.command = args[:dash], args[dash:]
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
	flags.VarP(countFlag{&w.size}, "jobs", "j", "how many tasks run at once")
	flags.StringVar(&w.shell, "shell", "", "a `SCRIPT` to run in place of a command")
	flags.StringVar(&w.stdout, "stdout", "", "a `TEMPLATE` for the file that takes each task's output")
	flags.StringVar(&w.stderr, "stderr", "", "a `TEMPLATE` for the file that takes each task's error output")
	flags.StringArrayVar(&w.outputs, "output", nil, outputUsage)
	flags.Var(durationFlag{&w.idle}, "idle", "leave after this long without a task (default never)")
	flags.Var(durationFlag{&w.timeLimit}, "time", "take no task that is unlikely to end within this time from now")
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
	spec := *job.Spec
	spec.Command = w.command
	spec.Shell = w.shell
	spec.Stdout = w.stdout
	spec.Stderr = w.stderr
	spec.Output = w.outputs
	spec.WorkDir = ""

	group, ctx := errgroup.WithContext(ctx)
	site := executor.Site{ID: name, Fail: func(err error) { group.Go(func() error { return err }) }}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SLUICE_TOKEN=") })
	e, err := local.New(spec, site, local.Options{Stdout: os.Stdout, Stderr: os.Stderr, Env: env})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close(ctx, false)) }()
	each.Run = e.Run
	each.Scratch = command.NeedsScratch(spec)
	for range w.size {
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
