package sluice

import (
	"context"
	"errors"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/internal/results"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

// ErrOutdated says that a run cannot carry on, because its code, its shared files or its outputs have
// changed since some of its tasks were done. Request.Fresh and Job.KeepDone are the two ways on.
var ErrOutdated = results.ErrOutdated

// ErrOutputLost says that a run has stopped because Options.Stdout or Options.Stderr could not be written.
var ErrOutputLost = local.ErrOutputLost

func (s *Site) resultsOptions(job model.Job, at executor.Site) results.Options {
	return results.Options{
		Record:  s.engine.Records().Results(job.ID),
		Uploads: s.engine.Jobs().Client(job),
		Stdout:  s.options.Stdout,
		Stderr:  s.options.Stderr,
		Env:     s.options.Env,
		Daemon:  s.options.Server.Daemon,
		Retried: at.Retried,
		Closing: s.closing,
		Version: Version(),

		OutputsDeleted: at.Dir != "" && outputs.WereDeleted(at.Dir),
	}
}

// withResults reviews what a command's done tasks have left. It then
// makes the job's executor, wrapped so as to look after the results of the rest.
func (s *Site) withResults(
	ctx context.Context, job model.Job, at executor.Site, makeInner executorMaker,
) (executor.Executor, error) {
	findings, err := results.Review(ctx, job, s.resultsOptions(job, at))
	if err != nil {
		return nil, err
	}
	if s.options.Server.Daemon {
		for _, notice := range findings.Notices {
			s.options.Log.Warn(notice, "job", job.Name)
		}
	}
	inner, err := makeInner(ctx, job, at)
	if err != nil {
		return nil, err
	}
	wrapped, err := findings.Wrap(inner, at)
	if err != nil {
		return nil, errors.Join(err, detach(inner))
	}
	return wrapped, nil
}

// detach closes an executor that has run nothing, and leaves running whatever an earlier one has started.
func detach(x executor.Executor) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	if x.Traits().Durable {
		cancel(executor.ErrDetach)
	}
	return x.Close(ctx, false)
}

func (s *Site) checkWith(ctx context.Context, job model.Job, files map[string][]model.File) error {
	return results.CheckWith(ctx, job, files, s.resultsOptions(job, executor.Site{}))
}

// Notices returns sentences for the user on done tasks that run again, and on results that are not whole.
func (r *Run) Notices() []string {
	if x, found := scheduler.ExecutorAs[interface{ Notices() []string }](r.site.engine.Jobs(), r.Name); found {
		return x.Notices()
	}
	return nil
}
