package web_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func awaitListing(t *testing.T, c *apitest.Caller, name string) (d api.Dataset) {
	t.Helper()
	testbed.Await(t, name+" has been listed", func() bool {
		d = apitest.Decode[api.Dataset](t, c.Send(200, "GET /datasets/"+name, ""))
		return !d.Listing
	})
	return d
}

func wantPaths(t *testing.T, c *apitest.Caller, dataset, want string) {
	t.Helper()
	listed := awaitListing(t, c, dataset)
	var paths []string
	for _, f := range apitest.Decode[api.Page[model.File]](t, c.Send(200, "GET /datasets/"+dataset+"/files", "")).Items {
		paths = append(paths, f.Path)
	}
	slices.Sort(paths)
	if got := strings.Join(paths, " "); got != want || listed.Files != int64(len(paths)) {
		t.Fatalf("%s has %q, and counts %d (%s); want %q", dataset, got, listed.Files, listed.Error, want)
	}
}

func sendList(t *testing.T, c *apitest.Caller, content string) string {
	t.Helper()
	return apitest.Decode[api.SentList](t, c.Send(201, "POST /lists?path=samples.csv", content)).List
}

func TestAnAuthorSendsASampleSheet(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, apitest.AllowLoopback)
	ann, bob, source := s.Grant(api.Author, "ann"), s.Grant(api.Author, "bob"), apitest.Source(t, 3, 2)
	sheet := fmt.Sprintf("\ufeffsample,url\r\nliver,%s00\r\nkidney,%[1]s01\r\nstolen,%s\r\n", source, s.Path("site.yaml"))
	list := sendList(t, ann, sheet)
	if again := sendList(t, ann, sheet); again != list || ownUsage(t, ann).ListBytes != model.Bytes(len(sheet)) {
		t.Errorf("the same list is %s and %s, and the usage %+v", list, again, ownUsage(t, ann))
	}
	ann.Send(422, "POST /lists", "", "empty")
	dataset := fmt.Sprintf(`{"name": "d", "lists": [%q]}`, list)
	bob.Refused(422, "lists", "POST /datasets", dataset)
	ann.Send(201, "POST /datasets", dataset)
	ann.NewJob("j", "d", `"lease": true`)
	var samples []string
	for range 2 {
		lease := ann.TakeLease("j", 0)
		samples = append(samples, lease.Task.Columns["sample"])
		report(ann, "j", lease, api.Succeeded)
	}
	if slices.Sort(samples); !slices.Equal(samples, []string{"kidney", "liver"}) {
		t.Errorf("the samples are %q", samples)
	}
	ann.AwaitEnd("j", model.JobFailed)
	ann.Send(200, "GET /jobs/j/tasks?state=failed", "", "local")

	mended := sendList(t, ann, strings.Replace(sheet, s.Path("site.yaml"), source+"02", 1))
	ann.Refused(403, "lists", "POST /datasets/d/refresh", fmt.Sprintf(`{"lists": [%q]}`, s.Path("site.yaml")))
	ann.Send(200, "POST /datasets/d/refresh", fmt.Sprintf(`{"lists": [%q]}`, mended))
	wantPaths(t, ann, "d", "00 01 02")
	ann.Send(200, "POST /jobs/j/retry", "")
	report(ann, "j", ann.TakeLease("j", 0), api.Succeeded)
	if job := ann.AwaitEnd("j", model.JobDone); job.Tasks != (model.TaskCounts{Total: 3, Done: 3}) {
		t.Errorf("the tasks are %+v", job.Tasks)
	}
	ann.Send(204, "DELETE /jobs/j", "")
	ann.Send(204, "DELETE /datasets/d", "")
	if u := ownUsage(t, ann); u.ListBytes != 0 {
		t.Errorf("%v is still counted", u.ListBytes)
	}
}

func TestARefreshDropsFilesOnlyWhenNothingWouldBeLost(t *testing.T) {
	t.Parallel()
	s, server := apitest.Serve(t, apitest.AllowLoopback), testbed.Nginx(t)
	ann := s.Grant(api.Author, "ann")
	replace := func(old, added string) {
		t.Helper()
		server.Write(t, added, []byte(added))
		if err := os.Remove(filepath.Join(server.Dir, old)); err != nil {
			t.Fatal(err)
		}
		ann.Send(200, "POST /datasets/d/refresh", "")
	}
	server.Write(t, "a", []byte("a"))
	ann.NewDataset("d", server.URL)
	wantPaths(t, ann, "d", "a")
	replace("a", "b")
	wantPaths(t, ann, "d", "b")

	ann.NewJob("j", "d", `"lease": true`)
	first := ann.TakeLease("j", 0)
	replace("b", "c")
	wantPaths(t, ann, "d", "b c")
	ann.Send(409, "POST /datasets/d/refresh", fmt.Sprintf(`{"lists": ["%sc"]}`, server.URL), "cancel it first")
	report(ann, "j", ann.TakeLease("j", 0), api.Succeeded)
	report(ann, "j", first, api.Succeeded)
	if job := ann.AwaitEnd("j", model.JobDone); job.Tasks.Total != 2 {
		t.Errorf("the tasks are %+v", job.Tasks)
	}

	ann.Send(200, "POST /datasets/d/files", fmt.Sprintf(`{"files": [{"url": "%sappended"}]}`, server.URL))
	replace("c", "d")
	wantPaths(t, ann, "d", "appended b c d")
	s.Grant(api.Author, "bob").Send(404, "POST /datasets/d/refresh", "")
}
