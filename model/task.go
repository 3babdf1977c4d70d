package model

import "time"

// A TaskID names a task for as long as its job lasts.
type TaskID struct {
	Job    JobID `json:"-"`
	Number int64 `json:"number"` // {#}: counts from 1, and is stable across resumes
}

// A Task is one run of a job on one group of files.
type Task struct {
	TaskID
	// Position rises in the order in which the job should take its tasks.
	Position int64  `json:"-"`
	Epoch    int    `json:"epoch"`         // the pass over the data, from 0
	Key      string `json:"key,omitempty"` // {key}
	Files    []File `json:"files"`         // {1}, {2} and so on
	// Columns holds the cells of the task's row in a list, by column name.
	Columns map[string]string `json:"columns,omitempty"`
	// Tries is how many attempts it took when it last ended, if it ever has.
	Tries int `json:"tries,omitempty"`
}

// TaskState is what the journal knows of a task.
type TaskState string

// A task that is being fetched or run is still pending.
const (
	TaskPending TaskState = "pending"
	TaskDone    TaskState = "done"
	TaskFailed  TaskState = "failed"
	// TaskRunning is only for searches. It selects the pending tasks that have an attempt under way.
	TaskRunning TaskState = "running"
)

// A LiveAttempt is an attempt that is under way.
type LiveAttempt struct {
	// Started is when it began to run or, while it is Waiting, to wait.
	Started time.Time `json:"started"`
	// Host is the name of the machine that runs it, if that is known.
	Host string `json:"host,omitempty"`
	// Waiting says why it is queued and not running yet, if it is.
	Waiting string `json:"waiting,omitempty"`
}

// A TaskRecord is a task and how it ended, if it has.
type TaskRecord struct {
	Task
	State    TaskState `json:"state"`
	Cause    string    `json:"cause,omitempty"` // why it failed
	Finished time.Time `json:"finished,omitzero"`
	// Attempt is set while the task runs, if an engine was asked and not only its journal.
	Attempt *LiveAttempt `json:"attempt,omitempty"`
	// Execution is nil unless the task has ended and its command was started.
	*Execution
}

// TaskCounts sums up the tasks of a job.
type TaskCounts struct {
	Total  int64 `json:"total"`
	Done   int64 `json:"done"`
	Failed int64 `json:"failed"`
}

// Plus adds two counts.
func (c TaskCounts) Plus(d TaskCounts) TaskCounts {
	return TaskCounts{c.Total + d.Total, c.Done + d.Done, c.Failed + d.Failed}
}

// Left is the number of tasks that have not ended.
func (c TaskCounts) Left() int64 { return c.Total - c.Done - c.Failed }

// InState is the number of tasks that the journal has in a state. The empty state counts all.
func (c TaskCounts) InState(state TaskState) int64 {
	switch state {
	case TaskPending:
		return c.Left()
	case TaskDone:
		return c.Done
	case TaskFailed:
		return c.Failed
	default:
		return c.Total
	}
}
