package batch_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/batch"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// The test binary is what batch jobs run.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "node" { // its ticket is a script
		fmt.Println(syscall.Exec("/bin/sh", []string{"sh", os.Args[2]}, os.Environ()))
		os.Exit(1)
	}
	if len(os.Args) != 2 || os.Args[1] != batch.Subcommand {
		os.Exit(m.Run())
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := batch.RunJob(ctx, nil)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0) // without the race detector's second of sleep
}

// interposer stands before a command that submits or lists. It notes each call,
// and obeys the file VERB.fault in a fixture's folder: "refuse", "hide" to list no
// jobs, or "lie" to fail after doing the work.
const interposer = `#!/bin/sh
case "$*" in *--test-only*|*-dry-run*) exec {real} "$@";; esac
[ -n "$RIG" ] || exec {real} "$@"
fault=$(cat "$RIG/{verb}.fault" 2>/dev/null)
echo "$fault" >>"$RIG/{verb}.calls"
[ "$fault" = refuse ] && { echo "the controller is away" >&2; exit 1; }
[ "$fault" = hide ] && exit 0
[ {verb} = list ] && exec {real} "$@"
tee -a "$RIG/submitted" | {real} "$@" || exit
echo "$@" >>"$RIG/submitted"
[ -z "$fault" ] || { echo "timed out" >&2; exit 1; }
`

// startCluster puts a real batch system, behind interposers, on this test's PATH.
func startCluster(t *testing.T, name string) *testbed.Cluster {
	testbed.Slow(t)
	cluster := testbed.Clusters[name](t, testbed.ClusterOptions{CPUs: 16})
	for _, entry := range cluster.Env {
		variable, value, _ := strings.Cut(entry, "=")
		t.Setenv(variable, value)
	}
	bin := t.TempDir()
	for command, verb := range map[string]string{"sbatch": "submit", "condor_submit": "submit", "squeue": "list",
		"condor_q": "list"} {
		if path, err := exec.LookPath(command); err == nil {
			testbed.WriteFile(t, filepath.Join(bin, command),
				[]byte(strings.NewReplacer("{real}", path, "{verb}", verb).Replace(interposer)), 0o755)
		}
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	return cluster
}

// A fixture plays the scheduler for one job.
type fixture struct {
	t        *testing.T
	cluster  *testbed.Cluster
	dir      string // the working directory, and above the site's
	spec     model.JobSpec
	timeouts batch.Timeouts
	executor.Executor

	mu             sync.Mutex
	stdout, stderr bytes.Buffer
	reasons        []string
	failure        error
}

func newFixture(t *testing.T, cluster *testbed.Cluster) *fixture {
	r := &fixture{t: t, cluster: cluster, dir: testbed.PublicDir(t)}
	r.timeouts = batch.Timeouts{Vanished: time.Second, Heartbeat: 200 * time.Millisecond, Validation: time.Minute}
	r.spec.On, r.spec.WorkDir = model.Place(cluster.Name), r.dir
	return r
}

func (r *fixture) site() executor.Site {
	return executor.Site{ID: r.dir, Dir: r.path("the site, $(x) %j"), Fail: func(err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.failure = err
	}}
}

func (r *fixture) tryOpen() (err error) {
	env := append(os.Environ(), "RIG="+r.dir, "SQUEUE_PARTITION=none", "SBATCH_EXPORT=NONE")
	output := local.Options{Stdout: &r.stdout, Stderr: &r.stderr, Env: env}
	options := batch.Options{Options: output}.WithTimeouts(r.timeouts)
	r.Executor, err = batch.New(model.Job{JobSpec: r.spec}, r.site(), options)
	return err
}

func (r *fixture) open(script string) {
	r.t.Helper()
	r.spec.Shell = script
	if err := r.tryOpen(); err != nil {
		r.t.Fatal(err)
	}
}

// close checks that nothing is left of the job.
func (r *fixture) close(complete bool) {
	r.t.Helper()
	if err := r.Close(r.t.Context(), complete); err != nil {
		r.t.Error(err)
	}
	if left, _ := os.ReadDir(r.site().Dir); len(left) > 0 || len(r.jobs()) > 0 {
		r.t.Errorf("left behind: the files %v and the jobs %v", left, r.jobs())
	}
}

func (r *fixture) jobs() []string          { return r.cluster.Jobs(r.t, r.dir) }
func (r *fixture) path(name string) string { return filepath.Join(r.dir, name) }
func (r *fixture) write(name, text string) { testbed.WriteFile(r.t, r.path(name), []byte(text), 0o755) }

func (r *fixture) read(name string) string {
	text, _ := os.ReadFile(r.path(name))
	return string(text)
}

func (r *fixture) awaitLines(name string, n int) {
	r.t.Helper()
	testbed.Await(r.t, fmt.Sprintf("%s has %d lines", name, n), func() bool {
		return strings.Count(r.read(name), "\n") >= n
	})
}

func (r *fixture) awaitReason(phrase string) {
	r.t.Helper()
	testbed.Await(r.t, "an attempt waits because of "+phrase, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.ContainsFunc(r.reasons, func(reason string) bool { return strings.Contains(reason, phrase) })
	})
}

// attempt stages a file that holds its own name.
func (r *fixture) attempt(number int64, name string) executor.Attempt {
	a := executor.Attempt{Token: rand.Text(), Slot: 1, Inputs: []string{r.path(fmt.Sprintf("stage/%d/%s", number, name))}}
	a.Task.Number, a.Task.Files = number, []model.File{{Path: name, URLs: []model.URL{"ftp://me:secret@host/file"}}}
	testbed.WriteFile(r.t, a.Inputs[0], []byte(name+"\n"), 0o444)
	a.Scratch = func() (string, error) { return r.path("scratch"), os.MkdirAll(r.path("scratch"), 0o755) }
	a.Waiting = func(reason string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.reasons = append(r.reasons, reason)
	}
	return a
}

// start runs an attempt in the background. The function waits for it, and checks how it ended.
func (r *fixture) start(ctx context.Context, a executor.Attempt) func(executor.Result, string) executor.Outcome {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	done, e := make(chan executor.Outcome, 1), r.Executor
	go func() { defer cancel(); done <- e.Run(ctx, a) }()
	return func(result executor.Result, cause string) executor.Outcome {
		r.t.Helper()
		got := <-done
		if got.Result != result || !strings.Contains(got.Cause, cause) {
			r.t.Errorf("got result %d, %q, want %d, %q\n%s", got.Result, got.Cause, result, cause, got.Log)
		}
		return got
	}
}

// gated is a task that notes each start, and ends once there is a file called go.
const gated = `echo {#} >>starts; until [ -e go ]; do sleep 0.1; done; cat {}`

// startGated returns once the task runs, with the id of its job.
func (r *fixture) startGated() (id string, ends func(executor.Result, string) executor.Outcome) {
	r.t.Helper()
	starts := strings.Count(r.read("starts"), "\n")
	ends = r.start(r.t.Context(), r.attempt(1, "input"))
	r.awaitLines("starts", starts+1)
	return r.jobs()[0], ends
}

func (r *fixture) wantSubmissions(n int) {
	r.t.Helper()
	if got := strings.Count(r.read("submitted"), batch.Subcommand); got != n {
		r.t.Errorf("%d jobs were submitted, want %d", got, n)
	}
}
