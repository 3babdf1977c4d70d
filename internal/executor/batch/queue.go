package batch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/model"
)

const (
	queueDir = "batch"
	// clusterFile exists in queueDir from just before the first submission until no job is left.
	clusterFile = "cluster"
	// submitHostFile, in queueDir, names the machine that last submitted.
	submitHostFile = "submit-host"

	maxConcurrentSubmits = 4
	// resultRetention is how long a finished job's folder is kept,
	// because Sluice may be killed before it has committed the outcome.
	resultRetention = 30 * time.Second
	// exitGrace is how long jobs may take to leave the queue by themselves once all tasks have succeeded.
	exitGrace = 3 * time.Second
)

// A queue holds the batch jobs of one of Sluice's jobs. Each has a folder in dir, named by its token.
type queue struct {
	*poller
	cluster   model.Cluster
	dir       string
	timeouts  timeouts
	env       []string // goes into each job's spec
	submitter submitter
	// policy is nil unless the jobs' tasks are confined.
	policy func() (confine.Policy, error)
	// checkFit returns an error if no machine could run a job.
	checkFit func() error

	submits  chan struct{} // a semaphore
	accepted atomic.Bool   // a submission has worked
	detached atomic.Bool   // the jobs are to be left running

	installing sync.Mutex
	program    string // the name of Sluice's copy in dir, once it is there

	mu      sync.Mutex
	retired []retiredFolder // oldest first
}

type retiredFolder struct {
	path string
	at   time.Time
}

func openQueue(cluster model.Cluster, site executor.Site, options Options) (*queue, error) {
	dir := filepath.Join(site.Dir, queueDir)
	as, err := findSubmitter(dir, cluster, options)
	if err != nil {
		return nil, err
	}
	s, err := newSystem(cluster, options.Env, as)
	if err != nil {
		return nil, err
	}
	q := &queue{
		cluster:   cluster,
		dir:       dir,
		submitter: as,
		timeouts:  options.timeouts.withDefaults(),
		env:       environmentFor(cluster, options.Env),
		policy:    options.Confine,
		submits:   make(chan struct{}, maxConcurrentSubmits),
	}
	if err := q.checkSubmitHost(); err != nil {
		return nil, err
	}
	q.checkFit = sync.OnceValue(func() error {
		machines, err := s.machines(context.Background())
		if err != nil {
			return nil
		}
		_, err = findMachine(machines, "", cluster.CPUs, cluster.Memory)
		return err
	})
	tag := fmt.Sprintf("sluice-%.5x", sha256.Sum256([]byte(site.ID+"/"+filepath.Base(site.Dir))))
	q.poller = startPoller(s, tag)
	return q, nil
}

// environmentFor returns the variables that a job adds to those that its batch system gives it.
func environmentFor(cluster model.Cluster, env []string) []string {
	choosesExports := slices.ContainsFunc(cluster.SubmitArgs, func(arg string) bool {
		return strings.HasPrefix(arg, "--export")
	})
	// Nodes that share no directory with this machine are not trusted with its secrets either.
	if cluster.Transfer || choosesExports {
		return nil
	}
	// Slurm sets or unsets these for each job. Ours describe the allocation that Sluice runs in, if any.
	return slices.DeleteFunc((&exec.Cmd{Env: env}).Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return cluster.On == model.Slurm && (strings.HasPrefix(name, "SLURM_") || strings.HasSuffix(name, "_VISIBLE_DEVICES"))
	})
}

// validate finds mistakes in the job's settings before anything is fetched.
// If the batch system is slow to answer, the settings pass.
func (q *queue) validate() error {
	ctx, cancel := context.WithTimeout(context.Background(), q.timeouts.Validation)
	defer cancel()
	previous, err := load[model.Cluster](filepath.Join(q.dir, clusterFile))
	resumed := err == nil
	if resumed && reflect.DeepEqual(previous, q.cluster) {
		// These settings have passed before. The jobs that they left may now be what fills a quota.
		return nil
	}
	// A system that may still hold our jobs is waited for, however long it is away.
	if !resumed {
		if _, err := q.system.list(ctx, q.tag); err != nil && ctx.Err() == nil {
			return model.FieldErrorf("on",
				"%s cannot be reached: %w; run Sluice on a machine that can submit to it, or leave out `on`", q.system, err)
		}
	}
	trial := request{
		Cluster: q.cluster, tag: q.tag, token: "trial", folder: q.folder("trial"),
		program: "trial", inputFiles: []string{"."},
	}
	if err := os.MkdirAll(trial.folder, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(trial.folder)
	return q.system.validate(ctx, trial)
}

func (q *queue) folder(token string) string { return filepath.Join(q.dir, token) }

// submittedTokens returns the jobs that may have been submitted, and have not been withdrawn.
func (q *queue) submittedTokens() []string {
	entries, _ := os.ReadDir(q.dir) // It is missing on a first run.
	var tokens []string
	for _, entry := range entries {
		if exists(filepath.Join(q.folder(entry.Name()), specFile)) {
			tokens = append(tokens, entry.Name())
		}
	}
	return tokens
}

// retire marks a job's folder for removal, and removes those that were marked over resultRetention ago.
func (q *queue) retire(token string) {
	q.mu.Lock()
	q.retired = append(q.retired, retiredFolder{q.folder(token), time.Now()})
	n := 0
	for time.Since(q.retired[n].at) > resultRetention {
		n++
	}
	due := q.retired[:n]
	q.retired = q.retired[n:]
	q.mu.Unlock()
	for _, folder := range due {
		_ = os.RemoveAll(folder.path) // Closing the queue tries again.
	}
}

// noteDetach reports whether ctx asks to leave the jobs running, and remembers it for close.
func (q *queue) noteDetach(ctx context.Context) bool {
	if errors.Is(context.Cause(ctx), executor.ErrDetach) {
		q.detached.Store(true)
		return true
	}
	return false
}

// close removes every job and folder, unless the jobs are to be left running.
func (q *queue) close(ctx context.Context, complete bool) error {
	defer q.stop()
	if !complete && (q.noteDetach(ctx) || q.detached.Load()) {
		return nil
	}
	switch {
	case !exists(filepath.Join(q.dir, clusterFile)):
		// Nothing was ever submitted.
	case complete:
		ctx, cancel := context.WithTimeout(ctx, exitGrace)
		defer cancel()
		if _, err := q.awaitExit(ctx, allJobs); err != nil {
			// A job that lingers has nothing left to run, so a failure to remove it fails no work.
			_, _ = q.remove(allJobs)
		}
	default:
		if err := q.withdrawAll(); err != nil {
			return err
		}
	}
	return os.RemoveAll(q.dir)
}

// withdrawAll returns once every job has stopped, including those that the listing does not show.
func (q *queue) withdrawAll() error {
	listed, err := q.remove(allJobs)
	if err != nil {
		return err
	}
	var stopping sync.WaitGroup
	for _, token := range q.submittedTokens() {
		if listed[token].phase != absent {
			continue
		}
		heartbeat := heartbeatMonitor{folder: q.folder(token)}
		err = errors.Join(err, os.Remove(filepath.Join(heartbeat.folder, specFile)))
		stopping.Go(func() { heartbeat.awaitStop(q.timeouts.Silent) })
	}
	stopping.Wait()
	return err
}
