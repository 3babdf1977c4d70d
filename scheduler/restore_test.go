package scheduler_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

// A batchSystem has attempts that outlive the site, and never end if it is stuck.
type batchSystem struct {
	sleeper
	stuck bool
}

func (*batchSystem) Traits() executor.Traits { return executor.Traits{Durable: true} }

func (q *batchSystem) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	if q.stuck {
		<-ctx.Done()
		return executor.Outcome{Result: executor.Returned}
	}
	return q.sleeper.Run(ctx, a)
}

var smallSite = scheduler.Capacity{Budget: 1e6, Slots: 2}

// leaveRunning closes a site on which each job has an attempt in a batch system, on the same file.
func leaveRunning(t *testing.T, n *network, jobs ...string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	s := openSite(t, dir, smallSite, n, &batchSystem{stuck: true})
	s.addDataset("d")
	for _, name := range jobs {
		s.submit(model.JobSpec{Name: name, Datasets: []string{"d"}})
	}
	time.Sleep(5 * time.Second)
	must(t, s.Close())
	return dir
}

func TestARestartKeepsAnInputUntilEveryJobIsReattached(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		n := wideArea([]model.Bytes{1000})
		s := openEmptySite(t, leaveRunning(t, n, "quick", "slow"), smallSite, n, func(j model.Job) (executor.Executor, error) {
			if j.Name == "slow" {
				time.Sleep(10 * time.Second)
			}
			return &batchSystem{}, nil
		})
		must(t, s.Restore(t.Context()))
		s.finish("quick", model.JobDone)
		s.finish("slow", model.JobDone)
	})
}

func TestAJobThatCannotBeReattachedKeepsItsInputs(t *testing.T) {
	for _, cancelled := range []bool{false, true} {
		testbed.Bubble(t, func(t *testing.T) {
			n, broken := wideArea([]model.Bytes{1000}), errors.New("the batch system is not installed")
			dir := leaveRunning(t, n, "j")
			s := openEmptySite(t, dir, smallSite, n, func(model.Job) (executor.Executor, error) { return nil, broken })
			must(t, s.Restore(t.Context()))
			time.Sleep(time.Minute)
			copies, _ := filepath.Glob(filepath.Join(dir, "staging-*", "*", fileName(0)))
			if status := s.Status(); len(copies) != 1 || status.Used == 0 || !strings.Contains(status.Jobs[0].Reason, broken.Error()) {
				t.Fatalf("%q are staged, %v is reserved, and the job is %+v", copies, status.Used, status.Jobs[0])
			}
			if cancelled {
				must(t, s.Jobs().Cancel(t.Context(), "j"))
			}
			must(t, s.Close())
			if withdrawn := n.withdrawals.Load() > 0; withdrawn != cancelled {
				t.Errorf("the job was cancelled: %v, and its tasks withdrawn: %v", cancelled, withdrawn)
			}
			x := &batchSystem{}
			s = openSite(t, dir, smallSite, n, x)
			if cancelled {
				must(t, s.Jobs().Retry(t.Context(), "j"))
			}
			s.finish("j", model.JobDone)
			ranOnce(t, &x.sleeper, 1)
		})
	}
}

func TestOutputsThatCannotBeKeptStayWhereTheyAreAndBlockNoStart(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		n, dir := wideArea([]model.Bytes{1000}), t.TempDir()
		must(t, os.Symlink(t.TempDir(), filepath.Join(dir, "kept")))
		var output string
		s := openSite(t, dir, smallSite, n, &sleeper{fails: func(a executor.Attempt) bool {
			output = a.Inputs[0] + ".png"
			return os.WriteFile(output, nil, 0o644) != nil
		}})
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
		s.finish("j", model.JobDone)
		must(t, s.Close())
		openSite(t, dir, smallSite, n, &sleeper{})
		_, err := os.Stat(output)
		must(t, err)
	})
}

