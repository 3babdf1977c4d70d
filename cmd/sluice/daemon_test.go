package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// A served site is a real `sluice serve` in a user's default directory.
type servedSite struct {
	*user
	daemon *process
	url    string
	port   int // which it keeps through restarts
	admin  *caller
}

// serveSite starts a daemon with a configuration, in which $HERE is the user's directory.
func serveSite(t testing.TB, config string, env ...string) *servedSite {
	t.Helper()
	return newUser(t).serve(config, env...)
}

// noDaemonNamed keeps the tests from a daemon of whoever runs them.
var noDaemonNamed = []string{"SLUICE_SERVER=", "SLUICE_TOKEN=", "SLUICE_DIR="}

func (u *user) serve(config string, env ...string) *servedSite {
	u.t.Helper()
	s := &servedSite{user: u}
	s.env = slices.Concat(s.env, noDaemonNamed, env)
	s.configure(config)
	s.restart()
	return s
}

func (s *servedSite) configure(config string) {
	testbed.WriteFile(s.t, s.path("site.yaml"), []byte(strings.ReplaceAll(config, "$HERE", s.dir)), 0o600)
}

// begin starts the daemon, and does not wait for it.
func (s *servedSite) begin() {
	s.t.Helper()
	if s.port == 0 {
		s.port = testbed.FreePort(s.t)
	}
	s.daemon = s.start("serve", "--config", "site.yaml", "--listen", fmt.Sprint("127.0.0.1:", s.port))
}

func (s *servedSite) restart() {
	s.t.Helper()
	s.begin()
	s.daemon.awaitSaying("serving")
	s.url = strings.TrimSpace(s.read(".sluice/sluice.url"))
	s.admin = s.as(strings.TrimSpace(s.read(".sluice/sluice.token")))
}

func (s *servedSite) kill() {
	s.daemon.signal(syscall.SIGKILL)
	s.daemon.wait(-1)
}

// shows checks that standard output holds each phrase.
func (p *process) shows(phrases ...string) *process {
	p.t.Helper()
	mustHold(p.t, p.stdout.String(), phrases...)
	return p
}

func mustHold(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

// A caller uses the API with one token, through the client or by hand.
type caller struct {
	*client.Client
	t     testing.TB
	token string
}

func (s *servedSite) as(token string) *caller {
	s.t.Helper()
	c, err := client.New(client.Options{URL: s.url, Token: token, CertificatePEM: s.read(".sluice/sluice.crt")})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(c.Close)
	return &caller{c, s.t, token}
}

// grant makes a token for an account or, for a worker, a job.
func (s *servedSite) grant(role api.Role, name string) *caller {
	s.t.Helper()
	return s.as(strings.TrimSpace(s.run(0, "token", "create", string(role), name).stdout.String()))
}

// send makes a request such as "POST /jobs", checks its status, and returns its body.
func (c *caller) send(wantStatus int, route, body string, phrases ...string) string {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	reply, text := exchange(c.t, method, c.URL()+api.Prefix+path, body, "Authorization", "Bearer "+c.token)
	if reply.status != wantStatus {
		c.t.Fatalf("%s %.200s: got %d %s, want %d", route, body, reply.status, text, wantStatus)
	}
	if kind := reply.header.Get("Content-Type"); wantStatus >= 400 && kind != "application/problem+json" {
		c.t.Errorf("%s: a refusal came as %q", route, kind)
	}
	mustHold(c.t, text, phrases...)
	return text
}

type replyHead struct {
	status int
	header http.Header
}

// exchange sends a body as curl -d does, with pairs of a header's name and value.
func exchange(t testing.TB, method, url, body string, headers ...string) (replyHead, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return replyHead{reply.StatusCode, reply.Header}, string(text)
}

func decoded[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func (c *caller) dataset(name, source string) {
	c.t.Helper()
	c.send(201, "POST /datasets", fmt.Sprintf(`{"name": %q, "sources": [%q]}`, name, source))
}

// job submits a job on one dataset. More is the rest of its JSON.
func (c *caller) job(name, dataset, more string) {
	c.t.Helper()
	c.send(201, "POST /jobs", fmt.Sprintf(`{"name": %q, "datasets": [%q], %s}`, name, dataset, more))
}

func (c *caller) awaitJob(name, what string, holds func(api.Job) bool) (job api.Job) {
	c.t.Helper()
	testbed.Await(c.t, name+" "+what, func() bool {
		var err error
		if job, err = c.Job(c.t.Context(), name); err != nil {
			c.t.Fatal(err)
		}
		if job.State.Ended() && !holds(job) {
			c.t.Fatalf("job %s ended as %s (%s) before it %s", name, job.State, job.Reason, what)
		}
		return holds(job)
	})
	return job
}

func (c *caller) awaitEnd(name string, want model.JobState) api.Job {
	c.t.Helper()
	job := c.awaitJob(name, "ends", func(j api.Job) bool { return j.State.Ended() })
	if job.State != want {
		c.t.Fatalf("job %s is %s (%s), want %s", name, job.State, job.Reason, want)
	}
	return job
}

func (c *caller) lease(job string, ttl time.Duration) api.Lease {
	c.t.Helper()
	reply, err := c.Lease(c.t.Context(), job, api.LeaseRequest{TTL: model.Duration(ttl), Wait: new(model.Duration(2 * time.Minute))})
	if err != nil || reply.Answer != api.Leased {
		c.t.Fatalf("got %+v, %v; want a lease", reply, err)
	}
	return *reply.Lease
}

// shelf serves files 00, 01 and so on from nginx. Each holds its name, repeated to the size.
func shelf(t testing.TB, files, size int, directives ...string) string {
	t.Helper()
	server := testbed.Nginx(t, directives...)
	for i := range files {
		name := fmt.Sprintf("%02d", i)
		server.Write(t, name, []byte(strings.Repeat(name, size/2)))
	}
	return server.URL
}
