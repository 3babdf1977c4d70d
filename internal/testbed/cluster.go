package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
)

// A Cluster is a real batch system whose machines are all this one.
type Cluster struct {
	Name string // as --on takes it
	// Env holds the variables that lead a program to its commands.
	Env []string
	// LocalDir is where each node has its own disk, and Disks has the paths by which a test can look at those.
	LocalDir string
	Disks    []string

	jobs  []string            // the command that prints the id of each job in the queue
	verbs map[string][]string // the commands that do something to a job
}

// ClusterOptions size a Cluster.
type ClusterOptions struct {
	CPUs int // which need not exist; the default is 4
	// Disks gives Slurm a node for each size, with a disk of its own. The default is one node, with none.
	Disks []model.Bytes
	// Untuned keeps the system's own intervals, with which it takes seconds to start a job.
	Untuned bool
}

// Clusters lists the ways to start one, by name.
var Clusters = map[string]func(testing.TB, ClusterOptions) *Cluster{"htcondor": HTCondor, "slurm": Slurm}

// Command returns one of the system's commands, ready to run.
func (c *Cluster) Command(args ...string) *exec.Cmd {
	cmd := exec.Command("env", args...) // which looks in the PATH that it is given
	cmd.Env = append(os.Environ(), c.Env...)
	return cmd
}

func (c *Cluster) output(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := c.Command(args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%q: %w: %s", args, err, &stderr)
	}
	return string(stdout), err
}

// Run runs a command that must succeed, and returns its output.
func (c *Cluster) Run(t testing.TB, args ...string) string {
	t.Helper()
	out, err := c.output(args...)
	must(t, err)
	return out
}

// Jobs returns the ids of the jobs in the queue that were submitted from dir or below it.
func (c *Cluster) Jobs(t testing.TB, dir string) (ids []string) {
	t.Helper()
	for line := range strings.Lines(c.Run(t, c.jobs...)) {
		if id, from, _ := strings.Cut(line, " "); strings.HasPrefix(from, dir) {
			ids = append(ids, id)
		}
	}
	return ids
}

// Do does to a job what an administrator might: "evict", "hold" or "remove".
func (c *Cluster) Do(t testing.TB, verb, id string) {
	t.Helper()
	for _, script := range c.verbs[verb] {
		c.Run(t, "sh", "-c", script, "sh", id)
	}
}
