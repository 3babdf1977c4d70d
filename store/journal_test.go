package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openJournal(t testing.TB, path string, o Options) *Store {
	t.Helper()
	s, err := Open(t.Context(), path, o)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func newJournal(t testing.TB) *Store {
	t.Helper()
	return openJournal(t, filepath.Join(t.TempDir(), "journal"), Options{})
}

func testIdentity(n int) (id Identity) {
	sum := sha256.Sum256(fmt.Append(nil, n))
	copy(id[:], sum[:])
	return id
}

// addRun saves a dataset of that many files, and a job with a pending task for each.
func addRun(t testing.TB, s *Store, name string, count int) (model.JobID, model.DatasetID) {
	t.Helper()
	ctx := t.Context()
	dataset, err := s.SaveDataset(ctx, model.Dataset{DatasetSpec: model.DatasetSpec{Name: name}})
	check(t, err)
	job, err := s.SaveJob(ctx, JobRecord{Job: model.Job{JobSpec: model.JobSpec{Name: name}}, State: model.JobRunning})
	check(t, err)
	first, err := s.ReserveFileIDs(ctx, count)
	check(t, err)
	var files []*FileRecord
	var tasks []*PlannedTask
	for i := range count {
		n := int64(i + 1)
		file := model.File{ID: first + model.FileID(i), Dataset: dataset, Position: n, Path: fmt.Sprint(n)}
		file.URLs = []model.URL{model.URL("ftp://server.test/" + file.Path)}
		files = append(files, &FileRecord{File: file, Identity: testIdentity(i)})
		tasks = append(tasks, &PlannedTask{Identity: testIdentity(i), Number: n, Position: n, Inputs: []Input{{File: file.ID}}})
	}
	check(t, s.SaveListing(ctx, Listing{Dataset: dataset, End: int64(count), Files: int64(count)}, files, []byte("page")))
	plan, _, err := s.OpenPlan(ctx, job, false)
	check(t, err)
	plan.End = int64(count)
	plan.Numbers = int64(count)
	_, err = s.SavePlan(ctx, plan, tasks)
	check(t, err)
	return job, dataset
}

func endOf(job model.JobID, number int64, cause string) TaskEnd {
	return TaskEnd{TaskID: model.TaskID{Job: job, Number: number}, Cause: cause, Tries: 1}
}

func wantCounts(t *testing.T, s *Store, name string, want model.TaskCounts) {
	t.Helper()
	if job, err := s.Job(t.Context(), name); job.Tasks != want {
		t.Errorf("job %s has %+v (%v), want %+v", name, job.Tasks, err, want)
	}
}

func wantPending(t *testing.T, s *Store, job model.JobID, want ...int64) {
	t.Helper()
	tasks, _, err := s.PendingTasks(t.Context(), job, 0, 100)
	check(t, err)
	var got []int64
	for _, task := range tasks {
		got = append(got, task.Number)
	}
	if !slices.Equal(got, want) {
		t.Errorf("tasks %v are pending, want %v", got, want)
	}
}

func TestATaskEndsOnceAndRetryBringsBackOnlyFailures(t *testing.T) {
	s := newJournal(t)
	job, _ := addRun(t, s, "j", 4)
	batch := &Batch{Time: time.Now(), Ends: []TaskEnd{endOf(job, 1, ""), endOf(job, 2, "exit 1"), endOf(job, 1, "late news")}}
	check(t, s.Commit(t.Context(), batch))
	if !batch.Ends[0].Counted || batch.Ends[2].Counted {
		t.Errorf("the ends were counted as %+v", batch.Ends)
	}
	wantCounts(t, s, "j", model.TaskCounts{Total: 4, Done: 1, Failed: 1})
	wantPending(t, s, job, 3, 4)

	if n, err := s.RetryFailed(t.Context(), job, model.FailureFilter{}); n != 1 || err != nil {
		t.Errorf("%d tasks were queued again (%v)", n, err)
	}
	wantCounts(t, s, "j", model.TaskCounts{Total: 4, Done: 1})
	wantPending(t, s, job, 2, 3, 4)
}

func TestRewindMakesTheMarksWhatItIsTold(t *testing.T) {
	s := newJournal(t)
	job, _ := addRun(t, s, "j", 4)
	check(t, s.Commit(t.Context(), &Batch{Time: time.Now(), Ends: []TaskEnd{endOf(job, 1, ""), endOf(job, 3, "")}}))
	check(t, s.Rewind(t.Context(), job, func(number int64) bool { return number <= 2 }))
	wantCounts(t, s, "j", model.TaskCounts{Total: 4, Done: 2})
	wantPending(t, s, job, 3, 4)
}

func TestAJobThatHasEndedKeepsItsState(t *testing.T) {
	s := newJournal(t)
	id, _ := addRun(t, s, "j", 1)
	check(t, s.SetJobState(t.Context(), id, model.JobCancelled, "", time.Now()))
	check(t, s.SetJobState(t.Context(), id, model.JobPaused, "", time.Time{}))
	if job, err := s.Job(t.Context(), "j"); job.State != model.JobCancelled {
		t.Errorf("it is %s (%v)", job.State, err)
	}
}

func TestOnlyAPowerCutUndoesTheTasksThatWereNotSafe(t *testing.T) {
	for name, c := range map[string]struct {
		boot      string
		wasClosed bool
		pending   []int64
		copies    int
	}{
		"a crash":     {"first", false, nil, 2},
		"a reboot":    {"second", true, nil, 1},
		"a power cut": {"second", false, []int64{2}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, ctx := newJournal(t), t.Context()
			_, err := s.OpenSite(ctx, "first", false)
			check(t, err)
			job, _ := addRun(t, s, "j", 2)
			late := time.Now()
			check(t, s.Commit(ctx, &Batch{Time: late.Add(-time.Hour), Ends: []TaskEnd{endOf(job, 1, "")}}))
			copies := []Copy{{File: 1, Stamp: "whole"}, {File: 2, Progress: "parts with sums"}}
			check(t, s.Commit(ctx, &Batch{Time: late, Unsafe: &late, Ends: []TaskEnd{endOf(job, 2, "")}, Copies: copies}))

			_, err = s.OpenSite(ctx, c.boot, c.wasClosed)
			check(t, err)
			wantPending(t, s, job, c.pending...)
			if trusted, err := s.Copies(ctx); len(trusted) != c.copies {
				t.Errorf("%+v are still trusted (%v)", trusted, err)
			}
		})
	}
}

