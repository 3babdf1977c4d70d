package http

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/transfer/remote"
)

func TestWhatAServerMishandlesIsLeftOutAndNothingElse(t *testing.T) {
	const digest = `if ($http_want_digest != "") { set $sum adler32=0400019b; } add_header Digest $sum;`
	for name, c := range map[string]struct {
		fault          string
		ranges, digest bool
	}{
		"nothing":         {``, true, true},
		"digest refused":  {`if ($http_want_digest != "") { return 405; }`, true, false},
		"digest is fatal": {`if ($http_want_digest != "") { return 500; }`, true, false},
		"range refused":   {`if ($http_range != "") { return 501; }`, false, true},
		"range hangs up":  {`if ($http_range != "") { return 444; }`, false, true},
		"range's end":     {`if ($http_range ~ "-99") { return 400; }`, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := testbed.Nginx(t, `set $sum "";`, digest, c.fault)
			s.Write(t, "file", []byte("data"))
			conn := newClient(t, remote.Options{}).dial(s.URL)
			for range 5 {
				body, err := conn.Open(t.Context(), remote.Request{URL: parse(t, s.URL+"file"), Length: 100})
				must(t, err)
				got, err := io.ReadAll(body)
				if body.Close(); string(got) != "data" || err != nil || body.Ranges != c.ranges || (body.Digest != "") != c.digest {
					t.Fatalf("got %q, %v from %+v", got, err, body)
				}
			}
		})
	}
}

func TestStatLearnsTheFilenameWithOrWithoutHEAD(t *testing.T) {
	for _, fault := range []string{"", "if ($request_method = HEAD) { return 405; }", "if ($request_method = HEAD) { return 444; }"} {
		s := testbed.Nginx(t, fault, `add_header Content-Disposition 'attachment; filename="a.nc"';`)
		s.Write(t, "content", []byte("data"))
		entry, err := newClient(t, remote.Options{}).dial(s.URL).Stat(t.Context(), parse(t, s.URL+"content"))
		if err != nil || entry.Name != "content" || entry.Filename != "a.nc" || entry.Size != 4 {
			t.Errorf("with %q, got %+v, %v", fault, entry, err)
		}
	}
}

func TestGoogleCloudStorageIsAskedForTheStoredBytes(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Goog-Stored-Content-Encoding", "gzip")
		content := "unpacked"
		if r.Header.Get("Accept-Encoding") == "gzip" {
			w.Header().Set("Content-Encoding", "gzip")
			content = "stored"
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	}))
	defer server.Close()
	newClient(t, remote.Options{}).gets(server.URL+"/table.gz", "stored")
}
