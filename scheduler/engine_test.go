package scheduler_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

// These tests run the whole engine on a virtual clock, so their times are exact and cost nothing.

func wideArea(sizes []model.Bytes) *network {
	return &network{rtt: 50 * time.Millisecond, linkRate: 20e6, streamRate: 1e6, sizes: sizes}
}

func stagedFiles(t *testing.T, dir string) (names []string) {
	t.Helper()
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(path, "staging-") {
			names = append(names, entry.Name())
		}
		return err
	}))
	return names
}

func ranOnce(t *testing.T, x *sleeper, tasks int) {
	t.Helper()
	x.mu.Lock()
	defer x.mu.Unlock()
	for id, n := range x.runs {
		if n != 1 {
			t.Errorf("task %+v succeeded %d times", id, n)
		}
	}
	if len(x.runs) != tasks {
		t.Errorf("%d tasks succeeded, want %d", len(x.runs), tasks)
	}
}

func TestJobsThatSetThePaceAreKeptBusyOnFewStreams(t *testing.T) {
	for name, c := range map[string]struct {
		network *network
		fewest  int // streams that carry what the jobs consume, with the waits between files
	}{
		"each stream is slow": {&network{rtt: 50 * time.Millisecond, linkRate: 50e6, streamRate: 250e3}, 5},
		"the link is full":    {&network{rtt: 20 * time.Millisecond, linkRate: 1.3e6, streamRate: 1e6}, 2},
		"like FTP":            {&network{rtt: 50 * time.Millisecond, linkRate: 50e6, streamRate: 500e3, likeFTP: true}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				n, x, dir := c.network, &sleeper{rate: 250e3}, t.TempDir()
				n.sizes = lognormal(300, 200e3, 0.4, 1)
				s := openSite(t, dir, scheduler.Capacity{Budget: 8e6, Slots: 4}, n, x)
				s.addDataset("d")
				s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
				time.Sleep(30 * time.Second)
				var held []int
				for range 20 {
					open, _ := n.counts()
					held = append(held, open)
					time.Sleep(time.Second)
				}
				job := s.finish("j", model.JobDone)
				slices.Sort(held)
				if held[len(held)/2] > 2*c.fewest {
					t.Errorf("held %v streams, and %d would do", held, c.fewest)
				}
				if job.StarvedSeconds > job.BusySeconds/10 {
					t.Errorf("slots were idle for %.1f s and busy for %.1f s", job.StarvedSeconds, job.BusySeconds)
				}
				if _, carried := n.counts(); carried > total(n.sizes)*105/100 {
					t.Errorf("fetched %d bytes of %d", carried, total(n.sizes))
				}
				if status := s.Status(); status.Peak > status.Budget || status.Used != 0 || len(stagedFiles(t, dir)) > 0 {
					t.Errorf("peak %d of %d, and %d still used by %v", status.Peak, status.Budget, status.Used, stagedFiles(t, dir))
				}
				ranOnce(t, x, len(n.sizes))
			})
		})
	}
}

func TestStreamsRiseToMeetHungryJobs(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		n, x := &network{rtt: 200 * time.Millisecond, linkRate: 50e6, streamRate: 1e6, sizes: lognormal(2000, 10e3, 0.3, 2)}, &sleeper{fixed: 20 * time.Millisecond}
		s := openSite(t, t.TempDir(), scheduler.Capacity{Budget: 20e6, Slots: 4}, n, x)
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
		// Sixteen streams would feed two fifths of the slots.
		if job := s.finish("j", model.JobDone); job.StarvedSeconds > job.BusySeconds/4 || n.mostOpen > 64 {
			t.Errorf("slots were idle for %.1f s and busy for %.1f s, on up to %d streams", job.StarvedSeconds, job.BusySeconds, n.mostOpen)
		}
	})
}

