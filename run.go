package sluice

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"

	"github.com/sluice/sluice/internal/lists"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

var (
	// ErrTasksFailed says that a job came to its end, but some of its tasks failed.
	ErrTasksFailed = errors.New("some tasks failed")
	// ErrCancelled says that a job was cancelled.
	ErrCancelled = errors.New("the job was cancelled")
)

// A Run is a request that has been started.
type Run struct {
	// Name is the job's name, by which the same request resumes.
	Name string
	// DoneAlready counts the tasks that earlier starts of the same run have done.
	DoneAlready int64

	site *Site
	// totalBytes is worked out once, when Progress first can.
	sizing     sync.Once
	totalBytes model.Bytes
}

// Run sees a request through, and returns the job's last status. The error is nil only
// if every task has succeeded. If ctx ends first, the job is cancelled. The same
// request carries on from where it stopped, and tries again whatever failed.
func (s *Site) Run(ctx context.Context, r Request) (model.JobStatus, error) {
	run, err := s.Start(ctx, r)
	if err != nil {
		return model.JobStatus{}, err
	}
	return run.finish(ctx)
}

// Start begins a request and returns at once. It lists the sources again, and skips the files that are done.
func (s *Site) Start(ctx context.Context, r Request) (*Run, error) {
	return s.start(ctx, r, nil)
}

// start is Start with an executor that the caller makes, unless makeExecutor is nil.
func (s *Site) start(ctx context.Context, r Request, makeExecutor executorMaker) (*Run, error) {
	r, err := s.prepare(ctx, r)
	if err != nil {
		return nil, err
	}
	if r.Job.Pipeline != nil {
		if makeExecutor == nil {
			makeExecutor = s.pipelineMaker(r)
		}
		// The next start brings its secrets with it, so they need not be stored.
		r.Job.Pipeline.Settings = r.Job.Redacted().Pipeline.Settings
	}
	s.setOwnExecutor(r.Job.Name, makeExecutor)
	options := scheduler.SubmitOptions{Datasets: []model.Dataset{{DatasetSpec: r.Dataset}}, Relist: true, Fresh: r.Fresh}
	if _, err := s.engine.Jobs().Submit(ctx, model.Job{JobSpec: r.Job}, options); err != nil {
		return nil, err
	}
	done, err := s.engine.Jobs().DoneAlready(r.Job.Name)
	if err != nil {
		return nil, err
	}
	s.controlOnce.Do(func() { s.control = serveControlFiles(s.engine) })
	return &Run{Name: r.Job.Name, DoneAlready: done, site: s}, nil
}

// prepare resolves and names a request, and lets the hosts that it names have the user's tokens.
func (s *Site) prepare(ctx context.Context, r Request) (Request, error) {
	r, err := r.Resolve()
	if err != nil {
		return r, err
	}
	stored, err := storedRuns(ctx, s.engine.Records())
	if err != nil {
		return r, err
	}
	s.dialer.trust(r.dataLocations())
	return r.continuing(stored), nil
}

// storedRuns returns each job in the journal that has a dataset of its own name.
func storedRuns(ctx context.Context, journal scheduler.Records) ([]Request, error) {
	jobs, err := journal.Jobs(ctx)
	if err != nil {
		return nil, err
	}
	datasets, err := journal.Datasets(ctx)
	if err != nil {
		return nil, err
	}
	byName := map[string]Dataset{}
	for _, d := range datasets {
		byName[d.Name] = d.DatasetSpec
	}
	var runs []Request
	for _, job := range jobs {
		if dataset, found := byName[job.Name]; found {
			runs = append(runs, Request{Dataset: dataset, Job: job.JobSpec})
		}
	}
	return runs, nil
}

// Wait returns when the job has ended, or with ctx's error. It returns nil only if every task has
// succeeded. Otherwise the error is ErrTasksFailed, ErrCancelled, or whatever stopped the job.
func (r *Run) Wait(ctx context.Context) error {
	if err := r.site.engine.Jobs().Wait(ctx, r.Name); err != nil {
		return err
	}
	status := r.Status()
	switch status.State {
	case model.JobDone:
		return nil
	case model.JobCancelled:
		return ErrCancelled
	default:
		return model.Mark(ErrTasksFailed, errors.New(status.Reason))
	}
}

// finish waits for the job, and cancels it if ctx ends first.
func (r *Run) finish(ctx context.Context) (model.JobStatus, error) {
	err := r.Wait(ctx)
	if err != nil && ctx.Err() != nil {
		// Cancel fails only if the job has just ended by itself.
		_ = r.Cancel(context.WithoutCancel(ctx))
	}
	return r.Status(), err
}

// Cancel stops the job and its running tasks, and deletes its staged files. What is done stays done.
func (r *Run) Cancel(ctx context.Context) error { return r.site.engine.Jobs().Cancel(ctx, r.Name) }

// Status returns a snapshot of the job.
func (r *Run) Status() model.JobStatus {
	// This fails only for a job that has been removed.
	status, _ := r.site.engine.Jobs().Status(r.Name)
	return status
}

// TimeLeft estimates how long the job will take, if that can be told yet.
func (r *Run) TimeLeft() (left model.TimeLeft, known bool) {
	return r.site.engine.Monitor().TimeLeft(r.Status().ID)
}

// Tasks ranges over the job's tasks that are in the given state, or over all of them for the empty state.
func (r *Run) Tasks(ctx context.Context, state model.TaskState) iter.Seq2[model.TaskRecord, error] {
	return storedTasks(ctx, r.site.engine.Records(), r.Name, state)
}

// WriteFailed writes the failed tasks as a CSV list, which a later request can take as its input.
func (r *Run) WriteFailed(ctx context.Context, to io.Writer) error {
	dataset, err := r.site.engine.Datasets().Get(r.Name)
	if err != nil {
		return err
	}
	listing, err := r.site.engine.Records().Listing(ctx, dataset.ID)
	if err != nil {
		return err
	}
	list, err := lists.NewWriter(to, listing.Columns)
	if err != nil {
		return err
	}
	for task, err := range r.Tasks(ctx, model.TaskFailed) {
		if err != nil {
			return fmt.Errorf("read the failed tasks: %w", err)
		}
		if err := list.Write(task); err != nil {
			return err
		}
	}
	return list.Flush()
}

// tasksPerRead is how many tasks are read from the journal at a time.
const tasksPerRead = 1024

func storedTasks(ctx context.Context, journal scheduler.Records, name string, state model.TaskState) iter.Seq2[model.TaskRecord, error] {
	return func(yield func(model.TaskRecord, error) bool) {
		job, err := journal.Job(ctx, name)
		if err != nil {
			yield(model.TaskRecord{}, err)
			return
		}
		var after int64
		for {
			tasks, err := journal.Tasks(ctx, job.ID, state, after, tasksPerRead)
			if err != nil {
				yield(model.TaskRecord{}, err)
			}
			if err != nil || len(tasks) == 0 {
				return
			}
			for _, task := range tasks {
				if !yield(task, nil) {
					return
				}
				after = task.Number
			}
		}
	}
}
