package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// untilOpen is a script that notes its start, and runs until the file "open" exists.
const untilOpen = `echo {/} >> started; until [ -e open ]; do sleep 0.02; done`

func TestServeChecksItsConfiguration(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("good.yaml", "budget: 1GB\n")
	u.write("bad.yaml", "budget: 1GB\nslot: 3\n")
	u.run(0, "serve", "--config", "good.yaml", "--check").shows("valid")
	u.run(2, "serve", "--config", "bad.yaml", "--check").says(`bad.yaml: line 2: unknown key "slot"`)
	u.run(2, "serve", "--config", "missing.yaml").says("missing.yaml")
	u.run(2, "serve", "--listen", ":7450", "--check").says("needs TLS")
	if _, err := os.Stat(u.path(".sluice")); err == nil {
		t.Error("a check made the directory")
	}
}

func TestServeStartsClosedToOthers(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "")
	for _, name := range []string{".sluice", ".sluice/sluice.token"} {
		if info, err := os.Stat(s.path(name)); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	for path, want := range map[string]int{"/healthz": 200, "/metrics": 401, "/api/v1/site": 401, "/api/v1/openapi.json": 401} {
		if reply, _ := exchange(t, "GET", s.url+path, ""); reply.status != want {
			t.Errorf("%s with no token: got %d, want %d", path, reply.status, want)
		}
	}
	s.run(2, "serve", "--listen", "127.0.0.1:0").says("in use by another sluice")
	s.admin.send(200, "GET /site", "")
	if kept := s.read(".sluice/sluice.db") + s.read(".sluice/sluice.db-wal") + s.daemon.stderr.String(); strings.Contains(kept, s.admin.token) {
		t.Error("the token is in the journal or the log")
	}

	// Removing the file is how a token that has leaked is replaced.
	old := s.admin
	s.kill()
	if err := os.Remove(s.path(".sluice/sluice.token")); err != nil {
		t.Fatal(err)
	}
	s.restart()
	s.as(old.token).send(401, "GET /site", "")
	s.admin.send(200, "GET /site", "")
}

func TestSystemdIsToldOfReadinessAndOfTheDrain(t *testing.T) {
	t.Parallel()
	address := filepath.Join(testbed.PublicDir(t), "notify") // a socket's path must be short
	systemd, err := net.ListenPacket("unixgram", address)
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	s := serveSite(t, "drain: 4m", "NOTIFY_SOCKET="+address)
	s.daemon.signal(syscall.SIGTERM)
	s.daemon.wait(0)
	_ = systemd.SetReadDeadline(time.Now().Add(time.Minute))
	for _, want := range []string{"READY=1", "STOPPING=1\nEXTEND_TIMEOUT_USEC=300000000"} {
		message := make([]byte, 100)
		if n, _, err := systemd.ReadFrom(message); err != nil || string(message[:n]) != want {
			t.Fatalf("got %q, %v; want %q", message[:n], err, want)
		}
	}
}

func TestServeOverTLS(t *testing.T) {
	t.Parallel()
	identity := testbed.NewCA(t).Issue(t, "daemon")
	s := serveSite(t, fmt.Sprintf("tls: {cert_file: %s, key_file: %s}", identity.CertFile, identity.KeyFile))
	mustHold(t, s.url, "https://")
	s.run(0, "status").shows("Disk:")
	s.run(1, "status", "--server", s.url, "--token-file", ".sluice/sluice.token").says("certificate")

	renewed := testbed.NewCA(t).Issue(t, "daemon")
	s.configure(fmt.Sprintf("tls: {cert_file: %s, key_file: %s}", renewed.CertFile, renewed.KeyFile))
	s.daemon.signal(syscall.SIGHUP)
	s.daemon.awaitSaying("reloaded")
	s.run(0, "status")
	if _, err := s.admin.Site(t.Context()); err == nil {
		t.Error("the old certificate is still shown")
	}
}

func TestHangUpAppliesNewSettings(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "budget: 10MB\nslots: 1")
	s.admin.dataset("d", shelf(t, 4, 10))
	s.admin.job("j", "d", fmt.Sprintf(`"shell": %q`, untilOpen))
	s.admin.awaitJob("j", "runs one task", func(j api.Job) bool { return j.Running == 1 && j.Ready > 0 })
	s.run(0, "status").shows("slot")

	s.configure("budget: lots")
	s.daemon.signal(syscall.SIGHUP)
	s.daemon.awaitSaying("the old one stays in force")
	s.admin.send(200, "GET /site", "", `"budget":10000000`)

	s.configure("budget: 20MB\nslots: 3\nstall: 1m")
	s.daemon.signal(syscall.SIGHUP)
	s.admin.awaitJob("j", "runs three tasks", func(j api.Job) bool { return j.Running == 3 })
	s.admin.send(200, "GET /site", "", `"budget":20000000`)
	s.daemon.awaitSaying("only at a restart\" keys=[stall]")
}

func TestHangUpLiftsARateCap(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "max_rate: 20kB/s")
	s.admin.dataset("d", shelf(t, 2, 10_000_000)) // which would take a quarter of an hour
	s.admin.job("j", "d", `"command": ["true"]`)
	testbed.Await(t, "bytes trickle in", func() bool {
		d, err := s.admin.Dataset(t.Context(), "d")
		return err == nil && d.Fetched > 30_000
	})
	s.admin.send(200, "GET /jobs/j", "", `"done":0`)
	s.configure("")
	s.daemon.signal(syscall.SIGHUP)
	s.admin.awaitEnd("j", model.JobDone)
}

