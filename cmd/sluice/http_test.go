package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
)

// splitSize is large enough to be fetched in several ranges.
const splitSize = 24 << 20

func seeded(seed byte, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

// misbehaving serves the faults that a real server will not produce to order. Requests are numbered from 1.
func misbehaving(t *testing.T, serve func(w http.ResponseWriter, r *http.Request, n int64)) string {
	t.Parallel()
	return alsoServe(t, serve)
}

func alsoServe(t *testing.T, serve func(w http.ResponseWriter, r *http.Request, n int64)) string {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(w, r, requests.Add(1)) }))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

func serveVersion(w http.ResponseWriter, r *http.Request, tag string, content []byte) {
	w.Header().Set("Etag", strconv.Quote(tag))
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

// copying runs a job that copies each input to the user's directory.
func (u *user) copying(wantCode int, args ...string) *process {
	u.t.Helper()
	return u.run(wantCode, copyArgs(args...)...)
}

func copyArgs(args ...string) []string {
	return append(append([]string{"run"}, args...), "--", "cp", "-f", "{}", "{/}")
}

func (u *user) holds(name string, want []byte) {
	u.t.Helper()
	if got := u.read(name); got != string(want) {
		u.t.Errorf("%s has %d bytes that are not the %d expected", name, len(got), len(want))
	}
}

func (p *process) hides(secrets ...string) {
	p.t.Helper()
	for _, secret := range secrets {
		if said := p.stdout.String() + p.stderr.String(); strings.Contains(said, secret) {
			p.t.Errorf("the output shows %q:\n%s", secret, said)
		}
	}
}

func TestPasswordsAndSignaturesAreNeverShown(t *testing.T) {
	store := misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		http.Error(w, "expired: "+r.URL.RawQuery, http.StatusForbidden)
	})
	front := alsoServe(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		_, password, _ := r.BasicAuth()
		switch {
		case password != "hush":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/locked.dat":
			http.Redirect(w, r, store+r.URL.Path+"?grant=signed", http.StatusFound)
		default:
			serveVersion(w, r, "v", []byte("data"))
		}
	})
	as := func(login string) string { return strings.Replace(front, "//", "//"+login+"@", 1) }
	newUser(t).copying(0, as("alice:hush")+"/file.dat").hides("hush")
	newUser(t).copying(2, as("alice:hush")+"/locked.dat").says("403").hides("hush", "signed")
	newUser(t).copying(2, as("alice:mistaken")+"/file.dat").says("401", "password").hides("mistaken")
}

// listOf writes a list of small files on a host, each of which holds its own path.
func (u *user) listOf(host string, files int) {
	var list strings.Builder
	for i := range files {
		fmt.Fprintf(&list, "%s/f%d\n", host, i)
	}
	u.write("list", list.String())
}

func (u *user) holdsList(files int) {
	u.t.Helper()
	for i := range files {
		u.holds(fmt.Sprint("f", i), fmt.Append(nil, "/f", i))
	}
}

func TestHTTPPageInPlaceOfData(t *testing.T) {
	t.Parallel()
	s := testbed.Nginx(t, `types { text/html html; } location = /private.nc { return 302 /login.html?next=x; }`)
	s.Write(t, "login.html", []byte(`<!DOCTYPE html><html><form><input type="password"></form></html>`))
	s.Write(t, "folder/inner", []byte("inner"))
	s.Write(t, "article.html", []byte("<html><p>Pages can be data too."))
	u := newUser(t)
	u.write("list", s.URL+"private.nc\n"+s.URL+"folder\n"+s.URL+"article.html\n")
	u.copying(1, "--list", "list").says("login page", "index page")
	u.holds("private.nc", nil)
	u.holds("folder", nil)
	u.holds("article.html", []byte("<html><p>Pages can be data too."))
}

func TestHTTPHeadIsRefused(t *testing.T) {
	t.Parallel()
	for _, status := range []int{400, 403, 404, 405, 501} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			s := testbed.Nginx(t, fmt.Sprintf("if ($request_method = HEAD) { return %d; }", status))
			s.Write(t, "dir/file.dat", seeded(1, 100_000))
			for _, source := range []string{"dir/file.dat", "dir"} {
				u := newUser(t)
				u.plain = true
				u.copying(0, s.URL+source)
				u.holds("file.dat", seeded(1, 100_000))
			}
		})
	}
}

func TestHTTPDeadHostAmongLiveOnes(t *testing.T) {
	url := misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		serveVersion(w, r, "v", []byte(r.URL.Path))
	})
	dead := fmt.Sprint("http://127.0.0.1:", testbed.FreePort(t))
	t.Run("fails only its own files", func(t *testing.T) {
		u := newUser(t)
		u.listOf(url, 40)
		u.write("list", dead+"/first\n"+u.read("list")+dead+"/last\n")
		u.copying(1, "--list", "list").says("cannot reach")
		u.holdsList(40)
	})
	t.Run("gives way to a mirror", func(t *testing.T) {
		u := newUser(t)
		list := "url,mirror\n"
		for i := range 20 {
			list += fmt.Sprintf("%s/f%d,%s/f%[2]d\n", dead, i, url)
		}
		u.write("list.csv", list)
		u.copying(0, "--list", "list.csv")
		u.holdsList(20)
	})
}

func TestHTTPHostThatFallsSilentHoldsNoBudget(t *testing.T) {
	back := make(chan struct{})
	content := seeded(1, 1<<20)
	silent := misbehaving(t, func(w http.ResponseWriter, r *http.Request, n int64) {
		if n > 1 {
			select {
			case <-back:
			case <-r.Context().Done():
			}
		}
		serveVersion(w, r, "v", content)
	})
	s, u := testbed.Nginx(t), newUser(t)
	list := "url,size\n"
	for i := range 6 {
		list += fmt.Sprintf("%s/s%d,%d\n", silent, i, len(content))
	}
	for i := range 10 {
		s.Write(t, fmt.Sprint("f", i), content)
		list += fmt.Sprintf("%sf%d,%d\n", s.URL, i, len(content))
	}
	u.write("list.csv", list)
	p := u.start(copyArgs("--list", "list.csv", "--budget", "3MiB", "--stall", "1s")...)
	testbed.Await(t, "the live host's last file is done", func() bool { _, err := os.Stat(u.path("f9")); return err == nil })
	close(back)
	p.wait(0)
	u.holds("s5", content)
}

func TestGiveUpEndsARunWhoseHostHasGone(t *testing.T) {
	url := misbehaving(t, func(w http.ResponseWriter, r *http.Request, n int64) {
		if n > 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		serveVersion(w, r, "v", []byte(r.URL.Path))
	})
	u := newUser(t)
	u.listOf(url, 4)
	u.copying(1, "--list", "list", "--give-up", "1s").says("1 done, 3 failed", "503", "--give-up")
}
