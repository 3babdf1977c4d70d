package web_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestTheLifeOfAJobOverREST(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "budget: 10MB")
	c := s.Admin
	dataset := fmt.Sprintf(`{"name": "h1", "sources": [%q], "lower": "1MB", "upper": 4000000}`, apitest.Source(t, 5, 10))
	c.Send(201, "POST /datasets", dataset)
	c.Send(200, "POST /datasets", dataset, `"pinned":{"lower":1000000,"upper":4000000}`)
	c.Send(409, "POST /datasets", `{"name": "h1", "sources": ["/elsewhere"]}`, "a different dataset")
	c.Send(200, "PUT /datasets/h1/limits", `{}`, `"pinned":{}`)

	script := s.Shell("echo looking at {/}; [ {/} != 03 -o -e mended ]")
	job := `{"name": "scan", "datasets": ["h1"], "timeout": 60, "paused": true, ` + script + `}`
	c.Send(201, "POST /jobs", job, `"state":"paused"`)
	c.Send(200, "POST /jobs", job)
	c.Send(409, "DELETE /datasets/h1", "", "scan")
	c.Send(409, "DELETE /jobs/scan", "", "cancel it first")
	c.Send(200, "POST /jobs/scan/resume", "")
	if got := c.AwaitEnd("scan", model.JobFailed).Tasks; got != (model.TaskCounts{Total: 5, Done: 4, Failed: 1}) {
		t.Errorf("tasks = %+v", got)
	}
	c.Send(200, "GET /jobs/scan/tasks?state=failed", "", `"number":4`, "exit status 1")
	c.Send(200, "GET /jobs/scan/tasks/4/log", "", "looking at 03")
	c.Send(404, "GET /jobs/scan/tasks/6/log", "")

	for _, list := range []string{"/jobs/scan/tasks", "/datasets/h1/files"} {
		var sizes []int
		for after := int64(0); len(sizes) == 0 || after > 0; {
			page := apitest.Decode[api.Page[struct{}]](t, c.Send(200, fmt.Sprintf("GET %s?limit=2&after=%d", list, after), ""))
			sizes = append(sizes, len(page.Items))
			after = page.Next
		}
		if !slices.Equal(sizes, []int{2, 2, 1}) {
			t.Errorf("%s came in pages of %v", list, sizes)
		}
	}

	s.Write("mended", "")
	c.Send(200, "POST /jobs/scan/retry", "")
	c.AwaitEnd("scan", model.JobDone)
	c.Send(204, "DELETE /jobs/scan", "")
	c.Send(204, "DELETE /datasets/h1", "")
	c.Send(200, "GET /site", "", `"datasets":[]`, `"jobs":[]`, `"used":0`)
}

func TestAppendedFilesReachAJob(t *testing.T) {
	t.Parallel()
	s, source := apitest.Serve(t, ""), apitest.Source(t, 3, 2)
	c := s.Admin
	c.Send(201, "POST /datasets", `{"name": "d", "follow": true}`)
	c.NewJob("j", "d", s.Shell("cat {}")+`, "stdout": "out/{path}"`)
	files := fmt.Sprintf(`{"files": [{"url": "%s00", "path": "a/b"}, {"url": "%[1]s01", "size": 2, "digest": "md5:%s"}]}`,
		source, strings.Repeat("0", 32))
	c.Send(200, "POST /datasets/d/files", files, `"files":2`)
	c.Send(200, "POST /datasets/d/files", files, `"files":2`)
	c.Refused(422, "files[1]", "POST /datasets/d/files",
		fmt.Sprintf(`{"files": [{"url": "%s02"}, {"url": "%[1]s03", "digest": "md5:0"}]}`, source))
	c.Send(200, "GET /datasets/d", "", `"files":2`)
	c.AwaitJob("j", "takes both", func(j api.Job) bool { return j.Tasks == model.TaskCounts{Total: 2, Done: 1, Failed: 1} })
	c.Send(200, "GET /jobs/j/tasks/2", "", "md5")
	if got := s.Read("out/a/b"); got != "00" {
		t.Errorf("out/a/b holds %q", got)
	}
	if _, err := c.Append(t.Context(), "d", api.NewFile{URL: source + "02"}); err != nil {
		t.Fatal(err)
	}
	c.AwaitJob("j", "takes the third", func(j api.Job) bool { return j.Tasks.Done == 2 })
	c.Send(200, "POST /jobs/j/cancel", "", `"state":"cancelled"`)
	c.Send(200, "POST /jobs/j/cancel", "", `"state":"cancelled"`)
}

func TestJobsShareADataset(t *testing.T) {
	t.Parallel()
	const files, size = 30, 40_960
	s := apitest.Serve(t, "budget: 300kB\nslots: 2")
	c := s.Admin
	c.NewDataset("d", apitest.Source(t, files, size))
	c.NewJob("a", "d", `"command": ["true"], "paused": true`)
	c.NewJob("stuck", "d", `"lease": true`)
	c.TakeLease("stuck", 0)
	c.NewJob("b", "d", `"command": ["true"]`)
	c.AwaitEnd("b", model.JobDone) // although neither of the others moves
	c.Send(200, "POST /jobs/a/resume", "")
	c.AwaitEnd("a", model.JobDone)
	if site, err := c.Site(t.Context()); err != nil || site.Peak > site.Budget {
		t.Errorf("the peak was %v of %v; %v", site.Peak, site.Budget, err)
	}
}

