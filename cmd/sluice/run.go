package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/daemon"
)

// heapBallast is the size of an allocation that a run holds and never touches. The garbage collector counts it as
// live, and so lets that much more garbage build up. Without it, a run's small heap is collected every few hundred
// tasks. A higher GOGC would do the same for a small heap, but would multiply a large one.
const heapBallast = 24 << 20

// A runner sees one job through on a site of its own.
type runner struct {
	request
	options              sluice.Options
	fresh, dryRun, quiet bool
	// address is where to serve the API and the dashboard, if anywhere.
	address configs.Address
	// failedList is the file to write failed tasks to, if any.
	failedList string
	// watcher follows the job if it is a pipeline.
	watcher pipelineWatcher
	// screen takes all that is said on standard error while the job runs.
	screen *screen
	// site is open while the job runs.
	site *sluice.Site
	// endpoint serves the site's API. It is nil unless that is needed.
	endpoint *daemon.Endpoint
	// copyRequest is set if the job is that of `sluice copy`, and copy once that has been started.
	copyRequest *sluice.CopyRequest
	copy        *sluice.Copy
	// started is set once the job has been started.
	started *sluice.Run
	// counter counts from then on.
	counter fetchCounter
}

func newRunCommand() *cobra.Command {
	r := &runner{}
	cmd := &cobra.Command{
		Use:   "run [SOURCE...] [--list FILE|URL|-] [flags] -- COMMAND...",
		Short: "Run a command on every file of a remote dataset",
		Long: `Run a command on every file of a remote dataset. Files are fetched just ahead of
the tasks that need them and deleted once those have succeeded. A source is a
file, a directory or a glob, as a URL or a local path. The same command resumes.

Placeholders: {} the staged file, {/} its name, {.} and {/.} the same without the
extension, {#} the task's number, {%} its slot, {1} {2} the files of a group,
{url}, {path}, {key}, {scratch}, {output}, {out} and the columns of a list.`,
		Example: `  sluice run ftp://ftp.example.org/survey/'*.fits' --budget 50GB --jobs 16 --output 'out/{/.}.csv' -- ./reduce {} {output}
  sluice run --list urls.txt --shell 'zcat {} | wc -l' --stdout 'counts/{/.}.txt'`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := r.complete(cmd, args); err != nil {
				return err
			}
			if r.dryRun {
				return r.showPlan(cmd.Context())
			}
			return r.runAgainIfChanged(cmd.Context())
		},
	}
	cmd.SetFlagErrorFunc(explainFlagError)
	r.addFlags(cmd.Flags())
	return cmd
}

func (r *runner) addFlags(flags *pflag.FlagSet) {
	addSiteFlags(flags, &r.options)
	r.request.addFlags(flags)
	flags.BoolVar(&r.fresh, "fresh", false, "forget what this run has done, and start over")
	flags.BoolVar(&r.dryRun, "dry-run", false, "show what would be done, and fetch and run nothing")
	flags.BoolVarP(&r.quiet, "quiet", "q", false, "print no progress or summary, only warnings and errors")
	r.addFailedFlag(flags)
	r.addListenFlag(flags)
}

func (r *runner) libraryRequest() sluice.Request {
	return sluice.Request{Dataset: r.dataset, Job: r.job, Fresh: r.fresh, Pipeline: r.watcher.options()}
}

// runAgainIfChanged is run, with a second try for a pipeline whose checkpoint turns out to be of other files.
func (r *runner) runAgainIfChanged(ctx context.Context) error {
	defer r.watcher.watching.Wait()
	if err := r.run(ctx); !errors.Is(err, sluice.ErrPipelineInputChanged) {
		return err
	}
	r.screen.say("files have changed or gone since the pipeline read them, so it starts again from the first")
	return r.run(ctx)
}

// run sees the job through. If ctx ends, it stops as for SIGTERM.
func (r *runner) run(ctx context.Context) (err error) {
	ballast := make([]byte, heapBallast)
	defer runtime.KeepAlive(ballast)

	r.screen = newScreen(r.quiet)
	signals, stopSignals := catchStopSignals(r.screen.interrupt)
	defer stopSignals()

	r.watcher.stderr = r.screen
	r.options.Stdout = cmp.Or(r.options.Stdout, r.screen.stdout)
	r.options.Stderr = r.screen.stderr
	r.options.Stdin = os.Stdin
	r.options.OwnFiles = []string{r.failedList}
	r.options.Log = slog.New(r.screen.logHandler())
	if !r.job.Remote() && !r.job.UsesNodes() {
		r.options.Slots = r.job.Slots
	}
	closeSite, err := r.openSite(ctx)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(closeSite(), err) }()

	if err := r.start(ctx, signals); err != nil {
		return err
	}
	r.counter = newFetchCounter(r.site.Status())
	if r.endpoint != nil {
		r.endpoint.Serve()
	}
	if err := r.inviteWorkers(ctx); err != nil {
		return err
	}
	typing := slices.Contains(r.dataset.Lists, "-") && isTerminal(os.Stdin)
	r.introduce(typing)
	// A bar would be drawn over what is typed.
	stopProgress := r.screen.followProgress(ctx, r.started, r.counter, r.screen.footer != nil && !typing)
	err = r.await(ctx, signals)
	stopProgress()
	return r.summarize(context.WithoutCancel(ctx), err)
}

// start starts the job, unless a signal comes first. Starting can wait on a server, for a pipeline's description.
func (r *runner) start(ctx context.Context, signals <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error
	started := make(chan struct{})
	go func() {
		defer close(started)
		r.started, err = r.startJob(ctx)
	}()
	select {
	case <-started:
		return err
	case <-signals:
		cancel()
		<-started
		return errInterrupted
	}
}

func (r *runner) startJob(ctx context.Context) (run *sluice.Run, err error) {
	if r.copyRequest == nil {
		return r.site.Start(ctx, r.libraryRequest())
	}
	if r.copy, err = r.site.StartCopy(ctx, *r.copyRequest); err != nil {
		return nil, err
	}
	return r.copy.Run, nil
}

// await returns the job's own error, or errInterrupted.
func (r *runner) await(ctx context.Context, signals <-chan os.Signal) error {
	waiting, stopWaiting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWaiting()
	ended := make(chan error, 1)
	go func() { ended <- r.started.Wait(waiting) }()
	var drained <-chan struct{}
	for {
		select {
		case err := <-ended:
			return err
		case <-drained:
			return errInterrupted
		case <-ctx.Done():
			return errInterrupted
		case s := <-signals:
			switch {
			case s == syscall.SIGINT && drained == nil:
				drained = r.site.Drain()
				r.screen.warn("letting the running tasks finish; press Ctrl-C again to stop them")
			case s == syscall.SIGINT && (r.job.Remote() || r.job.UsesNodes()):
				// Batch jobs would outlive this process, as they do after a hang-up.
				return errors.Join(errInterrupted, r.started.Cancel(waiting))
			default:
				return errInterrupted
			}
		}
	}
}

func (r *runner) introduce(typing bool) {
	budget := fmt.Sprint("a budget of ", r.site.Status().Budget)
	if r.options.Budget == 0 {
		budget += " (half the free space)"
	}
	if r.copy == nil {
		r.screen.say("%s in %s; %s done already", budget, r.options.Dir, plural(r.started.DoneAlready, "task"))
	}
	for _, notice := range r.started.Notices() {
		r.screen.warn("%s", notice)
	}
	if typing {
		r.screen.warn("type the list, and end it with Ctrl-D")
	}
}
