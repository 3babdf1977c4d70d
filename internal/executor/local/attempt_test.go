package local

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/sensors"
)

// tree returns the content of every file in the working directory, and "/" for each empty folder.
func (f fixture) tree() map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(f.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		content, _ := os.ReadFile(filepath.Join(f.dir, path))
		if err == nil && !entry.IsDir() {
			files[path] = string(content)
		} else if inside, _ := os.ReadDir(filepath.Join(f.dir, path)); len(inside) == 0 {
			files[path] = "/"
		}
		return err
	})
	if err != nil {
		f.t.Fatal(err)
	}
	return files
}

func TestDeclaredOutputs(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		spec     model.JobSpec
		result   executor.Result
		files    map[string]string
		recorded []string
	}{
		"appear with their neighbours": {
			model.JobSpec{
				Shell:  `echo {output/} >{output}; ls a/b; echo i >{output}.bai; mkdir {output//}/qc; echo q >{output//}/qc/x`,
				Output: []string{"a/b/{/.}.bam"},
			},
			executor.Succeeded,
			map[string]string{"a/b/in.bam": "in.bam\n", "a/b/in.bam.bai": "i\n", "a/b/qc/x": "q\n"},
			[]string{"a/b/in.bam", "a/b/in.bam.bai", "a/b/qc/x"},
		},
		"may be folders": {
			model.JobSpec{Shell: `echo 1 >{qc}/x; mkdir {z}; echo 2 >{z}/y; echo 3`, Output: []string{"qc=qc/", "z=s.zarr"}, Stdout: "o"},
			executor.Succeeded,
			map[string]string{"qc/x": "1\n", "s.zarr/y": "2\n", "o": "3\n"},
			[]string{"o", "qc", "s.zarr"},
		},
		"are dropped on failure, but the log is not": {
			model.JobSpec{Shell: `echo 1 | tee {output} {output}.x; echo why >&2; false`, Output: []string{"out/a"}, Stderr: "logs/a"},
			executor.Failed,
			map[string]string{"out": "/", "logs/a": "why\n"},
			nil,
		},
		"must all be written": {
			model.JobSpec{Shell: `touch {a}; : {b}`, Output: []string{"a=out/a", "b=out/b"}, Stdout: "out/c"},
			executor.Failed,
			map[string]string{"out": "/"},
			nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tc.spec, Options{})
			got := f.Run(t.Context(), attempt(1))
			var recorded []string
			for _, output := range got.Execution.Outputs {
				recorded = append(recorded, output.Path)
			}
			if got.Result != tc.result || !maps.Equal(f.tree(), tc.files) || !slices.Equal(recorded, tc.recorded) {
				t.Errorf("got %+v, the files %q and a record of %q", got, f.tree(), recorded)
			}
			if got.Result == executor.Succeeded && len(got.Log) > 0 {
				t.Errorf("the command saw %q before it had ended", got.Log)
			}
		})
	}
}

func TestAFolderThatIsReplacedIsSetAside(t *testing.T) {
	f := newFixture(t, model.JobSpec{Shell: `echo >{output}/{#}`, Output: []string{"store/"}}, Options{})
	for number := range int64(3) {
		f.Run(t.Context(), attempt(number))
	}
	if want := map[string]string{"store.~1~/0": "\n", "store.~2~/1": "\n", "store/2": "\n"}; !maps.Equal(f.tree(), want) {
		t.Errorf("got %q", f.tree())
	}
}

func TestARefusedClaimPublishesNothing(t *testing.T) {
	f := newFixture(t, model.JobSpec{Shell: `touch {output} {output//}/log`, Output: []string{"out/a"}}, Options{})
	a := attempt(1)
	var claimed []string
	a.Claim = func(paths []string) error {
		claimed = paths
		return errors.New("taken")
	}
	got := f.Run(t.Context(), a)
	if got.Result != executor.Failed || f.tree()["out"] != "/" || !slices.Equal(claimed, []string{f.dir + "/out/a", f.dir + "/out/log"}) {
		t.Errorf("got %+v and %q, after a claim of %q", got, f.tree(), claimed)
	}
}

func TestTheRecordOfAnExecution(t *testing.T) {
	t.Parallel()
	const size = 64 << 20
	host, _ := os.Hostname()
	began := time.Now()
	spec := model.JobSpec{Shell: `: {}; dd if=/dev/zero of=/dev/null bs=65536k count=1; exit 3`}
	got := newFixture(t, spec, Options{}).Run(t.Context(), attempt(1)).Execution
	inTime := !got.Started.Before(began) && got.Seconds > 0 && got.Seconds <= time.Since(began).Seconds()
	if !inTime || got.Host != host || got.ExitCode != 3 || got.Signal != 0 || got.PeakMemory < size {
		t.Errorf("got %+v", got)
	}
	got = newFixture(t, model.JobSpec{Shell: `: {}; kill -TERM $$`}, Options{}).Run(t.Context(), attempt(1)).Execution
	if got.ExitCode != -1 || got.Signal != int(syscall.SIGTERM) {
		t.Errorf("after a signal, got %+v", got)
	}
}

