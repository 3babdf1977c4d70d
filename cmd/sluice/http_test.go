package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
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

// cutOff passes on some bytes of a body, and then calls end.
type cutOff struct {
	http.ResponseWriter
	left int
	end  func()
	sent *atomic.Int64
}

func (c *cutOff) Write(data []byte) (int, error) {
	n, err := c.ResponseWriter.Write(data[:min(len(data), c.left)])
	if c.left -= n; c.sent != nil {
		c.sent.Add(int64(n))
	}
	if n < len(data) && err == nil {
		c.ResponseWriter.(http.Flusher).Flush()
		if c.end != nil {
			c.end()
		}
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func rangeStart(r *http.Request) (start int) {
	_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &start)
	return start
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

// fetches checks that the job on a URL is given want.
func fetches(t *testing.T, url string, want []byte, flags ...string) *process {
	t.Helper()
	u := newUser(t)
	p := u.copying(0, append(flags, url)...)
	u.holds(path.Base(url), want)
	return p
}

func (p *process) hides(secrets ...string) {
	p.t.Helper()
	for _, secret := range secrets {
		if said := p.stdout.String() + p.stderr.String(); strings.Contains(said, secret) {
			p.t.Errorf("the output shows %q:\n%s", secret, said)
		}
	}
}

func TestHTTPRangesAnsweredWrongly(t *testing.T) {
	content := seeded(1, splitSize)
	for name, answer := range map[string]func(w http.ResponseWriter, r *http.Request, start int){
		"with the whole file": func(_ http.ResponseWriter, r *http.Request, _ int) { r.Header.Del("Range") },
		"with a short 206": func(_ http.ResponseWriter, r *http.Request, start int) {
			r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", start, start+100_000))
		},
		"from an earlier offset": func(_ http.ResponseWriter, r *http.Request, start int) {
			r.Header.Set("Range", fmt.Sprintf("bytes=%d-", max(0, start-1000)))
		},
		"from a later offset": func(_ http.ResponseWriter, r *http.Request, start int) {
			r.Header.Set("Range", fmt.Sprintf("bytes=%d-", start+min(start, 1000)))
		},
		"with 416": func(_ http.ResponseWriter, r *http.Request, _ int) { r.Header.Set("Range", "bytes=999999999-") },
	} {
		t.Run(name, func(t *testing.T) {
			var cut atomic.Bool
			url := misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
				if r.Header.Get("Range") != "" {
					answer(w, r, rangeStart(r))
				}
				if r.Method == http.MethodGet && !cut.Swap(true) { // so that a range is sure to be needed
					w = &cutOff{ResponseWriter: w, left: 50_000}
				}
				serveVersion(w, r, "v", content)
			})
			fetches(t, url+"/file.dat", content)
		})
	}
}

func TestHTTPFileReplacedBetweenRanges(t *testing.T) {
	before, after := seeded(1, splitSize), seeded(2, splitSize)
	var replaced atomic.Bool
	url := misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		if r.Method == http.MethodHead || !replaced.Swap(true) {
			serveVersion(&cutOff{ResponseWriter: w, left: 100_000}, r, "before", before)
			return
		}
		serveVersion(w, r, "after", after)
	})
	fetches(t, url+"/file.dat", after)
}

func TestHTTPFileWithNoVersionIsNeverSpliced(t *testing.T) {
	before, after := seeded(1, splitSize), seeded(2, splitSize)
	var replaced atomic.Bool
	url := misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		content := after
		if r.Method == http.MethodGet && !replaced.Swap(true) {
			w, content = &cutOff{ResponseWriter: w, left: 100_000}, before
		}
		http.ServeContent(w, r, "file.dat", time.Time{}, bytes.NewReader(content))
	})
	fetches(t, url+"/file.dat", after)
}

func TestHTTPFileAcrossARestart(t *testing.T) {
	before := seeded(1, splitSize)
	for tag, after := range map[string][]byte{"before": before, "replaced": seeded(2, splitSize)} {
		t.Run(tag, func(t *testing.T) {
			var restarted atomic.Bool
			var sent, resent atomic.Int64
			url := misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
				if restarted.Load() {
					serveVersion(&cutOff{ResponseWriter: w, left: splitSize, sent: &resent}, r, tag, after)
					return
				}
				left := max(0, splitSize*3/4-rangeStart(r))
				serveVersion(&cutOff{ResponseWriter: w, left: left, sent: &sent, end: func() { <-r.Context().Done() }}, r, "before", before)
			}) + "/file.dat"
			u := newUser(t)
			first := u.start(copyArgs(url, "--max-streams", "1")...)
			testbed.Await(t, "most of the file is sent", func() bool { return sent.Load() >= splitSize*3/4 })
			first.signal(syscall.SIGTERM)
			first.wait(130)
			restarted.Store(true)
			u.copying(0, url)
			if u.holds("file.dat", after); tag == "before" && resent.Load() >= splitSize {
				t.Errorf("all %d bytes were fetched again", resent.Load())
			}
		})
	}
}

