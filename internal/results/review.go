// Package results keeps the promise that a job which ends well has whole and current results,
// however often it has been repeated or resumed.
//
// Before a job starts, [Review] looks over what its done tasks have left, and makes pending those
// that must run again. The [Executor] then records what each task makes, passes on what done
// tasks have printed, keeps the tasks' output in order if asked to, and writes the job log.
package results

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/sluice/sluice/internal/executor/upload"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// Options join a job's results to its site.
type Options struct {
	Record store.Results
	// Uploads looks at the job's destination. It is needed only if the job has one.
	Uploads upload.Lister
	// Stdout, Stderr and Env are those of the job's commands.
	Stdout, Stderr io.Writer
	Env            []string
	// Daemon says that nobody can give the job other settings, so errors offer other remedies.
	Daemon bool
	// Retried says that the job is carrying on at someone's request to retry its failures.
	// That is consent to keep what is done, and whatever done tasks printed has been passed on.
	Retried bool
	// OutputsDeleted says that the job's owner has deleted outputs on purpose, so their tasks stay done.
	OutputsDeleted bool
	// Closing ends when the site begins to close. Nothing waits for a blocked Stdout after that.
	Closing context.Context
	// Version is Sluice's own.
	Version string
}

// Findings are what a review has learnt.
type Findings struct {
	// Notices are sentences for the user, on tasks that run again and on results that are not whole.
	Notices []string

	job     model.Job
	options Options
	code    []model.Dependency
	done    store.DoneSummary
	stdout  *destination
	owners  *outputOwners
}

// Review makes pending the done tasks whose results are gone. It fails with ErrOutdated if any others are
// out of date, and then changes nothing. It must come before the job's tasks are planned or loaded.
func Review(ctx context.Context, job model.Job, o Options) (*Findings, error) {
	f := &Findings{job: job, options: o, owners: newOutputOwners(job)}
	var err error
	if f.code, err = FindCode(job.JobSpec, o.Env); err != nil {
		return nil, err
	}
	if f.done, err = o.Record.Summary(ctx); err != nil {
		return nil, err
	}
	if f.stdout, err = inspectDestination(ctx, job, o); err != nil {
		return nil, err
	}
	redo, err := f.findLost(ctx)
	if err != nil {
		return nil, err
	}

	remaining := f.done.Tasks - int64(len(redo))
	if remaining == 0 {
		if err := o.Record.ForgetDependencies(ctx); err != nil {
			return nil, err
		}
	}
	if job.KeepDone || o.Retried {
		remaining = 0
	}
	if err := o.checkDependencies(ctx, f.code, remaining); err != nil {
		return nil, err
	}
	if err := o.Record.Redo(ctx, redo); err != nil {
		return nil, err
	}
	if len(redo) > 0 {
		f.done, err = o.Record.Summary(ctx)
	}
	return f, err
}

// findLost returns the numbers of the done tasks that must run again.
func (f *Findings) findLost(ctx context.Context) ([]int64, error) {
	if f.done.Tasks == 0 {
		return nil, nil
	}
	lost, err := f.findLostOutputs(ctx)
	if err != nil {
		return nil, err
	}
	unprintable, err := f.findUnprintable(ctx)
	if err != nil {
		return nil, err
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lost, unprintable)))), nil
}

// findUnprintable returns the done tasks that must run again because standard output needs what they printed.
func (f *Findings) findUnprintable(ctx context.Context) ([]int64, error) {
	if !f.stdout.needsReplay {
		return nil, nil
	}
	if f.done.Unrecorded > 0 && !declaresOutputs(f.job) {
		f.notice("standard output lacks whatever was printed by %s that an earlier version of Sluice ran; "+
			"add `fresh` to run everything again", count(f.done.Unrecorded, "task"))
	}
	notKept, err := f.options.Record.NotKept(ctx)
	if err != nil || len(notKept) == 0 {
		return nil, err
	}
	tasks := count(int64(len(notKept)), "done task")
	// Beside declared outputs, or in a file that others write to, what tasks print is most likely a log.
	if f.job.KeepDone || declaresOutputs(f.job) || f.stdout.mayBeLog {
		f.notice("standard output lacks what was printed by %s, which was too much to keep", tasks)
		return nil, nil
	}
	f.notice("running %s again, as what was printed was too much to keep; "+
		"`stdout` would save it in files, and `keep_done` would leave it out", tasks)
	return notKept, nil
}

func declaresOutputs(job model.Job) bool {
	return job.Stdout != "" || len(job.Output) > 0 || job.UploadTo != ""
}

func (f *Findings) notice(format string, args ...any) {
	f.Notices = append(f.Notices, fmt.Sprintf(format, args...))
}
