package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// A fixture is an Executor with a working directory of its own.
type fixture struct {
	*Executor
	t   testing.TB
	dir string
}

func newFixture(t testing.TB, spec model.JobSpec, options Options) fixture {
	t.Helper()
	spec.WorkDir = t.TempDir()
	e, err := New(spec, executor.Site{ID: spec.WorkDir}, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close(context.Background(), true) })
	return fixture{e, t, spec.WorkDir}
}

func attempt(number int64) executor.Attempt {
	return executor.Attempt{Task: model.Task{TaskID: model.TaskID{Number: number}, Files: []model.File{{Path: "in.dat"}}}, Inputs: []string{"/stage/in.dat"}}
}

// family starts three kinds of descendant, each of which notes its pid.
const family = `: {}; trap '' TERM
note='echo $$ >>pids; exec sleep 600'
env -i sh -c "$note" &
set -m; sh -c "$note" &
perl -MPOSIX -e 'fork && exit; setsid; exec @ARGV' sh -c "$note" >/dev/null 2>&1 &
sleep 600`

func (f fixture) awaitFamily() (pids []int) {
	testbed.Await(f.t, "the task has started its processes", func() bool {
		noted, _ := os.ReadFile(filepath.Join(f.dir, "pids"))
		pids = nil
		for field := range strings.FieldsSeq(string(noted)) {
			pid, _ := strconv.Atoi(field)
			pids = append(pids, pid)
		}
		return len(pids) == 3
	})
	return pids
}

func countAlive(pids []int) (n int) {
	for _, pid := range pids {
		if p, found := readProcess(pid); found && !p.zombie {
			n++
		}
	}
	return n
}

func TestOutcomes(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		script     string
		result     executor.Result
		cause, log string
	}{
		{`echo {/}; echo $A >&2; cat`, executor.Succeeded, "", "in.dat\nb\n"},
		{`echo no {#}; exit 3`, executor.Failed, "exit status 3", "no 1\n"},
		{`: {}; kill -KILL $$`, executor.Failed, "killed by SIGKILL", ""},
		{`echo {#} > >(sleep 0.1; cat)`, executor.Succeeded, "", "1\n"},
		{`: {}; head -c 100000 /dev/zero | tr '\0' x; echo`, executor.Succeeded, "", strings.Repeat("x", executor.MaxLog-1) + "\n"},
		{`: {2}`, executor.Failed, "{2} needs 2 files and the task has 1; to pass those braces on, write {{2}}", ""},
	} {
		got := newFixture(t, model.JobSpec{Shell: tc.script}, Options{Env: append(os.Environ(), "A=b")}).Run(t.Context(), attempt(1))
		if got.Result != tc.result || got.Cause != tc.cause || string(got.Log) != tc.log {
			t.Errorf("%s: got %d, %q, %.80q", tc.script, got.Result, got.Cause, got.Log)
		}
	}
}

