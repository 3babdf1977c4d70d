package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestTotalsAndAlarmsSurviveRestarts(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", apitest.Source(t, 4, 1000))
	const script = `case {/} in 01) exit 3;; 03) until [ -e open ]; do sleep 0.02; done;; esac; touch {}.note`
	s.Admin.NewJob("j", "d", `"slots": 2, `+s.Shell(script))
	s.Admin.AwaitJob("j", "has only one task left", func(j api.Job) bool { return j.Tasks.Done == 2 && j.Tasks.Failed == 1 })
	before := awaitVerdict(t, s, model.NeedsAttention)

	s.Stop()
	s.Start()
	during := awaitVerdict(t, s, model.NeedsAttention)
	if job := during.Jobs[0]; job.Consumed != 3000 || job.BusySeconds <= 0 {
		t.Errorf("after a restart in the middle, the job has %+v", job)
	}
	if was, is := before.Health.Alarms[0].Since, during.Health.Alarms[0].Since; is.After(was) || !is.After(before.Jobs[0].Started) {
		t.Errorf("a task failed at %v, and after a restart its alarm says %v", was, is)
	}

	s.Write("open", "")
	ended := s.Admin.AwaitEnd("j", model.JobFailed)
	fetched := awaitVerdict(t, s, model.NeedsAttention).Datasets[0].Fetched
	s.Stop()
	s.Start()
	after := awaitVerdict(t, s, model.NeedsAttention)
	job := after.Jobs[0]
	if job.Consumed != 4000 || job.Kept != ended.Kept || job.Kept == 0 || job.BusySeconds < 0.99*ended.BusySeconds {
		t.Errorf("the job ended with %+v, and has %+v after a restart", ended.JobStatus, job)
	}
	if got := after.Datasets[0].Fetched; got != fetched || got < 4000 {
		t.Errorf("%d bytes were fetched, and %d after a restart", fetched, got)
	}
}

func TestARemovedDatasetLeavesItsNamesToItsJobsAndNoHistory(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	source := apitest.Source(t, 2, 10)
	s.Admin.NewDataset("d", source)
	s.Admin.NewJob("j", "d", s.Shell(apitest.UntilOpen+"; exit 1"))
	measured := func() bool { return strings.Contains(s.Admin.Send(http.StatusOK, "GET /series", ""), `"subject":"d"`) }
	testbed.Await(t, "the dataset is measured", measured)
	s.Write("open", "")
	s.Admin.AwaitEnd("j", model.JobFailed)

	s.Admin.Send(http.StatusNoContent, "DELETE /datasets/d", "")
	s.Admin.NewDataset("d", source)
	if measured() {
		t.Error("a new dataset has the history of the one that had its name")
	}
	s.Admin.Send(http.StatusOK, "GET /jobs/j/tasks?state=failed", "", `"path":"00"`, `"path":"01"`)
	s.Admin.Send(http.StatusConflict, "POST /jobs/j/retry", "", "has been removed")
}
