package sluice_test

import (
	"crypto/md5"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/webdav"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/scitokens"
)

// A federation is a stand-in for Pelican's discovery and director, of which no package exists.
type federation struct {
	ca testbed.Identity
	// namespace is the rest of X-Pelican-Namespace, after the name.
	namespace string
	caches    []string
	questions atomic.Int64
}

func newFederation(t *testing.T) *federation {
	f := &federation{ca: testbed.NewCA(t)}
	t.Setenv("X509_CERT_DIR", f.ca.CertFile)
	return f
}

func (f *federation) serveTLS(t *testing.T, handler http.HandlerFunc) (url string) {
	host := f.ca.Issue(t, "localhost")
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{host.Cert.Raw}, PrivateKey: host.Key}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

// start returns the URL of the namespace /data.
func (f *federation) start(t *testing.T) string {
	director := f.serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the director was shown a login")
		}
		if f.questions.Add(1) == 1 { // A director that has just started knows of no server yet.
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		for i, cache := range f.caches {
			w.Header().Add("Link", fmt.Sprintf(`<%s%s>; rel="duplicate"; pri=%d; depth=1`, cache, r.URL.EscapedPath(), i+1))
		}
		w.Header().Set("X-Pelican-Namespace", "namespace=/data, "+f.namespace)
		http.Redirect(w, r, f.caches[0]+r.URL.EscapedPath(), http.StatusTemporaryRedirect)
	})
	discovery := f.serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/.well-known/pelican-configuration" {
			t.Errorf("the federation's own host was asked for %s", r.URL.Path)
		}
		fmt.Fprintf(w, `{"director_endpoint": %q}`, director)
	})
	return strings.Replace(discovery, "https", "pelican", 1) + "/data/"
}

func TestAFederationsCachesStandInForEachOther(t *testing.T) {
	const files = 24
	name := func(r *http.Request) string { return path.Base(r.URL.Path) }
	for fault, misbehave := range map[string]http.HandlerFunc{
		"hangs up":  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"is silent": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"lacks it":  http.NotFound,
		"has a damaged copy": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Digest", fmt.Sprintf("md5=%x", md5.Sum([]byte(name(r)))))
			fmt.Fprint(w, "oops")
		},
		"fails in a trailer": func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Transfer-Status") == "true" && r.Header.Get("TE") == "trailers" {
				w.Header().Set("Trailer", "X-Transfer-Status")
			}
			fmt.Fprint(w, "oops")
			w.Header().Set("X-Transfer-Status", "500: the origin has gone")
		},
	} {
		t.Run(fault, func(t *testing.T) {
			f := newFederation(t)
			t.Setenv("BEARER_TOKEN", "secret")
			root := t.TempDir()
			for i := range files {
				writeFile(t, root+"/data/"+tapeName(i), tapeName(i))
			}
			origin := &webdav.Handler{FileSystem: webdav.Dir(root), LockSystem: webdav.NewMemLS()}
			f.namespace = "require-token=false, collections-url=" + f.serveTLS(t, origin.ServeHTTP)
			faultShown := make(chan struct{})
			noteFault := sync.OnceFunc(func() { close(faultShown) })
			bad := f.serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
				noteFault()
				misbehave(w, r)
			})
			good := f.serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "" {
					t.Error("a token was sent for a public namespace")
				}
				select { // It serves nothing until the other cache has been asked for something.
				case <-faultShown:
				case <-r.Context().Done():
				}
				w.Header().Set("Trailer", "X-Transfer-Status")
				fmt.Fprint(w, name(r))
				w.Header().Set("X-Transfer-Status", "200: OK")
			})
			f.caches = []string{bad, good}
			run := startOn(t, openSite(t, sluice.Options{}), tapeRequest(t, sluice.Dataset{Sources: []string{f.start(t)}}))
			check(t, run.Wait(t.Context()))
			if done, questions := run.Status().Tasks.Done, f.questions.Load(); done != files || questions > 3 {
				t.Errorf("%d tasks are done, after %d questions to the director", done, questions)
			}
		})
	}
}

func TestAProtectedNamespaceOnARealXRootD(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	f := newFederation(t)
	issuer := scitokens.NewIssuer(t)
	server := testbed.XRootD(t, issuer.XRootDDirectives(t, f.ca), "xrootd.chksum adler32", "http.header2cgi Authorization authz")
	names := []string{"plain", "a b", "50%", "é+x"}
	for _, name := range names {
		server.Write(t, "run/"+name, []byte(name))
	}
	f.caches = []string{"https://" + server.Address}
	f.namespace = "require-token=true, collections-url=" + f.caches[0]
	r := tapeRequest(t, sluice.Dataset{Sources: []string{f.start(t)}})
	r.Job.Command = []string{"grep", "-qxF", "{/}", "{}"}

	check(t, os.Unsetenv("BEARER_TOKEN"))
	if _, err := openSite(t, sluice.Options{}).Run(t.Context(), r); err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("with no token, the run gives %v", err)
	}
	t.Setenv("BEARER_TOKEN", issuer.Token(t, time.Hour))
	run := startOn(t, openSite(t, sluice.Options{}), r)
	check(t, run.Wait(t.Context()))
	if done := run.Status().Tasks.Done; done != int64(len(names)) {
		t.Errorf("%d tasks are done", done)
	}
}
