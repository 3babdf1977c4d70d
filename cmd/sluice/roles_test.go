package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

const allowLoopback = "authors:\n  networks: [127.0.0.1]\n"

func TestEachRoleKeepsToItsOwn(t *testing.T) {
	t.Parallel()
	s := serveSite(t, allowLoopback)
	ann, bob, viewer := s.grant(api.Author, "ann"), s.grant(api.Author, "bob"), s.grant(api.Viewer, "ann")
	var start int64
	for e, err := range bob.Events(t.Context(), client.EventFilter{}) {
		if start = e.ID; err != nil {
			t.Fatal(err)
		}
		break
	}
	source := shelf(t, 2, 2)
	ann.dataset("anns", source)
	ann.job("annj", "anns", `"lease": true`)
	ann.job("other", "anns", `"lease": true`)
	worker := s.as(decoded[api.Token](t, ann.send(201, "POST /tokens", `{"role": "worker", "job": "annj"}`)).Secret)
	worker.lease("annj", 0)

	reads := []string{"GET /datasets/anns", "GET /datasets/anns/files", "GET /jobs/other", "GET /jobs/annj/tasks", "GET /jobs/annj/tasks/1", "GET /jobs/annj/tasks/1/log"}
	for _, route := range reads {
		ann.send(200, route, "")
		viewer.send(200, route, "")
		bob.send(403, route, "")
		worker.send(403, route, "")
	}
	for route, body := range map[string]string{
		"DELETE /datasets/anns": "", "PUT /datasets/anns/limits": "{}", "POST /datasets/anns/files": `{"files": []}`,
		"DELETE /jobs/annj": "", "POST /jobs/annj/pause": "", "POST /jobs/annj/resume": "", "POST /jobs/annj/cancel": "", "POST /jobs/annj/retry": "",
		"POST /jobs/other/leases": "{}", "POST /jobs/other/leases/x/renew": "", "POST /jobs/other/leases/x/report": `{"result": "failed"}`,
		"POST /jobs": `{"name": "x", "datasets": ["anns"], "lease": true}`, "POST /tokens": `{"role": "worker", "job": "annj"}`,
	} {
		for _, stranger := range []*caller{bob, viewer, worker} {
			stranger.send(403, route, body)
		}
	}
	ann.send(403, "POST /tokens", `{"role": "admin", "account": "ann"}`)
	ann.send(403, "POST /jobs", `{"name": "x", "datasets": ["anns"], "command": ["id"]}`, "only an admin may set `command`")
	bob.send(404, "DELETE /tokens/1", "")

	bob.send(201, "POST /datasets", `{"name": "bobs"}`)
	seen := bob.send(200, "GET /site", "") + bob.send(200, "GET /jobs", "") + bob.send(200, "GET /datasets", "") + bob.send(200, "GET /tokens", "")
	for e, err := range bob.Events(t.Context(), client.EventFilter{After: start}) {
		if err != nil {
			t.Fatal(err)
		}
		if seen += e.Job + e.Dataset; e.Dataset == "bobs" {
			break
		}
	}
	if strings.Contains(seen, "ann") {
		t.Errorf("bob sees %s", seen)
	}
	if reply, _ := exchange(t, "GET", s.url+"/metrics", "", "Authorization", "Bearer "+bob.token); reply.status != 403 {
		t.Errorf("an author's request for metrics got %d", reply.status)
	}

	// Revoking a token ends its streams, and the tokens that were made with it.
	id := decoded[api.Page[api.Token]](t, ann.send(200, "GET /tokens", "")).Items[0].ID
	for e, err := range ann.Events(t.Context(), client.EventFilter{}) {
		if err == nil && e.Kind == api.Gap {
			s.run(0, "token", "revoke", fmt.Sprint(id))
			s.admin.send(200, "POST /jobs/annj/pause", "")
		}
	}
	ann.send(401, "GET /me", "")
	worker.send(401, "GET /me", "")
}

