package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func TestTheLifeOfAJobOverREST(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "budget: 10MB")
	c := s.admin
	dataset := fmt.Sprintf(`{"name": "h1", "sources": [%q], "lower": "1MB", "upper": 4000000}`, shelf(t, 5, 10))
	c.send(201, "POST /datasets", dataset)
	c.send(200, "POST /datasets", dataset, `"pinned":{"lower":1000000,"upper":4000000}`)
	c.send(409, "POST /datasets", `{"name": "h1", "sources": ["/elsewhere"]}`, "a different dataset")
	c.send(200, "PUT /datasets/h1/limits", `{}`, `"pinned":{}`)

	job := `{"name": "scan", "datasets": ["h1"], "shell": "echo looking at {/}; [ {/} != 03 -o -e mended ]", "timeout": 60, "paused": true}`
	c.send(201, "POST /jobs", job, `"state":"paused"`)
	c.send(200, "POST /jobs", job)
	c.send(409, "DELETE /datasets/h1", "", "scan")
	c.send(409, "DELETE /jobs/scan", "", "cancel it first")
	c.send(200, "POST /jobs/scan/resume", "")
	if got := c.awaitEnd("scan", model.JobFailed).Tasks; got != (model.TaskCounts{Total: 5, Done: 4, Failed: 1}) {
		t.Errorf("tasks = %+v", got)
	}
	c.send(200, "GET /jobs/scan/tasks?state=failed", "", `"number":4`, "exit status 1")
	c.send(200, "GET /jobs/scan/tasks/4/log", "", "looking at 03")
	c.send(404, "GET /jobs/scan/tasks/6/log", "")

	for _, list := range []string{"/jobs/scan/tasks", "/datasets/h1/files"} {
		var sizes []int
		for after := int64(0); len(sizes) == 0 || after > 0; {
			page := decoded[api.Page[struct{}]](t, c.send(200, fmt.Sprintf("GET %s?limit=2&after=%d", list, after), ""))
			sizes, after = append(sizes, len(page.Items)), page.Next
		}
		if !slices.Equal(sizes, []int{2, 2, 1}) {
			t.Errorf("%s came in pages of %v", list, sizes)
		}
	}

	s.write("mended", "")
	c.send(200, "POST /jobs/scan/retry", "")
	c.awaitEnd("scan", model.JobDone)
	c.send(204, "DELETE /jobs/scan", "")
	c.send(204, "DELETE /datasets/h1", "")
	c.send(200, "GET /site", "", `"datasets":[]`, `"jobs":[]`, `"used":0`)
}

func TestAppendedFilesReachAJob(t *testing.T) {
	t.Parallel()
	s, source := serveSite(t, ""), shelf(t, 3, 2)
	c := s.admin
	c.send(201, "POST /datasets", `{"name": "d", "follow": true}`)
	c.job("j", "d", `"command": ["cat"], "stdout": "out/{path}"`)
	files := fmt.Sprintf(`{"files": [{"url": "%s00", "path": "a/b"}, {"url": "%[1]s01", "size": 2, "digest": "md5:%s"}]}`, source, strings.Repeat("0", 32))
	c.send(200, "POST /datasets/d/files", files, `"files":2`)
	c.send(200, "POST /datasets/d/files", files, `"files":2`)
	c.send(422, "POST /datasets/d/files", fmt.Sprintf(`{"files": [{"url": "%s02"}, {"url": "%[1]s03", "digest": "md5:0"}]}`, source), "files[1]")
	c.send(200, "GET /datasets/d", "", `"files":2`)
	c.awaitJob("j", "takes both", func(j api.Job) bool { return j.Tasks == model.TaskCounts{Total: 2, Done: 1, Failed: 1} })
	c.send(200, "GET /jobs/j/tasks/2", "", "md5")
	if got := s.read("out/a/b"); got != "00" {
		t.Errorf("out/a/b holds %q", got)
	}
	s.run(0, "dataset", "append", "d", source+"02")
	c.awaitJob("j", "takes the third", func(j api.Job) bool { return j.Tasks.Done == 2 })
	c.send(200, "POST /jobs/j/cancel", "", `"state":"cancelled"`)
	c.send(200, "POST /jobs/j/cancel", "", `"state":"cancelled"`)
}

