package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

// A clusterUser has eight files in data, and a login on a batch system with four CPUs to spare.
type clusterUser struct {
	*user
	cluster *testbed.Cluster
}

const clusterFiles = 8

func newClusterUser(t testing.TB, cluster *testbed.Cluster) clusterUser {
	u := clusterUser{newUser(t), cluster}
	u.env = append(u.env, cluster.Env...)
	return u
}

// on completes a command line so that it runs on the cluster.
func (u clusterUser) on(args ...string) []string {
	flags := []string{"--on", u.cluster.Name}
	if u.cluster.Name == "htcondor" {
		flags = append(flags, "--submit-arg", "environment="+actAsSluice+"=1;GORACE=atexit_sleep_ms=0")
	}
	return slices.Insert(args, 1, flags...)
}

func (u clusterUser) jobs() []string { return u.cluster.Jobs(u.t, u.dir) }

// gatedTask notes each start, and ends once there is a file called go.
const gatedTask = `echo {/} >>starts; until [ -e go ]; do sleep 0.1; done; cat {}`

func (u clusterUser) awaitStarts(n int) {
	u.t.Helper()
	testbed.Await(u.t, fmt.Sprint(n, " tasks have started"), func() bool { return strings.Count(u.read("starts"), "\n") >= n })
}

// wantEachOnce checks that the texts have one line for each file between them, and that no job is left.
func (u clusterUser) wantEachOnce(what string, texts ...string) {
	u.t.Helper()
	lines := slices.Sorted(strings.FieldsSeq(strings.Join(texts, "")))
	if got := strings.Join(lines, " "); got != "f0 f1 f2 f3 f4 f5 f6 f7" {
		u.t.Errorf("%s: %s", what, got)
	}
	u.wantNoJobs()
}

func (u clusterUser) wantNoJobs() {
	u.t.Helper()
	if left := u.jobs(); len(left) > 0 {
		u.t.Errorf("jobs %v are still in the queue", left)
	}
}

var clusterScenarios = map[string]func(clusterUser){
	"a dataset larger than the budget": func(u clusterUser) {
		p := u.run(exitFailed, u.on("run", "data", "--budget", "16KiB", "--stdout", "out/{/}", "--shell", `cat {}; [ {/} != f3 ] || exit 7`)...)
		p.says("exit status 7")
		outputs := []string{"f3\n"}
		for i := range clusterFiles {
			outputs = append(outputs, u.read(fmt.Sprint("out/f", i)))
		}
		u.wantEachOnce("the outputs and the failure", outputs...)
	},
	"a kill":    func(u clusterUser) { u.survive(syscall.SIGKILL, -1, "--jobs", "3") },
	"a hang-up": func(u clusterUser) { u.survive(syscall.SIGHUP, exitInterrupted, "--jobs", "3") },
	"a second Ctrl-C": func(u clusterUser) {
		p := u.start(u.on("run", "data", "--jobs", "2", "--shell", gatedTask)...)
		u.awaitStarts(2)
		p.signal(syscall.SIGINT)
		testbed.Await(u.t, "Sluice has heard", func() bool { return strings.Contains(p.stderr.String(), "Ctrl-C again") })
		p.signal(syscall.SIGINT)
		p.wait(exitInterrupted)
		u.wantNoJobs()
	},
	"moving to this machine": func(u clusterUser) {
		u.leaveQueued(syscall.SIGKILL, -1, "--jobs", "2")
		p := u.start("run", "data", "--shell", gatedTask)
		testbed.Await(u.t, "the batch jobs are gone", func() bool { return len(u.jobs()) == 0 })
		u.write("go", "")
		u.wantEachOnce("the output", p.wait(0).stdout.String())
	},
}

// leaveQueued ends Sluice while it has jobs in the queue, and returns its command line.
func (u clusterUser) leaveQueued(signal syscall.Signal, code int, flags ...string) []string {
	args := u.on(append([]string{"run", "data", "--shell", gatedTask}, flags...)...)
	p := u.start(args...)
	u.awaitStarts(2)
	p.signal(signal)
	p.wait(code)
	if len(u.jobs()) < 2 {
		u.t.Errorf("only jobs %v outlived Sluice", u.jobs())
	}
	return args
}

func (u clusterUser) survive(signal syscall.Signal, code int, flags ...string) {
	args := u.leaveQueued(signal, code, flags...)
	u.write("go", "")
	u.wantEachOnce("the output", u.run(0, args...).stdout.String())
	u.wantEachOnce("the starts", u.read("starts"))
}

func TestRunOnBatchSystems(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	for name, start := range testbed.Clusters {
		t.Run(name, func(t *testing.T) {
			cluster := start(t, testbed.ClusterOptions{CPUs: 4 * len(clusterScenarios)})
			// The scenarios spend their time waiting, so they run at once whatever -parallel says.
			var playing sync.WaitGroup
			for name, scenario := range clusterScenarios {
				playing.Go(func() {
					t.Run(name, func(t *testing.T) {
						u := newClusterUser(t, cluster)
						for i := range clusterFiles {
							u.write(fmt.Sprint("data/f", i), fmt.Sprint("f", i, "\n"))
						}
						scenario(u)
					})
				})
			}
			playing.Wait()
		})
	}
}

func TestAMissingBatchSystemIsRefused(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("data/a", "a")
	u.env = append(u.env, "PATH="+t.TempDir())
	u.run(exitWrong, "run", "data", "--on", "slurm", "--", "/bin/cat").says("sbatch was not found")
}
