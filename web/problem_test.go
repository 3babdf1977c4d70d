package web_test

import (
	"bufio"
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestBadRequestsChangeNothing(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "budget: 10MB")
	c := s.Admin
	c.NewDataset("d", apitest.Source(t, 1, 2))
	// A refusal repeats no password, and speaks neither of flags nor of Go.
	unfit := regexp.MustCompile(`hush|--[a-z]|json:|Go (struct|value)`)
	const job = `{"name": "j", "datasets": ["d"], `
	for _, bad := range []struct {
		status             int
		field, route, body string
	}{
		{400, "", "POST /datasets", ``},
		{400, "", "POST /datasets", `{"name": "x", "sources": ["ftp://u:hush@h/"`},
		{422, "", "POST /datasets", `[]`},
		{422, "source", "POST /datasets", `{"name": "x", "source": ["ftp://u:hush@h/"]}`},
		{422, "sources", "POST /datasets", `{"name": "x", "sources": "ftp://u:hush@h/"}`},
		{422, "sources", "POST /datasets", `{"name": "x", "sources": ["ftp://u:hush/@h/"]}`},
		{422, "sources", "POST /datasets", `{"name": "x", "sources": ["gopher://h/"]}`},
		{422, "sources", "POST /datasets", `{"name": "x", "sources": ["data"]}`},
		{422, "lists", "POST /datasets", `{"name": "x", "lists": ["-"]}`},
		{422, "name", "POST /datasets", `{"name": "../x", "sources": ["/x"]}`},
		{422, "upper", "POST /datasets", `{"name": "x", "sources": ["/x"], "upper": "10X"}`},
		{422, "upper", "POST /datasets", `{"name": "x", "sources": ["/x"], "upper": true}`},
		{422, "lower", "PUT /datasets/d/limits", `{"lower": "2MB", "upper": "1MB"}`},
		{422, "upper", "PUT /datasets/d/limits", `{"upper": "1GB"}`},
		{422, "command", "POST /jobs", job + `"slots": 1}`},
		{422, "slots", "POST /jobs", job + `"command": ["true"], "slots": -1}`},
		{422, "slots", "POST /jobs", job + `"command": ["true"], "slots": 1e30}`},
		{422, "timeout", "POST /jobs", job + `"command": ["true"], "timeout": "soon"}`},
		{422, "command", "POST /jobs", job + `"command": ["no-such-program"]}`},
		{422, "workdir", "POST /jobs", job + `"command": ["true"], "workdir": "here"}`},
		{422, "group", "POST /jobs", job + `"command": ["true"], "group": "("}`},
		{422, "template", "POST /jobs", job + `"template": "none"}`},
		{422, "datasets", "POST /jobs", `{"name": "j", "datasets": ["e"], "lease": true}`},
		{422, "role", "POST /tokens", `{"role": "root", "account": "a"}`},
		{422, "account", "POST /tokens", `{"role": "author", "account": "../a"}`},
		{422, "limt", "GET /datasets/d/files?limt=5", ``},
		{404, "", "GET /jobs/j", ``},
		{404, "", "GET /job", ``},
		{405, "", "PUT /jobs", `{}`},
	} {
		detail := c.Refused(bad.status, bad.field, bad.route, bad.body).Detail
		if detail == "" || unfit.MatchString(detail) {
			t.Errorf("%s %s was refused with %q", bad.route, bad.body, detail)
		}
	}
	site, err := c.Site(t.Context())
	if err != nil || len(site.Jobs) > 0 || len(site.Datasets) != 1 || site.Datasets[0].Pinned != (model.Limits{}) {
		t.Errorf("the site is now %+v, %v", site, err)
	}
}

func TestABodyIsJSONHoweverItWasSavedOrSent(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	for i, kind := range []string{
		"", "text/plain;charset=UTF-8", "application/x-www-form-urlencoded; charset=UTF-8", "application/json; charset=utf-8",
	} {
		body := fmt.Sprintf("\ufeff{\r\n\t\"name\": \"d%d\"\r\n}\r\n", i)
		reply := apitest.Exchange(t, "POST", s.URL+api.Prefix+"/datasets", body,
			"Authorization", "Bearer "+s.Admin.Token, "Content-Type", kind)
		if reply.Status != 201 {
			t.Errorf("as %q: got %d %s", kind, reply.Status, reply.Body)
		}
	}
}

func TestARequestThatNeverEndsIsCutOff(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	s := apitest.Serve(t, "")
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST /api/v1/datasets HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: 99\r\n\r\n{", s.Admin.Token)
	line, _ := bufio.NewReader(conn).ReadString('\n')
	apitest.MustContain(t, line, "408")
}

func TestOtherUsersOfHumaKeepItsErrors(t *testing.T) {
	t.Parallel()
	apitest.Serve(t, "")
	if _, isStock := huma.NewError(400, "").(*huma.ErrorModel); !isStock {
		t.Error("huma.NewError has been replaced")
	}
}