func TestTerminateLeavesLeasesInForce(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "drain: 1h")
	s.admin.dataset("d", shelf(t, 1, 10))
	s.admin.job("j", "d", `"lease": true`)
	held := s.admin.lease("j", time.Hour)
	s.daemon.signal(syscall.SIGTERM)
	s.daemon.wait(0)
	s.restart()
	s.admin.send(204, "POST /jobs/j/leases/"+held.ID+"/report", `{"result": "succeeded"}`)
	s.admin.awaitEnd("j", model.JobDone)
}

func TestTerminateDrains(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "slots: 2")
	s.admin.dataset("d", shelf(t, 5, 10))
	s.admin.job("j", "d", fmt.Sprintf(`"shell": %q`, untilOpen))
	testbed.Await(t, "two tasks start", func() bool { return len(strings.Fields(s.read("started"))) == 2 })
	s.daemon.signal(syscall.SIGTERM)
	testbed.Await(t, "the health check fails", func() bool {
		reply, _ := exchange(t, "GET", s.url+"/healthz", "")
		return reply.status == 503
	})
	s.write("open", "")
	s.daemon.wait(0)
	s.run(0, "status", "j").shows("2/5 done")

	s.restart()
	s.admin.awaitEnd("j", model.JobDone)
	if started := strings.Fields(s.read("started")); len(started) != 5 {
		t.Errorf("started %q, want each once", started)
	}
}

func TestDrainingHasALimit(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "drain: 0")
	s.admin.dataset("d", shelf(t, 1, 10))
	s.admin.job("j", "d", fmt.Sprintf(`"shell": %q`, untilOpen))
	testbed.Await(t, "the task starts", func() bool { return s.read("started") != "" })
	s.daemon.signal(syscall.SIGTERM)
	s.daemon.wait(0)
	s.write("open", "")
	s.restart()
	s.admin.awaitEnd("j", model.JobDone)
}

func TestEverythingCarriesOnAfterAKill(t *testing.T) {
	t.Parallel()
	const files, slots, kills = 60, 2, 3
	s := serveSite(t, fmt.Sprintf("budget: 200kB\nslots: %d", slots))
	viewer := s.grant(api.Viewer, "vi")
	s.admin.dataset("d", shelf(t, files, 20_000))
	s.admin.job("j", "d", `"shell": "echo {/} $(wc -c < {}) >> ran; sleep 0.02"`)
	s.admin.job("held", "d", `"command": ["true"], "paused": true`)
	s.admin.send(200, "PUT /datasets/d/limits", `{"upper": "100kB"}`)
	waited := make(chan error, 1)
	go func() { _, err := viewer.Wait(t.Context(), "j"); waited <- err }()
	for kill := range kills {
		viewer.awaitJob("j", "moves on", func(j api.Job) bool { return j.Tasks.Done > int64(10*(kill+1)) })
		s.kill()
		s.restart()
	}
	if err := <-waited; err != nil {
		t.Errorf("a client that waited throughout got %v", err)
	}
	viewer.send(200, "GET /jobs/j", "", `"state":"done"`)
	ran := s.read("ran")
	for i := range files {
		mustHold(t, strings.Join(strings.Fields(ran), " ")+" ", fmt.Sprintf("%02d 20000 ", i))
	}
	// A task's files are deleted only after its commit, so the budget bounds what a kill can repeat.
	if n := strings.Count(ran, "\n"); n > files+kills*200_000/20_000 {
		t.Errorf("%d tasks ran", n)
	}
	viewer.send(200, "GET /jobs/held", "", `"state":"paused"`)
	viewer.send(200, "GET /datasets/d", "", `"pinned":{"upper":100000}`)
}

func TestRetention(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "")
	s.admin.dataset("d", shelf(t, 1, 10))
	s.admin.job("old", "d", `"command": ["cat"]`)
	s.admin.job("held", "d", `"command": ["cat"], "paused": true`)
	s.admin.awaitEnd("old", model.JobDone)
	s.admin.send(200, "GET /jobs/old/tasks/1/log", "", "0000000000")

	s.configure("retention: {logs: 1ms}")
	s.daemon.signal(syscall.SIGHUP)
	testbed.Await(t, "the log goes", func() bool { return !strings.Contains(s.admin.send(200, "GET /jobs/old/tasks/1/log", ""), "0000") })
	s.configure("retention: {jobs: 1ms}")
	s.daemon.signal(syscall.SIGHUP)
	s.daemon.awaitSaying("outlived its retention")
	s.admin.send(404, "GET /jobs/old", "")
	s.admin.send(200, "GET /jobs/held", "")
}

func TestMetricsAndLogs(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "budget: 1MB\nlog: {json: true}")
	s.admin.dataset("d", shelf(t, 3, 1000))
	s.admin.job("j", "d", `"command": ["true"]`)
	s.admin.awaitEnd("j", model.JobDone)
	_, text := exchange(t, "GET", s.url+"/metrics", "", "Authorization", "Bearer "+s.grant(api.Viewer, "prometheus").token)
	mustHold(t, text, "sluice_budget_bytes 1e+06", `sluice_job_tasks{name="j",state="done"} 3`, `sluice_dataset_fetched_bytes_total{dataset="d"} 3000`,
		`sluice_request_duration_seconds_count{operation="submitJob",status="201"} 1`)
	s.daemon.awaitSaying(`"msg":"job done","name":"j"`)
	for line := range strings.Lines(s.daemon.stderr.String()) {
		if decoded[struct{ Msg string }](t, line).Msg == "" {
			t.Errorf("%s has no message", line)
		}
	}
}