func TestANameDoesNotCarryRightsToItsNextHolder(t *testing.T) {
	t.Parallel()
	s := serveSite(t, allowLoopback)
	ann, source := s.grant(api.Author, "ann"), shelf(t, 1, 2)
	ann.dataset("d", source)
	for _, name := range []string{"gone", "kept"} {
		ann.job(name, "d", `"lease": true`)
		ann.send(200, "POST /jobs/"+name+"/cancel", "")
	}
	worker := s.grant(api.Worker, "gone")
	ann.send(204, "DELETE /jobs/gone", "")
	ann.send(204, "DELETE /datasets/d", "")
	s.admin.dataset("d", source)
	s.admin.job("gone", "d", `"lease": true`)
	worker.send(401, "POST /jobs/gone/leases", "")
	ann.send(403, "POST /jobs/kept/retry", "", "is not ann's")
}

func TestTokensExpire(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "")
	brief := s.as(strings.TrimSpace(s.run(0, "token", "create", "viewer", "v", "--lifetime", "1ms").stdout.String()))
	testbed.Await(t, "the token is refused", func() bool { _, err := brief.Caller(t.Context()); return err != nil })
	brief.send(401, "GET /me", "", "expired")
}

func TestAuthorsReachOnlyWhatIsAllowed(t *testing.T) {
	t.Parallel()
	// This server of our own stands for one inside the site's network.
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skipf("there is no second loopback address: %v", err)
	}
	var visits atomic.Int64
	inside := &httptest.Server{Listener: listener, Config: &http.Server{ConnState: func(net.Conn, http.ConnState) { visits.Add(1) }}}
	inside.Start()
	defer inside.Close()
	outside := testbed.Nginx(t, "location = /moved { return 302 "+inside.URL+"/x; }")

	s := serveSite(t, "accounts:\n  ann: {networks: [127.0.0.1]}")
	ann, bob := s.grant(api.Author, "ann"), s.grant(api.Author, "bob")
	for source, says := range map[string]string{outside.URL: "not at a public address", s.dir: "local path", "file://" + s.dir: "local path"} {
		bob.send(403, "POST /datasets", fmt.Sprintf(`{"name": "x", "sources": [%q]}`, source), says)
		bob.send(403, "POST /datasets", fmt.Sprintf(`{"name": "x", "lists": [%q]}`, source), says)
	}
	bob.dataset("named", strings.Replace(outside.URL, "127.0.0.1", "localhost", 1))
	testbed.Await(t, "the name is refused on connecting", func() bool {
		return strings.Contains(bob.send(200, "GET /datasets/named", ""), "not at a public address")
	})

	outside.Write(t, "list", fmt.Appendf(nil, "%smoved\n%s/x\nfile://%s/site.yaml\n", outside.URL, inside.URL, s.dir))
	ann.send(201, "POST /datasets", fmt.Sprintf(`{"name": "d", "lists": ["%slist"]}`, outside.URL))
	ann.job("j", "d", `"lease": true, "keep_going": true`)
	ann.send(200, "POST /jobs/j/leases", `{"wait": "2m"}`, `"answer":"finished"`)
	if failures := ann.send(200, "GET /jobs/j/tasks?state=failed", "", "local"); strings.Count(failures, "not at a public address") != 2 || visits.Load() > 0 {
		t.Errorf("the inside server had %d visits, and the failures are %s", visits.Load(), failures)
	}
}

