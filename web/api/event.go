package api

import "time"

// An EventKind is the sort of thing that changed.
type EventKind string

// Gap says that events were missed, so that what was read before is out of date.
const (
	DatasetChanged EventKind = "dataset"
	JobChanged     EventKind = "job"
	TaskChanged    EventKind = "task"
	Gap            EventKind = "gap"
)

// An Event says that a dataset, a job or a task has changed state.
type Event struct {
	// ID rises, across restarts too.
	ID      int64     `json:"id"`
	Time    time.Time `json:"time"`
	Kind    EventKind `json:"kind"`
	Dataset string    `json:"dataset,omitempty"`
	Job     string    `json:"job,omitempty"`
	Task    int64     `json:"task,omitempty"`
	State   string    `json:"state,omitempty"`
	Reason  string    `json:"reason,omitempty"`
}
