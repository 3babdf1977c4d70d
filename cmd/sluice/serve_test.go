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
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestServeChecksItsConfiguration(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("good.yaml", "budget: 1GB\n")
	u.write("bad.yaml", "budget: 1GB\nslot: 3\n")
	u.run(0, "serve", "--config", "good.yaml", "--check").shows("valid")
	u.run(2, "serve", "--config", "bad.yaml", "--check").says(`bad.yaml: line 2: unknown key "slot"`)
	u.write("empty.yaml", "outputs: /out\ntemplates: {t: {}}\n")
	u.run(2, "serve", "--config", "empty.yaml", "--check").says("either `command` or `shell`")
	u.write("lacking.yaml", "credentials: [{origin: 'https://h', token_file: /no/such}]\n")
	u.run(2, "serve", "--config", "lacking.yaml", "--check").says("token_file: open /no/such")
	u.run(2, "serve", "--config", "missing.yaml").says("missing.yaml")
	u.run(2, "serve", "--listen", ":7450", "--check").says("needs TLS")
	if _, err := os.Stat(u.path(".sluice")); err == nil {
		t.Error("a check made the directory")
	}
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
	apitest.MustContain(t, s.url, "https://")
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

func TestEverythingCarriesOnAfterAKill(t *testing.T) {
	t.Parallel()
	const files, slots, kills = 60, 2, 3
	s := serveSite(t, fmt.Sprintf("budget: 200kB\nslots: %d", slots))
	viewer := s.grant(api.Viewer, "vi")
	s.admin.NewDataset("d", apitest.Source(t, files, 20_000))
	s.admin.NewJob("j", "d", `"shell": "echo {/} $(wc -c < {}) >> ran; sleep 0.02"`)
	s.admin.NewJob("held", "d", `"command": ["true"], "paused": true`)
	s.admin.Send(200, "PUT /datasets/d/limits", `{"upper": "100kB"}`)
	waited := make(chan error, 1)
	go func() { _, err := viewer.Wait(t.Context(), "j"); waited <- err }()
	for kill := range kills {
		viewer.AwaitJob("j", "moves on", func(j api.Job) bool { return j.Tasks.Done > int64(10*(kill+1)) })
		s.kill()
		s.restart()
	}
	if err := <-waited; err != nil {
		t.Errorf("a client that waited throughout got %v", err)
	}
	viewer.Send(200, "GET /jobs/j", "", `"state":"done"`)
	ran := s.read("ran")
	for i := range files {
		apitest.MustContain(t, strings.Join(strings.Fields(ran), " ")+" ", fmt.Sprintf("%02d 20000 ", i))
	}
	// A task's files are deleted only after its commit, so the budget bounds what a kill can repeat.
	if n := strings.Count(ran, "\n"); n > files+kills*200_000/20_000 {
		t.Errorf("%d tasks ran", n)
	}
	viewer.Send(200, "GET /jobs/held", "", `"state":"paused"`)
	viewer.Send(200, "GET /datasets/d", "", `"pinned":{"upper":100000}`)
}

func TestALeaseOutlivesAKill(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "")
	s.admin.NewDataset("d", apitest.Source(t, 2, 4))
	s.admin.NewJob("j", "d", `"lease": true`)
	w := s.grant(api.Worker, "j")
	first := w.TakeLease("j", time.Hour)
	s.kill()
	s.restart()
	w.Close()
	second := w.TakeLease("j", time.Hour)
	if _, err := os.Stat(first.Paths[0]); err != nil || second.Task.Number == first.Task.Number {
		t.Errorf("task %d is leased twice, or its file is gone: %v", first.Task.Number, err)
	}
	for _, l := range []api.Lease{first, second} {
		w.Send(204, "POST /jobs/j/leases/"+l.ID+"/report", `{"result": "succeeded"}`)
	}
	w.AwaitEnd("j", model.JobDone)
	s.kill()
	s.restart()
	w.Send(200, "POST /jobs/j/leases", "", `"answer":"finished"`, `"state":"done"`)
}

// The unit takes the exit code 2 for a fault in the configuration, and restarts after a fatal signal.
func TestACrashDoesNotLookLikeAWrongConfiguration(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	withoutCore := []string{"-c", `ulimit -c 0; exec "$0" serve --listen 127.0.0.1:0`, u.sluice()}
	daemon := u.startProgram("sh", withoutCore, nil)
	daemon.awaitSaying("serving")
	daemon.signal(syscall.SIGSEGV)
	daemon.wait(-1).says("goroutine")
}
