// Package api holds the requests and replies of Sluice's REST API. The server
// and the Go client share it, and it builds without cgo.
package api

import "github.com/sluice/sluice/model"

// Prefix begins the path of every operation.
const Prefix = "/api/v1"

// Site is a snapshot of everything that shares the disk, the link and the slots.
type Site struct {
	model.SiteStatus
	// Bottleneck is one sentence on what limits the site.
	Bottleneck string       `json:"bottleneck"`
	Health     model.Health `json:"health"`
}

// A Page is part of a list, or all of it.
type Page[T any] struct {
	Items []T `json:"items"`
	// Next is the "after" of the following page, and is zero on the last one.
	Next int64 `json:"next,omitempty"`
}

// A TaskPage is a page of the tasks that a search has found.
type TaskPage struct {
	Page[model.TaskRecord]
	// Total counts the tasks of all the pages.
	Total int64 `json:"total"`
}

// A Dataset is a dataset's status, and what was asked for without its secrets.
type Dataset struct {
	model.DatasetStatus
	Spec *model.DatasetSpec `json:"spec,omitempty"`
}

// A LimitsUpdate changes some of a dataset's limits. One that is nil stays as it is, and one that is zero is tuned again.
type LimitsUpdate struct {
	Lower *model.Bytes `json:"lower,omitempty"`
	Upper *model.Bytes `json:"upper,omitempty"`
}

// A SentList is what a dataset calls a list that has been sent to the daemon.
type SentList struct {
	List string `json:"list"`
}

// A RefreshRequest may give a dataset other lists.
type RefreshRequest struct {
	Lists []string `json:"lists,omitempty"`
}

// MaxNewFiles is the most that one request may append.
const MaxNewFiles = 10_000

// NewFiles are to be added to the end of a dataset.
type NewFiles struct {
	Files []NewFile `json:"files"`
}

// A NewFile is a file to append. Only URL is required.
type NewFile struct {
	URL     string   `json:"url"`
	Mirrors []string `json:"mirrors,omitempty"`
	// Path is the file's {path}. By default it is the last part of the URL.
	Path   string       `json:"path,omitempty"`
	Size   *model.Bytes `json:"size,omitempty"`
	Digest string       `json:"digest,omitempty"` // such as "md5:9e10…"
}

// A JobRequest is a job whose work may be one of the site's templates.
type JobRequest struct {
	model.JobSpec `yaml:",inline"`
	Template      string `json:"template,omitempty" yaml:"template"`
}

// A Job is a job's status, and what was asked for without its secrets.
type Job struct {
	model.JobStatus
	Spec     *model.JobSpec  `json:"spec,omitempty"`
	TimeLeft *model.TimeLeft `json:"time_left,omitempty"`
	// Template names the site's template that gave the job its work, if one did.
	Template string `json:"template,omitempty"`
	// WebhookError says why the news of its end has not been delivered, if an attempt has failed.
	WebhookError string `json:"webhook_error,omitempty"`
}

// An Action changes the state of a job.
type Action string

// Retry puts a job's failed tasks back in the queue, and runs it again if it had ended.
const (
	Pause  Action = "pause"
	Resume Action = "resume"
	Cancel Action = "cancel"
	Retry  Action = "retry"
)

// A Log is the end of the output of a task's last attempt.
type Log struct {
	Command string `json:"command,omitempty"`
	Output  string `json:"output"`
}

// A Template is a command that the site lets authors run.
type Template struct {
	Name        string      `json:"name"`
	Description string      `json:"description,omitempty"`
	Parameters  []Parameter `json:"parameters"`
}

// A Parameter is a value that an author fills in.
type Parameter struct {
	Name string `json:"name"`
	// Pattern is a regular expression that the whole value must match.
	Pattern string `json:"pattern"`
	// Default is nil if a value is required.
	Default *string `json:"default,omitempty"`
}
