// Package batch runs tasks, pilots and the nodes of pipelines as jobs of
// HTCondor or Slurm.
//
// Every batch job is the same command, `sluice batch-job`, started in a folder
// that holds its spec. So no name from a listing is ever written where the
// batch system would read it, and a task runs on a node through the same code
// as it does locally. The job leaves its result in that folder; the queue is
// polled only to learn of jobs that never will.
package batch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/model"
)

// A system drives one batch system through its commands.
type system interface {
	fmt.Stringer
	// validate fails for a request that is refused for any reason but a temporary one.
	validate(ctx context.Context, r request) error
	// submit may fail and yet have queued the job.
	submit(ctx context.Context, r request) error
	// list returns the jobs that bear a tag, by token. It fails unless the list is complete.
	list(ctx context.Context, tag string) (map[string]queueEntry, error)
	remove(ctx context.Context, ids []string) error
	machines(ctx context.Context) ([]machine, error)
}

// A request is all that a batch system is told about a job.
type request struct {
	model.Cluster
	host       string   // the one machine that will do, if any
	avoid      []string // machines that will not do
	scratch    model.Bytes
	tag, token string
	folder     string
	program    string   // the name of Sluice's copy, which lies beside the folder
	inputFiles []string // the files of the folder that go with a transferred job
	// paths are for a submitter to open to the job's user.
	paths confine.WrapperValues
}

// A phase is a job's state, in terms that both batch systems share.
type phase int

const (
	absent phase = iota // the listing does not show it
	queued
	running
	held    // it will not run unless someone steps in
	expired // it has passed a limit, and is still in the queue
	leaving // it has been removed or has exited, and is being cleaned up
	ended
)

func (p phase) inQueue() bool { return p != absent && p != ended }

// A queueEntry is what the queue says of one job.
type queueEntry struct {
	id     string
	phase  phase
	reason string // why it waits, or why it ended badly
}

func newSystem(c model.Cluster, env []string, as submitter) (system, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	t := newTools(env)
	t.submitter = as
	var s system = newSlurm(t, c.SubmitArgs)
	needed := []string{"sbatch", "squeue", "scancel"}
	if c.On == model.HTCondor {
		s = htcondor{t}
		needed = []string{"condor_submit", "condor_q", "condor_rm"}
	}
	for _, name := range needed {
		if _, err := exec.LookPath(name); err != nil {
			return nil, model.FieldErrorf("on",
				"%s was not found on PATH: run Sluice on a machine that can submit to %s, or leave out `on`", name, s)
		}
	}
	return s, nil
}

// tools runs the commands of a batch system.
type tools struct {
	env       []string
	submitter submitter
	// paths are what the next command's user must be able to reach.
	paths confine.WrapperValues
}

// forRequest returns the tools for a command that submits r.
func (t tools) forRequest(r request) tools {
	t.paths = r.paths
	t.paths.WorkDir = r.folder
	t.paths.Write = append(slices.Clone(r.paths.Write), r.folder)
	return t
}

var (
	// clientSettings locate the batch system. They are needed even where jobs get an environment of their own.
	clientSettings = regexp.MustCompile(`^(SLURM_CONF|SLURM_CLUSTERS=|SBATCH_|_?CONDOR_|KRB5|LD_LIBRARY_PATH=)`)
	// viewSettings narrow what a person sees of the queue, and would hide jobs from us.
	viewSettings = regexp.MustCompile(`^(SQUEUE|SCANCEL|SINFO)_`)

	errNoAnswer = errors.New("did not answer in time")
)

// newTools takes the jobs' environment, since sbatch hands its own on to them.
func newTools(env []string) tools {
	own := os.Environ()
	if env != nil {
		own = slices.DeleteFunc(own, func(entry string) bool { return !clientSettings.MatchString(entry) })
	}
	return tools{env: slices.DeleteFunc(append(own, env...), viewSettings.MatchString)}
}

const (
	commandTimeout = 2 * time.Minute
	// outputTimeout bounds the wait for the output of a command that has exited, which a child of it may hold open.
	// On a busy machine even the reading can take seconds, and a submission whose answer is lost must be searched for.
	outputTimeout = 20 * time.Second
)

// run returns a command's standard output, or an error of one line.
func (t tools) run(ctx context.Context, dir, stdin, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	words := t.submitter.command(t.paths, name, args)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = dir
	cmd.Env = t.env
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.WaitDelay = outputTimeout
	// In a session of its own, the command does not get the terminal's Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err := cmd.Run()
	switch {
	case err == nil:
		return stdout.String(), nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("%s %w", name, errNoAnswer)
	}
	message := strings.Join(strings.Fields(cmp.Or(stderr.String(), stdout.String(), err.Error())), " ")
	return "", fmt.Errorf("%s: %.400s", name, strings.TrimPrefix(message, name+": "))
}

func mebibytes(b model.Bytes) int64 { return int64(b.RoundUp(1<<20) >> 20) }

func wholeUnits(d model.Duration, unit time.Duration) int64 {
	return int64((d.Std() + unit - 1) / unit)
}
