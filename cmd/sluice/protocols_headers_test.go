package main

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

func TestAHeaderGoesToTheTypedHostAloneAndIsNeverKept(t *testing.T) {
	t.Parallel()
	other := testbed.Nginx(t, `return 200 "got:$http_x_auth_token";`)
	ours := testbed.Nginx(t, `if ($http_x_auth_token != hush) { return 403; } location = /away { return 302 `+other.URL+`away; }`)
	ours.Write(t, "file", []byte("data"))
	u := newUser(t)
	u.copying(2, ours.URL+"file", "--header", "X-Auth-Token: mistaken").says("--header").hides("mistaken")
	u.write("list", "file\naway\n"+other.URL+"listed\n")
	u.write("headers", "\ufeffX-Auth-Token: hush\r\n\r\n")
	u.copying(2, "--list", "list", "-H", "@headers").says("--base")
	u.copying(0, "--list", "list", "--base", ours.URL, "-H", "@headers", "--dir", "site").hides("hush")
	u.holds("file", []byte("data"))
	u.holds("away", []byte("got:"))
	u.holds("listed", []byte("got:"))

	site := os.DirFS(u.path("site"))
	kept, _ := fs.Glob(site, "sluice.*")
	for _, name := range kept {
		if content, _ := fs.ReadFile(site, name); strings.Contains(string(content), "hush") {
			t.Errorf("%s holds the header", name)
		}
	}
	if len(kept) == 0 {
		t.Error("the site has no journal")
	}
}

func TestADaemonSendsAHeaderAndNeverShowsIt(t *testing.T) {
	t.Parallel()
	s := testbed.Nginx(t, `if ($http_x_auth_token != hush) { return 403; }`)
	s.Write(t, "file", []byte("data"))
	site := newUser(t).serve("")
	site.run(0, "submit", "--name", "job", s.URL, "--header", "X-Auth-Token: hush", "--wait", "--", "true").hides("hush")
	if shown := site.admin.Send(200, "GET /datasets/job", "", "X-Auth-Token"); strings.Contains(shown, "hush") {
		t.Errorf("the dataset is shown as %s", shown)
	}
}