func TestFTPFeedsJobsFromABudgetOfAFewFiles(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		// The jobs use what ten streams carry, and the budget has room for five files beside theirs.
		n := &network{rtt: 50 * time.Millisecond, linkRate: 100e6, streamRate: 1e6, likeFTP: true, sizes: lognormal(30, 4e6, 0.2, 4)}
		s := openSite(t, t.TempDir(), scheduler.Capacity{Budget: 30e6, Slots: 2}, n, &sleeper{rate: 5e6})
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
		job := s.finish("j", model.JobDone)
		if _, carried := n.counts(); job.StarvedSeconds > job.BusySeconds/2 || carried > total(n.sizes)*105/100 {
			t.Errorf("slots were idle for %.1f s and busy for %.1f s, on %d bytes of %d", job.StarvedSeconds, job.BusySeconds, carried, total(n.sizes))
		}
	})
}

func TestAnHourOfOutageFailsNoTask(t *testing.T) {
	for name, refusing := range map[string]bool{"silent": false, "refusing": true} {
		t.Run(name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				n, x := wideArea(lognormal(60, 300e3, 0.5, 3)), &sleeper{fixed: time.Second}
				s := openSite(t, t.TempDir(), scheduler.Capacity{Budget: 3e6, Slots: 2}, n, x)
				s.addDataset("d")
				s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
				time.Sleep(5 * time.Second)
				n.cut(time.Hour, refusing)
				time.Sleep(30 * time.Minute)
				if status := s.Status(); !strings.Contains(status.Bottleneck(), "Waiting on server.test") || status.Jobs[0].Tasks.Failed > 0 {
					t.Errorf("in the outage: %q, with %+v", status.Bottleneck(), status.Jobs[0].Tasks)
				}
				if job := s.finish("j", model.JobDone); job.Finished.Sub(job.Started) > 62*time.Minute {
					t.Errorf("it took %v", job.Finished.Sub(job.Started))
				}
				ranOnce(t, x, len(n.sizes))
			})
		})
	}
}

func TestAnOutageShorterThanTheCoverIdlesNoSlot(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		n, x := wideArea(lognormal(400, 50e3, 0.3, 4)), &sleeper{fixed: 2 * time.Second}
		s := openSite(t, t.TempDir(), scheduler.Capacity{Budget: 1e12, Slots: 2}, n, x)
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
		time.Sleep(time.Minute)
		before := s.Status()
		for range 3 {
			n.cut(55*time.Second, false)
			time.Sleep(97 * time.Second)
		}
		after := s.Status()
		if idle := after.Jobs[0].StarvedSeconds - before.Jobs[0].StarvedSeconds; idle > 0 {
			t.Errorf("slots were idle for %.1f s", idle)
		}
		// Once the host has been down, the tuner holds more on purpose.
		if needed := before.Datasets[0].TaskSize * (60 + 2); before.Peak > 2*needed {
			t.Errorf("stock reached %v, and the cover and the running tasks need %v", before.Peak, needed)
		}
	})
}

func TestJobsThatShareAFileFetchItOnce(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		n, x, dir := wideArea([]model.Bytes{600e3, 600e3, 600e3}), &sleeper{fixed: time.Second}, t.TempDir()
		s := openSite(t, dir, scheduler.Capacity{Budget: 1e6, Slots: 2}, n, x)
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "a", Datasets: []string{"d"}})
		s.submit(model.JobSpec{Name: "b", Datasets: []string{"d"}})
		s.finish("a", model.JobDone)
		s.finish("b", model.JobDone)
		if _, carried := n.counts(); carried != total(n.sizes) || len(stagedFiles(t, dir)) > 0 {
			t.Errorf("fetched %d bytes of %d, and left %v", carried, total(n.sizes), stagedFiles(t, dir))
		}
		ranOnce(t, x, 6)
	})
}

func TestAPausedJobHoldsUpNoOther(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		n, x := wideArea(lognormal(40, 100e3, 0.3, 5)), &sleeper{fixed: time.Second}
		s := openSite(t, t.TempDir(), scheduler.Capacity{Budget: 1e6, Slots: 2}, n, x)
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "held", Datasets: []string{"d"}})
		s.submit(model.JobSpec{Name: "free", Datasets: []string{"d"}})
		time.Sleep(5 * time.Second)
		must(t, s.Jobs().Pause(t.Context(), "held"))
		s.finish("free", model.JobDone)
		if held, _ := s.Jobs().Status("held"); held.State != model.JobPaused || held.Tasks.Done > 10 {
			t.Errorf("the paused job is %s with %+v", held.State, held.Tasks)
		}
		must(t, s.Jobs().Resume(t.Context(), "held"))
		s.finish("held", model.JobDone)
		ranOnce(t, x, 80)
	})
}

