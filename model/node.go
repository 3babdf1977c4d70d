package model

import "fmt"

// A Fetcher is who fetches a job's files from their sources.
type Fetcher string

// With FetchOnSite, workers that have disks of their own download the site's copies.
const (
	FetchOnSite    Fetcher = "site"
	FetchOnWorkers Fetcher = "workers"
)

// UsesNodes says whether the job's workers must stage its files on disks of their own.
func (c Cluster) UsesNodes() bool { return c.NodeDir != "" || c.FetchOn == FetchOnWorkers }

func (c Cluster) checkNodes() error {
	switch {
	case c.FetchOn != "" && c.FetchOn != FetchOnSite && c.FetchOn != FetchOnWorkers:
		return FieldErrorf("fetch_on", "%q cannot fetch: `fetch_on` takes site or workers", c.FetchOn)
	case c.NodeBudget < 0:
		return FieldErrorf("node_budget", "`node_budget` cannot be negative")
	case c.NodeBudget > 0 && !c.UsesNodes():
		return FieldErrorf("node_budget", "`node_budget` is for the workers' own disks: say where those are with `node_dir`")
	case c.UsesNodes() && c.Remote() && c.Pilots == 0:
		return FieldErrorf("pilots", "only pilots use a node's own disk: say how many with `pilots`")
	case c.UsesNodes() && c.Remote() && c.NodeDir == "":
		return FieldErrorf("node_dir", "pilots that fetch for themselves need a disk: name one with `node_dir`")
	}
	return nil
}

// WithWorkOf returns a leasing job as one of its workers runs it: with that
// worker's command and outputs, in the worker's working directory.
func (j JobSpec) WithWorkOf(worker JobSpec) JobSpec {
	j.Command = worker.Command
	j.Shell = worker.Shell
	j.Stdout = worker.Stdout
	j.Stderr = worker.Stderr
	j.Output = worker.Output
	j.WorkDir = worker.WorkDir
	return j
}

// NodeStatus is a snapshot of one node: a worker that stages its tasks' files on a disk of its own.
type NodeStatus struct {
	// ID tells apart the nodes of one machine.
	ID string `json:"id"`
	// Name is that of its machine.
	Name  string `json:"name"`
	Job   string `json:"job"`
	Owner string `json:"owner,omitempty"`

	Slots   int   `json:"slots"`
	Running int   `json:"running"`
	Waiting int   `json:"waiting"` // leased, and not started
	Done    int64 `json:"done"`    // so far

	Budget  Bytes `json:"budget"`
	Stock   Bytes `json:"stock"` // reserved against its budget
	Streams int   `json:"streams"`
	Rate    Rate  `json:"rate"`    // over the last second
	Fetched Bytes `json:"fetched"` // so far

	// Trouble says what holds the node up, or why it has left.
	Trouble string `json:"trouble,omitempty"`
	// Left says that the node takes no more work. It is shown for a while only because of its trouble.
	Left bool `json:"left,omitempty"`
}

func (s SiteStatus) nodeSlots() (slots int) {
	for _, n := range s.Nodes {
		slots += n.Slots
	}
	return slots
}

// nodeBottleneck is Bottleneck for a site whose work is all on nodes, of which it has at least one.
func (s SiteStatus) nodeBottleneck() string {
	var running, waiting int
	var rate Rate
	for _, n := range s.Nodes {
		if n.Trouble != "" && !n.Left {
			return fmt.Sprintf("Node %s is in trouble: %s.", n.Name, n.Trouble)
		}
		running += n.Running
		waiting += n.Waiting
		rate += n.Rate
	}
	switch slots := s.nodeSlots(); {
	case running >= slots:
		return "The jobs set the pace: every slot of every node is busy."
	case waiting > 0:
		return fmt.Sprintf("The nodes wait for files, which come at %v: %d of their %d slots are busy.", rate, running, slots)
	default:
		return fmt.Sprintf("The nodes have been given all the tasks that are ready: %d of their %d slots are busy.", running, slots)
	}
}