func TestJobsShareADataset(t *testing.T) {
	t.Parallel()
	const files, size = 30, 40_960
	s := serveSite(t, "budget: 300kB\nslots: 2")
	c := s.admin
	c.dataset("d", shelf(t, files, size))
	c.job("a", "d", `"command": ["true"], "paused": true`)
	c.job("stuck", "d", `"lease": true`)
	c.lease("stuck", 0)
	c.job("b", "d", `"command": ["true"]`)
	c.awaitEnd("b", model.JobDone) // although neither of the others moves
	c.send(200, "POST /jobs/a/resume", "")
	c.awaitEnd("a", model.JobDone)
	if site, err := c.Site(t.Context()); err != nil || site.Peak > site.Budget {
		t.Errorf("the peak was %v of %v; %v", site.Peak, site.Budget, err)
	}
}

// The policy's own tests show the shares over time. Here no task ends, so no timing can sway them.
func TestJobsShareSlotsByWeight(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "slots: 1")
	for name, weight := range map[string]int{"heavy": 3, "light": 1} {
		s.admin.send(201, "POST /datasets", fmt.Sprintf(`{"name": %q, "sources": [%q], "lower": "1MB", "upper": "1MB"}`, name, shelf(t, 8, 2)))
		s.admin.job(name, name, fmt.Sprintf(`"shell": %q, "weight": %d`, untilOpen, weight))
		s.admin.awaitJob(name, "is staged", func(j api.Job) bool { return j.Ready+j.Running == 8 })
	}
	s.configure("slots: 8")
	s.daemon.signal(syscall.SIGHUP)
	s.awaitLines("started", 8)
	s.admin.send(200, "GET /jobs/heavy", "", `"running":6`)
	s.admin.send(200, "GET /jobs/light", "", `"running":2`)
	s.write("open", "")
	s.admin.awaitEnd("heavy", model.JobDone)
	s.admin.awaitEnd("light", model.JobDone)
}

func TestJobsInStepFetchEachFileOnce(t *testing.T) {
	t.Parallel()
	const files, size = 12, 4096
	s := serveSite(t, "budget: 10MB")
	c := s.admin
	c.send(201, "POST /datasets", fmt.Sprintf(`{"name": "d", "sources": [%q], "lower": "1MB", "upper": "1MB"}`, shelf(t, files, size)))
	c.job("a", "d", `"lease": true`)
	c.job("b", "d", `"lease": true`)
	for _, name := range []string{"a", "b"} {
		c.awaitJob(name, "is staged", func(j api.Job) bool { return j.Ready == files })
	}
	for range files {
		a, b := c.lease("a", 0), c.lease("b", 0)
		c.send(204, "POST /jobs/a/leases/"+a.ID+"/report", `{"result": "succeeded"}`)
		if _, err := os.Stat(b.Paths[0]); err != nil {
			t.Errorf("a file went before its last user: %v", err)
		}
		c.send(204, "POST /jobs/b/leases/"+b.ID+"/report", `{"result": "succeeded"}`)
	}
	testbed.Await(t, "all files are deleted", func() bool { return strings.Contains(c.send(200, "GET /site", ""), `"used":0`) })
	c.send(200, "GET /datasets/d", "", fmt.Sprintf(`"fetched":%d,`, files*size))
}

func TestAJobJoinsDatasetsOnAKey(t *testing.T) {
	t.Parallel()
	s, server := serveSite(t, ""), testbed.Nginx(t)
	for _, name := range []string{"h/H-1", "h/H-2", "l/L-2", "l/L-1"} {
		server.Write(t, name, []byte(name))
	}
	s.write("jobs.yaml", fmt.Sprintf(`
datasets: [{name: h, sources: ["%sh/"]}, {name: l, sources: ["%[1]sl/"]}]
jobs: [{name: both, datasets: [h, l], group: '-(\d)$', command: [cat, "{1}", "{2}"], stdout: "{key}.txt"}]`, server.URL))
	s.run(0, "submit", "--file", "jobs.yaml", "--wait").shows("2/2 done")
	if got := s.read("1.txt") + " " + s.read("2.txt"); got != "h/H-1l/L-1 h/H-2l/L-2" {
		t.Errorf("got %q", got)
	}
}

