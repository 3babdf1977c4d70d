package dashboard_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// fetch gets a page without a browser.
func fetch(t testing.TB, address, token string) (status int, header http.Header, body string) {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, address, http.NoBody)
	check(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := http.DefaultClient.Do(request)
	check(t, err)
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	check(t, err)
	return reply.StatusCode, reply.Header, string(content)
}

func TestPagesShowOnlyWhatATokenMaySee(t *testing.T) {
	s := newSite(t, "10MB", 2)
	s.addDataset("private-data", smallFiles(t, 1))
	s.run("private-data", model.JobSpec{Name: "private-job", Command: []string{"false"}})
	s.awaitState("private-job", model.JobFailed)
	stranger, viewer := s.tokenFor(api.Author, "stranger").Secret, s.tokenFor(api.Viewer, "guest").Secret

	lists := []string{"/", "/jobs", "/datasets", "/sensors", "/tuner", "/new"}
	details := []string{"/jobs/private-job", "/jobs/private-job/tasks/1", "/datasets/private-data"}
	for _, path := range append(lists, details...) {
		for _, token := range []string{"", "guess"} {
			status, header, body := fetch(t, s.url+path, token)
			if status != http.StatusUnauthorized || strings.Contains(body, "private") {
				t.Errorf("%s with token %q: status %d\n%s", path, token, status, body)
			}
			if policy := header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("%s has the policy %q", path, policy)
			}
		}
		if status, _, body := fetch(t, s.url+path, viewer); status != http.StatusOK {
			t.Errorf("%s for a viewer: status %d\n%s", path, status, body)
		}
	}
	for _, path := range lists {
		if status, _, body := fetch(t, s.url+path, stranger); status != http.StatusOK || strings.Contains(body, "private") {
			t.Errorf("%s for another's author: status %d\n%s", path, status, body)
		}
	}
	for _, path := range append(details, "/nowhere", "/jobs/..%2Ftokens", "/jobs/private-job/tasks/x") {
		if status, _, body := fetch(t, s.url+path, stranger); status/100 != 4 || !strings.Contains(body, "Go to the overview") {
			t.Errorf("%s for another's author: status %d\n%s", path, status, body)
		}
	}
}

func TestSigningInAndOut(t *testing.T) {
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	b.open(s.url + "/jobs")
	b.fill("token", "wrong"+kb.Enter)
	b.sees(".refused", "unknown")
	b.inspect("sign-in")

	b.fill("token", " "+s.token+" "+kb.Enter)
	b.sees("h1", "Jobs")
	if exposed := must[string](b, `JSON.stringify(localStorage) + location.href`); strings.Contains(exposed, s.token) {
		t.Errorf("scripts can read the token: %s", exposed)
	}
	if cookie := must[string](b, `document.cookie`); cookie != "" {
		t.Errorf("scripts can read the cookie: %s", cookie)
	}
	b.click("#sign-out")
	b.sees("h1", "Sign in")

	viewer := s.tokenFor(api.Viewer, "guest")
	s.signIn(b, viewer.Secret, "/")
	if address := must[string](b, `location.href`); address != s.url+"/" {
		t.Errorf("the address is still %s", address)
	}
	check(t, s.RevokeToken(t.Context(), viewer.ID))
	b.sees("h1", "Sign in")

	// A browser that has lost its storage but kept its cookie is asked to sign in again.
	s.signIn(b, s.token, "/")
	must[bool](b, `!localStorage.clear()`)
	b.click("#sign-out")
	b.fill("token", s.token+kb.Enter)
	b.sees("h1", "Overview")
}

func TestControlsFollowTheRole(t *testing.T) {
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
	}{{api.Pause, model.JobPaused}, {api.Resume, model.JobRunning}, {api.Cancel, model.JobCancelled}, {api.Retry, model.JobRunning}} {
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
}

func TestTheFormStartsJobs(t *testing.T) {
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
	b.fill("name", "sizes"+kb.Enter)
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
	if head, err := os.ReadFile(filepath.Join(s.dir, "outputs/imaging/heads/f000000.dat.head")); len(head) != 100 {
		t.Errorf("the job wrote %d bytes, want 100 (%v)", len(head), err)
	}
}

func TestNamesAndLogsStayText(t *testing.T) {
	const name, output = `<img src=x onerror=alert(1)>"'&amp;{{.}}.txt`, `</pre><script>alert(2)</script>`
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	files := t.TempDir()
	testbed.WriteFile(t, filepath.Join(files, name), []byte("\x1b[31m"+output+"\x1b[0m\xff\n"), 0o644)
	s.addDataset("odd", files)
	s.run("odd", model.JobSpec{Name: "odd", Shell: "test -e mended || { cat {} >&2; exit 3; } # <img src=y>", WorkDir: s.dir})
	s.awaitState("odd", model.JobFailed)

	s.signIn(b, s.token, "/jobs/odd")
	b.sees("#failures", name)
	b.click("#failures a")
	b.sees(".file", name)
	b.refreshed()
	if got := b.text("#log"); got != output+"\uFFFD\n" {
		t.Errorf("the log reads %q", got)
	}
	b.inspect("task-hostile")
	for _, path := range []string{"/", "/jobs", "/jobs/odd/tasks/1", "/jobs?filter=%22%3E%3Cimg+src%3Dz%3E", "/sensors?of=%3Cimg+src%3Dz%3E", "/jobs/%3Cimg%20src=z%3E", "/jobs/odd"} {
		b.open(s.url + path)
		if n := b.count("main :is(img, script)"); n > 0 {
			t.Errorf("text became %d elements at %s", n, path)
		}
	}

	testbed.WriteFile(t, filepath.Join(s.dir, "mended"), nil, 0o644)
	b.click("#retry")
	b.sees("#state", "done")
}
