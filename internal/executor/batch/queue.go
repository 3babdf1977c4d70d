package batch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/model"
)

// Patience says how long trouble may last. A zero field has its default.
type Patience struct {
	// Vanished is how long a job may be in neither the queue nor its folder,
	// as a shared filesystem may be slow to show its result. The default is 15 s.
	Vanished time.Duration
	// Held is how long a job may be held. The default is 2 minutes.
	Held time.Duration
	// Refused is how long submissions may be refused, if none has ever been accepted. The default is 2 minutes.
	Refused time.Duration
	// Idle is how long a pilot waits for a task. The default is 1 minute.
	Idle time.Duration
	// Vetting is how long the check of a job's settings may take. The default is 5 s.
	Vetting time.Duration
}

const (
	queueDir = "batch"
	// clusterFile is in queueDir from just before the first submission until no job is left.
	clusterFile = "cluster"

	submitsAtOnce = 4
	// withdrawalTime bounds the wait for a removed job to leave the queue.
	withdrawalTime = 45 * time.Second
	// A result is kept for this long, as Sluice may be killed before it has committed the outcome.
	resultTime = 30 * time.Second
)

// A queue holds the batch jobs of one of Sluice's jobs. Each has a folder in dir, named by its token.
type queue struct {
	*watcher
	cluster  model.Cluster
	dir      string
	patience Patience
	env      []string // for orders
	// program returns the name in dir of a copy of this program.
	program func() (string, error)
	// misfit says why no machine could run a job, if that is so.
	misfit func() error

	submits  chan struct{}
	accepted atomic.Bool // a submission has worked
	detached atomic.Bool

	mu      sync.Mutex
	retired []retiredFolder // oldest first
}

type retiredFolder struct {
	path string
	at   time.Time
}

func openQueue(cluster model.Cluster, site executor.Site, options Options) (*queue, error) {
	s, err := newSystem(cluster, options.Env)
	if err != nil {
		return nil, err
	}
	q := &queue{cluster: cluster, dir: filepath.Join(site.Dir, queueDir), patience: options.Patience, submits: make(chan struct{}, submitsAtOnce)}
	q.patience.fillIn()
	if cluster.On == model.HTCondor {
		q.env = environmentFor(cluster, options.Env)
	}
	q.program = sync.OnceValues(func() (string, error) {
		name, err := q.copyProgram()
		return name, errors.Join(err, save(filepath.Join(q.dir, clusterFile), cluster))
	})
	q.misfit = sync.OnceValue(func() error {
		machines, err := s.machines(context.Background())
		if err != nil {
			return nil
		}
		_, err = findMachine(machines, "", cluster.CPUs, cluster.Memory)
		return err
	})
	q.watcher = startWatcher(s, fmt.Sprintf("sluice-%.5x", sha256.Sum256([]byte(site.ID+"/"+filepath.Base(site.Dir)))))
	return q, nil
}

func (p *Patience) fillIn() {
	p.Vanished, p.Held = cmp.Or(p.Vanished, 15*time.Second), cmp.Or(p.Held, 2*time.Minute)
	p.Refused, p.Idle = cmp.Or(p.Refused, 2*time.Minute), cmp.Or(p.Idle, time.Minute)
	p.Vetting = cmp.Or(p.Vetting, 5*time.Second)
}

// environmentFor keeps the environment, with its secrets, from nodes that share nothing else with this machine.
func environmentFor(cluster model.Cluster, env []string) []string {
	if cluster.Transfer {
		return nil
	}
	return (&exec.Cmd{Env: env}).Environ()
}

// vet finds mistakes in the job's settings before anything is fetched. A batch system that is slow to answer is given the benefit of the doubt.
func (q *queue) vet() error {
	ctx, cancel := context.WithTimeout(context.Background(), q.patience.Vetting)
	defer cancel()
	// One that has taken jobs before is awaited, as they may still be in it.
	if _, missing := os.Stat(filepath.Join(q.dir, clusterFile)); missing != nil {
		if _, err := q.system.list(ctx, q.tag); err != nil && ctx.Err() == nil {
			return model.Invalidf("%s cannot be reached: %w; run Sluice on a machine that can submit to it, or leave out --on", q.system, err)
		}
	}
	r := request{Cluster: q.cluster, tag: q.tag, token: "trial", folder: q.folder("trial"), program: "trial", carried: []string{"."}}
	if err := os.MkdirAll(r.folder, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(r.folder)
	return q.system.vet(ctx, r)
}

func (q *queue) folder(token string) string { return filepath.Join(q.dir, token) }

// copyProgram puts Sluice where the nodes can see it, and where an upgrade does not change it under queued jobs.
func (q *queue) copyProgram() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	info, err := os.Stat(self)
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("sluice-%d-%d", info.Size(), info.ModTime().Unix())
	path := filepath.Join(q.dir, name)
	if err := os.Link(self, path); err != nil && !os.IsExist(err) {
		return name, copyFile(self, path)
	}
	return name, nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	return local.WriteWhole(to, func(file *os.File) error {
		_, err := io.Copy(file, source)
		return errors.Join(err, file.Chmod(info.Mode().Perm()))
	})
}

// retire removes a job's folder in due course.
func (q *queue) retire(token string) {
	q.mu.Lock()
	q.retired = append(q.retired, retiredFolder{q.folder(token), time.Now()})
	n := 0
	for time.Since(q.retired[n].at) > resultTime {
		n++
	}
	due := q.retired[:n]
	q.retired = q.retired[n:]
	q.mu.Unlock()
	for _, folder := range due {
		_ = os.RemoveAll(folder.path) // close tries again
	}
}

// noteDetach says whether ctx has ended so that jobs are to be left running.
func (q *queue) noteDetach(ctx context.Context) bool {
	if errors.Is(context.Cause(ctx), executor.ErrDetach) {
		q.detached.Store(true)
		return true
	}
	return false
}

// close leaves no job and no folder behind, unless the jobs are to be left
// running. After complete work, the last ones get a moment to leave by themselves.
func (q *queue) close(ctx context.Context, complete bool) error {
	defer q.stop()
	if !complete && (q.noteDetach(ctx) || q.detached.Load()) {
		return nil
	}
	if _, missing := os.Stat(filepath.Join(q.dir, clusterFile)); missing == nil {
		parting, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		if !complete || q.awaitExit(parting, everyJob) != nil {
			// Once every task has succeeded, a job that lingers has nothing to run.
			if err := q.withdraw(everyJob, withdrawalTime); err != nil && !complete {
				return err
			}
		}
	}
	return os.RemoveAll(q.dir)
}
