package web_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// ownUsage returns the only row that an author is shown.
func ownUsage(t *testing.T, author *apitest.Caller) model.Usage {
	t.Helper()
	usage, err := author.Usage(t.Context())
	if err != nil || len(usage) != 1 {
		t.Fatalf("an author's usage is %+v (%v)", usage, err)
	}
	return usage[0]
}

func report(worker *apitest.Caller, job string, lease api.Lease, result api.Result) {
	worker.Send(204, fmt.Sprintf("POST /jobs/%s/leases/%s/report", job, lease.ID), fmt.Sprintf(`{"result": %q}`, result))
}

func TestTotalsOutlastJobsAndRestarts(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, apitest.AllowLoopback)
	ann, bob := s.Grant(api.Author, "ann"), s.Grant(api.Author, "bob")
	ann.NewDataset("d", apitest.Source(t, 3, 1000))
	ann.NewJob("j", "d", `"lease": true`)
	for _, result := range []api.Result{api.Succeeded, api.Failed, api.Succeeded} {
		lease := ann.TakeLease("j", 0)
		if u := ownUsage(t, ann); u.Jobs != 1 || u.Running == 0 || u.Held < 1000 || u.Datasets != 1 || u.Files != 3 {
			t.Errorf("with a lease, the usage is %+v", u)
		}
		report(ann, "j", lease, result)
	}
	ann.AwaitEnd("j", model.JobFailed)
	ann.Send(204, "DELETE /jobs/j", "")
	ann.Send(204, "DELETE /datasets/d", "")
	s.Stop()
	s.Start()

	got := ownUsage(t, s.As(ann.Token))
	want := model.Usage{Account: "ann", TasksDone: 2, TasksFailed: 1, Consumed: 3000, Fetched: 3000}
	want.BusySeconds, want.Limits = got.BusySeconds, got.Limits
	if got != want || got.BusySeconds <= 0 || got.Limits.MaxJobs != 1000 {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if u := ownUsage(t, s.As(bob.Token)); u.Account != "bob" || u.TasksDone != 0 {
		t.Errorf("bob's usage is %+v", u)
	}
	metrics := apitest.Exchange(t, "GET", s.URL+"/metrics", "", "Authorization", "Bearer "+s.Admin.Token).Body
	for _, line := range []string{`tasks_total{account="ann",state="done"} 2`, `fetched_bytes_total{account="ann"} 3000`} {
		if !strings.Contains(metrics, "sluice_account_"+line) {
			t.Errorf("the metrics lack %s", line)
		}
	}
}

func TestASuspendedAccountDoesNothingUntilItIsResumed(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, apitest.AllowLoopback+"outputs: $HERE/out\ntemplates:\n  hold: {shell: '"+apitest.UntilOpen+"'}\n")
	ann := s.Grant(api.Author, "ann")
	ann.NewDataset("d", apitest.Source(t, 2, 2))
	ann.NewJob("held", "d", `"template": "hold", "slots": 1`)
	ann.NewJob("leased", "d", `"lease": true`)
	worker := s.Grant(api.Worker, "leased")
	lease := worker.TakeLease("leased", 0)
	testbed.Await(t, "a task starts", func() bool { return s.Read("out/ann/held/started") != "" })

	ann.Send(403, "POST /accounts/ann/resume", "")
	s.Admin.Send(404, "POST /accounts/anne/suspend", "")
	s.Admin.Send(200, "POST /accounts/ann/suspend", "", `"suspended":true`)
	isHeld := func(j api.Job) bool { return j.Running == 0 && strings.Contains(j.Reason, "suspended") }
	for range 2 {
		s.Admin.AwaitJob("held", "is held", isHeld)
		s.Admin.AwaitJob("leased", "is held", isHeld)
		s.As(ann.Token).Send(403, "GET /jobs", "", "suspended")
		s.As(worker.Token).Send(403, "POST /jobs/leased/leases/"+lease.ID+"/renew", "", "suspended")
		s.AwaitLog(`msg="request refused" method=GET path=/jobs status=403 account=ann`)
		s.Admin.Send(200, "POST /jobs/held/resume", "", "suspended")
		s.Stop()
		s.Start()
	}
	if started := s.Read("out/ann/held/started"); strings.Count(started, "\n") != 1 {
		t.Errorf("these tasks have started: %q", started)
	}
	s.Write("out/ann/held/open", "")
	s.Admin.Send(200, "POST /accounts/ann/resume", "", `"suspended":false`)
	s.As(ann.Token).AwaitEnd("held", model.JobDone)
	s.As(worker.Token).TakeLease("leased", 0)
}

