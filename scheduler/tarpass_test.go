package scheduler_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/transfer/protocols"
	"github.com/sluice/sluice/transfer/remote"
)

func TestAPausedJobHoldsUpNoPassAndCatchesUpAfterARestart(t *testing.T) {
	const count = 12
	var members []testbed.Member
	for i := range count {
		members = append(members, testbed.Member{Name: fmt.Sprint(i), Content: make([]byte, []int{100e3, 4200e3, 10}[i%3])})
	}
	dataset := model.Dataset{DatasetSpec: model.DatasetSpec{Name: "d", Listing: model.Listing{Unpack: true}}}
	dataset.Sources = []string{
		testbed.WriteFile(t, filepath.Join(t.TempDir(), "a.tar.zst"), testbed.Pack(t, "a.tar.zst", members...), 0o644),
	}
	dir, x := t.TempDir(), &sleeper{}
	open := func() site {
		e, err := scheduler.Open(t.Context(), scheduler.Config{
			Dir: dir, Capacity: scheduler.Capacity{Budget: 6e6},
			Dialer:   func(string) remote.Dialer { return protocols.New(remote.Options{}) },
			Executor: func(context.Context, model.Job, executor.Site) (executor.Executor, error) { return x, nil },
		})
		must(t, err)
		t.Cleanup(func() { must(t, e.Close()) })
		must(t, e.Restore(t.Context()))
		return site{e, t}
	}
	s := open()
	_, err := s.Datasets().Add(t.Context(), dataset)
	must(t, err)
	s.submit(model.JobSpec{Name: "paused", Datasets: []string{"d"}, Paused: true})
	s.submit(model.JobSpec{Name: "half", Datasets: []string{"d"}, Grouping: model.Grouping{First: count / 2}})
	s.finish("half", model.JobDone)
	must(t, s.Close())

	s = open()
	s.submit(model.JobSpec{Name: "shard", Datasets: []string{"d"}, Grouping: model.Grouping{Shard: "1/3"}})
	must(t, s.Jobs().Resume(t.Context(), "paused"))
	s.finish("shard", model.JobDone)
	if ended := s.finish("paused", model.JobDone); ended.Tasks.Done != count {
		t.Errorf("the job ended with %+v", ended.Tasks)
	}
	if status := s.Status(); status.Peak > status.Budget || len(stagedFiles(t, dir)) > 0 {
		t.Errorf("the peak was %v, and %v are still staged", status.Peak, stagedFiles(t, dir))
	}
}
