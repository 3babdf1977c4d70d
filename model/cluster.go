package model

// A Place is where a job's tasks run.
type Place string

// The empty Place is Local.
const (
	Local    Place = "local"
	HTCondor Place = "htcondor"
	Slurm    Place = "slurm"
)

// Cluster says how a job's tasks are handed to a batch system.
type Cluster struct {
	On         Place    `json:"on,omitempty" yaml:"on"`
	CPUs       int      `json:"cpus,omitempty" yaml:"cpus"`
	Memory     Bytes    `json:"mem,omitempty" yaml:"mem"`
	WallTime   Duration `json:"time,omitempty" yaml:"time"`
	Queue      string   `json:"queue,omitempty" yaml:"queue"`
	SubmitArgs []string `json:"submit_args,omitempty" yaml:"submit_args"`
	// Pilots is how many workers to submit, in place of one batch job a task.
	Pilots int `json:"pilots,omitempty" yaml:"pilots"`
}

// Remote says whether a batch system runs the tasks.
func (c Cluster) Remote() bool { return c.On != "" && c.On != Local }