func TestAnAccountKeepsToItsCaps(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, apitest.AllowLoopback+
		"accounts:\n  ann: {max_jobs: 1, max_datasets: 2, max_files: 4, max_list_bytes: 50kB, max_lease: 200ms}\n")
	ann, bob, source := s.Grant(api.Author, "ann"), s.Grant(api.Author, "bob"), apitest.Source(t, 3, 2)
	ann.NewDataset("d", source)
	ann.NewJob("j", "d", `"lease": true`)
	ann.Send(200, "POST /jobs", `{"name": "j", "datasets": ["d"], "lease": true}`)
	ann.Send(409, "POST /jobs", `{"name": "k", "datasets": ["d"], "lease": true}`, "max_jobs")
	ann.TakeLease("j", 0)
	ann.AwaitJob("j", "loses its lease", func(j api.Job) bool { return j.Tasks.Failed == 1 })
	ann.Send(200, "GET /jobs/j/tasks?state=failed", "", "timed out after 200ms")
	ann.Send(200, "POST /jobs/j/cancel", "")
	ann.NewJob("k", "d", `"lease": true`)
	ann.Send(409, "POST /jobs/j/retry", "", "max_jobs")

	ann.NewDataset("more", source)
	if d := awaitListing(t, ann, "more"); !strings.Contains(d.Error, "max_files") {
		t.Errorf("six files gave %+v", d.DatasetStatus)
	}
	ann.Send(409, "POST /datasets", `{"name": "third"}`, "max_datasets")
	ann.Send(204, "DELETE /datasets/more", "")
	ann.Send(201, "POST /datasets", `{"name": "long"}`)
	long := fmt.Sprintf(`{"files": [{"url": "%sx?%s"}]}`, source, strings.Repeat("x", 15_000))
	ann.Send(201, "POST /lists", strings.Repeat("x", 40_000))
	ann.Send(409, "POST /datasets/long/files", long, "max_list_bytes")
	ann.Send(409, "POST /lists", strings.Repeat("y", 20_000), "max_list_bytes")
	if u := ownUsage(t, ann); u.Files != 3 || u.ListBytes < 40_000 || u.ListBytes > 42_000 {
		t.Errorf("after the refusals, the usage is %+v", u)
	}
	bob.Send(201, "POST /datasets", `{"name": "long"}`)
	bob.Send(200, "POST /datasets/long/files", long)
}

func TestUsageGivesEveryLimitAsItWasSet(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "authors: {quota: 1MB, share: 2, slots: 3, max_rate: 4MB/s, max_lease: 5s, "+
		"max_jobs: 6, max_datasets: 7, max_files: 8, max_list_bytes: 9MB}")
	want := model.AccountLimits{
		Quota: 1e6, Share: 2, Slots: 3, MaxRate: 4e6, MaxLease: model.Duration(5 * time.Second),
		MaxJobs: 6, MaxDatasets: 7, MaxFiles: 8, MaxListBytes: 9e6,
	}
	if got := ownUsage(t, s.Grant(api.Author, "ann")).Limits; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAWorkerIsToldThatItsQuotaIsFull(t *testing.T) {
	t.Parallel()
	source := apitest.Source(t, 10, 100_000)
	var urls string
	for i := range 10 {
		urls += fmt.Sprintf("%s%02d\n", source, i)
	}
	for name, isListed := range map[string]bool{"known sizes": false, "unknown sizes": true} {
		t.Run(name, func(t *testing.T) {
			s := apitest.Serve(t, apitest.AllowLoopback+"  quota: 250kB\n  datasets: [shared]\n")
			ann := s.Grant(api.Author, "ann")
			if isListed {
				list := apitest.Decode[api.SentList](t, s.Admin.Send(201, "POST /lists", urls)).List
				s.Admin.Send(201, "POST /datasets", fmt.Sprintf(`{"name": "shared", "lists": [%q]}`, list))
			} else {
				s.Admin.NewDataset("shared", source)
			}
			ann.NewJob("j", "shared", `"lease": true`)
			ann.TakeLease("j", 0)
			ann.TakeLease("j", 0)
			testbed.Await(t, "the worker is told of the quota", func() bool {
				return strings.Contains(ann.Send(200, "POST /jobs/j/leases", `{"wait": 0}`, `"answer":"wait"`), "within its owner's cap")
			})
		})
	}
}

func TestOneAccountsLongTasksDoNotStarveAnother(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	s := apitest.Serve(t, apitest.AllowLoopback+"slots: 2\noutputs: $HERE/out\n"+
		"templates:\n  hold: {shell: '"+apitest.UntilOpen+"'}\n  quick: {command: [cksum]}\n")
	ann, bob, source := s.Grant(api.Author, "ann"), s.Grant(api.Author, "bob"), apitest.Source(t, 3, 2)
	ann.NewDataset("d", source)
	ann.NewJob("j", "d", `"template": "hold"`)
	ann.AwaitJob("j", "has every slot", func(j api.Job) bool { return j.Running == 2 })
	bob.NewDataset("d", source)
	bob.NewJob("j", "d", `"template": "quick"`)
	testbed.Await(t, "bob runs a task", func() bool { return ownUsage(t, bob).TasksDone > 0 })
	s.Write("out/ann/j/open", "")
	bob.AwaitEnd("j", model.JobDone)
	// Her job has no retries, so the task that was stopped has not been counted as a failure.
	ann.AwaitEnd("j", model.JobDone)
	apitest.MustContain(t, s.Log(), "a task is stopped, and will run again")
}
