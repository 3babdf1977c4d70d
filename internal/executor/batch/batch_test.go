package batch_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/batch"
	"github.com/sluice/sluice/model"
)

type scenarios map[string]func(*fixture)

var anySystem = scenarios{
	"output and exit codes are as local ones":                 outputAndExitCodes,
	"an evicted job is not submitted again":                   eviction,
	"a vanished job is lost":                                  vanishing,
	"a failing queue removes nothing":                         failingQueue,
	"an unlisted job is awaited":                              unlisted,
	"an unlisted job is stopped before its input is given up": cancellingUnlisted,
	"a held job is shown, then removed":                       holding,
	"a refused submission is retried":                         refusal,
	"an unconfirmed submission is found":                      unconfirmedSubmission,
	"endless refusal stops the job":                           endlessRefusal,
	"a system out of reach is refused":                        outOfReach,
	"a restart runs nothing twice":                            restart,
	"cancelling leaves no job":                                cancelling,
	"nodes go where their needs are met":                      placing,
	"an evicted node is not started again":                    evictedNode,
	"withdrawing leaves no job":                               withdrawing,
}

func TestSlurm(t *testing.T) {
	runScenarios(t, "slurm", scenarios{
		"mistakes are refused at once": mistakes(map[string]model.Cluster{
			"nvalid partition": {Queue: "nowhere"}, "unrecognized option": {SubmitArgs: []string{"--no-such"}},
			"as one word": {SubmitArgs: []string{"physics"}}, "leave it out": {SubmitArgs: []string{"--job-name=x"}},
			"`transfer` needs": {Transfer: true}, "is not available": {Memory: 1 << 40},
		}),
		"needs reach the system": needs(model.Cluster{CPUs: 2, Memory: 100 << 20,
			WallTime: model.Duration(61 * time.Second), Queue: "main", SubmitArgs: []string{"--comment=a b"}},
			"2 100M 2:00 main a b\n", "squeue", "--noheader", "--format=%c %m %l %P %k", "--jobs"),
	})
}

func TestHTCondor(t *testing.T) {
	runScenarios(t, "htcondor", scenarios{
		"mistakes are refused at once": mistakes(map[string]model.Cluster{
			"condor_submit":        {SubmitArgs: []string{"requirements = ((("}},
			"not a line":           {SubmitArgs: []string{"a=1\nqueue"}},
			"add `transfer: true`": {SubmitArgs: []string{"should_transfer_files=YES"}},
			"accounting group":     {Queue: "$(x)"},
		}),
		"needs reach the system": needs(model.Cluster{CPUs: 2, Memory: 100 << 20, WallTime: model.Duration(time.Hour),
			Queue: "physics", SubmitArgs: []string{`+Note="a b"`}},
			"2 100 3600 physics a b\n", "condor_q", "-af", "RequestCpus", "RequestMemory", "AllowedExecuteDuration",
			"AcctGroup", "Note", "-nobatch"),
		"the time limit holds":            timeLimit,
		"files travel by transfer":        transfer,
		"a job that fits nowhere says so": checkFit,
	})
}

// runScenarios runs all scenarios at once, whatever -parallel says, as they spend their time waiting.
func runScenarios(t *testing.T, system string, own scenarios) {
	cluster := startCluster(t, system)
	var running sync.WaitGroup
	for _, set := range []scenarios{anySystem, own} {
		for name, scenario := range set {
			running.Go(func() { t.Run(name, func(t *testing.T) { scenario(newFixture(t, cluster)) }) })
		}
	}
	running.Wait()
}

const oddName = "-a, b $(touch pwned) $$(Cpus) 'c\" %j\nqueue\xff\\"

func outputAndExitCodes(r *fixture) {
	r.open(`cat {}; echo "$RIG" {url} >&2; touch {scratch}/made here; exit $(({#} - 1))`)
	r.start(r.t.Context(), r.attempt(1, oddName))(executor.Succeeded, "")
	failed := r.start(r.t.Context(), r.attempt(4, "plain"))(executor.Failed, "exit status 3")
	r.close(false)
	want := oddName + "\nplain\n" + strings.Repeat(r.dir+" ftp://me@host/file\n", 2)
	if got := r.stdout.String() + r.stderr.String(); got != want {
		r.t.Errorf("the output is %q, want %q", got, want)
	}
	if !strings.Contains(string(failed.Log), "plain\n") || !strings.Contains(failed.Command, "stage/4/plain") {
		r.t.Errorf("the failure is %+v", failed)
	}
	for _, name := range []string{"here", "scratch/made"} {
		if _, err := os.Stat(r.path(name)); err != nil {
			r.t.Error(err)
		}
	}
	if submitted := r.read("submitted"); strings.Contains(submitted, "pwned") || strings.Contains(submitted, "plain") {
		r.t.Errorf("the batch system was given a remote name:\n%s", submitted)
	}
}

func outOfReach(r *fixture) {
	r.write("list.fault", "refuse")
	r.spec.Shell = "cat {}"
	if err := r.tryOpen(); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), "cannot be reached") {
		r.t.Errorf("got %v", err)
	}
}

