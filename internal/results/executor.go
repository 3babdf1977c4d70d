package results

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/model"
)

// heldFolder is where, in a job's own folder, output waits for its turn.
const heldFolder = "held"

// An Executor runs a job's attempts with another, and looks after their results.
type Executor struct {
	inner    executor.Executor
	findings *Findings
	job      model.Job
	site     executor.Site
	output   local.Output
	// allowance is how much more of what tasks print may be kept.
	allowance allowance
	jobLog    *jobLog // nil unless the job has one

	// printer is nil if all output goes out as it comes.
	printer     *printer
	stopPrinter func(abandon bool) error

	firstAttempt sync.Once
}

// Wrap returns the executor for the job that has been reviewed. If it fails, the caller still has to close inner.
func (f *Findings) Wrap(inner executor.Executor, site executor.Site) (*Executor, error) {
	o := f.options
	x := &Executor{inner: inner, findings: f, job: f.job, site: site, output: local.NewOutput(o.Stdout, o.Stderr)}
	if f.stdout.passesThrough {
		if err := x.preparePrinting(); err != nil {
			return nil, err
		}
	}
	if f.job.JobLog != "" {
		var err error
		if x.jobLog, err = openJobLog(f.job, f.done.Tasks > 0 || o.Retried); err != nil {
			return nil, err
		}
	}
	if x.printer != nil {
		x.startPrinter()
	}
	return x, nil
}

func (x *Executor) preparePrinting() error {
	f := x.findings
	ctx := f.options.Closing
	// The job's folder may not exist yet, but the site's does.
	siteDir := filepath.Dir(filepath.Dir(x.site.Dir))
	x.allowance.left.Store(int64(shareOfDisk(siteDir, maxKeptPerJob-f.done.KeptBytes)))

	heldDir := filepath.Join(x.site.Dir, heldFolder)
	leftOver, _ := os.ReadDir(heldDir) // there is seldom such a folder
	replays := f.stdout.needsReplay && f.done.Kept > 0
	if x.job.KeepOrder {
		if err := os.MkdirAll(heldDir, 0o700); err != nil {
			return err
		}
	}
	if replays || x.job.KeepOrder || len(leftOver) > 0 {
		x.printer = &printer{
			record:      f.options.Record,
			output:      x.output,
			stdout:      f.stdout,
			heldDir:     heldDir,
			usesHeldDir: x.job.KeepOrder || len(leftOver) > 0,
			start:       f.done.LastPosition,
			inOrder:     x.job.KeepOrder,
			backlog:     newBacklog(shareOfDisk(siteDir, maxBacklog)),
			wake:        make(chan struct{}, 1),
			position:    f.done.LastPosition,
			toReplay:    f.done.Kept,
		}
	}
	switch {
	case replays && f.stdout.file != nil:
		// The file may be the one that the journal names, and it will soon be as long as that was.
		return f.stdout.beforePrinting(ctx)
	case f.stdout.needsReplay && !replays:
		return f.stdout.markWhole(ctx, true)
	default:
		return nil
	}
}

func (x *Executor) startPrinter() {
	ctx, cancel := context.WithCancel(x.findings.options.Closing)
	stop := make(chan struct{})
	ended := make(chan error, 1)
	go func() {
		err := x.printer.follow(ctx, stop)
		if err != nil && ctx.Err() == nil {
			x.site.Fail(err)
		}
		ended <- err
	}()
	x.stopPrinter = func(abandon bool) error {
		defer cancel()
		if abandon {
			cancel()
		}
		close(stop)
		return <-ended
	}
}

// Notices returns what the job's review has to tell the user.
func (x *Executor) Notices() []string { return x.findings.Notices }

// Unwrap returns the executor that runs the attempts.
func (x *Executor) Unwrap() executor.Executor { return x.inner }

// Traits implements executor.Executor.
func (x *Executor) Traits() executor.Traits { return x.inner.Traits() }

