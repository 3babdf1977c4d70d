package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func TestEachRoleKeepsToItsOwn(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, apitest.AllowLoopback)
	ann, bob, viewer := s.Grant(api.Author, "ann"), s.Grant(api.Author, "bob"), s.Grant(api.Viewer, "ann")
	var start int64
	for e, err := range bob.Events(t.Context(), client.EventFilter{}) {
		if err != nil {
			t.Fatal(err)
		}
		start = e.ID
		break
	}
	source := apitest.Source(t, 2, 2)
	ann.NewDataset("anns", source)
	ann.NewJob("annj", "anns", `"lease": true`)
	ann.NewJob("other", "anns", `"lease": true`)
	worker := s.As(apitest.Decode[api.Token](t, ann.Send(201, "POST /tokens", `{"role": "worker", "job": "annj"}`)).Secret)
	worker.TakeLease("annj", 0)

	reads := []string{
		"GET /datasets/anns", "GET /datasets/anns/files", "GET /jobs/other",
		"GET /jobs/annj/tasks", "GET /jobs/annj/tasks/1", "GET /jobs/annj/tasks/1/log",
	}
	for _, route := range reads {
		ann.Send(200, route, "")
		viewer.Send(200, route, "")
		bob.Send(404, route, "")
		worker.Send(403, route, "")
	}
	for route, body := range map[string]string{
		"DELETE /datasets/anns":            "",
		"PUT /datasets/anns/limits":        "{}",
		"PATCH /datasets/anns/limits":      "{}",
		"POST /datasets/anns/files":        `{"files": []}`,
		"DELETE /jobs/annj":                "",
		"POST /jobs/annj/pause":            "",
		"POST /jobs/annj/resume":           "",
		"POST /jobs/annj/cancel":           "",
		"POST /jobs/annj/retry":            "",
		"POST /jobs/other/leases":          "{}",
		"POST /jobs/other/leases/x/renew":  "",
		"POST /jobs/other/leases/x/report": `{"result": "failed"}`,
		"POST /tokens":                     `{"role": "worker", "job": "annj"}`,
	} {
		bob.Send(404, route, body)
		viewer.Send(403, route, body)
		worker.Send(403, route, body)
	}
	bob.Send(422, "POST /jobs", `{"name": "x", "datasets": ["ann:anns"], "lease": true}`, "there is no dataset")
	ann.Send(403, "POST /tokens", `{"role": "admin", "account": "ann"}`)
	ann.Refused(403, "command", "POST /jobs", `{"name": "x", "datasets": ["anns"], "command": ["id"]}`)
	bob.Send(404, "DELETE /tokens/1", "")

	bob.Send(201, "POST /datasets", `{"name": "bobs"}`)
	var seen string
	for _, route := range []string{"GET /site", "GET /jobs", "GET /datasets", "GET /tokens"} {
		seen += bob.Send(200, route, "")
	}
	for e, err := range bob.Events(t.Context(), client.EventFilter{After: start}) {
		if err != nil {
			t.Fatal(err)
		}
		seen += e.Job + e.Dataset
		if e.Dataset == "bobs" {
			break
		}
	}
	if strings.Contains(seen, "ann") {
		t.Errorf("bob sees %s", seen)
	}
	if reply := apitest.Exchange(t, "GET", s.URL+"/metrics", "", "Authorization", "Bearer "+bob.Token); reply.Status != 403 {
		t.Errorf("an author's request for metrics got %d", reply.Status)
	}

	// Revoking a token ends its streams, and the tokens that were made with it.
	id := apitest.Decode[api.Page[api.Token]](t, ann.Send(200, "GET /tokens", "")).Items[0].ID
	for e, err := range ann.Events(t.Context(), client.EventFilter{}) {
		if err == nil && e.Kind == api.Gap {
			s.Admin.Send(204, fmt.Sprint("DELETE /tokens/", id), "")
			s.Admin.Send(200, "POST /jobs/annj/pause", "")
		}
	}
	ann.Send(401, "GET /me", "")
	worker.Send(401, "GET /me", "")
}

func TestANameDoesNotCarryRightsToItsNextHolder(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, apitest.AllowLoopback)
	ann, source := s.Grant(api.Author, "ann"), apitest.Source(t, 1, 2)
	ann.NewDataset("d", source)
	for _, name := range []string{"gone", "kept"} {
		ann.NewJob(name, "d", `"lease": true`)
		ann.Send(200, "POST /jobs/"+name+"/cancel", "")
	}
	worker := s.Grant(api.Worker, "gone")
	ann.Send(204, "DELETE /jobs/gone", "")
	ann.Send(204, "DELETE /datasets/d", "")
	s.Admin.NewDataset("d", source)
	s.Admin.NewJob("gone", "d", `"lease": true`)
	worker.Send(401, "POST /jobs/gone/leases", "")
	ann.Refused(422, "datasets", "POST /jobs/kept/retry", "")
}