func eviction(r *fixture) {
	r.spec.Stdout = "out/{/}"
	r.open(`trap 'echo partial; exit 0' TERM; ` + gated)
	id, ends := r.startGated()
	r.cluster.Do(r.t, "evict", id)
	r.awaitLines("starts", 2)
	r.write("go", "")
	ends(executor.Succeeded, "")
	r.close(true)
	r.wantSubmissions(1)
	if got := r.read("out/input"); got != "input\n" {
		r.t.Errorf("--stdout holds %q", got)
	}
}

func vanishing(r *fixture) {
	r.open(gated)
	for _, result := range []executor.Result{executor.Returned, executor.Failed} {
		id, ends := r.startGated()
		r.cluster.Do(r.t, "remove", id)
		ends(result, "was lost")
	}
	r.close(false)
}

func failingQueue(r *fixture) {
	r.timeouts.Vanished = time.Millisecond
	r.open(gated)
	_, ends := r.startGated()
	r.write("list.fault", "refuse")
	r.awaitLines("list.calls", strings.Count(r.read("list.calls"), "\n")+4)
	r.write("go", "")
	ends(executor.Succeeded, "")
	r.write("list.fault", "")
	r.close(true)
	r.wantSubmissions(1)
}

func unlisted(r *fixture) {
	r.timeouts.Vanished = time.Millisecond
	r.open(gated)
	_, ends := r.startGated()
	r.write("list.fault", "hide")
	r.awaitLines("list.calls", strings.Count(r.read("list.calls"), "\n")+3)
	r.write("go", "")
	ends(executor.Succeeded, "")
	r.write("list.fault", "")
	r.close(true)
	r.wantSubmissions(1)
}

func cancellingUnlisted(r *fixture) {
	r.open(`trap 'echo >stopped; exit 1' TERM; ` + gated)
	ctx, cancel := context.WithCancel(r.t.Context())
	ends := r.start(ctx, r.attempt(1, "input"))
	r.awaitLines("starts", 1)
	r.write("list.fault", "hide")
	cancel()
	ends(executor.Returned, "stopped")
	if r.read("stopped") == "" {
		r.t.Error("the attempt ended while its task was still running")
	}
	r.write("list.fault", "")
	r.close(false)
}

func holding(r *fixture) {
	r.timeouts.Held = 2 * time.Second
	r.open(gated)
	id, ends := r.startGated()
	r.cluster.Do(r.t, "hold", id)
	r.awaitReason("held in")
	ends(executor.Failed, "removed after being held for 2s: ")
	if left := r.jobs(); len(left) > 0 {
		r.t.Errorf("job %v is still queued", left)
	}
	r.close(false)
}

func refusal(r *fixture) {
	r.write("submit.fault", "refuse")
	r.open("cat {}")
	ends := r.start(r.t.Context(), r.attempt(1, "input"))
	r.awaitReason("the controller is away")
	r.awaitLines("submit.calls", 2)
	r.write("submit.fault", "")
	ends(executor.Succeeded, "")
	r.close(true)
	r.wantSubmissions(1)
}

func unconfirmedSubmission(r *fixture) {
	r.write("submit.fault", "lie")
	r.open("cat {}")
	r.start(r.t.Context(), r.attempt(1, "input"))(executor.Succeeded, "")
	r.close(true)
	r.wantSubmissions(1)
}

func endlessRefusal(r *fixture) {
	r.timeouts.Refused = time.Second
	r.write("submit.fault", "refuse")
	r.open("cat {}")
	r.start(r.t.Context(), r.attempt(1, "input"))(executor.Returned, "the controller is away")
	r.close(false)
	if r.failure == nil {
		r.t.Error("the job goes on")
	}
}

// detach leaves the attempts running, as Sluice does when it is hung up on.
func (r *fixture) detach(attempts ...executor.Attempt) {
	ctx, stop := context.WithCancelCause(r.t.Context())
	var ends []func(executor.Result, string) executor.Outcome
	for _, a := range attempts {
		ends = append(ends, r.start(ctx, a))
	}
	r.awaitLines("starts", len(attempts))
	stop(executor.ErrDetach)
	for _, end := range ends {
		end(executor.Returned, "")
	}
	if err := r.Close(ctx, false); err != nil {
		r.t.Error(err)
	}
}

func restart(r *fixture) {
	script := `echo {#} >>starts; until [ -e go{#} ]; do sleep 0.1; done; cat {}`
	r.open(script)
	finishes, runs, unsent := r.attempt(1, "a"), r.attempt(2, "b"), r.attempt(3, "c")
	r.detach(finishes, runs)
	r.write("go1", "")
	r.write("go3", "")
	r.open(script)
	for _, a := range []executor.Attempt{finishes, unsent, runs} {
		a.Resumed = true
		ends := r.start(r.t.Context(), a)
		if a.Token == runs.Token {
			// for longer than a vanished job is given
			r.awaitLines("list.calls", strings.Count(r.read("list.calls"), "\n")+3)
			r.write("go2", "")
		}
		ends(executor.Succeeded, "")
	}
	r.close(true)
	r.wantSubmissions(3)
	if starts := r.read("starts"); len(strings.Fields(starts)) != 3 || r.stdout.String() != "a\nc\nb\n" {
		r.t.Errorf("started %q, and printed %q", starts, &r.stdout)
	}
}

