package model

// A Job consumes one or more datasets.
type Job struct {
	ID    JobID
	Owner string // as in Dataset
	JobSpec
}

// A JobSpec is what a user says about a job.
type JobSpec struct {
	Name     string   `json:"name" yaml:"name"`
	Datasets []string `json:"datasets" yaml:"datasets"`
	Grouping `yaml:",inline"`
	// With maps a placeholder to a file or directory that every task needs.
	With map[string]string `json:"with,omitempty" yaml:"with"`

	// The work is exactly one of Command, Shell, Lease and Pipeline.
	Command  []string  `json:"command,omitempty" yaml:"command"`
	Shell    string    `json:"shell,omitempty" yaml:"shell"`
	Lease    bool      `json:"lease,omitempty" yaml:"lease"`
	Pipeline *Pipeline `json:"pipeline,omitempty" yaml:"pipeline"`

	// Parameters are placeholders with one value for the whole job.
	Parameters map[string]string `json:"parameters,omitempty" yaml:"parameters"`
	WorkDir    string            `json:"workdir,omitempty" yaml:"workdir"`
	// Stdout is a template for the file that takes a task's standard output.
	Stdout  string `json:"stdout,omitempty" yaml:"stdout"`
	Upload  `yaml:",inline"`
	Cluster `yaml:",inline"`

	// Slots caps the tasks that run at once. Zero leaves that to the site.
	Slots int `json:"slots,omitempty" yaml:"slots"`
	// Weight is the job's share of slots and space. Zero means 1.
	Weight int `json:"weight,omitempty" yaml:"weight"`
	// Scratch is the space reserved for what each running task writes.
	Scratch   Bytes    `json:"scratch,omitempty" yaml:"scratch"`
	Retries   int      `json:"retries,omitempty" yaml:"retries"`
	Timeout   Duration `json:"timeout,omitempty" yaml:"timeout"`
	KeepGoing bool     `json:"keep_going,omitempty" yaml:"keep_going"`
	Paused    bool     `json:"paused,omitempty" yaml:"paused"`
}

// JobState is where a job stands.
type JobState string

// A job is done only if every task has succeeded.
const (
	JobRunning   JobState = "running"
	JobPaused    JobState = "paused"
	JobDone      JobState = "done"
	JobFailed    JobState = "failed"
	JobCancelled JobState = "cancelled"
)

// Ended says whether the job will start nothing more unless it is retried.
func (s JobState) Ended() bool { return s != JobRunning && s != JobPaused }

// MaxWithFiles bounds the files that every task of a job needs, since each is checked before every attempt.
const MaxWithFiles = 1000
