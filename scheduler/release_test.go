package scheduler_test

import (
	"bytes"
	"compress/gzip"
	"flag"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/store"
)

var keepJournal = flag.String("keep-journal", "", "write testdata/journals/`RELEASE`.db.gz, for every later release to open")

var (
	releaseCapacity = scheduler.Capacity{Budget: 1e6, Slots: 2}
	releaseSizes    = []model.Bytes{100, 200, 300, 400, 500, 600, 700, 800}
)

// writeJournal leaves a site with a job in each state, and some of everything else that is stored.
func writeJournal(t *testing.T, dir string) {
	x := &sleeper{fixed: 10 * time.Second, fails: func(a executor.Attempt) bool { return a.Task.Job == 2 && a.Task.Number == 3 }}
	s := openSite(t, dir, releaseCapacity, wideArea(releaseSizes), x)
	s.addDataset("d")
	must(t, s.Datasets().SetLimits(t.Context(), "d", model.Limits{Upper: 500e3}))
	s.submit(model.JobSpec{Name: "done", Datasets: []string{"d"}})
	s.finish("done", model.JobDone)
	s.submit(model.JobSpec{Name: "failed", Datasets: []string{"d"}, Grouping: model.Grouping{Batch: 2}})
	s.finish("failed", model.JobFailed)
	s.submit(model.JobSpec{Name: "paused", Datasets: []string{"d"}, Paused: true, Grouping: model.Grouping{Epochs: 2, Shuffle: new(int64(7))}})
	s.submit(model.JobSpec{Name: "running", Datasets: []string{"d"}, With: map[string]string{"ref": "ftp://server.test/" + fileName(0)}})
	time.Sleep(15 * time.Second)
	_, err := s.Tokens().AddToken(t.Context(), store.Token{Hash: []byte("hash"), Role: "author", Account: "physics", Created: time.Now()})
	must(t, err)
	must(t, s.Close())
}

// checkJournal finds all that writeJournal has left, and carries the jobs on to their ends.
func checkJournal(t *testing.T, dir string) {
	x := &sleeper{fixed: time.Second}
	s := openSite(t, dir, releaseCapacity, wideArea(releaseSizes), x)
	for name, want := range map[string]model.JobStatus{
		"done":    {State: model.JobDone, Tasks: model.TaskCounts{Total: 8, Done: 8}},
		"failed":  {State: model.JobFailed, Tasks: model.TaskCounts{Total: 4, Done: 3, Failed: 1}},
		"paused":  {State: model.JobPaused, Tasks: model.TaskCounts{Total: 16}},
		"running": {State: model.JobRunning, Tasks: model.TaskCounts{Total: 8, Done: 2}},
	} {
		if got, err := s.Jobs().Status(name); got.State != want.State || got.Tasks != want.Tasks {
			t.Errorf("job %s is %s with %+v (%v)", name, got.State, got.Tasks, err)
		}
	}
	d, _ := s.Datasets().Get("d")
	task, _ := s.Records().Task(t.Context(), model.TaskID{Job: 2, Number: 3})
	log, _ := s.Records().TaskLog(t.Context(), task.TaskID)
	tokens, _ := s.Tokens().Tokens(t.Context())
	series, _ := s.Monitor().History().Series(t.Context())
	if d.Upper != 500e3 || task.Cause != "told to fail" || len(task.Files) != 2 || !log.Failed || len(tokens) != 1 || len(series) == 0 {
		t.Errorf("something is missing from %+v, %+v, %+v, %+v and %d series", d, task, log, tokens, len(series))
	}
	must(t, s.Jobs().Retry(t.Context(), "failed"))
	must(t, s.Jobs().Resume(t.Context(), "paused"))
	for _, name := range []string{"failed", "paused", "running"} {
		s.finish(name, model.JobDone)
	}
	ranOnce(t, x, 1+16+6)
}

func TestThisVersionsJournal(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		dir := t.TempDir()
		writeJournal(t, dir)
		if *keepJournal != "" {
			db, err := os.ReadFile(filepath.Join(dir, model.JournalFile))
			must(t, err)
			var packed bytes.Buffer
			zipper := gzip.NewWriter(&packed)
			_, _ = zipper.Write(db) // to memory
			must(t, zipper.Close())
			must(t, os.WriteFile(filepath.Join("testdata", "journals", *keepJournal+".db.gz"), packed.Bytes(), 0o644))
		}
		checkJournal(t, dir)
	})
}

func TestTheJournalOfEveryRelease(t *testing.T) {
	paths, _ := filepath.Glob("testdata/journals/*.db.gz")
	if len(paths) == 0 {
		t.Fatal("no journal has been kept")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			packed, err := os.ReadFile(path)
			must(t, err)
			unzipper, err := gzip.NewReader(bytes.NewReader(packed))
			must(t, err)
			db, err := io.ReadAll(unzipper)
			must(t, err)
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, model.JournalFile), db, 0o600))
			// It was written under another boot, by a process that ended in good order.
			must(t, os.WriteFile(filepath.Join(dir, "sluice.lock"), []byte("closed\n"), 0o600))
			testbed.Bubble(t, func(t *testing.T) { checkJournal(t, dir) })
		})
	}
}
