package scheduler_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

// A function is an executor that calls it for each attempt.
type function func(context.Context, executor.Attempt) error

func (function) Traits() executor.Traits           { return executor.Traits{} }
func (function) Close(context.Context, bool) error { return nil }

func (f function) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	switch err := f(ctx, a); {
	case err == nil:
		return executor.Outcome{Result: executor.Succeeded}
	case ctx.Err() != nil:
		return executor.Outcome{Result: executor.Returned}
	default:
		return executor.Outcome{Result: executor.Failed, Cause: err.Error()}
	}
}

// A diskWatch notes the most that the staging area has held.
type diskWatch struct {
	dir  string
	mu   sync.Mutex
	peak model.Bytes
}

func (w *diskWatch) look() {
	var used model.Bytes
	_ = filepath.WalkDir(w.dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil && strings.Contains(filepath.Dir(path), "staging-") {
			used += model.Bytes(info.Sys().(*syscall.Stat_t).Blocks) * 512
		}
		return nil
	})
	w.peak = max(w.peak, used)
}

// writeStep is how much a writer adds at a time.
const writeStep = 40 << 10

// writer returns tasks that each grow a file by that many steps, in their scratch or else beside their input.
func (w *diskWatch) writer(inScratch bool, steps func(task int64) int) function {
	return func(ctx context.Context, a executor.Attempt) error {
		path := a.Inputs[0] + ".out"
		if inScratch {
			scratch, err := a.Scratch()
			if err != nil {
				return err
			}
			path = filepath.Join(scratch, "out")
		}
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		defer file.Close()
		for range steps(a.Task.Number) {
			w.mu.Lock()
			_, err := file.Write(make([]byte, writeStep))
			w.look()
			w.mu.Unlock()
			if err := errors.Join(err, pause(ctx, 100*time.Millisecond)); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestWhatTasksWriteIsHeldToTheBudget(t *testing.T) {
	const budget = 24 * writeStep
	for name, inScratch := range map[string]bool{"in scratch": true, "beside the input": false} {
		t.Run(name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				w := &diskWatch{dir: t.TempDir()}
				x := w.writer(inScratch, func(task int64) int {
					if task == 7 {
						return 40
					}
					return 10
				})
				s := openSite(t, w.dir, scheduler.Capacity{Budget: budget, Slots: 4}, wideArea(lognormal(12, 4e3, 0, 1)), x)
				s.addDataset("d")
				s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
				job := s.finish("j", model.JobFailed)

				if job.Tasks != (model.TaskCounts{Total: 12, Done: 11, Failed: 1}) {
					t.Errorf("the tasks ended as %+v", job.Tasks)
				}
				large, err := s.Records().Task(t.Context(), model.TaskID{Job: job.ID, Number: 7})
				if !strings.Contains(large.Cause, "needs at least") || !strings.Contains(large.Cause, "(983040 bytes)") {
					t.Errorf("the task that cannot fit ended with %q (%v)", large.Cause, err)
				}
				if reported := s.Status().Peak; w.peak > budget+writeStep || reported < w.peak {
					t.Errorf("the disk held %d bytes, the budget is %d, and the peak is given as %d", w.peak, budget, reported)
				}
				kept, _ := filepath.Glob(filepath.Join(w.dir, "kept", "*"))
				if !inScratch && len(kept) != 11 || len(stagedFiles(t, w.dir)) > 0 {
					t.Errorf("%q are kept, and %q are left", kept, stagedFiles(t, w.dir))
				}
			})
		})
	}
}

func TestATaskFindsItsFilesInOneFolder(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		dir := t.TempDir()
		x := function(func(_ context.Context, a executor.Attempt) error {
			entries, err := os.ReadDir(filepath.Dir(a.Inputs[0]))
			if len(entries) != 3 || filepath.Dir(a.Inputs[2]) != filepath.Dir(a.Inputs[0]) {
				t.Errorf("task %d is given %q, in a folder with %v (%v)", a.Task.Number, a.Inputs, entries, err)
			}
			return os.WriteFile(a.Inputs[0]+".out", nil, 0o644)
		})
		n := wideArea(lognormal(8, 1000, 0, 1))
		s := openSite(t, dir, smallSite, n, x)
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}, Grouping: model.Grouping{Window: "3"}})
		job := s.finish("j", model.JobDone)
		if _, carried := n.counts(); carried != total(n.sizes) || job.Kept != 6 || len(stagedFiles(t, dir)) > 0 {
			t.Errorf("fetched %v of %v, kept %d outputs, and left %q", carried, total(n.sizes), job.Kept, stagedFiles(t, dir))
		}
	})
}

func TestRemovingTheStagingFolderFailsNoTask(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		dir := t.TempDir()
		x := function(func(ctx context.Context, a executor.Attempt) error {
			err := pause(ctx, time.Second)
			_, statErr := os.Stat(a.Inputs[0])
			return errors.Join(err, statErr)
		})
		s := openSite(t, dir, smallSite, wideArea(lognormal(20, 100e3, 0.3, 1)), x)
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
		time.Sleep(3500 * time.Millisecond)
		staging, _ := filepath.Glob(filepath.Join(dir, "staging-*"))
		must(t, os.RemoveAll(staging[0]))
		s.finish("j", model.JobDone)
	})
}

func TestSharedFilesStayFromATrialToTheRealRun(t *testing.T) {
	const reference = 500e3
	for name, restart := range map[string]bool{"in one process": false, "in two": true} {
		t.Run(name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				dir, n := t.TempDir(), wideArea([]model.Bytes{10, reference})
				x := function(func(_ context.Context, a executor.Attempt) error {
					_, err := os.Stat(a.With["ref"])
					return err
				})
				open := func() site {
					return openEmptySite(t, dir, smallSite, n, func(model.Job) (executor.Executor, error) { return x, nil })
				}
				s := open()
				spec := model.JobSpec{Name: "trial", With: map[string]string{"ref": "ftp://server.test/" + fileName(1)}}
				spec.First = 1
				s.run(spec, "ftp://server.test/"+fileName(0))
				s.finish("trial", model.JobDone)
				if restart {
					must(t, s.Close())
					s = open()
				}
				if !slices.Equal(stagedFiles(t, dir), []string{fileName(1)}) {
					t.Errorf("after the trial %q are staged", stagedFiles(t, dir))
				}

				spec.Name = "real"
				spec.First = 0
				s.run(spec, "ftp://server.test/"+fileName(0))
				s.finish("real", model.JobDone)
				if _, carried := n.counts(); carried != reference+2*10 || len(stagedFiles(t, dir)) > 0 {
					t.Errorf("fetched %d bytes, and left %q", carried, stagedFiles(t, dir))
				}
				must(t, s.Jobs().Remove(t.Context(), "trial"))
			})
		})
	}
}