func TestAnInputThatWentMissingWhileStoppedIsFetchedWithinTheBudget(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		n := wideArea([]model.Bytes{600e3})
		dir := leaveRunning(t, n)
		s := openSite(t, dir, smallSite, n, &batchSystem{stuck: true})
		s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}, Retries: 1})
		time.Sleep(5 * time.Second)
		must(t, s.Close())
		copies, err := filepath.Glob(filepath.Join(dir, "staging-*", "*", fileName(0)))
		if err != nil || len(copies) != 1 {
			t.Fatalf("staged: %v (%v)", copies, err)
		}
		must(t, os.Remove(copies[0]))

		n.streamRate = 100e3
		s = openSite(t, dir, smallSite, n, &batchSystem{})
		time.Sleep(time.Second)
		if status := s.Status(); status.Used < 600e3 {
			t.Errorf("%v is reserved for a file of which %v has come", status.Used, status.Datasets[0].Fetched)
		}
		s.finish("j", model.JobDone)
	})
}

func TestRetryRefusesADatasetThatHasOnlyTheSameName(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		x := &sleeper{fixed: time.Minute}
		s := openSite(t, t.TempDir(), smallSite, wideArea([]model.Bytes{10, 20, 30}), x)
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
		time.Sleep(5 * time.Second)
		must(t, s.Jobs().Cancel(t.Context(), "j"))
		must(t, s.Datasets().Remove(t.Context(), "d"))
		s.addDataset("d")
		if err := s.Jobs().Retry(t.Context(), "j"); !errors.Is(err, model.ErrConflict) {
			t.Errorf("the retry gave %v", err)
		}
		s.finish("j", model.JobCancelled)
		ranOnce(t, x, 0)
	})
}

func TestRetryOnASiteThatIsDrainingLeavesTheJobAsItWas(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		s := openSite(t, t.TempDir(), smallSite, wideArea([]model.Bytes{10}), &sleeper{})
		s.addDataset("d")
		s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
		s.finish("j", model.JobDone)
		<-s.Drain()
		if err := s.Jobs().Retry(t.Context(), "j"); !errors.Is(err, scheduler.ErrClosed) {
			t.Errorf("the retry gave %v", err)
		}
		s.finish("j", model.JobDone)
	})
}

func TestARunStoresNoPassword(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		const server = "ftp://me:hunter2@server.test/"
		dir := t.TempDir()
		s := openEmptySite(t, dir, smallSite, wideArea([]model.Bytes{10}), func(model.Job) (executor.Executor, error) { return &sleeper{}, nil })
		command := model.JobSpec{Name: "command", Command: []string{"cp", "{}", "{ref}", "{out}"}}
		command.With = map[string]string{"ref": server + fileName(0)}
		command.UploadTo = server + "results/"
		pipeline := model.JobSpec{Name: "pipeline", Pipeline: &model.Pipeline{App: server + "app.xml"}}
		for _, job := range []model.JobSpec{command, pipeline} {
			s.run(job, server)
			s.finish(job.Name, model.JobDone)
		}
		must(t, s.Close())
		journal, err := os.ReadFile(filepath.Join(dir, model.JournalFile))
		must(t, err)
		if !bytes.Contains(journal, []byte("server.test/results/")) || bytes.Contains(journal, []byte("hunter2")) {
			t.Error("the journal should have the URLs, without their password")
		}
	})
}

func TestARetryStartsNoTaskBeforeTheFilesThatAllNeedAreListed(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		dir, n := t.TempDir(), wideArea([]model.Bytes{10, 20, 30})
		x := &sleeper{fixed: time.Minute, fails: func(a executor.Attempt) bool { return a.With["ref"] == "" }}
		launch := func() site {
			s := openEmptySite(t, dir, smallSite, n, func(model.Job) (executor.Executor, error) { return x, nil })
			s.run(model.JobSpec{Name: "j", With: map[string]string{"ref": "ftp://server.test/" + fileName(0)}}, "ftp://server.test/")
			return s
		}
		s := launch()
		time.Sleep(5 * time.Second)
		must(t, s.Close())
		s = launch()
		must(t, s.Jobs().Retry(t.Context(), "j"))
		s.finish("j", model.JobDone)
		ranOnce(t, x, 3)
	})
}
