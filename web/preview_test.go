package web_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func preview(t *testing.T, c *apitest.Caller, format string, args ...any) api.Preview {
	t.Helper()
	return apitest.Decode[api.Preview](t, c.Send(http.StatusOK, "POST /previews", fmt.Sprintf(format, args...)))
}

func TestAPreviewSaysWhatTheJobThenDoesAndCreatesNothing(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "budget: 1MB\n")
	source := apitest.Source(t, 6, 1000)
	work := `"batch": 4, "stdout": "out/{#}", ` + s.Shell("cat {}")
	brought := preview(t, s.Admin, `{"name": "j", "datasets": [], "dataset": {"name": "d", "sources": [%q]}, %s}`, source, work)
	if brought.Files != 6 || brought.Tasks.Total != 2 || brought.Size != 6000 || brought.WouldFail != 0 || len(brought.Commands) != 2 {
		t.Errorf("got %+v, want six files in two tasks", brought)
	}
	if site, err := s.Admin.Site(t.Context()); err != nil || len(site.Datasets)+len(site.Jobs) > 0 || s.Read("out/1") != "" {
		t.Errorf("the preview has left %+v, %v", site, err)
	}

	// A dataset that the site has is taken as it stands, with what has been appended.
	s.Admin.NewDataset("d", source)
	s.Admin.NewJob("listed", "d", s.Shell("true"))
	s.Admin.AwaitEnd("listed", model.JobDone)
	_, err := s.Admin.Append(t.Context(), "d", api.NewFile{URL: source + "huge", Size: new(model.Bytes(5e6))})
	check(t, err)
	existing := preview(t, s.Admin, `{"name": "j", "datasets": ["d"], %s}`, work)
	s.Admin.NewJob("j", "d", work)
	job := s.Admin.AwaitEnd("j", model.JobFailed)
	if existing.Files != 7 || existing.Tasks.Total != job.Tasks.Total || existing.TooLarge != job.Tasks.Failed {
		t.Errorf("the preview said %+v, and the job ended with %+v", existing, job.Tasks)
	}
	s.Admin.Refused(http.StatusConflict, "name", "POST /previews", `{"name": "j", "datasets": ["d"], "lease": true}`)
}

func TestAPreviewNamesTheFieldAtFault(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	source := apitest.Source(t, 1, 10)
	for _, tc := range []struct{ field, dataset, work string }{
		{"sources", fmt.Sprintf(`"name": "d", "sources": [%q]`, source+"typo/"), `"lease": true`},
		{"lists", fmt.Sprintf(`"name": "d", "lists": [%q]`, source+"typo.txt"), `"lease": true`},
		{"dataset.name", fmt.Sprintf(`"name": "a b", "sources": [%q]`, source), `"lease": true`},
		{"shell", fmt.Sprintf(`"name": "d", "sources": [%q]`, source), s.Shell("cat {ulr}")},
		{"group", fmt.Sprintf(`"name": "d", "sources": [%q]`, source), `"lease": true, "group": "("`},
	} {
		s.Admin.Refused(http.StatusUnprocessableEntity, tc.field, "POST /previews", fmt.Sprintf(`{"name": "j", "dataset": {%s}, %s}`, tc.dataset, tc.work))
	}
	s.Admin.Refused(http.StatusUnprocessableEntity, "datasets", "POST /previews", `{"name": "j", "lease": true}`)
	s.Admin.Refused(http.StatusUnprocessableEntity, "datasets", "POST /jobs", `{"name": "j", "lease": true}`)
	s.Admin.Refused(http.StatusUnprocessableEntity, "dataset.name", "POST /previews", `{"name": "j", "lease": true, "dataset": {}}`)
}

func TestAnAuthorsPreviewKeepsToTheRules(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, apitest.AllowLoopback)
	source := apitest.Source(t, 2, 10)
	s.Admin.NewDataset("private", source)
	s.Write("secret", "x")
	author := s.Grant(api.Author, "ann")
	const withSource = `{"name": "j", "datasets": [], "lease": true, "dataset": {"name": "d", %s: [%q]}}`
	author.Refused(http.StatusForbidden, "sources", "POST /previews", fmt.Sprintf(withSource, `"sources"`, s.Path("secret")))
	author.Refused(http.StatusUnprocessableEntity, "datasets", "POST /previews", `{"name": "j", "datasets": ["private"], "lease": true}`)

	// The rules hold also for what only a list names.
	sent := author.Send(http.StatusCreated, "POST /lists", source+"00\nfile://"+s.Path("secret")+"\n")
	got := preview(t, author, withSource, `"lists"`, apitest.Decode[api.SentList](t, sent).List)
	if got.Tasks.Total != 2 || got.WouldFail != 1 || len(slices.Concat(got.Rejected, got.Unreachable)) != 1 {
		t.Errorf("got %+v, want the local file refused", got)
	}
}