func TestALogThatOutlivesItsJobBreaksNoCommit(t *testing.T) {
	log := TaskLog{Task: model.TaskID{Job: 7, Number: 1}, Failed: true}
	check(t, newJournal(t).Commit(t.Context(), &Batch{Logs: []TaskLog{log}}))
}

func fileSize(t *testing.T, s *Store) int64 {
	t.Helper()
	_, err := s.writer.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
	check(t, err)
	info, err := os.Stat(s.path)
	check(t, err)
	return info.Size()
}

func TestRemovalFreesTheNameAtOnceAndTheSpaceAtThePurge(t *testing.T) {
	s, ctx := newJournal(t), t.Context()
	other, _ := addRun(t, s, "other", 2)
	before := fileSize(t, s)
	job, dataset := addRun(t, s, "big", smallRowsAtOnce+100)
	check(t, s.DeleteJob(ctx, job))
	check(t, s.DeleteDataset(ctx, dataset))
	if _, err := s.Job(ctx, "big"); !errors.Is(err, model.ErrNotFound) {
		t.Errorf("looking for the job gave %v", err)
	}
	if datasets, err := s.Datasets(ctx); len(datasets) != 1 {
		t.Errorf("the datasets are %+v (%v)", datasets, err)
	}
	again, _ := addRun(t, s, "big", 1)

	stopped, stop := context.WithCancel(ctx)
	stop()
	if err := s.Purge(stopped); !errors.Is(err, context.Canceled) {
		t.Errorf("a purge that was stopped gave %v", err)
	}
	grown := fileSize(t, s)
	check(t, s.Purge(ctx))
	if after := fileSize(t, s); grown < 4*before || after > before+before/4 {
		t.Errorf("the journal went from %d bytes to %d, and then to %d", before, grown, after)
	}
	wantPending(t, s, other, 1, 2)
	wantPending(t, s, again, 1)
}