func TestHTTPSignedURLExpires(t *testing.T) {
	content := seeded(1, splitSize)
	var used sync.Map
	var sent atomic.Int64
	store := misbehaving(t, func(w http.ResponseWriter, r *http.Request, n int64) {
		// Each signature is good for one request, which is cut short, and some are stale on arrival.
		if _, again := used.LoadOrStore(r.URL.RawQuery, true); again || n%5 == 3 || strings.Contains(r.URL.Path, "locked") {
			http.Error(w, "expired: "+r.URL.RawQuery, http.StatusForbidden)
			return
		}
		serveVersion(&cutOff{ResponseWriter: w, left: splitSize / 8, sent: &sent}, r, "v", content)
	})
	front := alsoServe(t, func(w http.ResponseWriter, r *http.Request, n int64) {
		http.Redirect(w, r, fmt.Sprintf("%s%s?grant=hush%d", store, r.URL.Path, n), http.StatusFound)
	})
	fetches(t, front+"/file.dat", content).hides("hush")
	if sent.Load() > splitSize*5/4 {
		t.Errorf("%d bytes were sent for a file of %d", sent.Load(), splitSize)
	}
	newUser(t).copying(2, front+"/locked.dat").says("403").hides("hush")
}

func TestHTTPGzipIsNotUnpacked(t *testing.T) {
	t.Parallel()
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(bytes.Repeat([]byte("row\n"), 1000))
	packer.Close()
	s := testbed.Nginx(t, `gzip on; gzip_types *; location ~ \.gz$ { add_header Content-Encoding gzip; }`)
	s.Write(t, "table.gz", packed.Bytes())
	s.Write(t, "plain.txt", bytes.Repeat([]byte("row\n"), 1000))
	fetches(t, s.URL+"table.gz", packed.Bytes())
	fetches(t, s.URL+"plain.txt", bytes.Repeat([]byte("row\n"), 1000))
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

func TestHTTPDataThatIsLabelledAsAPage(t *testing.T) {
	content := seeded(1, 3e6)
	s := misbehaving(t, func(w http.ResponseWriter, _ *http.Request, _ int64) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		const sample = 32 << 10 // what Sluice looks at: with no more in its buffer, it could skip ahead on the socket
		_, _ = w.Write(content[:sample])
		_ = http.NewResponseController(w).Flush()
		time.Sleep(100 * time.Millisecond)
		_, _ = w.Write(content[sample:])
	})
	fetches(t, s+"/field.nc", content)
}

func TestHTTPLoginStaysWithItsHost(t *testing.T) {
	other := misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		if leaked := r.Header.Get("Authorization") + r.Header.Get("Referer") + r.Header.Get("Cookie"); leaked != "" {
			t.Errorf("another host was sent %q", leaked)
		}
		serveVersion(w, r, "v", []byte("data"))
	})
	front := alsoServe(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		if _, password, _ := r.BasicAuth(); password != "hush" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "ours"})
		http.Redirect(w, r, strings.Replace(other, "127.0.0.1", "localhost", 1)+r.URL.Path, http.StatusFound)
	})
	fetches(t, strings.Replace(front, "//", "//alice:hush@", 1)+"/file.dat", []byte("data")).hides("hush")

	u := newUser(t)
	u.write("netrc", "machine 127.0.0.1 login alice password hush\ndefault login anyone password everywhere\n")
	u.env = append(u.env, "NETRC="+u.path("netrc"))
	u.copying(0, front+"/file.dat")
	newUser(t).copying(2, strings.Replace(front, "//", "//alice:mistaken@", 1)+"/file.dat").says("401", "password").hides("mistaken")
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

func TestHTTPBusyServerFailsNoFile(t *testing.T) {
	for _, busy := range []struct {
		status     int
		retryAfter string
	}{{429, ""}, {429, "1"}, {503, ""}, {503, "1"}, {403, ""}} {
		t.Run(fmt.Sprint(busy), func(t *testing.T) {
			var mu sync.Mutex
			var until time.Time
			refused := 0
			url := misbehaving(t, func(w http.ResponseWriter, r *http.Request, n int64) {
				mu.Lock()
				defer mu.Unlock()
				if n == 20 {
					until = time.Now().Add(2 * time.Second)
				}
				if time.Now().After(until) {
					serveVersion(w, r, "v", []byte(r.URL.Path))
					return
				}
				if refused++; busy.retryAfter != "" {
					w.Header().Set("Retry-After", busy.retryAfter)
				}
				w.WriteHeader(busy.status)
			})
			u := newUser(t)
			u.listOf(url, 100)
			u.copying(0, "--list", "list")
			u.holdsList(100)
			mu.Lock()
			defer mu.Unlock()
			if refused == 0 || refused > 300 {
				t.Errorf("the server had to refuse %d requests", refused)
			}
		})
	}
}