func TestCommandsThatCannotRun(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "plain"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"no-such-tool": "not found", "./plain": "chmod +x", "plain": "write ./plain", "wc -l": "`shell`"} {
		_, err := New(model.JobSpec{Command: []string{name}, WorkDir: dir}, executor.Site{}, Options{})
		if !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestLinesOfConcurrentTasksStayWhole(t *testing.T) {
	t.Parallel()
	var both bytes.Buffer
	f := newFixture(t, model.JobSpec{Shell: `for i in {1..20}; do printf '%s:' {#}; printf '%70000s' ''; echo {#}; printf {#}: >&2; echo {#} >&2; done`},
		Options{Stdout: &both, Stderr: &both})
	var tasks sync.WaitGroup
	for n := range int64(6) {
		tasks.Go(func() { f.Run(t.Context(), attempt(n)) })
	}
	tasks.Wait()
	lines := 0
	for line := range strings.Lines(both.String()) {
		if first, last, _ := strings.Cut(line, ":"); first != strings.TrimSpace(last) {
			t.Fatalf("a line is mixed: %q", strings.Fields(line))
		}
		lines++
	}
	if lines != 6*40 {
		t.Errorf("got %d lines", lines)
	}
}

func TestBinaryOutputIsUnchanged(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	script := fmt.Sprintf(`: {}; head -c %d /dev/zero; printf 'a\nb'`, maxLine+100_000)
	newFixture(t, model.JobSpec{Shell: script}, Options{Stdout: &out}).Run(t.Context(), attempt(1))
	if !bytes.Equal(out.Bytes(), append(make([]byte, maxLine+100_000), "a\nb"...)) {
		t.Errorf("got %d other bytes", out.Len())
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestLostOutputStopsTheJob(t *testing.T) {
	f := newFixture(t, model.JobSpec{Command: []string{"echo"}}, Options{Stdout: fullDisk{}})
	var failure error
	f.site.Fail = func(err error) { failure = err }
	if got := f.Run(t.Context(), attempt(1)); got.Result != executor.Returned || !errors.Is(failure, syscall.ENOSPC) {
		t.Errorf("got %+v and %v", got, failure)
	}
}

func TestStdoutAppearsOnlyOnSuccess(t *testing.T) {
	f := newFixture(t, model.JobSpec{Shell: `echo {#}; ls out >&2; exit $(({#} % 2))`, Stdout: "out/{/.}.txt"}, Options{})
	for _, step := range []struct {
		number int64
		want   string
	}{{1, ""}, {2, "in.txt=2\n"}, {3, "in.txt=2\n"}} {
		outcome := f.Run(t.Context(), attempt(step.number))
		entries, _ := os.ReadDir(filepath.Join(f.dir, "out"))
		got := ""
		for _, entry := range entries {
			content, _ := os.ReadFile(filepath.Join(f.dir, "out", entry.Name()))
			got += entry.Name() + "=" + string(content)
		}
		if got != step.want || step.number < 3 && len(outcome.Log) > 0 {
			t.Errorf("task %d saw %q and left %q, want %q", step.number, outcome.Log, got, step.want)
		}
	}
}

func TestTimeoutFailsEvenATaskThatExitsCleanly(t *testing.T) {
	t.Parallel()
	spec := model.JobSpec{Shell: `: {}; trap 'exit 0' TERM; sleep 600 & wait`, Timeout: model.Duration(200 * time.Millisecond)}
	if got := newFixture(t, spec, Options{}).Run(t.Context(), attempt(1)); got.Result != executor.Failed || got.Cause != "timed out after 200ms" {
		t.Errorf("got %+v", got)
	}
}

func TestNothingOutlivesItsOwner(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(f fixture, stop func()){
		"stopped and closed": func(f fixture, stop func()) { stop(); _ = f.Close(context.Background(), false) },
		"Sluice dies":        func(f fixture, _ func()) { f.launcher.guard.lifeline.Close() },
		"a restart":          func(f fixture, _ func()) { _ = EndSurvivors(f.dir) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, model.JobSpec{Shell: family}, Options{})
			ctx, cancel := context.WithCancel(t.Context())
			outcome := make(chan executor.Outcome, 1)
			go func() { outcome <- f.Run(ctx, attempt(1)) }()
			pids := f.awaitFamily()
			if err := EndSurvivors("another site"); err != nil || countAlive(pids) != 3 {
				t.Fatalf("another site's restart left %d of 3 processes: %v", countAlive(pids), err)
			}
			end(f, func() {
				cancel()
				if got := <-outcome; got.Result != executor.Returned || countAlive(pids) != 1 {
					t.Errorf("got %+v with %d processes left, want only the daemon", got, countAlive(pids))
				}
			})
			testbed.Await(t, "every process has ended", func() bool { return countAlive(pids) == 0 })
			cancel()
		})
	}
}

func TestJobsShareAGuardAndEndOnlyTheirOwnProcesses(t *testing.T) {
	t.Parallel()
	f := newFixture(t, model.JobSpec{Shell: family}, Options{})
	outcome := make(chan executor.Outcome, 1)
	go func() { outcome <- f.Run(t.Context(), attempt(1)) }()
	pids := f.awaitFamily()

	other, err := New(model.JobSpec{Command: []string{"true"}}, f.site, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if other.launcher.guard != f.launcher.guard {
		t.Error("each job has a guard of its own")
	}
	if err := other.Close(t.Context(), false); err != nil || countAlive(pids) != 3 {
		t.Errorf("the end of another job left %d of 3 processes: %v", countAlive(pids), err)
	}
	f.launcher.guard.lifeline.Close() // as if Sluice had died
	testbed.Await(t, "every process has ended", func() bool { return countAlive(pids) == 0 })
	<-outcome
}

func TestANewJobReplacesAGuardThatWasKilled(t *testing.T) {
	t.Parallel()
	f := newFixture(t, model.JobSpec{Command: []string{"true"}}, Options{})
	killed := f.launcher.guard
	if err := killed.shell.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	testbed.Await(t, "the guard has gone", func() bool { return !killed.isAlive() })
	next, err := New(f.spec, f.site, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if !next.launcher.guard.isAlive() {
		t.Error("the new job has no guard")
	}
	if err := next.Close(t.Context(), false); err != nil {
		t.Error(err)
	}
}

func TestAStoppedTaskTakesAChildWithNoMarkAndItsOwnGroupAlong(t *testing.T) {
	t.Parallel()
	f := newFixture(t, model.JobSpec{Shell: `: {}; set -m; for i in 1 2 3; do env -i sh -c 'echo $$ >>pids; exec sleep 600' & done; wait`}, Options{})
	ctx, cancel := context.WithCancel(t.Context())
	outcome := make(chan executor.Outcome, 1)
	go func() { outcome <- f.Run(ctx, attempt(1)) }()
	pids := f.awaitFamily()
	cancel()
	if <-outcome; countAlive(pids) > 0 {
		t.Errorf("%d of its children are left", countAlive(pids))
	}
}

func TestWorkLeftInTheBackgroundIsNoSuccess(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	got := newFixture(t, model.JobSpec{Shell: `: {}; sleep 600 &`}, Options{}).Run(t.Context(), attempt(1))
	if got.Result != executor.Failed || got.Cause != errLeftRunning.Error() {
		t.Errorf("got %+v", got)
	}
}

// A slowReader takes longer over its first line than a task's helpers may take after it.
type slowReader struct{ first sync.Once }

func (r *slowReader) Write(data []byte) (int, error) {
	r.first.Do(func() { time.Sleep(lingerTime + time.Second) })
	return len(data), nil
}

func TestASlowReaderDoesNotMakeAHelperLate(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	// The helper writes once the command has been seen to exit, and is gone before its line is taken.
	const script = `: {}; { while kill -0 $$ 2>/dev/null; do sleep 0.05; done; echo helped; sleep 0.2; } &`
	got := newFixture(t, model.JobSpec{Shell: script}, Options{Stdout: &slowReader{}}).Run(t.Context(), attempt(1))
	if got.Result != executor.Succeeded || string(got.Log) != "helped\n" {
		t.Errorf("got %+v", got)
	}
}

func TestManyWaitingTasksDoNotEachHoldAThread(t *testing.T) {
	tasks := 3 * cap(kernelWaits())
	f := newFixture(t, model.JobSpec{Shell: `: {}; exec 3<>gate; echo >>started; read -r _ <&3; echo {#}`}, Options{})
	if err := syscall.Mkfifo(filepath.Join(f.dir, "gate"), 0o600); err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	before := pprof.Lookup("threadcreate").Count()
	for i := range tasks {
		running.Go(func() {
			if got := f.Run(t.Context(), attempt(int64(i+1))); string(got.Log) != fmt.Sprintln(i+1) {
				t.Errorf("task %d gave %+v", i+1, got)
			}
		})
		testbed.Await(t, "the task has started", func() bool {
			started, _ := os.ReadFile(filepath.Join(f.dir, "started"))
			return len(started) > i
		})
	}
	if made := pprof.Lookup("threadcreate").Count() - before; made > 2*cap(kernelWaits()) {
		t.Errorf("%d tasks took %d threads", tasks, made)
	}
	if err := os.WriteFile(filepath.Join(f.dir, "gate"), bytes.Repeat([]byte("\n"), tasks), 0); err != nil {
		t.Fatal(err)
	}
	running.Wait()
}
