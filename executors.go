package sluice

import (
	"context"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/batch"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/internal/executor/upload"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

// newExecutor is called whenever a job starts or carries on.
func (s *Site) newExecutor(ctx context.Context, job model.Job, at executor.Site) (executor.Executor, error) {
	if job.Webhook != "" && !s.options.Server.Daemon {
		return nil, model.FieldErrorf("webhook", "only a daemon sends a `webhook`: submit the job to one, or leave that out")
	}
	if job.RunsCommand() {
		return s.withResults(ctx, job, at, s.newUploadingExecutor)
	}
	return s.newUploadingExecutor(ctx, job, at)
}

// newUploadingExecutor makes the executor that runs a job's tasks and, if it has a destination, uploads what they write.
func (s *Site) newUploadingExecutor(ctx context.Context, job model.Job, at executor.Site) (executor.Executor, error) {
	// A run may be resumed in another place than the one where it left batch jobs.
	if err := batch.Withdraw(ctx, at, job.Cluster); err != nil {
		return nil, err
	}
	inner, err := s.newTaskExecutor(ctx, job, at)
	if err == nil && s.outputMeters != nil && job.Owner != "" && job.RunsCommand() {
		inner = s.outputMeters.Wrap(inner, job, at)
	}
	// Nodes that fetch for themselves also upload.
	if err != nil || job.UploadTo == "" || inner.Traits().Unstaged {
		return inner, err
	}
	return upload.New(inner, job, at, s.engine.Jobs().Client(job), s.engine.Uploads()), nil
}

// newTaskExecutor chooses the executor for a job's kind of work.
func (s *Site) newTaskExecutor(ctx context.Context, job model.Job, at executor.Site) (executor.Executor, error) {
	s.mu.Lock()
	makeOwn := s.ownExecutors[job.Name]
	s.mu.Unlock()
	switch {
	case makeOwn != nil:
		return makeOwn(ctx, job, at)
	case job.Lease || job.UsesNodes():
		return s.newNodeExecutor(ctx, job, at)
	case job.Pipeline != nil:
		return s.newPipelineExecutor(ctx, job, at, PipelineOptions{})
	case job.Remote():
		return s.newBatchExecutor(ctx, job, at)
	default:
		return local.New(job.JobSpec, at, s.options.forTasks(job))
	}
}

// setOwnExecutor says how to make the executor of the named job. Nil restores the usual way.
func (s *Site) setOwnExecutor(name string, maker executorMaker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if maker == nil {
		delete(s.ownExecutors, name)
		return
	}
	s.ownExecutors[name] = maker
}

func (o Options) forCommands() local.Options {
	return local.Options{Stdout: o.Stdout, Stderr: o.Stderr, Env: o.Env}
}

// forTasks is forCommands, with confinement if the job is an account's.
func (o Options) forTasks(job model.Job) local.Options {
	options := o.forCommands()
	if job.Owner != "" && o.Server.Confine != nil {
		options.Confine = o.Server.Confine(job)
	}
	return options
}

func (s *Site) newBatchExecutor(ctx context.Context, job model.Job, at executor.Site) (executor.Executor, error) {
	options, err := s.batchOptions(ctx, job, at)
	if err != nil {
		return nil, err
	}
	return batch.New(job, at, options)
}

func (s *Site) batchOptions(ctx context.Context, job model.Job, at executor.Site) (batch.Options, error) {
	workerAccess := s.options.Server.WorkerAccess
	if job.Pilots > 0 && workerAccess == nil {
		return batch.Options{}, model.FieldErrorf("pilots", "pilots lease their tasks over the API, and this site serves none")
	}
	return batch.Options{
		Options: s.options.forTasks(job),
		Access:  func() (client.Options, error) { return workerAccess(context.WithoutCancel(ctx), job, at) },
	}, nil
}

// withdrawBatchJobs removes all that a job has left in a batch system.
func withdrawBatchJobs(ctx context.Context, at executor.Site) error {
	return batch.Withdraw(ctx, at, model.Cluster{})
}