func TestBadRequestsChangeNothing(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "budget: 10MB")
	c := s.admin
	c.dataset("d", shelf(t, 1, 2))
	const job = `{"name": "j", "datasets": ["d"], `
	for _, bad := range []struct {
		status            int
		route, body, says string
	}{
		{400, "POST /datasets", ``, "body is required"},
		{400, "POST /datasets", `{"name": "x", "sources": ["ftp://u:hush@h/"`, "unexpected end"},
		{422, "POST /datasets", `[]`, "expected object"},
		{422, "POST /datasets", `{"name": "x", "source": ["ftp://u:hush@h/"]}`, "body.source: unexpected property"},
		{422, "POST /datasets", `{"name": "x", "sources": "ftp://u:hush@h/"}`, "body.sources: expected array"},
		{422, "POST /datasets", `{"name": "x", "sources": ["ftp://u:hush/@h/"]}`, "percent-encode"},
		{422, "POST /datasets", `{"name": "x", "sources": ["gopher://h/"]}`, "gopher"},
		{422, "POST /datasets", `{"name": "x", "sources": ["data"]}`, "relative path"},
		{422, "POST /datasets", `{"name": "x", "lists": ["-"]}`, "relative path"},
		{422, "POST /datasets", `{"name": "../x", "sources": ["/x"]}`, "cannot be a name"},
		{422, "POST /datasets", `{"name": "x", "sources": ["/x"], "upper": "10X"}`, "is not a size"},
		{422, "POST /datasets", `{"name": "x", "sources": ["/x"], "upper": true}`, "body.upper"},
		{422, "PUT /datasets/d/limits", `{"lower": "2MB", "upper": "1MB"}`, "swap them"},
		{422, "PUT /datasets/d/limits", `{"upper": "1GB"}`, "above the budget"},
		{422, "POST /jobs", job + `"slots": 1}`, "exactly one of"},
		{422, "POST /jobs", job + `"command": ["true"], "slots": -1}`, "negative"},
		{422, "POST /jobs", job + `"command": ["true"], "timeout": "soon"}`, "length of time"},
		{422, "POST /jobs", job + `"command": ["no-such-program"]}`, "was not found"},
		{422, "POST /jobs", job + `"command": ["true"], "workdir": "here"}`, "relative"},
		{422, "POST /jobs", job + `"command": ["true"], "group": "("}`, "("},
		{422, "POST /jobs", job + `"template": "none"}`, "no template"},
		{422, "POST /jobs", `{"name": "j", "datasets": ["e"], "lease": true}`, "register it first"},
		{422, "POST /tokens", `{"role": "root", "account": "a"}`, "viewer, author, admin, worker"},
		{422, "POST /tokens", `{"role": "author", "account": "../a"}`, "account's name"},
		{422, "GET /datasets/d/files?limt=5", ``, "limt"},
		{404, "GET /jobs/j", ``, "no job"},
		{404, "GET /job", ``, "no operation"},
		{405, "PUT /jobs", `{}`, "no operation"},
	} {
		if text := c.send(bad.status, bad.route, bad.body, bad.says); strings.Contains(text, "hush") {
			t.Errorf("a password came back in %s", text)
		}
	}
	if site, err := c.Site(t.Context()); err != nil || len(site.Jobs) > 0 || len(site.Datasets) != 1 || site.Datasets[0].Pinned != (model.Limits{}) {
		t.Errorf("the site is now %+v, %v", site, err)
	}
}

func TestABodyIsJSONHoweverItWasSavedOrSent(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "")
	for i, kind := range []string{"", "text/plain;charset=UTF-8", "application/x-www-form-urlencoded; charset=UTF-8", "application/json; charset=utf-8"} {
		body := fmt.Sprintf("\ufeff{\r\n\t\"name\": \"d%d\"\r\n}\r\n", i)
		if reply, text := exchange(t, "POST", s.url+api.Prefix+"/datasets", body, "Authorization", "Bearer "+s.admin.token, "Content-Type", kind); reply.status != 201 {
			t.Errorf("as %q: got %d %s", kind, reply.status, text)
		}
	}
}

