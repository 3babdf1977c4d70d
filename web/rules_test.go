package web_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestAuthorsReachOnlyWhatIsAllowed(t *testing.T) {
	t.Parallel()
	// This server of our own stands for one inside the site's network.
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skipf("there is no second loopback address: %v", err)
	}
	var visits atomic.Int64
	countVisit := func(net.Conn, http.ConnState) { visits.Add(1) }
	inside := &httptest.Server{Listener: listener, Config: &http.Server{ConnState: countVisit}}
	inside.Start()
	defer inside.Close()
	outside := testbed.Nginx(t, "location = /moved { return 302 "+inside.URL+"/x; }")

	s := apitest.Serve(t, "accounts:\n  ann: {networks: [127.0.0.1]}")
	ann, bob := s.Grant(api.Author, "ann"), s.Grant(api.Author, "bob")
	for source, says := range map[string]string{
		outside.URL:       "not at a public address",
		s.Dir:             "local path",
		"file://" + s.Dir: "local path",
	} {
		bob.Send(403, "POST /datasets", fmt.Sprintf(`{"name": "x", "sources": [%q]}`, source), says)
		bob.Send(403, "POST /datasets", fmt.Sprintf(`{"name": "x", "lists": [%q]}`, source), says)
	}
	bob.NewDataset("named", strings.Replace(outside.URL, "127.0.0.1", "localhost", 1))
	testbed.Await(t, "the name is refused on connecting", func() bool {
		return strings.Contains(bob.Send(200, "GET /datasets/named", ""), "not at a public address")
	})

	outside.Write(t, "list", fmt.Appendf(nil, "%smoved\n%s/x\nfile://%s/site.yaml\n", outside.URL, inside.URL, s.Dir))
	ann.Send(201, "POST /datasets", fmt.Sprintf(`{"name": "d", "lists": ["%slist"]}`, outside.URL))
	ann.NewJob("j", "d", `"lease": true, "keep_going": true`)
	ann.Send(200, "POST /jobs/j/leases", `{"wait": "2m"}`, `"answer":"finished"`)
	failures := ann.Send(200, "GET /jobs/j/tasks?state=failed", "", "local")
	if strings.Count(failures, "not at a public address") != 2 || visits.Load() > 0 {
		t.Errorf("the inside server had %d visits, and the failures are %s", visits.Load(), failures)
	}
}

func TestCredentialsServeOnlyTheirAccounts(t *testing.T) {
	t.Parallel()
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{Password: "hush-hush"})
	server.Write(t, "secret", []byte("x"))
	bare := "ftp://" + server.Address + "/"
	s := apitest.Serve(t, apitest.AllowLoopback+"  datasets: ['*/*']\n"+
		fmt.Sprintf("credentials: [{origin: %q, user: ftp, password: hush-hush, accounts: [ann]}]", bare))
	ann, bob := s.Grant(api.Author, "ann"), s.Grant(api.Author, "bob")
	ann.NewDataset("anns", bare)
	ann.NewJob("annj", "anns", `"lease": true`)
	ann.TakeLease("annj", 0)
	s.Admin.NewDataset("sites", "ftp://ftp:hush-hush@"+server.Address+"/")

	bob.Send(403, "POST /jobs", `{"name": "x", "datasets": ["anns"], "lease": true}`, "may not use")
	bob.NewDataset("bobs", bare)
	bob.NewJob("bobj", "bobs", `"lease": true`)
	bob.AwaitEnd("bobj", model.JobFailed)
	shown := s.Admin.Send(200, "GET /datasets/sites", "") + s.Admin.Send(200, "GET /datasets/sites/files", "") +
		s.Admin.Send(200, "GET /site", "")
	shown += s.Log()
	if strings.Contains(shown, "hush") {
		t.Errorf("the password is in %s", shown)
	}
}

func TestAuthorsRunTemplatesUnderAQuota(t *testing.T) {
	t.Setenv("DAEMON_SECRET", "hush")
	s := apitest.Serve(t, apitest.AllowLoopback+`  quota: 50kB
environment: {GREETING: hello}
outputs: $HERE/out
templates:
  greet:
    shell: echo $GREETING {whom} $DAEMON_SECRET
    stdout: "{/}.txt"
    parameters: {whom: {pattern: ".*"}}
`)
	ann := s.Grant(api.Author, "ann")
	ann.Send(200, "GET /me", "", `"quota":50000`, `"name":"greet"`)
	ann.NewDataset("d", apitest.Source(t, 20, 20_000))
	ann.Refused(422, "scratch", "POST /jobs", `{"name": "j", "datasets": ["d"], "lease": true, "scratch": "60kB"}`)
	ann.NewJob("j", "d", `"template": "greet", "parameters": {"whom": "$(id); x"}`)
	ann.AwaitEnd("j", model.JobDone)
	if got := s.Read("out/ann/j/19.txt"); got != "hello $(id); x\n" {
		t.Errorf("the task wrote %q", got)
	}
	if site, err := ann.Site(t.Context()); err != nil || site.Peak > 50_000 || site.Budget < 1e6 {
		t.Errorf("the peak was %v of %v; %v", site.Peak, site.Budget, err)
	}
}
