package web_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestLeases(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", apitest.Source(t, 2, 4))
	s.Admin.NewJob("j", "d", `"lease": true, "scratch": "1kB"`)
	w := s.Grant(api.Worker, "j")
	route := func(l api.Lease, what string) string { return "POST /jobs/j/leases/" + l.ID + "/" + what }

	held, brief := w.TakeLease("j", time.Hour), w.TakeLease("j", 100*time.Millisecond)
	if text, err := os.ReadFile(held.Paths[0]); err != nil || string(text) != strings.Repeat(held.Task.Files[0].Path, 2) {
		t.Errorf("the file holds %q, %v", text, err)
	}
	if err := os.WriteFile(held.Scratch+"/note", nil, 0o600); err != nil {
		t.Error(err)
	}
	again := w.TakeLease("j", time.Hour) // once the brief one has run out
	if again.Task.Number != brief.Task.Number || again.ID == brief.ID {
		t.Errorf("got %+v after %+v ran out", again, brief)
	}
	w.Send(410, route(brief, "report"), `{"result": "succeeded"}`, "not renewed")
	w.Send(410, route(brief, "renew"), "")
	w.Send(200, "POST /jobs/j/leases", `{"wait": 0}`, `"answer":"wait"`)
	w.Send(422, route(held, "report"), `{"result": "ok"}`, "succeeded, failed, returned")

	w.Send(204, route(held, "renew"), "")
	w.Send(204, route(held, "report"), `{"result": "succeeded"}`)
	w.Send(204, route(held, "report"), `{"result": "succeeded"}`)
	w.Send(204, route(again, "report"),
		fmt.Sprintf(`{"result": "failed", "cause": "loss is\nNaN %s", "log": "%[1]s the end"}`, strings.Repeat("x", 100_000)))
	w.Send(200, "POST /jobs/j/leases", "", `"answer":"finished"`, `"state":"failed"`)
	task := fmt.Sprint("GET /jobs/j/tasks/", again.Task.Number)
	cause := apitest.Decode[model.TaskRecord](t, s.Admin.Send(200, task, "", "loss is NaN")).Cause
	log := apitest.Decode[api.Log](t, s.Admin.Send(200, task+"/log", "", "the end")).Output
	if len(log) != 16<<10 || len(cause) != 1000 {
		t.Errorf("the log has %d bytes, and the cause %d", len(log), len(cause))
	}
}

func TestALateWorkerNeverSeesPartOfAFile(t *testing.T) {
	t.Parallel()
	const size = 10_000_000
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", apitest.Source(t, 1, size))
	s.Admin.NewJob("j", "d", `"lease": true`)
	late := s.Admin.TakeLease("j", time.Hour)
	s.Admin.Send(200, "POST /jobs/j/cancel", "")
	testbed.Await(t, "the file is deleted", func() bool { return strings.Contains(s.Admin.Send(200, "GET /site", ""), `"used":0`) })

	s.Reload("max_rate: 20kB/s") // so that the second fetch outlasts the test
	s.Admin.Send(200, "POST /jobs/j/retry", "")
	testbed.Await(t, "part of it is on disk again", func() (found bool) {
		_ = filepath.WalkDir(filepath.Dir(filepath.Dir(late.Paths[0])), func(_ string, entry fs.DirEntry, err error) error {
			found = found || err == nil && entry.Type().IsRegular()
			return nil
		})
		return found
	})
	if _, err := os.Stat(late.Paths[0]); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the old path leads to the part (%v)", err)
	}
}

func TestWorkersSeeEachTaskOnceAnEpoch(t *testing.T) {
	t.Parallel()
	const files, epochs = 40, 2
	s := apitest.Serve(t, "budget: 100kB")
	s.Admin.NewDataset("d", apitest.Source(t, files, 8000))
	s.Admin.NewJob("j", "d", fmt.Sprintf(`"lease": true, "epochs": %d`, epochs))
	var seen sync.Map
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			state, err := s.Admin.Work(t.Context(), "j", api.LeaseRequest{}, func(_ context.Context, l api.Lease) api.Report {
				text, err := os.ReadFile(l.Paths[0])
				name := l.Task.Files[0].Path
				if _, twice := seen.Swap(fmt.Sprint(l.Task.Epoch, "/", name), true); twice || string(text) != strings.Repeat(name, 4000) {
					t.Errorf("%s came twice or wrong: %v", name, err)
				}
				return api.Report{Result: api.Succeeded}
			})
			if state != model.JobDone || err != nil {
				t.Errorf("a worker ended with %q, %v", state, err)
			}
		})
	}
	workers.Wait()
	if got := s.Admin.AwaitEnd("j", model.JobDone).Tasks.Done; got != files*epochs {
		t.Errorf("%d tasks are done", got)
	}
}

func TestCancellingAJobStopsItsWorkers(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", apitest.Source(t, 1, 2))
	s.Admin.NewJob("j", "d", `"lease": true`)
	request := api.LeaseRequest{TTL: model.Duration(3 * time.Second)}
	state, err := s.Admin.Work(t.Context(), "j", request, func(ctx context.Context, _ api.Lease) api.Report {
		s.Admin.Send(200, "POST /jobs/j/cancel", "")
		<-ctx.Done()
		if !errors.Is(context.Cause(ctx), api.ErrLeaseLost) {
			t.Errorf("the task was stopped by %v", context.Cause(ctx))
		}
		return api.Report{Result: api.Failed}
	})
	if state != model.JobCancelled || err != nil {
		t.Errorf("the worker ended with %q, %v", state, err)
	}
}

func TestAWorkersReportMayBeOfAnyLength(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", apitest.Source(t, 1, 2))
	s.Admin.NewJob("j", "d", `"lease": true`)
	long := strings.Repeat("x", 20<<20)
	state, err := s.Admin.Work(t.Context(), "j", api.LeaseRequest{}, func(context.Context, api.Lease) api.Report {
		return api.Report{Result: api.Failed, Cause: long, Command: long, Log: long}
	})
	if state != model.JobFailed || err != nil {
		t.Errorf("the worker ended with %q, %v", state, err)
	}
}
