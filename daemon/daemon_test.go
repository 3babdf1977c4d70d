package daemon_test

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/daemon"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestServeStartsClosedToOthers(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	for _, name := range []string{"site", "site/sluice.token"} {
		if info, err := os.Stat(s.Path(name)); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	for path, want := range map[string]int{
		"/healthz": 200, "/metrics": 401, "/api/v1/site": 401, "/api/v1/openapi.json": 401,
	} {
		if reply := apitest.Exchange(t, "GET", s.URL+path, ""); reply.Status != want {
			t.Errorf("%s with no token: got %d, want %d", path, reply.Status, want)
		}
	}
	if second, err := daemon.OpenForRun(t.Context(), sluice.Options{Dir: s.Path("site")}, "127.0.0.1:0"); err == nil {
		t.Errorf("the directory was opened twice (%v)", second.Close())
	}
	s.Admin.Send(200, "GET /site", "")

	// Removing the file is how a token that has leaked is replaced.
	old := s.Admin
	s.Stop()
	if strings.Contains(s.Read("site/sluice.db")+s.Read("site/sluice.db-wal")+s.Log(), old.Token) {
		t.Error("the token is in the journal or the log")
	}
	if err := os.Remove(s.Path("site/sluice.token")); err != nil {
		t.Fatal(err)
	}
	s.Start()
	s.As(old.Token).Send(401, "GET /site", "")
	s.Admin.Send(200, "GET /site", "")
}

func TestTerminateLeavesLeasesInForce(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "drain: 1h")
	s.Admin.NewDataset("d", apitest.Source(t, 1, 10))
	s.Admin.NewJob("j", "d", `"lease": true`)
	held := s.Admin.TakeLease("j", time.Hour)
	s.Signal(syscall.SIGTERM)
	s.AwaitStop()
	s.Start()
	s.Admin.Send(204, "POST /jobs/j/leases/"+held.ID+"/report", `{"result": "succeeded"}`)
	s.Admin.AwaitEnd("j", model.JobDone)
}

func TestTerminateDrains(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "slots: 2")
	s.Admin.NewDataset("d", apitest.Source(t, 5, 10))
	s.Admin.NewJob("j", "d", s.Shell(apitest.UntilOpen))
	testbed.Await(t, "two tasks start", func() bool { return len(strings.Fields(s.Read("started"))) == 2 })
	s.Signal(syscall.SIGTERM)
	testbed.Await(t, "the health check fails", func() bool {
		reply := apitest.Exchange(t, "GET", s.URL+"/healthz", "")
		return reply.Status == 503
	})
	s.Write("open", "")
	s.AwaitStop()
	if started := strings.Fields(s.Read("started")); len(started) != 2 {
		t.Errorf("started %q before the daemon stopped", started)
	}

	s.Start()
	s.Admin.AwaitEnd("j", model.JobDone)
	if started := strings.Fields(s.Read("started")); len(started) != 5 {
		t.Errorf("started %q, want each once", started)
	}
}

func TestDrainingHasALimit(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "drain: 0")
	s.Admin.NewDataset("d", apitest.Source(t, 1, 10))
	s.Admin.NewJob("j", "d", s.Shell(apitest.UntilOpen))
	testbed.Await(t, "the task starts", func() bool { return s.Read("started") != "" })
	s.Signal(syscall.SIGTERM)
	s.AwaitStop()
	s.Write("open", "")
	s.Start()
	s.Admin.AwaitEnd("j", model.JobDone)
}

func TestRetention(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", apitest.Source(t, 1, 10))
	s.Admin.NewJob("old", "d", `"command": ["cat"]`)
	s.Admin.NewJob("held", "d", `"command": ["cat"], "paused": true`)
	s.Admin.AwaitEnd("old", model.JobDone)
	s.Admin.Send(200, "GET /jobs/old/tasks/1/log", "", "0000000000")

	s.Reload("retention: {logs: 1ms}")
	testbed.Await(t, "the log goes", func() bool {
		return !strings.Contains(s.Admin.Send(200, "GET /jobs/old/tasks/1/log", ""), "0000")
	})
	s.Reload("retention: {jobs: 1ms}")
	s.AwaitLog("outlived its retention")
	s.Admin.Send(404, "GET /jobs/old", "")
	s.Admin.Send(200, "GET /jobs/held", "")
}

func TestMetricsAndLogs(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "budget: 1MB\nlog: {json: true}")
	s.Admin.NewDataset("d", apitest.Source(t, 3, 1000))
	s.Admin.NewJob("j", "d", `"command": ["true"]`)
	s.Admin.AwaitEnd("j", model.JobDone)
	text := apitest.Exchange(t, "GET", s.URL+"/metrics", "", "Authorization", "Bearer "+s.Grant(api.Viewer, "prometheus").Token).Body
	apitest.MustContain(t, text, "sluice_budget_bytes 1e+06", `sluice_job_tasks{name="j",state="done"} 3`,
		`sluice_dataset_fetched_bytes_total{dataset="d"} 3000`,
		`sluice_request_duration_seconds_count{operation="submitJob",status="201"} 1`)
	s.AwaitLog(`"msg":"job done","name":"j"`)
	for line := range strings.Lines(s.Log()) {
		if apitest.Decode[struct{ Msg string }](t, line).Msg == "" {
			t.Errorf("%s has no message", line)
		}
	}
}

func TestAFailedListingIsAWarning(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", s.Path("missing")+"/")
	s.AwaitLog(`level=WARN msg="dataset d cannot be listed" alarm=listing cause=`)
}

func TestASignalStopsADaemonThatIsStarting(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", apitest.Source(t, 1, 2))
	s.Admin.NewJob("j", "d", `"lease": true`)
	s.Stop()

	config := configs.Defaults()
	config.Dir = access.Path(s.Path("site"))
	config.Listen = "127.0.0.1:0"
	signals := make(chan os.Signal, 1)
	signals <- syscall.SIGTERM
	var log strings.Builder
	load := func() (configs.Site, error) { return config, nil }
	if err := daemon.Run(t.Context(), daemon.Options{Load: load, Signals: signals, Log: &log}); err != nil {
		t.Errorf("%v\n%s", err, &log)
	}
	if _, found := daemon.Locate(s.Path("site")); found {
		t.Error("the daemon still seems to serve")
	}
	s.Start()
	s.Admin.TakeLease("j", 0)
}