func TestARequestThatNeverEndsIsCutOff(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	s := serveSite(t, "")
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST /api/v1/datasets HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: 99\r\n\r\n{", s.admin.token)
	line, _ := bufio.NewReader(conn).ReadString('\n')
	mustHold(t, line, "408")
}

func TestEventsResumeOrAdmitAGap(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "")
	read := func(filter client.EventFilter, until string) (ids []int64, story []string) {
		for e, err := range s.admin.Events(t.Context(), filter) {
			if err != nil {
				t.Fatal(err)
			}
			ids, story = append(ids, e.ID), append(story, strings.TrimSpace(string(e.Kind)+" "+e.State))
			if story[len(story)-1] == until {
				break
			}
		}
		return ids, story
	}
	start, _ := read(client.EventFilter{}, "gap")
	s.admin.dataset("d", shelf(t, 2, 2))
	s.admin.job("j", "d", `"command": ["true"]`)
	ids, story := read(client.EventFilter{After: start[0], Job: "j"}, "job done")
	if want := []string{"job running", "task done", "task done", "job done"}; !slices.Equal(story, want) || !slices.IsSorted(ids) {
		t.Errorf("got %q as %v, want %q", story, ids, want)
	}
	if _, story := read(client.EventFilter{After: ids[0], Kinds: []api.EventKind{api.JobChanged}}, "job done"); len(story) != 1 {
		t.Errorf("resuming gave %q", story)
	}
	s.kill()
	s.restart()
	if later, story := read(client.EventFilter{After: ids[1]}, "gap"); len(story) != 1 || later[0] <= ids[len(ids)-1] {
		t.Errorf("after a restart: got %q as %v", story, later)
	}
}

func TestMeasurementsAreServedToThoseWhoMaySeeThem(t *testing.T) {
	t.Parallel()
	s := serveSite(t, allowLoopback)
	ann, bob := s.grant(api.Author, "ann"), s.grant(api.Author, "bob")
	s.admin.dataset("d", shelf(t, 99, 1000))
	s.admin.job("j", "d", `"shell": "sleep 0.5; : {}", "slots": 1`)
	s.admin.awaitJob("j", "has a forecast", func(j api.Job) bool { return j.TimeLeft != nil && j.TimeLeft.Expected > 0 })
	ann.dataset("anns", shelf(t, 1, 2))
	ann.job("annj", "anns", `"lease": true`)
	const stock = "GET /history?scope=dataset&subject=anns&owner=ann&metric=stock&forecast=true"
	testbed.Await(t, "stock is measured and limits move", func() bool {
		return strings.Contains(ann.send(200, "GET /series", ""), `"subject":"anns"`) &&
			strings.Contains(s.admin.send(200, "GET /datasets/d/limit-changes", ""), `"reason"`)
	})
	ann.send(200, stock, "", `"unit":"bytes"`)
	ann.send(422, stock+"&span=soon", "", "span")
	bob.send(403, stock, "")
	bob.send(403, "GET /datasets/d/limit-changes", "")
	if series := bob.send(200, "GET /series", "", `"scope":"site"`); strings.Contains(series, "subject") {
		t.Errorf("bob sees %s", series)
	}
	bob.send(200, "GET /tuner", "", `"method":"ga"`)
	s.admin.send(404, "GET /jobs/j/pipeline", "", "no pipeline")
}

func TestEveryOperationIsDocumented(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	document := decoded[struct {
		Paths map[string]map[string]struct{}
	}](t, serveSite(t, "").admin.send(200, "GET /openapi.json", "", `"/jobs/{name}/leases"`))
	for path, methods := range document.Paths {
		for method := range methods {
			if route := "`" + strings.ToUpper(method) + " " + path + "`"; !strings.Contains(string(manual), route) {
				t.Errorf("docs/api.md lacks %s", route)
			}
		}
	}
}
