package transfer_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/protocols"
	"github.com/sluice/sluice/transfer/remote"
)

// These tests fetch over real HTTP, from servers that behave as archives sometimes do.

// splitSize is large enough to be fetched in several ranges.
const splitSize = 4 << 20

func realSite(t *testing.T, config transfer.Config) *site {
	t.Helper()
	return newSite(t, protocols.New(remote.Options{NoAmbient: true}), config)
}

// unsized is a file of which only the URL is known.
func unsized(url string) model.File {
	return model.File{URLs: []model.URL{model.URL(url)}, Path: path.Base(url), Size: model.UnknownSize}
}

// fetches checks that a URL gives want.
func fetches(t *testing.T, url string, want []byte) {
	t.Helper()
	realSite(t, transfer.Config{}).mustGet([]model.File{unsized(url)}, want)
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
	c.left -= n
	if c.sent != nil {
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

func TestHTTPRangesAnsweredWrongly(t *testing.T) {
	content := noise(splitSize, 1)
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
	before, after := noise(splitSize, 1), noise(splitSize, 2)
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
	before, after := noise(splitSize, 1), noise(splitSize, 2)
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
	before := noise(splitSize, 1)
	for tag, after := range map[string][]byte{"before": before, "replaced": noise(splitSize, 2)} {
		t.Run(tag, func(t *testing.T) {
			var restarted atomic.Bool
			var resent atomic.Int64
			file := unsized(misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
				if restarted.Load() {
					serveVersion(&cutOff{ResponseWriter: w, left: splitSize, sent: &resent}, r, tag, after)
					return
				}
				left := max(0, splitSize*3/4-rangeStart(r))
				serveVersion(&cutOff{ResponseWriter: w, left: left, end: func() { <-r.Context().Done() }}, r, "before", before)
			}) + "/file.dat")
			first := realSite(t, transfer.Config{MaxStreams: 1})
			d := first.order(file, &download{})
			testbed.Await(t, "most of the file has come", func() bool { return first.client.Flow().Received >= splitSize*3/4 })
			first.Close()
			if _, err := d.wait(); !errors.Is(err, context.Canceled) {
				t.Fatalf("closing the pool gave %v", err)
			}
			restarted.Store(true)
			if got, err := realSite(t, transfer.Config{}).order(file, d).wait(); err != nil || !bytes.Equal(got, after) {
				t.Errorf("got %d bytes that are not the file (%v)", len(got), err)
			}
			if tag == "before" && resent.Load() > splitSize/4 {
				t.Errorf("%d bytes were fetched after the restart", resent.Load())
			}
		})
	}
}

func TestHTTPSignedURLExpires(t *testing.T) {
	content := noise(splitSize, 1)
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
	fetches(t, front+"/file.dat", content)
	if sent.Load() > splitSize*5/4 {
		t.Errorf("%d bytes were sent for a file of %d", sent.Load(), splitSize)
	}
	_, err := realSite(t, transfer.Config{}).get(unsized(front + "/locked.dat"))
	if !remote.Is(err, remote.Forbidden) || strings.Contains(err.Error(), "hush") {
		t.Errorf("a file that is always refused gave %v", err)
	}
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

func TestHTTPDataThatIsLabelledAsAPage(t *testing.T) {
	content := noise(3e6, 1)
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
	other := alsoServe(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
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
	fetches(t, strings.Replace(front, "//", "//alice:hush@", 1)+"/file.dat", []byte("data"))

	netrc := "machine 127.0.0.1 login alice password hush\ndefault login anyone password everywhere\n"
	t.Setenv("NETRC", testbed.WriteFile(t, filepath.Join(t.TempDir(), "netrc"), []byte(netrc), 0o600))
	t.Setenv("no_proxy", "*")
	user := newSite(t, protocols.New(remote.Options{Named: []string{front}}), transfer.Config{})
	user.mustGet([]model.File{unsized(front + "/file.dat")}, []byte("data"))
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
					until = time.Now().Add(time.Second)
				}
				if time.Now().After(until) {
					serveVersion(w, r, "v", []byte("data"))
					return
				}
				refused++
				if busy.retryAfter != "" {
					w.Header().Set("Retry-After", busy.retryAfter)
				}
				w.WriteHeader(busy.status)
			})
			realSite(t, transfer.Config{}).mustGet(filesOn(100, 4, url), []byte("data"))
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
		if strings.HasPrefix(r.URL.Path, "/private") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		serveVersion(w, r, "v", []byte("data"))
	})
	s := realSite(t, transfer.Config{})
	s.mustGet(filesOn(20, 4, url), []byte("data"))
	errs := s.getAll(append(filesOn(40, 4, url+"/private"), filesOn(20, 4, url)...), []byte("data"))
	if len(errs) != 40 || !remote.Is(errs[0], remote.Forbidden) {
		t.Errorf("%d files failed: %v", len(errs), errs)
	}
}

func TestHTTPConnectionLimitIsLearnt(t *testing.T) {
	t.Parallel()
	server, content := testbed.Nginx(t, "limit_conn streams 2; limit_rate 2m;"), noise(100_000, 1)
	files := filesOn(30, len(content), strings.TrimSuffix(server.URL, "/"))
	for _, file := range files {
		server.Write(t, file.Path, content)
	}
	realSite(t, transfer.Config{}).mustGet(files, content)
}

func TestHTTPStallIsCutOffAndResumed(t *testing.T) {
	content := noise(500_000, 1)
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
			realSite(t, transfer.Config{Stall: time.Second}).mustGet([]model.File{unsized(url + "/file.dat")}, content)
			if !resumed.Load() && name != "no headers" {
				t.Error("the file was started again")
			}
		})
	}
}

func TestHTTPSlowAndSteadyIsLeftAlone(t *testing.T) {
	content := noise(20_000, 1)
	var gets atomic.Int64
	url := misbehaving(t, func(w http.ResponseWriter, _ *http.Request, _ int64) {
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		gets.Add(1)
		for i := 0; i < len(content); i += 200 {
			_, _ = w.Write(content[i : i+200])
			w.(http.Flusher).Flush()
			time.Sleep(40 * time.Millisecond)
		}
	})
	realSite(t, transfer.Config{Stall: 2 * time.Second}).mustGet([]model.File{unsized(url + "/file.dat")}, content)
	if gets.Load() != 1 {
		t.Errorf("it took %d requests", gets.Load())
	}
}

func TestHTTPResetAfterEveryFewPercent(t *testing.T) {
	content := noise(2<<20, 1)
	var sent atomic.Int64
	url := misbehaving(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		serveVersion(&cutOff{ResponseWriter: w, left: len(content) / 30, sent: &sent}, r, "v", content)
	})
	fetches(t, url+"/file.dat", content)
	if sent.Load() > int64(len(content))*11/10 {
		t.Errorf("%d bytes were sent for a file of %d", sent.Load(), len(content))
	}
}

func TestHTTPDigestFromHeaders(t *testing.T) {
	t.Parallel()
	sum := sha256.Sum256([]byte("right"))
	s := testbed.Nginx(t, fmt.Sprintf(`add_header Repr-Digest "sha-256=:%s:";`, base64.StdEncoding.EncodeToString(sum[:])))
	s.Write(t, "good", []byte("right"))
	s.Write(t, "bad", []byte("wrong"))
	fetches(t, s.URL+"good", []byte("right"))
	if got, err := realSite(t, transfer.Config{}).get(unsized(s.URL + "bad")); err == nil {
		t.Errorf("got %q, which does not have the server's digest", got)
	}
}
