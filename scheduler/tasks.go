package scheduler

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/tasksearch"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// This file answers questions about tasks. The journal knows how they have ended, and the loop which of them run.

// A liveAttempt is a snapshot of an attempt that may be used beside the loop.
type liveAttempt struct {
	model.LiveAttempt
	view executor.View
}

// liveAttempts returns a job's ID, and its attempts by the numbers of their tasks.
func (e *Engine) liveAttempts(name string) (id model.JobID, live map[int64]liveAttempt, err error) {
	live = map[int64]liveAttempt{}
	err = e.withJob(name, func(j *job) error {
		id = j.ID
		if j.run != nil {
			for number, a := range j.run.attempts {
				live[number] = a.snapshot()
			}
		}
		return nil
	})
	return id, live, err
}

func (a *attempt) snapshot() (live liveAttempt) {
	if view := a.view.Load(); view != nil {
		live.view = *view
	}
	live.LiveAttempt = model.LiveAttempt{Started: a.began, Host: live.view.Host, Waiting: a.queueReason}
	if a.queueReason == "" && !a.queuedAt.IsZero() {
		live.Started = a.queuedAt // That is when it left the queue.
	}
	return live
}

func addLiveAttempt(task *model.TaskRecord, live map[int64]liveAttempt) {
	// The task may have ended since the snapshot.
	if a, isLive := live[task.Number]; isLive && task.State == model.TaskPending {
		task.Attempt = &a.LiveAttempt
	}
}

// FindTasks searches a job's tasks.
func (e *Engine) FindTasks(ctx context.Context, name string, q tasksearch.Query) (tasksearch.Result, error) {
	id, live, err := e.liveAttempts(name)
	if err != nil {
		return tasksearch.Result{}, err
	}
	result, err := e.finder.Find(ctx, id, q, slices.Sorted(maps.Keys(live)))
	for i := range result.Tasks {
		addLiveAttempt(&result.Tasks[i], live)
	}
	return result, err
}

// Task returns one task of a job.
func (e *Engine) Task(ctx context.Context, name string, number int64) (model.TaskRecord, error) {
	id, live, err := e.liveAttempts(name)
	if err != nil {
		return model.TaskRecord{}, err
	}
	task, err := e.store.Task(ctx, model.TaskID{Job: id, Number: number})
	addLiveAttempt(&task, live)
	return task, err
}

// TaskLog returns what a task has printed so far if it is running, and otherwise the log of its last attempt.
func (e *Engine) TaskLog(ctx context.Context, name string, number int64) (store.TaskLog, error) {
	id, live, err := e.liveAttempts(name)
	if err != nil {
		return store.TaskLog{}, err
	}
	task := model.TaskID{Job: id, Number: number}
	if view := live[number].view; view.Log != nil {
		return store.TaskLog{Task: task, Command: view.Command, Output: view.Log()}, nil
	}
	if _, err := e.store.Task(ctx, task); err != nil {
		return store.TaskLog{}, err
	}
	return e.store.TaskLog(ctx, task)
}

// FailureGroups returns the largest groups of a job's failed tasks, the largest first.
func (e *Engine) FailureGroups(ctx context.Context, job model.JobID, limit int) ([]model.FailureGroup, error) {
	return e.store.FailureGroups(ctx, job, limit)
}

// checkFailureFilter keeps a retry of a few tasks, which someone else has retried already, from starting the whole job again.
func (e *Engine) checkFailureFilter(ctx context.Context, name string, only model.FailureFilter) error {
	if only == (model.FailureFilter{}) {
		return nil
	}
	job, err := e.Job(name)
	if err != nil {
		return err
	}
	found, err := e.store.CanRetry(ctx, job.ID, only)
	if err == nil && !found {
		return conflictf("job %q has no such failed task that a retry would run: see its failures again", model.ShortName(name))
	}
	return err
}