// The policy's own tests show the shares over time. Here no task ends, so no timing can sway them.
func TestJobsShareSlotsByWeight(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "slots: 1")
	for name, weight := range map[string]int{"heavy": 3, "light": 1} {
		s.Admin.Send(201, "POST /datasets",
			fmt.Sprintf(`{"name": %q, "sources": [%q], "lower": "1MB", "upper": "1MB"}`, name, apitest.Source(t, 8, 2)))
		s.Admin.NewJob(name, name, s.Shell(apitest.UntilOpen)+fmt.Sprint(`, "weight": `, weight))
		s.Admin.AwaitJob(name, "is staged", func(j api.Job) bool { return j.Ready+j.Running == 8 })
	}
	s.Reload("slots: 8")
	testbed.Await(t, "eight tasks start", func() bool { return len(strings.Fields(s.Read("started"))) == 8 })
	s.Admin.Send(200, "GET /jobs/heavy", "", `"running":6`)
	s.Admin.Send(200, "GET /jobs/light", "", `"running":2`)
	s.Write("open", "")
	s.Admin.AwaitEnd("heavy", model.JobDone)
	s.Admin.AwaitEnd("light", model.JobDone)
}

func TestJobsInStepFetchEachFileOnce(t *testing.T) {
	t.Parallel()
	const files, size = 12, 4096
	s := apitest.Serve(t, "budget: 10MB")
	c := s.Admin
	c.Send(201, "POST /datasets",
		fmt.Sprintf(`{"name": "d", "sources": [%q], "lower": "1MB", "upper": "1MB"}`, apitest.Source(t, files, size)))
	c.NewJob("a", "d", `"lease": true`)
	c.NewJob("b", "d", `"lease": true`)
	for _, name := range []string{"a", "b"} {
		c.AwaitJob(name, "is staged", func(j api.Job) bool { return j.Ready == files })
	}
	for range files {
		a, b := c.TakeLease("a", 0), c.TakeLease("b", 0)
		c.Send(204, "POST /jobs/a/leases/"+a.ID+"/report", `{"result": "succeeded"}`)
		if _, err := os.Stat(b.Paths[0]); err != nil {
			t.Errorf("a file went before its last user: %v", err)
		}
		c.Send(204, "POST /jobs/b/leases/"+b.ID+"/report", `{"result": "succeeded"}`)
	}
	testbed.Await(t, "all files are deleted", func() bool { return strings.Contains(c.Send(200, "GET /site", ""), `"used":0`) })
	c.Send(200, "GET /datasets/d", "", fmt.Sprintf(`"fetched":%d,`, files*size))
}

func TestJobsAndDatasetsComeInPagesIfAsked(t *testing.T) {
	t.Parallel()
	c := apitest.Serve(t, "").Admin
	names := []string{"e", "d", "c", "b", "a"}
	for _, name := range names {
		c.Send(201, "POST /datasets", fmt.Sprintf(`{"name": %q}`, name))
		c.NewJob(name, name, `"lease": true`)
	}
	type page = api.Page[struct{ Name string }]
	for _, list := range []string{"GET /jobs", "GET /datasets"} {
		if whole := apitest.Decode[page](t, c.Send(200, list, "")); len(whole.Items) != len(names) || whole.Next != 0 {
			t.Errorf("%s gave %+v", list, whole)
		}
		var got []string
		var after int64
		for _, wantSize := range []int{2, 2, 1} {
			part := apitest.Decode[page](t, c.Send(200, fmt.Sprintf("%s?limit=2&after=%d", list, after), ""))
			if len(part.Items) != wantSize {
				t.Errorf("%s gave %+v after %d", list, part, after)
			}
			for _, item := range part.Items {
				got = append(got, item.Name)
			}
			after = part.Next
		}
		if !slices.Equal(got, names) || after != 0 {
			t.Errorf("%s gave %q, and then %d", list, got, after)
		}
	}
}

func TestUpdatingOneLimitKeepsTheOther(t *testing.T) {
	t.Parallel()
	c := apitest.Serve(t, "budget: 10MB").Admin
	c.Send(201, "POST /datasets", `{"name": "d", "lower": "1MB"}`)
	for _, step := range []struct {
		update api.LimitsUpdate
		want   model.Limits
	}{
		{api.LimitsUpdate{Upper: new(model.Bytes(4e6))}, model.Limits{Lower: 1e6, Upper: 4e6}},
		{api.LimitsUpdate{}, model.Limits{Lower: 1e6, Upper: 4e6}},
		{api.LimitsUpdate{Lower: new(model.Bytes(0))}, model.Limits{Upper: 4e6}},
	} {
		if d, err := c.UpdateLimits(t.Context(), "d", step.update); err != nil || d.Pinned != step.want {
			t.Errorf("pinned %+v, %v; want %+v", d.Pinned, err, step.want)
		}
	}
	_, err := c.UpdateLimits(t.Context(), "d", api.LimitsUpdate{Lower: new(model.Bytes(5e6))})
	if fault, ok := errors.AsType[*model.FieldError](err); !ok || fault.Field != "lower" || !errors.Is(err, model.ErrInvalid) {
		t.Errorf("a lower limit above the upper got %v", err)
	}
}
