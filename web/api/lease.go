package api

import "github.com/sluice/sluice/model"

// A LeaseRequest asks for a job's next task.
type LeaseRequest struct {
	// Wait is how long to wait for one: 30s if it is not given, and at most 5m.
	Wait *model.Duration `json:"wait,omitempty"`
	// TTL is how long the lease lasts without being renewed: 1m if it is not given, and at most 24h.
	TTL model.Duration `json:"ttl,omitempty"`
	// Scratch asks for a directory of the task's own. A job that declares scratch always gets one.
	Scratch bool `json:"scratch,omitempty"`
	// Download asks where to download the files from, for a worker that does not see the site's directory.
	Download bool `json:"download,omitempty"`
}

// An Answer says what a worker should do next.
type Answer string

const (
	// Leased comes with a task.
	Leased Answer = "leased"
	// Wait says that no task is ready, and that it is worth asking again.
	Wait Answer = "wait"
	// Finished says that the job has ended, well or not.
	Finished Answer = "finished"
)

// A LeaseReply answers a LeaseRequest.
type LeaseReply struct {
	Answer Answer `json:"answer"`
	Lease  *Lease `json:"lease,omitempty"`
	// State and Reason are the job's, and come with Wait and Finished.
	State  model.JobState `json:"state,omitempty"`
	Reason string         `json:"reason,omitempty"`
}

// A Lease keeps a task's files on disk until it is reported or runs out.
type Lease struct {
	ID   string     `json:"id"`
	Task model.Task `json:"task"`
	// Paths holds the absolute path of each of the task's files.
	Paths   []string          `json:"paths"`
	With    map[string]string `json:"with,omitempty"`
	Scratch string            `json:"scratch,omitempty"`
	Slot    int               `json:"slot"`
	// Downloads has the task's files in order, and then those of With. It comes only if it was asked for.
	Downloads []Download `json:"downloads,omitempty"`
	// Escaped says that some name is not UTF-8, so that Paths, With, Scratch, the task's
	// key and the paths of its files and downloads are all percent-encoded. The Go client undoes that.
	Escaped bool `json:"escaped,omitempty"`
	// TTLSeconds is how long it lasts from now, and from each renewal.
	TTLSeconds float64 `json:"ttl_seconds"`
}

// A Download is a staged file that a worker can get over the API while it holds a lease.
type Download struct {
	// File is the number to ask for, at /jobs/NAME/files/FILE.
	File model.FileID `json:"file"`
	// Path is relative to the file's source.
	Path string `json:"path"`
	// With is the placeholder that the file belongs to, if every task needs it.
	With string `json:"with,omitempty"`
}

// A Result is how a leased task ended.
type Result string

// Failed costs one of the task's retries; Returned puts it back in the queue at no cost.
const (
	Succeeded Result = "succeeded"
	Failed    Result = "failed"
	Returned  Result = "returned"
)

// A Report ends a lease.
type Report struct {
	Result  Result `json:"result" enum:"succeeded,failed,returned"`
	Cause   string `json:"cause,omitempty"` // why it failed, in one line
	Command string `json:"command,omitempty"`
	Log     string `json:"log,omitempty"` // only the last 16 KiB are kept
	// Execution says where and for how long the task ran, if the worker knows.
	Execution *model.Execution `json:"execution,omitempty"`
	// FullDisk is set if the task has failed for want of space for its outputs. Only a pilot's is heeded.
	FullDisk *FullDisk `json:"full_disk,omitempty"`
}

// Shortened returns the report with only as much of its texts as the daemon keeps.
func (r Report) Shortened() Report {
	const maxCause, maxText = 1000, 16 << 10
	r.Cause = r.Cause[:min(len(r.Cause), maxCause)]
	r.Command = r.Command[:min(len(r.Command), maxText)]
	r.Log = r.Log[max(0, len(r.Log)-maxText):]
	return r
}

// A FullDisk is a disk or quota that had no room for a task's outputs.
type FullDisk struct {
	// Dir is a folder on that disk.
	Dir string `json:"dir"`
	// Written is the size of the unfinished outputs, which have been removed.
	Written model.Bytes `json:"written"`
}