func TestTokensExpire(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	made := s.Admin.Send(201, "POST /tokens", `{"role": "viewer", "account": "v", "lifetime": "1ms"}`)
	brief := s.As(apitest.Decode[api.Token](t, made).Secret)
	testbed.Await(t, "the token is refused", func() bool { _, err := brief.Caller(t.Context()); return err != nil })
	brief.Send(401, "GET /me", "", "expired")
}

func TestABrowsersCookieAloneChangesNothing(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	reply := apitest.Exchange(t, "POST", s.URL+"/api/v1/session", "", "Authorization", "Bearer "+s.Admin.Token)
	set := reply.Header.Get("Set-Cookie")
	apitest.MustContain(t, set, "HttpOnly", "SameSite=Strict", fmt.Sprint("Max-Age=", 14*24*3600))
	cookie, _, _ := strings.Cut(set, ";")
	_, value, _ := strings.Cut(cookie, "=")
	proof := apitest.Decode[api.Session](t, reply.Body).Proof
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
		{403, "DELETE /session", []string{"Cookie", cookie, "Sec-Fetch-Site", "same-site"}},
		{204, "DELETE /session", []string{"Cookie", cookie, "Sec-Fetch-Site", "same-origin"}},
		{401, "GET /site", []string{"Cookie", cookie}},
	} {
		method, path, _ := strings.Cut(step.route, " ")
		reply := apitest.Exchange(t, method, s.URL+api.Prefix+path, `{"name": "d"}`, step.headers...)
		if reply.Status != step.want {
			t.Errorf("%s with %q: got %d %s, want %d", step.route, step.headers, reply.Status, reply.Body, step.want)
		}
	}
}

func TestMeasurementsAreServedToThoseWhoMaySeeThem(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, apitest.AllowLoopback)
	ann, bob := s.Grant(api.Author, "ann"), s.Grant(api.Author, "bob")
	s.Admin.NewDataset("d", apitest.Source(t, 99, 1000))
	s.Admin.NewJob("j", "d", s.Shell("sleep 0.5; : {}")+`, "slots": 1`)
	s.Admin.AwaitJob("j", "has a forecast", func(j api.Job) bool { return j.TimeLeft != nil && j.TimeLeft.Expected > 0 })
	ann.NewDataset("anns", apitest.Source(t, 1, 2))
	ann.NewJob("annj", "anns", `"lease": true`)
	const stock = "GET /history?scope=dataset&subject=anns&owner=ann&metric=stock&forecast=true"
	testbed.Await(t, "stock is measured and limits move", func() bool {
		return strings.Contains(ann.Send(200, "GET /series", ""), `"subject":"anns"`) &&
			strings.Contains(s.Admin.Send(200, "GET /datasets/d/limit-changes", ""), `"reason"`)
	})
	ann.Send(200, stock, "", `"unit":"bytes"`)
	ann.Send(422, stock+"&span=soon", "", "span")
	bob.Send(403, stock, "")
	bob.Send(404, "GET /datasets/d/limit-changes", "")
	if series := bob.Send(200, "GET /series", "", `"scope":"site"`); strings.Contains(series, "subject") {
		t.Errorf("bob sees %s", series)
	}
	bob.Send(200, "GET /tuner", "", `"method":"ga"`)
	s.Admin.Send(404, "GET /jobs/j/pipeline", "", "no pipeline")
}

func TestRefusalsAreLoggedWithTheClientsAddress(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	viewer := s.Grant(api.Viewer, "vi")
	s.As("sluice_mistaken").Send(401, "GET /site", "")
	viewer.Send(403, "GET /tokens", "")
	s.AwaitLog("status=403")
	for _, want := range []string{
		`level=WARN msg="request refused" method=GET path=/site status=401 account="" token=0 client=127.0.0.1:`,
		`level=WARN msg="request refused" method=GET path=/tokens status=403 account=vi token=2 client=127.0.0.1:`,
	} {
		apitest.MustContain(t, s.Log(), want)
	}
	if strings.Contains(s.Log(), "sluice_") {
		t.Errorf("a token is in the log:\n%s", s.Log())
	}
}

func TestAMistypedAccountIsNotCreated(t *testing.T) {
	t.Parallel()
	c := apitest.Serve(t, "accounts: {imaging: {quota: 1MB}}").Admin
	c.Refused(422, "account", "POST /tokens", `{"role": "author", "account": "imagnig"}`)
	c.Send(201, "POST /tokens", `{"role": "author", "account": "genomics"}`)
	c.Refused(422, "account", "POST /tokens", `{"role": "author", "account": "genomcs"}`)
	c.Send(201, "POST /tokens", `{"role": "author", "account": "genomcs", "new_account": true}`)
	c.Send(201, "POST /tokens", `{"role": "author", "account": "genomcs"}`)
}