func cancelling(r *fixture) {
	r.open(gated)
	ctx, cancel := context.WithCancel(r.t.Context())
	var ends []func(executor.Result, string) executor.Outcome
	for n := range int64(6) {
		ends = append(ends, r.start(ctx, r.attempt(n, "input")))
	}
	r.awaitLines("starts", 1)
	cancel()
	for _, end := range ends {
		end(executor.Returned, "stopped")
	}
	if left := r.jobs(); len(left) > 0 {
		r.t.Errorf("jobs %v are still queued", left)
	}
	r.close(false)
}

func withdrawing(r *fixture) {
	r.open(gated)
	r.detach(r.attempt(1, "input"))
	if err := batch.Withdraw(r.t.Context(), r.site(), r.spec.Cluster); err != nil || len(r.jobs()) != 1 {
		r.t.Errorf("got %v, and the job has not been left for the next executor", err)
	}
	if err := batch.Withdraw(r.t.Context(), r.site(), model.Cluster{}); err != nil || len(r.jobs()) > 0 {
		r.t.Errorf("got %v, and jobs %v are still queued", err, r.jobs())
	}
}

func mistakes(byMessage map[string]model.Cluster) func(*fixture) {
	return func(r *fixture) {
		for want, cluster := range byMessage {
			cluster.On = r.spec.On
			r.spec.Cluster, r.spec.Shell = cluster, "cat {}"
			if err := r.tryOpen(); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), want) {
				r.t.Errorf("%+v: got %v, want %q", cluster, err, want)
			}
		}
	}
}

// needs checks what the query, given a job's id, says of it.
func needs(cluster model.Cluster, want string, query ...string) func(*fixture) {
	return func(r *fixture) {
		cluster.On = r.spec.On
		r.spec.Cluster = cluster
		r.open(gated)
		id, ends := r.startGated()
		if got := r.cluster.Run(r.t, append(query, id)...); got != want {
			r.t.Errorf("the job has %q, want %q", got, want)
		}
		r.write("go", "")
		ends(executor.Succeeded, "")
		r.close(true)
	}
}

func timeLimit(r *fixture) {
	r.spec.WallTime = model.Duration(time.Second)
	r.open(`trap 'exit 0' TERM; ` + gated)
	r.start(r.t.Context(), r.attempt(1, "input"))(executor.Failed, "time")
	r.close(false)
}

func checkFit(r *fixture) {
	r.spec.CPUs = 64
	r.open(gated)
	ctx, cancel := context.WithCancel(r.t.Context())
	ends := r.start(ctx, r.attempt(1, "input"))
	r.awaitReason("no machine has 64 CPUs")
	cancel()
	ends(executor.Returned, "")
	r.close(false)
}

func transfer(r *fixture) {
	r.write("tools/reduce", `#!/bin/sh
case $1 in `+r.dir+`*) echo "the input was not transferred" >&2; exit 1;; esac
cat "$1" "$2/deep/ref"
echo "${RIG:-no environment}" >&2
mkdir results; echo kept >results/a,b; echo beside >"$1.png"; echo up >"$3/up"; echo junk >"$4/junk"`)
	r.write("with/deep/ref", "ref\n")
	r.spec.Command, r.spec.Stdout = []string{"tools/reduce", "{}", "{ref}", "{out}", "{scratch}"}, "out/{/}"
	r.spec.Transfer = true
	r.spec.Scratch = 1 << 20
	r.spec.UploadTo = "ftp://host/"
	r.spec.With = map[string]string{"ref": "ftp://host/with/"}
	r.open("")
	name := "-a, b $(x) 'c\""
	a := r.attempt(1, name)
	a.With = map[string]string{"ref": r.path("with")}
	r.start(r.t.Context(), a)(executor.Succeeded, "")
	r.close(true)
	for path, want := range map[string]string{
		"out/" + name: name + "\nref\n", "results/a,b": "kept\n", "stage/1/" + name + ".png": "beside\n",
		"scratch/out/up": "up\n", "scratch/junk": "",
	} {
		if got := r.read(path); got != want {
			r.t.Errorf("%s holds %q, want %q", path, got, want)
		}
	}
	if r.stderr.String() != "no environment\n" {
		r.t.Errorf("standard error is %q", &r.stderr)
	}
}

func TestMissingCommands(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for place, want := range map[model.Place]string{model.Slurm: "sbatch was not found",
		model.HTCondor: "condor_submit was not found", "pbs": "`on` takes"} {
		spec := model.JobSpec{Command: []string{"/bin/sh"}, Cluster: model.Cluster{On: place}}
		_, err := batch.New(model.Job{JobSpec: spec}, executor.Site{Dir: t.TempDir()}, batch.Options{})
		if !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