func TestRetryRunsOnlyWhatFailed(t *testing.T) {
	for name, wait := range map[string]time.Duration{"while it runs": 10 * time.Second, "once it has ended": time.Minute} {
		t.Run(name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				failed := map[int64]bool{}
				x := &sleeper{fixed: time.Second, fails: func(a executor.Attempt) bool {
					first := a.Task.Number%4 == 0 && a.Task.Number < 12 && !failed[a.Task.Number]
					failed[a.Task.Number] = true
					return first
				}}
				s := openSite(t, t.TempDir(), scheduler.Capacity{Budget: 1e6, Slots: 2}, wideArea(lognormal(40, 1e3, 0, 6)), x)
				s.addDataset("d")
				s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
				time.Sleep(wait)
				if job, _ := s.Jobs().Status("j"); job.Tasks.Failed != 2 {
					t.Fatalf("before the retry: %+v", job.Tasks)
				}
				must(t, s.Jobs().Retry(t.Context(), "j"))
				if job := s.finish("j", model.JobDone); job.Tasks != (model.TaskCounts{Total: 40, Done: 40}) {
					t.Errorf("after it: %+v", job.Tasks)
				}
				ranOnce(t, x, 40)
			})
		})
	}
}

func TestCancelClearsUpAndRetryCarriesOn(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		x, dir := &sleeper{fixed: time.Second}, t.TempDir()
		s := openSite(t, dir, scheduler.Capacity{Budget: 2e6, Slots: 2}, wideArea(lognormal(30, 100e3, 0.3, 7)), x)
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
		time.Sleep(5 * time.Second)
		if err := s.Datasets().Remove(t.Context(), "d"); !errors.Is(err, model.ErrConflict) {
			t.Errorf("removing a dataset in use gave %v", err)
		}
		must(t, s.Jobs().Cancel(t.Context(), "j"))
		s.finish("j", model.JobCancelled)
		synctest.Wait()
		if left := stagedFiles(t, dir); len(left) > 0 {
			t.Errorf("left %v", left)
		}
		must(t, s.Jobs().Retry(t.Context(), "j"))
		s.finish("j", model.JobDone)
		ranOnce(t, x, 30)
		must(t, s.Jobs().Remove(t.Context(), "j"))
		must(t, s.Datasets().Remove(t.Context(), "d"))
	})
}

func TestRestartsKeepWhatIsStaged(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		n, x, dir := wideArea(lognormal(30, 2e6, 0.3, 8)), &sleeper{fixed: time.Second / 2}, t.TempDir()
		n.linkRate = 3e6
		var fetched model.Bytes
		for round := 0; ; round++ {
			s := openSite(t, dir, scheduler.Capacity{Budget: 15e6, Slots: 2}, n, x)
			s.addDataset("d")
			s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
			time.Sleep(3100 * time.Millisecond)
			job, _ := s.Jobs().Status("j")
			must(t, s.Close())
			fetched = s.Status().Datasets[0].Fetched
			if job.State == model.JobDone {
				break
			} else if round == 30 {
				t.Fatalf("it is stuck at %+v", job)
			}
		}
		if fetched != total(n.sizes) {
			t.Errorf("fetched %d bytes of %d", fetched, total(n.sizes))
		}
		ranOnce(t, x, 30)
	})
}

func TestAppendedFilesJoinARunningJob(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		x := &sleeper{fixed: time.Minute}
		s := openSite(t, t.TempDir(), scheduler.Capacity{Budget: 1e6, Slots: 1}, wideArea([]model.Bytes{10, 20}), x)
		_, err := s.Datasets().Add(t.Context(), model.Dataset{DatasetSpec: model.DatasetSpec{Name: "d", Sources: []string{"ftp://server.test/" + fileName(0)}}})
		must(t, err)
		s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
		time.Sleep(30 * time.Second)
		must(t, s.Datasets().Append(t.Context(), "d", []model.File{{URLs: []model.URL{model.URL("ftp://server.test/" + fileName(1))}, Size: model.UnknownSize}}))
		s.finish("j", model.JobDone)
		ranOnce(t, x, 2)
	})
}