func TestHTTPForbiddenFilesFailAlone(t *testing.T) {
	url := misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		if n, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/f")); n >= 20 && n < 60 {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		serveVersion(w, r, "v", []byte(r.URL.Path))
	})
	u := newUser(t)
	u.listOf(url, 80)
	u.copying(1, "--list", "list", "--keep-going").says("40 done, 40 failed", "403")
}

func TestHTTPConnectionLimitIsLearnt(t *testing.T) {
	t.Parallel()
	s := testbed.Nginx(t, "limit_conn streams 2; limit_rate 2m;")
	for i := range 30 {
		s.Write(t, fmt.Sprint("f", i), seeded(byte(i), 100_000))
	}
	u := newUser(t)
	u.copying(0, s.URL)
	for i := range 30 {
		u.holds(fmt.Sprint("f", i), seeded(byte(i), 100_000))
	}
}

func TestHTTPHeadIsRefused(t *testing.T) {
	for _, status := range []int{400, 403, 404, 405, 501} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			s := testbed.Nginx(t, fmt.Sprintf("if ($request_method = HEAD) { return %d; }", status))
			s.Write(t, "dir/file.dat", seeded(1, 100_000))
			fetches(t, s.URL+"dir/file.dat", seeded(1, 100_000))
			u := newUser(t)
			u.copying(0, s.URL+"dir")
			u.holds("file.dat", seeded(1, 100_000))
		})
	}
}

func TestHTTPStallIsCutOffAndResumed(t *testing.T) {
	content := seeded(1, 500_000)
	for name, stall := range map[string]func(w http.ResponseWriter, r *http.Request){
		"no headers": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"silence in mid-body": func(w http.ResponseWriter, r *http.Request) {
			serveVersion(&cutOff{ResponseWriter: w, left: 200_000, end: func() { <-r.Context().Done() }}, r, "v", content)
		},
		"a trickle": func(w http.ResponseWriter, r *http.Request) {
			serveVersion(&cutOff{ResponseWriter: w, left: 200_000, end: func() {
				for i := rangeStart(r) + 200_000; r.Context().Err() == nil; i++ {
					_, _ = w.Write(content[i : i+1])
					w.(http.Flusher).Flush()
					time.Sleep(300 * time.Millisecond)
				}
			}}, r, "v", content)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var stalled, resumed atomic.Bool
			url := misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
				if r.Method == http.MethodGet && !stalled.Swap(true) {
					stall(w, r)
					return
				}
				if rangeStart(r) > 0 {
					resumed.Store(true)
				}
				serveVersion(w, r, "v", content)
			})
			if fetches(t, url+"/file.dat", content, "--stall", "1s"); !resumed.Load() && name != "no headers" {
				t.Error("the file was started again")
			}
		})
	}
}

func TestHTTPSlowAndSteadyIsLeftAlone(t *testing.T) {
	content := seeded(1, 20_000)
	var gets atomic.Int64
	url := misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		if w.Header().Set("Content-Length", fmt.Sprint(len(content))); r.Method == http.MethodHead {
			return
		}
		gets.Add(1)
		for i := 0; i < len(content); i += 200 {
			_, _ = w.Write(content[i : i+200])
			w.(http.Flusher).Flush()
			time.Sleep(40 * time.Millisecond)
		}
	})
	if fetches(t, url+"/file.dat", content, "--stall", "2s"); gets.Load() != 1 {
		t.Errorf("it took %d requests", gets.Load())
	}
}

func TestHTTPResetAfterEveryFewPercent(t *testing.T) {
	content := seeded(1, 2<<20)
	var sent atomic.Int64
	url := misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		serveVersion(&cutOff{ResponseWriter: w, left: len(content) / 30, sent: &sent}, r, "v", content)
	})
	if fetches(t, url+"/file.dat", content); sent.Load() > int64(len(content))*11/10 {
		t.Errorf("%d bytes were sent for a file of %d", sent.Load(), len(content))
	}
}

func TestHTTPDeadHostAmongLiveOnes(t *testing.T) {
	var live atomic.Int64
	url := misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		live.Add(1)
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

func TestHTTPDigestFromHeaders(t *testing.T) {
	t.Parallel()
	sum := sha256.Sum256([]byte("right"))
	s := testbed.Nginx(t, fmt.Sprintf(`add_header Repr-Digest "sha-256=:%s:";`, base64.StdEncoding.EncodeToString(sum[:])))
	s.Write(t, "good", []byte("right"))
	s.Write(t, "bad", []byte("wrong"))
	u := newUser(t)
	u.copying(1, s.URL).says("digest")
	u.holds("good", []byte("right"))
	u.holds("bad", nil)
}
