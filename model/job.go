package model

import "regexp"

// A Job consumes one or more datasets.
type Job struct {
	ID    JobID
	Owner string // as in Dataset
	// Template names the site's template that gave the job its work, if one did.
	Template string
	JobSpec
}

// A JobSpec is what a user says about a job.
type JobSpec struct {
	Name     string   `json:"name" yaml:"name"`
	Datasets []string `json:"datasets" yaml:"datasets"`
	Grouping `yaml:",inline"`
	// With maps a placeholder to a file or directory that every task needs.
	With map[string]string `json:"with,omitempty" yaml:"with"`
	// Stream gives a command named pipes in place of staged files, and feeds each while its file arrives.
	Stream bool `json:"stream,omitempty" yaml:"stream"`

	// The work is exactly one of Command, Shell, Lease and Pipeline.
	Command  []string  `json:"command,omitempty" yaml:"command"`
	Shell    string    `json:"shell,omitempty" yaml:"shell"`
	Lease    bool      `json:"lease,omitempty" yaml:"lease"`
	Pipeline *Pipeline `json:"pipeline,omitempty" yaml:"pipeline"`

	// OwnCommand says that an author wrote the command, and not an admin. The daemon sets it.
	OwnCommand bool `json:"own_command,omitempty" yaml:"-"`

	// Parameters are placeholders with one value for the whole job.
	Parameters map[string]string `json:"parameters,omitempty" yaml:"parameters"`
	WorkDir    string            `json:"workdir,omitempty" yaml:"workdir"`
	// Stdout is a template for the file that takes a task's standard output.
	Stdout string `json:"stdout,omitempty" yaml:"stdout"`
	// Stderr is a template for the file that takes a task's standard error, whether it succeeds or fails.
	Stderr string `json:"stderr,omitempty" yaml:"stderr"`
	// Output declares what each task writes, as "TEMPLATE" for {output} or "NAME=TEMPLATE" for {NAME}.
	// Each appears, with whatever was written beside it, only when the task has succeeded.
	Output []string `json:"output,omitempty" yaml:"output"`
	// JobLog is a file that gets a line for each task, in the columns of GNU parallel's log.
	JobLog string `json:"joblog,omitempty" yaml:"joblog"`
	// KeepOrder passes on what tasks print in the order of the tasks, and not as it comes.
	KeepOrder bool `json:"keep_order,omitempty" yaml:"keep_order"`
	// HashInputs records the SHA-256 of each input for which no digest is listed.
	HashInputs bool `json:"hash_inputs,omitempty" yaml:"hash_inputs"`
	// Depends names files that count as the job's code, besides the programs and scripts that it names.
	Depends []string `json:"depends,omitempty" yaml:"depends"`
	// KeepDone takes done tasks as they are, though their code has changed or their outputs are gone.
	KeepDone bool `json:"keep_done,omitempty" yaml:"keep_done"`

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

	// Webhook is a URL that a daemon tells of the job's end.
	Webhook string `json:"webhook,omitempty" yaml:"webhook"`
}

// RunsCommand says whether the job's work is a command or a script.
func (j JobSpec) RunsCommand() bool { return len(j.Command) > 0 || j.Shell != "" }

// CanStream says whether the job's tasks run on the machine that fetches their files, as a pipe requires.
func (j JobSpec) CanStream() bool {
	workersFetch := j.FetchOn == FetchOnWorkers || j.FetchOn == "" && j.NodeDir != ""
	return j.RunsCommand() && (workersFetch || !j.Remote() && !j.UsesNodes())
}

// An OutputTemplate says where a job's tasks write one of their files.
type OutputTemplate struct {
	// Field is the key that gave it: "stdout", "stderr" or "output".
	Field string
	// Name is its placeholder. It is empty unless Field is "output".
	Name     string
	Template string
}

var namedOutput = regexp.MustCompile(`^([\pL_][\pL\pN_-]*)=`)

// OutputTemplates returns the templates of Stdout, Output and Stderr, in that order, as far as they are set.
func (j JobSpec) OutputTemplates() []OutputTemplate {
	var templates []OutputTemplate
	if j.Stdout != "" {
		templates = append(templates, OutputTemplate{Field: "stdout", Template: j.Stdout})
	}
	for _, written := range j.Output {
		output := OutputTemplate{Field: "output", Name: "output", Template: written}
		if match := namedOutput.FindStringSubmatch(written); match != nil {
			output.Name, output.Template = match[1], written[len(match[0]):]
		}
		templates = append(templates, output)
	}
	if j.Stderr != "" {
		templates = append(templates, OutputTemplate{Field: "stderr", Template: j.Stderr})
	}
	return templates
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