func TestCredentialsServeOnlyTheirAccounts(t *testing.T) {
	t.Parallel()
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{Password: "hush-hush"})
	server.Write(t, "secret", []byte("x"))
	bare := "ftp://" + server.Address + "/"
	s := serveSite(t, allowLoopback+fmt.Sprintf("  datasets: ['*/*']\ncredentials: [{origin: %q, user: ftp, password: hush-hush, accounts: [ann]}]", bare))
	ann, bob := s.grant(api.Author, "ann"), s.grant(api.Author, "bob")
	ann.dataset("anns", bare)
	ann.job("annj", "anns", `"lease": true`)
	ann.lease("annj", 0)
	s.admin.dataset("sites", "ftp://ftp:hush-hush@"+server.Address+"/")

	bob.send(403, "POST /jobs", `{"name": "x", "datasets": ["anns"], "lease": true}`, "may not use")
	bob.dataset("bobs", bare)
	bob.job("bobj", "bobs", `"lease": true`)
	bob.awaitEnd("bobj", model.JobFailed)
	shown := s.admin.send(200, "GET /datasets/sites", "") + s.admin.send(200, "GET /datasets/sites/files", "") + s.admin.send(200, "GET /site", "")
	if shown += s.daemon.stderr.String(); strings.Contains(shown, "hush") {
		t.Errorf("the password is in %s", shown)
	}
}

func TestAuthorsRunTemplatesUnderAQuota(t *testing.T) {
	t.Parallel()
	s := serveSite(t, allowLoopback+`  quota: 50kB
environment: {GREETING: hello}
outputs: $HERE/out
templates:
  greet:
    shell: echo $GREETING {whom} $DAEMON_SECRET
    stdout: "{/}.txt"
    parameters: {whom: {pattern: ".*"}}
`, "DAEMON_SECRET=hush")
	ann := s.grant(api.Author, "ann")
	ann.send(200, "GET /me", "", `"quota":50000`, `"name":"greet"`)
	s.env = append(s.env, "SLUICE_TOKEN="+ann.token)
	s.run(0, "submit", "--name", "j", shelf(t, 20, 20_000), "--template", "greet", "--param", "whom=$(id); x", "--wait")
	if got := s.read("out/ann/j/19.txt"); got != "hello $(id); x\n" {
		t.Errorf("the task wrote %q", got)
	}
	if site, err := ann.Site(t.Context()); err != nil || site.Peak > 50_000 || site.Budget < 1e6 {
		t.Errorf("the peak was %v of %v; %v", site.Peak, site.Budget, err)
	}
}

func TestABrowsersCookieAloneChangesNothing(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "")
	reply, body := exchange(t, "POST", s.url+"/api/v1/session", "", "Authorization", "Bearer "+s.admin.token)
	set := reply.header.Get("Set-Cookie")
	mustHold(t, set, "HttpOnly", "SameSite=Strict", fmt.Sprint("Max-Age=", 14*24*3600))
	cookie, _, _ := strings.Cut(set, ";")
	_, value, _ := strings.Cut(cookie, "=")
	proof := decoded[api.Session](t, body).Proof
	for _, step := range []struct {
		want    int
		route   string
		headers []string
	}{
		{200, "GET /site", []string{"Cookie", cookie}},
		{401, "POST /datasets", []string{"Cookie", cookie}},
		{401, "POST /datasets", []string{"Cookie", cookie, api.ProofHeader, value}},
		{401, "POST /datasets", []string{"Authorization", "Bearer " + value}},
		{403, "POST /datasets", []string{"Cookie", cookie, api.ProofHeader, proof, "Sec-Fetch-Site", "same-site"}},
		{201, "POST /datasets", []string{"Cookie", cookie, api.ProofHeader, proof, "Sec-Fetch-Site", "same-origin"}},
		{204, "DELETE /session", []string{"Cookie", cookie, api.ProofHeader, proof}},
		{401, "GET /site", []string{"Cookie", cookie}},
	} {
		method, path, _ := strings.Cut(step.route, " ")
		if reply, text := exchange(t, method, s.url+api.Prefix+path, `{"name": "d"}`, step.headers...); reply.status != step.want {
			t.Errorf("%s with %q: got %d %s, want %d", step.route, step.headers, reply.status, text, step.want)
		}
	}
}
