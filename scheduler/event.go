package scheduler

import (
	"time"

	"github.com/sluice/sluice/model"
)

// An EventKind says what an Event is about.
type EventKind string

// The kinds of event. A task's is sent once its end is committed.
const (
	DatasetAdded   EventKind = "dataset.added"
	DatasetChanged EventKind = "dataset.changed"
	DatasetListed  EventKind = "dataset.listed" // Cause is set if the listing failed
	DatasetRemoved EventKind = "dataset.removed"
	JobChanged     EventKind = "job.changed" // to State
	JobRemoved     EventKind = "job.removed"
	TaskDone       EventKind = "task.done"
	TaskFailed     EventKind = "task.failed"
)

// An Event is a change that someone may be watching for.
type Event struct {
	Kind  EventKind
	Time  time.Time
	Owner string
	// Name is that of the dataset or the job.
	Name  string
	State model.JobState
	Task  *model.Task
	Cause string
}

func (s *services) announce(event Event) {
	if s.config.Observe != nil {
		event.Time = time.Now()
		s.config.Observe(event)
	}
}

// A Failure is how a task failed. Command and Log are empty if it never ran.
type Failure struct {
	Cause, Command string
	Log            []byte
}

// A Halt is the error of a job that stopped itself after too many failures.
type Halt struct {
	Why  string
	Last Failure
}

func (h *Halt) Error() string { return "stopped because " + h.Why + "; the last: " + h.Last.Cause }
