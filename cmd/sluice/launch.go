package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/model"
)

// A launcher runs an application: as a job of its own site if it reads a dataset, and otherwise by itself.
type launcher struct {
	runner
	pipeline  model.Pipeline
	tracePath string
}

func newLaunchCommand() *cobra.Command {
	l := &launcher{}
	cmd := &cobra.Command{
		Use:   "launch APP [flags]",
		Short: "Run a GATES application, a pipeline that adapts its accuracy to keep up",
		Long: `Run a GATES application, given the path or URL of its XML description. The result
goes to standard output. If the application reads a dataset, its files stream
through --dir within --budget, and after an interruption the same command resumes.`,
		Example: `  sluice launch configs/gates/count-samps.xml --set input=ftp://ftp.example.org/values/ --budget 1GB
  sluice launch configs/gates/comp-steer.xml --set cost=10ms --for 20s --trace steer.csv`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("name one application, and give each of its settings as --set NAME=VALUE")
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			l.pipeline.App = args[0]
			return l.launch(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	addSetFlag(flags, &l.pipeline)
	flags.Var(durationFlag{&l.watcher.length}, "for", "stop the sources after this long, and give the result so far")
	flags.Var(durationFlag{&l.job.Timeout}, "timeout", "fail if a stage does not answer for this long")
	flags.StringVar(&l.tracePath, "trace", "", "write each parameter's value over time to `FILE`, as CSV")
	flags.StringVar(&l.watcher.current, "current", "", "keep the result so far in `FILE`, renewed each second")
	flags.BoolVar(&l.fresh, "fresh", false, "forget any checkpoint, and start from the first file")
	flags.BoolVar(&l.dataset.Unpack, "unpack", false, "read the members of zip and tar archives")
	addSiteFlags(flags, &l.options)
	l.addListenFlag(flags)
	addClusterFlags(flags, &l.job.Cluster)
	return cmd
}

func (l *launcher) launch(ctx context.Context) (err error) {
	if l.job.WorkDir, err = os.Getwd(); err != nil {
		return err
	}
	if err := l.job.Check(); err != nil {
		return err
	}
	if l.watcher.application, err = sluice.LoadApplication(ctx, l.options, l.pipeline); err != nil {
		return err
	}
	if err := l.watcher.writeCurrent(nil); err != nil {
		return err
	}
	if l.tracePath != "" {
		trace, err := os.Create(l.tracePath)
		if err != nil {
			return model.Invalidf("--trace: %w", err)
		}
		defer trace.Close()
		l.watcher.trace = trace
	}
	if l.watcher.application.Dataset == nil {
		return l.runAlone(ctx)
	}
	return l.runOnDataset(ctx)
}

func (l *launcher) runOnDataset(ctx context.Context) error {
	a := l.watcher.application
	if a.Dataset.URL == "" && a.Dataset.URLSetting != "" {
		return model.Invalidf("%s needs files to read: add --set %s=URL", a.Name, a.Dataset.URLSetting)
	}
	if a.Dataset.URL == "" {
		return model.Invalidf("the <dataset> of %s has no url: give it one, or use `sluice run SOURCE --pipeline`",
			a.Location)
	}
	// The application is loaded already, so the job only names it.
	l.job.Pipeline = &model.Pipeline{App: model.Redact(l.pipeline.App), Settings: l.pipeline.Settings}
	l.dataset.Sources = []string{a.Dataset.URL}
	if err := l.resolve(); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopped := make(chan error, 1)
	l.watcher.stopped = func(err error) {
		stopped <- err
		cancel()
	}
	err := l.runAgainIfChanged(ctx)
	if errors.Is(err, errInterrupted) && len(stopped) > 0 {
		err = <-stopped
		if err == nil {
			l.watcher.tell(fmt.Sprintf("this result is partial: it covers what was read in the %v of --for",
				l.watcher.length))
		}
	}
	return err
}

// runAlone runs an application whose sources are its own. The first signal drains it, and the second abandons it.
func (l *launcher) runAlone(ctx context.Context) error {
	if l.address != "" {
		return model.Invalidf("--listen shows jobs on datasets, and %s reads none: use --current or --trace",
			l.watcher.application.Name)
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	defer signal.Stop(signals)
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)

	l.options.Stdout = os.Stdout
	l.options.Stderr = os.Stderr
	l.watcher.stderr = os.Stderr
	l.watcher.stopped = func(error) {}
	var interruption error
	options := l.watcher.options()
	options.Started = func(run *launch.Run, stop func() error) {
		l.watcher.watch(run, stop)
		l.watcher.watching.Go(func() { interruption = l.stopOnSignals(run, signals, abandon) })
	}
	err := sluice.RunApplication(ctx, l.options, l.job, options)
	l.watcher.watching.Wait()
	if errors.Is(err, launch.ErrStopped) {
		err = nil
	}
	return cmp.Or(err, interruption)
}

// stopOnSignals returns when the run has ended, with errInterrupted if there was a signal.
func (l *launcher) stopOnSignals(run *launch.Run, signals <-chan os.Signal, abandon context.CancelCauseFunc) error {
	var interruption error
	for {
		select {
		case <-run.Done():
			return interruption
		case <-signals:
		}
		if interruption != nil {
			abandon(interruption)
			continue
		}
		interruption = errInterrupted
		l.watcher.tell("letting the stages finish; press Ctrl-C again to stop them")
		run.Stop()
	}
}

func newNodeCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "node TICKET",
		Short:  "Run stages for the launch that made the ticket: a file, or - for standard input",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var ticket []byte
			if args[0] == "-" {
				ticket, err = io.ReadAll(os.Stdin)
			} else {
				ticket, err = os.ReadFile(args[0])
			}
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGINT)
			defer stop()
			return launch.Join(ctx, ticket, launch.Library{})
		},
	}
}
