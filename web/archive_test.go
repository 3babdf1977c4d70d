package web_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func untar(t *testing.T, archive string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for reader := tar.NewReader(strings.NewReader(archive)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		var content bytes.Buffer
		if err == nil {
			_, err = content.ReadFrom(reader)
		}
		if err != nil {
			t.Fatal(err)
		}
		files[header.Name] = content.String()
	}
}

func TestAnArchiveHasOnlyWhatItsCallerCouldDownload(t *testing.T) {
	t.Parallel()
	s, ann := finishedCopy(t, 4)
	if err := os.Symlink(s.Path("site"), s.Path("outputs/ann/j/site")); err != nil {
		t.Fatal(err)
	}
	const route = "POST /jobs/j/archive"
	const request = `{"files": [{"escaped_path": "copies/00"}, {"escaped_path": "site/sluice.token"},
		{"escaped_path": "..%2F..%2F..%2Fsite.yaml"}, {"escaped_path": "copies"}, {"escaped_path": "gone"},
		{"escaped_path": "copies/01", "version": "old"}, {"escaped_path": "copies%2F02"}]}`
	want := map[string]string{"copies/00": "0000", "copies/02": "0202"}
	if got := untar(t, ann.Send(200, route, request)); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	s.Grant(api.Viewer, "ann").Send(403, route, request)
	s.Grant(api.Author, "bob").Send(404, "POST /jobs/ann:j/archive", request)

	ann.Refused(422, "files", route, `{"files": [{"escaped_path": "100%"}]}`)
	many := func(n int) string {
		return `{"files": [{"escaped_path": "runs"}` + strings.Repeat(`, {"escaped_path": "gone"}`, n-1) + "]}"
	}
	ann.Send(200, route, many(api.MaxArchiveFiles), "ran")
	ann.Refused(422, "files", route, many(api.MaxArchiveFiles+1))
}

// behindProxy returns a caller whose requests pass through intercept, which may replace the writer of the reply.
func behindProxy(
	t *testing.T, s *apitest.Site, token string, intercept func(http.ResponseWriter, *http.Request) http.ResponseWriter,
) *apitest.Caller {
	t.Helper()
	daemon, _ := url.Parse(s.URL)
	proxy := httputil.NewSingleHostReverseProxy(daemon)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxy.ServeHTTP(intercept(w, r), r)
	}))
	t.Cleanup(front.Close)
	return apitest.NewCaller(t, client.Options{URL: front.URL, Token: token})
}

func TestSmallOutputsComeInFewRequestsAndWholeWhereverOneBreaks(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, copyTemplate)
	ann := s.Grant(api.Author, "ann")
	random := rand.New(rand.NewPCG(1, 2))
	folders := []string{"", "a/", "caf\xe9 100%?#/", strings.Repeat("long/", 30)}
	files := map[string]string{}
	for i := range 300 {
		name := fmt.Sprint(folders[random.IntN(len(folders))], i)
		files[name] = strings.Repeat(fmt.Sprint(i), random.IntN(400))
		s.Write("outputs/ann/j/"+name, files[name])
	}
	download := func(caller *apitest.Caller, dest string) client.DownloadTotals {
		t.Helper()
		totals, err := caller.Download(t.Context(), "j", s.Path(dest), client.DownloadOptions{})
		if err != nil || totals.Files != len(files) {
			t.Fatalf("into %s: got %+v, %v", dest, totals, err)
		}
		for name, want := range files {
			if got := s.Read(dest + "/" + name); got != want {
				t.Fatalf("%s/%q has %d bytes, want %d", dest, name, len(got), len(want))
			}
		}
		return totals
	}

	var requests atomic.Int64
	counted := behindProxy(t, s, ann.Token, func(w http.ResponseWriter, _ *http.Request) http.ResponseWriter {
		requests.Add(1)
		return w
	})
	if totals := download(counted, "whole"); totals.Fetched != totals.Size || requests.Load() != 3 {
		t.Errorf("got %+v in %d requests, want the list and two archives", totals, requests.Load())
	}
	if totals := download(counted, "whole"); totals.Fetched != 0 {
		t.Errorf("a second download fetched %v", totals.Fetched)
	}
	for _, cutAt := range []int{1 + random.IntN(100_000), 512 * (1 + random.IntN(200))} {
		download(behindProxy(t, s, ann.Token, func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
			if r.Method == http.MethodPost {
				return &cutWriter{w, cutAt, func() {}}
			}
			return w
		}), fmt.Sprint("cut-", cutAt))
	}
}

func TestADownloadFollowsFilesThatChangeOrGoAfterTheyAreListed(t *testing.T) {
	t.Parallel()
	s, ann := finishedCopy(t, 4)
	caller := behindProxy(t, s, ann.Token, func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if r.Method == http.MethodPost {
			err := errors.Join(os.Remove(s.Path("outputs/ann/j/copies/00")),
				os.WriteFile(s.Path("outputs/ann/j/copies/01"), []byte("changed"), 0o644))
			if err != nil {
				t.Error(err)
			}
		}
		return w
	})
	totals, err := caller.Download(t.Context(), "j", s.Path("got"), client.DownloadOptions{})
	if err != nil || totals.Files != 3 || s.Read("got/copies/01") != "changed" || s.Read("got/copies/02") != "0202" {
		t.Errorf("got %+v, %v", totals, err)
	}
	if _, err := os.Stat(s.Path("got/copies/00")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the file that had gone: %v", err)
	}
}

func TestADownloadFailsIfAListedFileIsNotFoundAndIsStillThere(t *testing.T) {
	t.Parallel()
	s, ann := finishedCopy(t, 4)
	caller := behindProxy(t, s, ann.Token, func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if !strings.HasSuffix(r.URL.Path, "/outputs") {
			r.URL.Path += "-garbled"
		}
		return w
	})
	if totals, err := caller.Download(t.Context(), "j", s.Path("got"), client.DownloadOptions{}); err == nil {
		t.Errorf("got %+v and no error", totals)
	}
}
