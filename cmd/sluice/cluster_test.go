package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
)

// A clusterUser has eight files in data, and a login on a batch system.
type clusterUser struct {
	*user
	cluster *testbed.Cluster
}

const clusterFiles = 8

func newClusterUser(t testing.TB, cluster *testbed.Cluster) clusterUser {
	u := clusterUser{newUser(t), cluster}
	u.plain = true
	u.env = append(u.env, cluster.Env...)
	return u
}

// on completes a command line so that it runs on the cluster.
func (u clusterUser) on(args ...string) []string {
	flags := []string{"--on", u.cluster.Name}
	if slices.Contains(args, "--pilots") {
		flags = append(flags, "--listen", "127.0.0.1:0")
	}
	return slices.Insert(args, 1, flags...)
}

func (u clusterUser) jobs() []string { return u.cluster.Jobs(u.t, u.dir) }

// gatedTask notes each start, and ends once there is a file called go.
const gatedTask = `echo {/} >>starts; until [ -e go ]; do sleep 0.1; done; cat {}`

func (u clusterUser) awaitStarts(n int) {
	u.t.Helper()
	testbed.Await(u.t, fmt.Sprint(n, " tasks have started"), func() bool {
		return strings.Count(u.read("starts"), "\n") >= n
	})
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
		p := u.run(exitFailed, u.on("run", "data", "--budget", "16KiB", "--stdout", "out/{/}", "--shell",
			`cat {}; [ {/} != f3 ] || exit 7`)...)
		p.says("exit status 7")
		u.wantEachOnce("the outputs and the failure", append(u.readAll("out"), "f3\n")...)
	},
	"results":             func(u clusterUser) { u.keepResults() },
	"results from pilots": func(u clusterUser) { u.keepResults("--pilots", "2") },
	"results by file transfer": func(u clusterUser) {
		if u.cluster.Name != "htcondor" {
			u.t.Skip("only HTCondor transfers files")
		}
		u.keepResults("--transfer")
	},
	"a kill":    func(u clusterUser) { u.survive(syscall.SIGKILL, -1, "--jobs", "3") },
	"a hang-up": func(u clusterUser) { u.survive(syscall.SIGHUP, exitInterrupted, "--jobs", "3") },
	"file transfer": func(u clusterUser) {
		args := u.on("run", "data", "--transfer", "--", "cat")
		if u.cluster.Name == "slurm" {
			u.run(exitWrong, args...).says("--transfer needs --on htcondor")
			return
		}
		u.wantEachOnce("the output", u.run(0, args...).stdout.String())
	},
	"an eviction": func(u clusterUser) {
		u.beforeEachSubmission(`echo >>"$HERE/submitted"`)
		p := u.start(u.on("run", "data/f0", "--shell", gatedTask)...)
		u.awaitStarts(1)
		u.cluster.Do(u.t, "evict", u.jobs()[0])
		u.awaitStarts(2)
		u.write("go", "")
		if got := p.wait(0).stdout.String(); got != "f0\n" || u.read("submitted") != "\n" {
			u.t.Errorf("the output is %q after %d submissions", got, len(u.read("submitted")))
		}
	},
	"a hold": func(u clusterUser) {
		p := u.start(u.on("run", "data/f0", "--shell", gatedTask)...)
		u.awaitStarts(1)
		u.cluster.Do(u.t, "hold", u.jobs()[0])
		p.awaitSaying("held in")
		p.signal(syscall.SIGINT) // which does not wait for a task that is not running
		p.wait(exitInterrupted)
		u.wantNoJobs()
	},
	"a second Ctrl-C": func(u clusterUser) {
		p := u.start(u.on("run", "data", "--jobs", "2", "--shell", gatedTask)...)
		u.awaitStarts(2)
		p.signal(syscall.SIGINT)
		p.awaitSaying("Ctrl-C again")
		p.signal(syscall.SIGINT)
		p.wait(exitInterrupted)
		u.wantNoJobs()
	},
	"status, logs and cancel with no daemon": func(u clusterUser) {
		args := u.leaveQueued(syscall.SIGKILL, -1, "--jobs", "2", "--name", "scan")
		u.run(exitWrong, append(args, "--fresh")...).says("sluice cancel")
		u.run(0, "status", "--dir", ".sluice").shows("scan")
		u.run(0, "logs", "--dir", ".sluice", "scan")
		if len(u.jobs()) != 2 {
			u.t.Errorf("looking has left jobs %v", u.jobs())
		}
		u.run(0, "cancel", "--dir", ".sluice", "scan")
		u.wantNoJobs()
	},
	"a daemon's job": func(u clusterUser) {
		u.start("serve", "--listen", "127.0.0.1:0").awaitSaying("serving")
		u.run(0, u.on("submit", "data", "--name", "scan", "--shell", "cat {} >>seen")...)
		testbed.Await(u.t, "the job is done", func() bool {
			return strings.Contains(u.run(0, "status", "scan", "--json").stdout.String(), `"state":"done"`)
		})
		u.wantEachOnce("the files seen", u.read("seen"))
	},
	"cancelling a daemon's job that cannot be re-attached": func(u clusterUser) {
		u.write("task", "#!/bin/sh\necho >>starts; sleep 600\n")
		daemon := u.start("serve", "--listen", "127.0.0.1:0")
		daemon.awaitSaying("serving")
		u.run(0, u.on("submit", "data/f0", "--name", "scan", "--", "./task")...)
		u.awaitStarts(1)
		daemon.kill()
		if err := os.Remove(u.path("task")); err != nil {
			u.t.Fatal(err)
		}
		daemon = u.start("serve", "--listen", "127.0.0.1:0")
		daemon.awaitSaying("could not re-attach")
		daemon.awaitSaying("serving")
		u.run(0, "cancel", "scan")
		testbed.Await(u.t, "the batch job is gone", func() bool { return len(u.jobs()) == 0 })
	},
	"pilots": func(u clusterUser) {
		p := u.run(exitFailed, u.on("run", "data", "--pilots", "2", "--shell",
			`echo $PPID >>pilots; touch {scratch}/x; cat {}; [ {/} != f3 ] || exit 7`)...)
		u.wantEachOnce("the output", p.says("exit status 7").stdout.String())
		if pilots := slices.Compact(slices.Sorted(strings.FieldsSeq(u.read("pilots")))); len(pilots) > 2 {
			u.t.Errorf("the tasks were run by processes %v", pilots)
		}
	},
	"uploads":             func(u clusterUser) { u.upload() },
	"uploads from pilots": func(u clusterUser) { u.upload("--pilots", "2") },
	"count-samps": func(u clusterUser) {
		app, err := filepath.Abs("../../configs/gates/count-samps.xml")
		if err != nil {
			u.t.Fatal(err)
		}
		for i := range clusterFiles {
			u.write(fmt.Sprint("values/", i), strings.Repeat("common\n", 100)+strings.Repeat(fmt.Sprintln("rare", i), i))
		}
		u.beforeEachSubmission(`echo >>"$HERE/submitted"`)
		p := u.run(0, u.on("launch", app, "--set", "input=values", "--set", "top=2", "--set", "summary=10")...)
		if got := strings.Join(strings.Fields(p.stdout.String()), " "); got != "common 800 rare 7 7" {
			u.t.Errorf("the result is %q", got)
		}
		if n := len(u.read("submitted")); n != 4 {
			u.t.Errorf("%d nodes were submitted", n)
		}
		u.wantNoJobs()
	},
	"a kill with pilots": func(u clusterUser) { u.survive(syscall.SIGKILL, -1, "--pilots", "2") },
	"a kill while pilots are queued": func(u clusterUser) {
		hold, release := "--hold", []string{"scontrol", "release"}
		if u.cluster.Name == "htcondor" {
			hold, release = "hold=true", []string{"condor_release"}
		}
		args := u.on("run", "data", "--pilots", "1", "--submit-arg="+hold, "--", "cat")
		p := u.start(args...)
		p.awaitSaying("held in")
		p.kill()
		p = u.start(args...)
		p.awaitSaying("held in")
		u.cluster.Run(u.t, append(release, u.jobs()[0])...)
		u.wantEachOnce("the output", p.wait(0).stdout.String())
	},
	"a pilot is replaced": func(u clusterUser) {
		p := u.start(u.on("run", "data", "--pilots", "1", "--shell", "trap 'exit 0' TERM; "+gatedTask)...)
		u.awaitStarts(1)
		u.cluster.Do(u.t, "remove", u.jobs()[0])
		u.awaitStarts(2)
		u.write("go", "")
		u.wantEachOnce("the output", p.wait(0).stdout.String())
	},
	"a task that outlasts four pilots": func(u clusterUser) {
		u.run(exitFailed, u.on("run", "data/f0", "--pilots", "1", "--shell",
			`echo {/} >>starts; kill $PPID; sleep 600`)...).says("raise --time")
		u.wantLines("starts", "f0", "f0", "f0", "f0")
	},
	"names that are not UTF-8, through pilots": func(u clusterUser) {
		u.write("odd/caf\xe9", "found\n")
		u.run(0, u.on("run", "odd", "--pilots", "1", "--stdout", "out/{path}", "--", "cat")...)
		u.wantFiles("out/*", map[string]string{"out/caf\xe9": "found\n"})
	},
	"pilots queue while the first file is fetched, and not for work that is done": func(u clusterUser) {
		u.beforeEachSubmission(`echo >>"$HERE/submitted"`)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			for u.read("submitted") == "" && r.Context().Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
			fmt.Fprintln(w, "late")
		}))
		defer server.Close()
		u.write("list", server.URL+"/file")
		args := u.on("run", "--list", "list", "--pilots", "1", "--", "cat")
		u.run(0, args...).printsLines("late")
		submitted := u.read("submitted")
		u.run(0, args...)
		if u.read("submitted") != submitted {
			u.t.Error("a run with nothing to do has submitted a pilot")
		}
	},
	"pilots that cannot work": func(u clusterUser) {
		u.write("task", "#!/bin/sh\n")
		u.beforeEachSubmission(`rm -f "$HERE/task"`)
		u.run(exitWrong, u.on("run", "data", "--pilots", "1", "--", "./task")...).says("pilots keep failing",
			"./task was not found")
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

func (u clusterUser) beforeEachSubmission(script string) {
	for _, name := range []string{"sbatch", "condor_submit"} {
		u.write("bin/"+name, `#!/bin/sh
case "$*" in *--test-only*|*-dry-run*) ;; *) `+script+`;; esac
PATH=${PATH#*:} exec "${0##*/}" "$@"`)
	}
	path := strings.TrimSpace(u.cluster.Run(u.t, "printenv", "PATH"))
	u.env = append(u.env, "HERE="+u.dir, "PATH="+u.path("bin")+":"+path)
}

func (u clusterUser) upload(flags ...string) {
	u.run(0, u.on(append([]string{"run", "data", "--upload-to", "sent", "--scratch", "1MB", "--shell", "cp {} {out}"},
		flags...)...)...)
	u.wantEachOnce("the uploads", u.readAll("sent")...)
}

func (u clusterUser) readAll(dir string) (texts []string) {
	for i := range clusterFiles {
		texts = append(texts, u.read(fmt.Sprint(dir, "/f", i)))
	}
	return texts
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
			t.Parallel()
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
