package sluice

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strings"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

// A Task is a group of files, usually one, that are staged and verified.
// The copies are read-only, and are deleted once the task is over.
type Task struct {
	model.Task
	// Paths has the absolute path of the staged copy of each of Files.
	Paths []string
	// With has the absolute path for each name in the job's With.
	With map[string]string
	// Scratch returns a folder for the task's own use, which is thrown away when the task is over.
	Scratch func() (string, error)
}

// Path is the staged copy of the task's first input, which is a file or, with Dirs, a directory.
func (t Task) Path() string { return t.Operands()[0].Staged(t.Paths) }

// Each calls process for every task of a request, on as many goroutines as the job or the site has slots.
// An error fails that task, at the cost of one of the job's retries. The result is as for Run.
//
// The job must have no work of its own, such as a command. If it has a name, a later call skips
// the tasks that are done. Without one every call goes over all the files, and leaves no record.
func (s *Site) Each(ctx context.Context, r Request, process func(context.Context, Task) error) (model.JobStatus, error) {
	return s.runInProcess(ctx, r, functionExecutor{process: process})
}

// Files ranges over the tasks of a request, one at a time and in order, while the next ones are fetched.
// A task is done once the loop asks for the next, so one that the loop breaks out of is not.
// If the job cannot go on, or any file could not be fetched, the last pair has the error.
//
// The job's name matters as it does for Each.
func (s *Site) Files(ctx context.Context, r Request) iter.Seq2[Task, error] {
	return func(yield func(Task, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		staged := make(chan Task)
		processed := make(chan struct{})
		// left is closed when the loop has let go of its last task, whose files must stay until then.
		left := make(chan struct{})
		handOver := func(attempt context.Context, task Task) error {
			select {
			case staged <- task:
			case <-attempt.Done():
				return attempt.Err()
			}
			select {
			case <-processed:
				return nil
			case <-left:
				<-attempt.Done()
				return attempt.Err()
			}
		}

		var err error
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			oneByOne := executor.Traits{OwnSlots: 1, InOrder: true}
			_, err = s.runInProcess(ctx, r, functionExecutor{process: handOver, traits: oneByOne})
		}()
		defer func() {
			close(left)
			cancel()
			<-ended
		}()
		for {
			select {
			case task := <-staged:
				if !yield(task, nil) {
					return
				}
				processed <- struct{}{}
			case <-ended:
				if err != nil {
					yield(Task{}, err)
				}
				return
			}
		}
	}
}

func (s *Site) runInProcess(ctx context.Context, r Request, x functionExecutor) (model.JobStatus, error) {
	// To the journal, this process is a worker that leases the tasks.
	r.Job.Lease = true
	temporary := r.Job.Name == ""
	r.Job.Name = cmp.Or(r.Job.Name, "loop-"+strings.ToLower(rand.Text()))
	if _, taken := s.inProcess.LoadOrStore(r.Job.Name, true); taken {
		return model.JobStatus{}, model.Mark(model.ErrConflict,
			fmt.Errorf("a loop named %q is running: give this one another `name`", r.Job.Name))
	}
	defer s.inProcess.Delete(r.Job.Name)
	s.sweepOnce.Do(func() { s.removeAbandonedLoops(context.WithoutCancel(ctx)) })
	x.timeout = r.Job.Timeout
	run, err := s.start(ctx, r, func(context.Context, model.Job, executor.Site) (executor.Executor, error) { return x, nil })
	if err != nil {
		return model.JobStatus{}, err
	}
	defer s.setOwnExecutor(run.Name, nil)
	if r.Started != nil {
		r.Started(run)
	}
	status, err := run.finish(ctx)
	if errors.Is(err, ErrTasksFailed) {
		err = errors.Join(err, run.firstFailure(ctx))
	}
	if temporary {
		ctx := context.WithoutCancel(ctx)
		err = cmp.Or(err, errors.Join(s.engine.Jobs().Remove(ctx, run.Name), s.engine.Datasets().Remove(ctx, run.Name)))
	}
	return status, err
}

// temporaryName matches the names that runInProcess makes up.
var temporaryName = regexp.MustCompile(`^loop-[a-z2-7]{26}$`)

// removeAbandonedLoops forgets the unnamed jobs that a killed process has left, which nothing could resume.
func (s *Site) removeAbandonedLoops(ctx context.Context) {
	jobs, err := s.engine.Records().Jobs(ctx)
	for _, job := range jobs {
		if job.Lease && temporaryName.MatchString(job.Name) {
			err = errors.Join(err, s.engine.Jobs().Remove(ctx, job.Name), s.engine.Datasets().Remove(ctx, job.Name))
		}
	}
	if err != nil {
		s.options.Log.Warn("could not remove what a killed loop has left", "error", err)
	}
}

// firstFailure gives the cause of the first task that failed.
func (r *Run) firstFailure(ctx context.Context) error {
	for task, err := range r.Tasks(ctx, model.TaskFailed) {
		return cmp.Or(err, errors.New(task.Cause))
	}
	return nil
}

// A functionExecutor runs each attempt as a call to a Go function.
type functionExecutor struct {
	process func(context.Context, Task) error
	traits  executor.Traits
	timeout model.Duration
}

func (x functionExecutor) Traits() executor.Traits { return x.traits }

func (x functionExecutor) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	timed := ctx
	if x.timeout > 0 {
		var cancel context.CancelFunc
		timed, cancel = context.WithTimeout(ctx, x.timeout.Std())
		defer cancel()
	}
	err := x.process(timed, Task{Task: a.Task, Paths: a.Inputs, With: a.With, Scratch: a.Scratch})
	switch {
	case err == nil:
		return executor.Outcome{Result: executor.Succeeded}
	case ctx.Err() != nil:
		return executor.Outcome{Result: executor.Returned, Cause: "stopped"}
	default:
		return executor.Outcome{Result: executor.Failed, Cause: err.Error()}
	}
}

func (functionExecutor) Close(context.Context, bool) error { return nil }
