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

// Tasks answers questions about tasks. The journal knows how they have ended, and the loop which of them run.
// It is safe for concurrent use.
type Tasks struct {
	site   *services
	finder *tasksearch.Finder
}

// A liveAttempt is a snapshot of an attempt that may be used beside the loop.
type liveAttempt struct {
	model.LiveAttempt
	view executor.View
}

// liveAttempts returns a job's ID, and its attempts by the numbers of their tasks.
func (ts *Tasks) liveAttempts(name string) (id model.JobID, live map[int64]liveAttempt, err error) {
	live = map[int64]liveAttempt{}
	err = ts.site.jobs.with(name, func(j *job) error {
		id = j.ID
		if j.run != nil {
			for number, a := range j.run.attempts.byTask {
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

// Find searches a job's tasks.
func (ts *Tasks) Find(ctx context.Context, name string, q tasksearch.Query) (tasksearch.Result, error) {
	id, live, err := ts.liveAttempts(name)
	if err != nil {
		return tasksearch.Result{}, err
	}
	result, err := ts.finder.Find(ctx, id, q, slices.Sorted(maps.Keys(live)))
	for i := range result.Tasks {
		addLiveAttempt(&result.Tasks[i], live)
	}
	return result, err
}

// Get returns one task of a job.
func (ts *Tasks) Get(ctx context.Context, name string, number int64) (model.TaskRecord, error) {
	id, live, err := ts.liveAttempts(name)
	if err != nil {
		return model.TaskRecord{}, err
	}
	task, err := ts.site.store.Task(ctx, model.TaskID{Job: id, Number: number})
	addLiveAttempt(&task, live)
	return task, err
}

// Log returns what a task has printed so far if it is running, and otherwise the log of its last attempt.
func (ts *Tasks) Log(ctx context.Context, name string, number int64) (store.TaskLog, error) {
	id, live, err := ts.liveAttempts(name)
	if err != nil {
		return store.TaskLog{}, err
	}
	task := model.TaskID{Job: id, Number: number}
	if view := live[number].view; view.Log != nil {
		return store.TaskLog{Task: task, Command: view.Command, Output: view.Log()}, nil
	}
	if _, err := ts.site.store.Task(ctx, task); err != nil {
		return store.TaskLog{}, err
	}
	return ts.site.store.TaskLog(ctx, task)
}

// FailureGroups returns the largest groups of a job's failed tasks, the largest first.
func (ts *Tasks) FailureGroups(ctx context.Context, job model.JobID, limit int) ([]model.FailureGroup, error) {
	return ts.site.store.FailureGroups(ctx, job, limit)
}
