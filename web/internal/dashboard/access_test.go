package dashboard_test

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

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
	t.Parallel()
	s := newSite(t, "10MB", 2)
	s.addDataset("private-data", smallFiles(t, 1))
	s.run("private-data", model.JobSpec{Name: "private-job", Command: []string{"false"}})
	s.awaitState("private-job", model.JobFailed)
	stranger, viewer := s.tokenFor(api.Author, "stranger").Secret, s.tokenFor(api.Viewer, "guest").Secret

	lists := []string{"/", "/jobs", "/datasets", "/sensors", "/tuner", "/new"}
	details := []string{"/jobs/private-job", "/jobs/private-job/tasks", "/jobs/private-job/tasks/1", "/datasets/private-data"}
	for _, path := range append(lists, details...) {
		for _, token := range []string{"", "guess"} {
			status, header, body := fetch(t, s.url+path, token)
			if status != http.StatusUnauthorized || strings.Contains(body, "private") {
				t.Errorf("%s with token %q: status %d\n%s", path, token, status, body)
			}
			policy := header.Get("Content-Security-Policy")
			if !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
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
	t.Parallel()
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

	// A browser that has lost its storage but kept its cookie is asked to sign in again before a change.
	s.addDataset("survey", smallFiles(t, 1))
	s.signIn(b, s.token, "/datasets/survey")
	must[bool](b, `!localStorage.clear()`)
	b.fill("upper", "1MB"+kb.Enter)
	b.fill("token", s.token+kb.Enter)
	b.sees("h1", "Overview")

	// It can still end its session.
	must[bool](b, `!localStorage.clear()`)
	b.click("#sign-out")
	b.sees("h1", "Sign in")
	b.open(s.url + "/jobs")
	b.sees("h1", "Sign in")
}

func TestTheDemosLinkSignsIn(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	demo := exec.Command(binary(t), "demo", "--files", "5000")
	demo.Env = append(os.Environ(), "TMPDIR="+t.TempDir(), "no_proxy=*", "NO_PROXY=*")
	said, err := demo.StderrPipe()
	check(t, err)
	check(t, demo.Start())
	defer func() { _ = demo.Process.Signal(os.Interrupt); _ = demo.Wait() }()

	var link string
	for lines := bufio.NewScanner(said); link == "" && lines.Scan(); {
		link = regexp.MustCompile(`http://\S+#token=\S+`).FindString(lines.Text())
	}
	b.open(link)
	b.sees("table", "demo")
	if b.count(`[href="/new"]`) > 0 {
		t.Error("a run of one job offers to start another")
	}
	age(20 * time.Second)
	b.inspect("demo")
}
