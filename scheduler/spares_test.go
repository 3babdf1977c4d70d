package scheduler_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

func TestSpareFoldersCountAgainstTheBudgetAndMakeWayForALargeFile(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		w := &diskWatch{dir: t.TempDir()}
		disk, err := cleanup.DiskAt(w.dir)
		must(t, err)
		budget := 128 * disk.Block
		n := wideArea(append(lognormal(80, 100, 0, 1), budget-disk.Block))
		x := function(func(context.Context, executor.Attempt) error {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.look()
			return nil
		})
		s := openSite(t, w.dir, scheduler.Capacity{Budget: budget, Slots: 2}, n, x)
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
		s.finish("j", model.JobDone)
		left, _ := filepath.Glob(filepath.Join(w.dir, "staging-*", "*"))
		if status := s.Status(); w.peak > budget || status.Peak > budget || status.Used != 0 || len(left) > 0 {
			t.Errorf("of %d bytes the disk held %d and %d were reserved; %d still are, and %q are left", budget, w.peak, status.Peak, status.Used, left)
		}
	})
}

// A process that has outlived its task may still hold the folder open, and could read the next file through it.
func TestOnlyTheFoldersOfTheSitesOwnTasksAreRecycled(t *testing.T) {
	for owner, want := range map[string]bool{"": true, "ann": false} {
		testbed.Bubble(t, func(t *testing.T) {
			var first *os.Root
			var recycled bool
			x := function(func(_ context.Context, a executor.Attempt) (err error) {
				if first == nil {
					first, err = os.OpenRoot(filepath.Dir(a.Inputs[0]))
					return err
				}
				_, err = first.Stat(filepath.Base(a.Inputs[0]))
				recycled = recycled || err == nil
				return nil
			})
			s := openSite(t, t.TempDir(), scheduler.Capacity{Budget: 400e3, Slots: 1}, wideArea(lognormal(12, 100e3, 0, 1)), x)
			s.addDataset("d")
			job := model.Job{Owner: owner, JobSpec: model.JobSpec{Name: model.FullName(owner, "j"), Datasets: []string{"d"}, Lease: true}}
			_, err := s.Jobs().Submit(t.Context(), job, scheduler.SubmitOptions{})
			must(t, err)
			s.finish(job.Name, model.JobDone)
			must(t, first.Close())
			if recycled != want {
				t.Errorf("with the owner %q, a later input was in the first one's folder: %t", owner, recycled)
			}
		})
	}
}
