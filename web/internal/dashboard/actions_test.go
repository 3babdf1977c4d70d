package dashboard_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestControlsFollowTheRole(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	s.addDataset("survey", smallFiles(t, 3))
	s.run("survey", model.JobSpec{Name: "held", Lease: true})

	s.signIn(b, s.tokenFor(api.Viewer, "guest").Secret, "/")
	for _, path := range []string{"/", "/jobs/held", "/datasets/survey", "/new"} {
		b.open(s.url + path)
		if n := b.count(`main :is(button, input, [href^="/new"])`); n > 0 {
			t.Errorf("a viewer has %d controls at %s", n, path)
		}
	}

	s.signIn(b, s.token, "/jobs/held")
	for _, step := range []struct {
		action api.Action
		state  model.JobState
	}{
		{api.Pause, model.JobPaused},
		{api.Resume, model.JobRunning},
		{api.Cancel, model.JobCancelled},
		{api.Retry, model.JobRunning},
	} {
		b.click("#actions [value=" + string(step.action) + "]")
		b.sees("#state", string(step.state))
		if got := s.job("held").State; got != step.state {
			t.Errorf("after %s the job is %s", step.action, got)
		}
	}

	b.open(s.url + "/datasets/survey")
	b.fill("upper", "plenty"+kb.Enter)
	b.sees(".refused", "plenty")
	b.fill("upper", "2MB"+kb.Enter)
	b.sees(".tiles", "the upper one is pinned")
	if d, err := s.Dataset(t.Context(), "survey"); d.Pinned != (model.Limits{Upper: 2e6}) {
		t.Errorf("pinned %+v (%v)", d.Pinned, err)
	}
	b.fill("upper", kb.Enter)
	b.sees(".tiles", "tuned automatically")

	b.open(s.url + "/jobs/held")
	b.click("#cancel")
	b.click("#remove button")
	b.sees(".empty", "Nothing to process")
	b.open(s.url + "/datasets/survey")
	b.click("#remove button")
	b.sees(".empty", "Nothing to process")
}

func TestTheFormStartsJobs(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	files := smallFiles(t, 3)

	s.signIn(b, s.token, "/new")
	b.fill("dataset_name", "survey")
	b.fill("sources", " "+files+kb.Enter+kb.Enter)
	b.fill("name", "not a/name")
	b.fill("shell", "wc -c < {}")
	b.fill("stdout", filepath.Join(s.dir, "{/.}.size"))
	b.refreshed()
	b.inspect("form")
	b.click("#start")
	b.sees(".refused", "not a/name")
	b.inspect("form-refused")
	b.fill("name", "sizes")
	for _, mistake := range []struct{ field, wrong, right string }{
		{"sources", files + "typo/", files},
		{"shell", "wc -c < {ulr}", "wc -c < {}"},
	} {
		b.fill(mistake.field, mistake.wrong)
		b.click("#start")
		b.until(markedField, mistake.field)
		if site, err := s.Site(t.Context()); err != nil || len(site.Datasets)+len(site.Jobs) > 0 {
			t.Errorf("a wrong %s left %+v, %v", mistake.field, site, err)
		}
		b.fill(mistake.field, mistake.right)
	}
	b.click("#start")
	b.sees("#state", "done")
	if size, err := os.ReadFile(filepath.Join(s.dir, "f000002.size")); strings.TrimSpace(string(size)) != "1000" {
		t.Errorf("the job wrote %q (%v)", size, err)
	}

	s.signIn(b, s.tokenFor(api.Author, "imaging").Secret, "/new")
	if n := b.count("[name=shell], [name=app]"); n > 0 {
		t.Error("an author is offered free commands")
	}
	b.fill("sources", files)
	b.fill("name", "heads")
	b.click("[data-template=head]")
	b.click("[data-parameter=bytes]")
	b.press(kb.End + "0")
	b.inspect("form-author")
	b.click("#start")
	b.sees("#state", "done")
	b.sees(".facts", "bytes=100")
	if head, err := os.ReadFile(filepath.Join(s.dir, "outputs/imaging/heads/f000000.dat.head")); len(head) != 100 {
		t.Errorf("the job wrote %d bytes, want 100 (%v)", len(head), err)
	}

	b.open(s.url + "/new?dataset=heads")
	b.fill("name", "heads")
	b.click("[data-template=head]")
	b.click("[data-parameter=bytes]")
	b.press(kb.End + "0" + kb.Enter)
	b.sees(".refused", "exists, and is done")
}

