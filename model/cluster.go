package model

// A Place is where a job's tasks run.
type Place string

// These are the places. An empty Place means Local.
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
	// Transfer makes HTCondor copy files to and from nodes that do not see the site's directory.
	Transfer bool `json:"transfer,omitempty" yaml:"transfer"`
	// Pilots is how many workers to submit, in place of one batch job a task.
	Pilots int `json:"pilots,omitempty" yaml:"pilots"`

	// FetchOn is who fetches the files. If it is empty, a command's workers do so when they have a NodeDir.
	FetchOn Fetcher `json:"fetch_on,omitempty" yaml:"fetch_on"`
	// NodeDir is a directory on each worker's own disk. Variables in it are expanded on the node.
	NodeDir string `json:"node_dir,omitempty" yaml:"node_dir"`
	// NodeBudget is the most of that disk that each worker may use. Zero means half of what is free.
	NodeBudget Bytes `json:"node_budget,omitempty" yaml:"node_budget"`
}

// Remote says whether a batch system runs the tasks.
func (c Cluster) Remote() bool { return c.On != "" && c.On != Local }

// Check refuses settings that cannot go together.
func (c Cluster) Check() error {
	asksForCluster := c.WallTime != 0 || c.Queue != "" || len(c.SubmitArgs) > 0 || c.Transfer || c.Pilots != 0
	switch {
	case c.Remote() && c.On != HTCondor && c.On != Slurm:
		return FieldErrorf("on", "%q is no place to run tasks: `on` takes local, htcondor or slurm", c.On)
	case !c.Remote() && asksForCluster:
		return FieldErrorf("on", "`time`, `queue`, `submit_args`, `transfer` and `pilots` "+
			"are for a batch system: add `on: htcondor` or `on: slurm`")
	case c.CPUs < 0:
		return FieldErrorf("cpus", "`cpus` cannot be negative")
	case c.Memory < 0:
		return FieldErrorf("mem", "`mem` cannot be negative")
	case c.WallTime < 0:
		return FieldErrorf("time", "`time` cannot be negative")
	case c.Pilots < 0:
		return FieldErrorf("pilots", "`pilots` cannot be negative")
	case c.Memory > 0 && c.Memory < 1_000_000:
		return FieldErrorf("mem", "`mem` is only %s: add a unit, as in 4GB", c.Memory)
	case c.Transfer && c.On != HTCondor:
		return FieldErrorf("transfer",
			"`transfer` needs `on: htcondor`: Slurm's nodes read from the directory that they share with this machine")
	case c.Transfer && c.Pilots > 0 && c.NodeDir == "":
		return FieldErrorf("transfer",
			"pilots read from a shared directory unless they have a `node_dir`: give one, or leave out either `transfer` or `pilots`")
	}
	return c.checkNodes()
}