// Run implements executor.Executor.
func (x *Executor) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	x.firstAttempt.Do(x.recordStart)
	began := time.Now()
	inputs, err := DescribeInputs(a, x.job.HashInputs)
	if err != nil {
		return executor.Outcome{Result: executor.Failed, Cause: err.Error()}
	}
	if x.findings.owners != nil {
		a.Claim = x.findings.owners.claim
	}
	outcome, stdout := x.runCapturing(ctx, a)
	if outcome.Result == executor.Returned {
		return outcome
	}

	if outcome.Execution == nil {
		// The command could not be started, or its batch job has left no record.
		outcome.Execution = &model.Execution{Started: began, Seconds: time.Since(began).Seconds()}
		if outcome.Result == executor.Failed {
			outcome.Execution.ExitCode = -1
		}
	}
	outcome.Execution.AddInputs(a.Task, inputs)
	outcome.Execution.Printed = stdout.printed
	if outcome.Result == executor.Succeeded {
		outcome.Execution.Stdout = stdout.kept
		// An attempt that ran on another machine could not ask before it published its outputs.
		if err := x.findings.owners.claimRecorded(outcome.Execution.Outputs); err != nil {
			outcome.Result = executor.Failed
			outcome.Cause = err.Error()
		}
	}
	if x.jobLog != nil {
		if err := x.jobLog.add(a.Task, outcome); err != nil {
			x.site.Fail(err)
		}
	}
	return outcome
}

// recordStart is called before the first attempt, so that a start that runs nothing records no version of Sluice.
func (x *Executor) recordStart() {
	o := x.findings.options
	version := model.Dependency{Kind: model.SluiceDependency, Name: o.Version, Version: o.Version}
	err := cmp.Or(o.Record.SaveDependencies(o.Closing, []model.Dependency{version}), x.findings.stdout.beforePrinting(o.Closing))
	if err != nil && o.Closing.Err() == nil {
		x.site.Fail(err)
	}
}

// runCapturing runs an attempt, and returns its standard output too.
func (x *Executor) runCapturing(ctx context.Context, a executor.Attempt) (executor.Outcome, *capture) {
	stdout := &capture{allowance: &x.allowance, passOn: x.output.Stdout}
	if !x.findings.stdout.passesThrough {
		return x.inner.Run(ctx, a), stdout
	}
	a.Stdout = stdout.write
	a.Stderr = x.output.Stderr
	p := x.printer
	if p == nil {
		return x.inner.Run(ctx, a), stdout
	}
	task := a.Task.Number
	p.beginAttempt(task)
	// A task that is retried without a new pass over the files has had its turn already.
	if !p.inOrder || a.Task.Position <= p.start && !a.Resumed {
		return x.inner.Run(ctx, a), stdout
	}

	admission := ctx
	if a.Resumed {
		admission = context.WithoutCancel(ctx) // only the inner executor can stop or detach what is running already
	}
	if err := p.backlog.admit(admission, a.Waiting); err != nil {
		return executor.Outcome{Result: executor.Returned, Cause: "stopped"}, stdout
	}
	defer p.endAttempt()
	stdout.heldPath = p.heldPath(task)
	outcome := x.inner.Run(ctx, a)
	p.backlog.finish(task, stdout.printed)
	if err := stdout.close(outcome.Result); err != nil && outcome.Result == executor.Succeeded {
		outcome.Result = executor.Failed
		outcome.Cause = err.Error()
	}
	return outcome, stdout
}

// Close prints what is left to print. It fails if the job's code has changed while its tasks ran.
func (x *Executor) Close(ctx context.Context, complete bool) error {
	err := errors.Join(x.inner.Close(ctx, complete), x.finishPrinting(ctx, complete))
	if x.jobLog != nil {
		err = errors.Join(err, x.jobLog.file.Close())
	}
	if err != nil || !complete || x.job.KeepDone {
		return err
	}
	o := x.findings.options
	code, err := FindCode(x.job.JobSpec, o.Env)
	if change := changedSince(x.findings.code, code); change != "" {
		return o.outdated(change + " while the tasks ran")
	}
	return err
}

func (x *Executor) finishPrinting(closing context.Context, complete bool) error {
	f := x.findings
	ctx, cancel := context.WithCancel(closing)
	defer cancel()
	defer context.AfterFunc(f.options.Closing, cancel)()
	if x.printer != nil {
		// A job that was stopped short must not wait for a reader. Its next start prints the rest.
		stoppedShort, err := f.options.Record.AnyPending(ctx, x.printer.start)
		if err != nil || stoppedShort {
			_ = x.stopPrinter(true) // it has reported any failure itself
			return closing.Err()
		}
		if err := x.stopPrinter(false); err != nil {
			return err
		}
		if err := x.printer.catchUp(ctx); err != nil {
			return err
		}
		if !complete && f.stdout.needsReplay && !f.stdout.isWhole() {
			return nil // planning may have stopped before it came to some of the done tasks
		}
	}
	if ctx.Err() != nil {
		return closing.Err()
	}
	return f.stdout.markWhole(ctx, false)
}