// A blockedWriter takes nothing until it is released, as a pipe does that nobody reads.
type blockedWriter struct{ entered, released chan struct{} }

func newBlockedWriter() blockedWriter {
	return blockedWriter{make(chan struct{}, 100), make(chan struct{})}
}

func (w blockedWriter) Write(data []byte) (int, error) {
	w.entered <- struct{}{}
	<-w.released
	return len(data), nil
}

func TestACancelledAttemptGivesUpOnBlockedOutput(t *testing.T) {
	t.Parallel()
	stdout := newBlockedWriter()
	defer close(stdout.released)
	f := newFixture(t, model.JobSpec{Command: []string{"yes"}}, Options{Stdout: stdout})
	ctx, cancel := context.WithCancel(t.Context())
	outcomes := make(chan executor.Outcome)
	for number := range int64(2) {
		go func() { outcomes <- f.Run(ctx, attempt(number)) }()
	}
	<-stdout.entered
	cancel()
	for range 2 {
		if got := <-outcomes; got.Result != executor.Returned {
			t.Errorf("got %v, %q", got.Result, got.Cause)
		}
	}
}

// Sluice may see an exit late because it was suspended, or because its output was blocked.
func TestATaskThatHasFinishedIsNotTimedOut(t *testing.T) {
	t.Parallel()
	l := newFixture(t, model.JobSpec{Command: []string{"true"}}, Options{}).launcher
	p, err := l.start([]string{"true"}, "", nil, []executor.LineWriter{nil}, nil)
	if err != nil {
		t.Fatal(err)
	}
	testbed.Await(t, "the task has exited", func() bool { return countAlive([]int{p.pid}) == 0 })
	p.enforceTimeout(t.Context(), model.Duration(time.Millisecond), func(cause error) { t.Errorf("it was stopped: %v", cause) })
	if err := p.supervise(t.Context(), 0, &tail{}); err != nil {
		t.Error(err)
	}
}

func TestAShortageMakesAnAttemptWait(t *testing.T) {
	f := newFixture(t, model.JobSpec{Command: []string{"true"}}, Options{})
	for _, shortage := range []error{syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN, syscall.ENOMEM} {
		var reasons []string
		r := &attemptRun{executor: f.Executor}
		r.attempt.Waiting = func(reason string) { reasons = append(reasons, reason) }
		results := []error{shortage, os.NewSyscallError("fork", shortage), fs.ErrPermission}
		err := r.retryShortages(t.Context(), func() error {
			next := results[0]
			results = results[1:]
			return next
		})
		if !errors.Is(err, fs.ErrPermission) || len(reasons) != 2 || !strings.HasPrefix(reasons[0], "waiting") || reasons[1] != "" {
			t.Errorf("after %v: got %v, having said %q", shortage, err, reasons)
		}
	}
}

func TestCallersAtOnceShareAScanOfTheProcesses(t *testing.T) {
	const callers = 200
	tables := make(chan *processTable)
	var began atomic.Int64
	lastScan.Lock()
	for range callers {
		go func() {
			began.Add(1)
			table, _ := currentProcesses()
			tables <- table
		}()
	}
	testbed.Await(t, "all have begun", func() bool { return began.Load() == callers })
	lastScan.Unlock()
	distinct := map[*processTable]bool{}
	for range callers {
		distinct[<-tables] = true
	}
	if len(distinct) > callers/10 || distinct[nil] {
		t.Errorf("%d callers took %d scans", callers, len(distinct))
	}
}

func TestNeedsSetHowManyTasksRun(t *testing.T) {
	cpus := min(runtime.NumCPU(), runtime.GOMAXPROCS(0))
	memory, err := sensors.UsableMemory()
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		needs model.Cluster
		want  int
	}{
		{model.Cluster{}, 0},
		{model.Cluster{CPUs: 1}, cpus},
		{model.Cluster{CPUs: cpus + 1}, 1},
		{model.Cluster{Memory: memory / 5}, 5},
		{model.Cluster{CPUs: 1, Memory: memory * 2}, 1},
	} {
		f := newFixture(t, model.JobSpec{Command: []string{"true"}, Cluster: tc.needs}, Options{})
		if got := f.Traits().MaxSlots; got != tc.want {
			t.Errorf("%+v gives %d slots, want %d", tc.needs, got, tc.want)
		}
	}
}