// makeOldJournal returns the path of a journal in the first released format, with one job.
func makeOldJournal(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "journal")
	db := pool(path, "_journal_mode=WAL", 1)
	old := &Store{writer: db, reader: db}
	migrator, err := old.migrator()
	check(t, err)
	_, err = migrator.UpTo(t.Context(), 5)
	check(t, err)
	_, err = db.Exec(`INSERT INTO jobs (name, owner, spec, state, started, total, failed) VALUES ('j', '', '{"name":"j"}', 'failed', 1, 1, 1);
		INSERT INTO tasks (job, number, position, state, cause, finished) VALUES (1, 1, 1, 'failed', '404 Not Found', 2)`)
	check(t, errors.Join(err, old.Close()))
	return path
}

func TestAnOldJournalLearnsToShrinkAndKnowsItsFailures(t *testing.T) {
	s := openJournal(t, makeOldJournal(t), Options{})
	if mode, err := queryOne[int](t.Context(), s, `PRAGMA auto_vacuum`); mode != 2 {
		t.Errorf("auto_vacuum is %d (%v)", mode, err)
	}
	if task, err := s.Task(t.Context(), model.TaskID{Job: 1, Number: 1}); task.Tries != 1 {
		t.Errorf("the task is %+v (%v)", task, err)
	}
}

func TestAReaderNeverChangesAJournal(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	shared := openJournal(t, filepath.Join(t.TempDir(), "journal"), Options{Shared: true})
	addRun(t, shared, "j", 1)
	for _, path := range []string{makeOldJournal(t), shared.path} {
		before, err := os.ReadFile(path)
		check(t, err)
		s, err := OpenReadOnly(t.Context(), path)
		check(t, err)
		if job, err := s.Job(t.Context(), "j"); job.Tasks.Total != 1 {
			t.Errorf("it reads %+v (%v)", job, err)
		}
		_ = s.DeleteJob(t.Context(), 1) // it fails, or changes only a copy
		check(t, s.Close())
		if after, err := os.ReadFile(path); !slices.Equal(before, after) {
			t.Errorf("%s has changed (%v)", path, err)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(os.TempDir(), "sluice-*")); len(left) > 0 {
		t.Errorf("%q are left", left)
	}
}

func TestAJournalOfALaterReleaseIsRefused(t *testing.T) {
	s := newJournal(t)
	check(t, s.exec(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`))
	_, readErr := OpenReadOnly(t.Context(), s.path)
	_, writeErr := Open(t.Context(), s.path, Options{})
	if !errors.Is(readErr, ErrNewerFormat) || !errors.Is(writeErr, ErrNewerFormat) {
		t.Errorf("opening it gave %v and %v", readErr, writeErr)
	}
}

func TestAWriteOutwaitsALongReaderOnANetworkFilesystem(t *testing.T) {
	s := openJournal(t, filepath.Join(t.TempDir(), "journal"), Options{Shared: true})
	job, _ := addRun(t, s, "j", 1)
	_, err := s.writer.Exec(`PRAGMA busy_timeout = 1`)
	check(t, err)
	backup := pool(s.path, "mode=ro", 1)
	defer backup.Close()
	reading, err := backup.Query(`SELECT * FROM tasks`)
	check(t, err)
	defer reading.Close()
	if !reading.Next() {
		t.Fatal(reading.Err())
	}

	tries := 0
	check(t, s.write(t.Context(), func(tx *sql.Tx) error {
		tries++
		if tries == 2 {
			check(t, reading.Close())
		}
		return endTasks(tx, []TaskEnd{endOf(job, 1, "")}, 1)
	}))
	if tries != 2 {
		t.Errorf("the write was tried %d times", tries)
	}
	wantCounts(t, s, "j", model.TaskCounts{Total: 1, Done: 1})
}