func TestControlsUndoNothing(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	s.addDataset("survey", smallFiles(t, 3))
	s.run("survey", model.JobSpec{Name: "held", Lease: true})

	// The second click of a double click comes when the button has changed.
	s.signIn(b, s.token, "/jobs/held")
	b.click("[value=pause]")
	b.sees("#state", "paused")
	b.until(unoccupied)
	const secondClick = `new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true})`
	if must[bool](b, `document.querySelector("[value=resume]").dispatchEvent(`+secondClick+`)`) {
		t.Error("the second click was let through")
	}

	b.open(s.url + "/datasets/survey")
	b.fill("upper", "20"+kb.Enter)
	b.sees(".refused", "20 MB or 20 GB")
	b.fill("upper", "10MiB"+kb.Enter)
	b.sees(".refused", "10,485,760 B is above the budget (10,000,000 B)")
	b.fill("lower", "1MB")
	b.fill("upper", "4MB"+kb.Enter)
	b.sees(".tiles", "4.0 MB")
	// Someone else changes one limit while this visitor edits the other.
	b.fill("upper", "5MB")
	_, err := s.UpdateLimits(t.Context(), "survey", api.LimitsUpdate{Lower: new(model.Bytes(2e6))})
	check(t, err)
	b.press(kb.Enter)
	b.sees(".tiles", "5.0 MB")
	if d, err := s.Dataset(t.Context(), "survey"); d.Pinned != (model.Limits{Lower: 2e6, Upper: 5e6}) {
		t.Errorf("pinned %+v (%v)", d.Pinned, err)
	}

	s.kill()
	b.fill("upper", "6MB"+kb.Enter)
	b.sees(".refused", "did not answer")
	s.start()
	b.until(`[...document.querySelectorAll(".refused")].every(e => !e.textContent)`)
}

func TestNamesAndLogsStayText(t *testing.T) {
	t.Parallel()
	const name, output = `<img src=x onerror=alert(1)>"'&amp;{{.}}.txt`, `</pre><script>alert(2)</script>`
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	files := t.TempDir()
	testbed.WriteFile(t, filepath.Join(files, name), []byte("\x1b[31m"+output+"\x1b[0m\xff\n"), 0o644)
	s.addDataset("odd", files)
	s.run("odd", model.JobSpec{Name: "odd", Shell: "test -e mended || { cat {} >&2; exit 3; } # <img src=y>", WorkDir: s.dir})
	s.awaitState("odd", model.JobFailed)

	s.signIn(b, s.token, "/jobs/odd")
	b.sees("#failures", name)
	b.sees("#failures pre", output)
	b.click(`#failures [href$="/tasks/1"]`)
	b.sees(".file", name)
	b.refreshed()
	if got := b.text("#log"); got != output+"\uFFFD\n" {
		t.Errorf("the log reads %q", got)
	}
	b.inspect("task-hostile")
	for _, path := range []string{
		"/", "/jobs", "/jobs/odd/tasks", "/jobs/odd/tasks/1", "/jobs?filter=%22%3E%3Cimg+src%3Dz%3E",
		"/sensors?of=%3Cimg+src%3Dz%3E", "/jobs/%3Cimg%20src=z%3E", "/jobs/odd",
	} {
		b.open(s.url + path)
		if n := b.count("main :is(img, script)"); n > 0 {
			t.Errorf("text became %d elements at %s", n, path)
		}
	}

	testbed.WriteFile(t, filepath.Join(s.dir, "mended"), nil, 0o644)
	b.click("#retry")
	b.sees("#state", "done")
}
