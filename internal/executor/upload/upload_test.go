package upload

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/protocols"
	"github.com/sluice/sluice/transfer/remote"
)

// A fixture runs a script, and uploads to a local folder through a real pool and journal.
type fixture struct {
	*Executor
	t           *testing.T
	destination string
	lister      Lister
}

func newFixture(t *testing.T, spec model.JobSpec) fixture {
	t.Helper()
	f := fixture{t: t, destination: t.TempDir()}
	spec.UploadTo = "file://" + f.destination
	journal, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "sluice.db"), store.Options{})
	f.must(err)
	job := model.Job{JobSpec: spec}
	job.ID, err = journal.SaveJob(t.Context(), store.JobRecord{Job: job, State: model.JobRunning})
	f.must(err)
	pool := transfer.NewPool(transfer.Config{Dialer: func(string) remote.Dialer { return protocols.New(remote.Options{}) }})
	site := executor.Site{ID: f.destination, Fail: func(err error) { t.Error(err) }}
	inner, err := local.New(spec, site, local.Options{})
	f.must(err)
	client := pool.Client("")
	f.Executor = New(inner, job, site, client, journal)
	f.lister = client
	t.Cleanup(func() {
		f.must(f.Close(context.Background(), true))
		pool.Close()
		f.must(journal.Close())
	})
	return f
}

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// run runs a task whose {key} is the given text.
func (f fixture) run(number int64, key string) executor.Outcome {
	scratch := f.t.TempDir()
	return f.Run(f.t.Context(), executor.Attempt{
		Task:    model.Task{TaskID: model.TaskID{Number: number}, Key: key},
		Inputs:  []string{},
		Scratch: func() (string, error) { return scratch, nil },
		Vacate:  func() {},
	})
}

func (f fixture) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(f.destination, name))
	return string(text)
}

func TestEverythingUnderOutIsSentAndRecorded(t *testing.T) {
	f := newFixture(t, model.JobSpec{
		Shell:  `printf 1 >{output}; printf 22 >{output}.idx; printf 333; printf 4444 >&2`,
		Output: []string{"{out}/deep/a b"}, Stdout: "{out}/printed", Stderr: "{out}/log",
	})
	got := f.run(1, "")
	want := []model.OutputFile{
		{Path: "{out}/deep/a b", Size: 1}, {Path: "{out}/deep/a b.idx", Size: 2},
		{Path: "{out}/log", Size: 4}, {Path: "{out}/printed", Size: 3},
	}
	if got.Result != executor.Succeeded || !slices.Equal(got.Execution.Outputs, want) {
		t.Fatalf("got %+v with %+v", got, got.Execution)
	}
	if sent := f.read("deep/a b") + f.read("deep/a b.idx") + f.read("printed") + f.read("log"); sent != "1223334444" {
		t.Errorf("the destination has %q", sent)
	}
}

func TestNothingIsSentForAFailureOrALink(t *testing.T) {
	for _, script := range []string{`echo >{out}/a; false`, `echo >{out}/a; ln -s /etc/passwd {out}/b`} {
		f := newFixture(t, model.JobSpec{Shell: script})
		got := f.run(1, "")
		if sent, _ := os.ReadDir(f.destination); got.Result != executor.Failed || len(sent) > 0 {
			t.Errorf("%s: got %+v, and sent %v", script, got, sent)
		}
	}
}

func TestWhoMayReplaceAFile(t *testing.T) {
	for _, tc := range []struct {
		name      string
		earlier   int64 // the task that sent the first file, or zero for a stranger
		overwrite bool
		want      error
	}{
		{"the task that sent it", 1, false, nil},
		{"no other task", 2, true, errClash},
		{"nobody, if it is a stranger's", 0, false, errTaken},
		{"anyone who is told to", 0, true, nil},
	} {
		f := newFixture(t, model.JobSpec{Shell: `printf {key} >{out}/a`, Upload: model.Upload{Overwrite: tc.overwrite}})
		if tc.earlier == 0 {
			f.must(os.WriteFile(filepath.Join(f.destination, "a"), []byte("old"), 0o666))
		} else {
			f.run(tc.earlier, "old")
		}
		got := f.run(1, "newer")
		replaced := got.Result == executor.Succeeded && f.read("a") == "newer"
		refused := tc.want != nil && strings.Contains(got.Cause, tc.want.Error()) && f.read("a") == "old"
		if tc.want == nil && !replaced || tc.want != nil && !refused {
			t.Errorf("%s: got %+v, and the file holds %q", tc.name, got, f.read("a"))
		}
	}
}

func TestOnlySoMuchWaitsForASlowDestination(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		x := &Executor{job: model.Job{JobSpec: model.JobSpec{Slots: 2}}, backlog: semaphore.NewWeighted(maxBacklog)}
		var vacated atomic.Int64
		var sent []func()
		for range 3 {
			sent = append(sent, x.vacateWhenRoom(t.Context(), executor.Attempt{Vacate: func() { vacated.Add(1) }}, 10*maxBacklog))
			synctest.Wait()
		}
		if vacated.Load() != 2 {
			t.Errorf("%d slots were freed while two outputs were waiting", vacated.Load())
		}
		sent[0]()
		synctest.Wait()
		if vacated.Load() != 3 {
			t.Error("the third slot was not freed once the first output had gone")
		}
		sent[1]()
		sent[2]()
	})
}

// A countingLister counts the files that are asked about singly.
type countingLister struct {
	Lister
	stats int
}

func (l *countingLister) Stat(ctx context.Context, location model.URL) (remote.Entry, error) {
	l.stats++
	return l.Lister.Stat(ctx, location)
}

func TestCheckerFindsWhatHasChangedWithFewRequests(t *testing.T) {
	const files = 3 * statsBeforeListing
	f := newFixture(t, model.JobSpec{Shell: fmt.Sprintf(`mkdir {out}/d; for i in {1..%d}; do echo >{out}/d/$i; done`, files)})
	f.run(1, "")
	f.must(os.Remove(f.destination + "/d/90"))
	f.must(os.Truncate(f.destination+"/d/91", 0))
	want := map[int]outputs.Condition{90: outputs.Lost, 91: outputs.Rewritten}
	lister := &countingLister{Lister: f.lister}
	checker := NewChecker(f.job.Upload, lister)
	for i := 1; i <= files; i++ {
		if got, err := checker.Check(t.Context(), fmt.Sprint("d/", i), 1); got != want[i] || err != nil {
			t.Errorf("file %d: got %v, %v", i, got, err)
		}
	}
	if lister.stats != statsBeforeListing+len(want) {
		t.Errorf("%d files were asked about singly", lister.stats)
	}
}

func TestCheckNamesTheFieldAtFault(t *testing.T) {
	for _, tc := range []struct {
		script string
		upload model.Upload
		field  string
	}{
		{"cat", model.Upload{Overwrite: true}, "overwrite"},
		{"cat", model.Upload{UploadTo: "ftp://host/"}, "upload_to"},
		{"cp {} {out}", model.Upload{UploadTo: "ftp://host/{/.}/"}, "upload_to"},
	} {
		err := Check(model.JobSpec{Shell: tc.script, Upload: tc.upload})
		if refusal, ok := errors.AsType[*model.FieldError](err); !ok || refusal.Field != tc.field {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}
