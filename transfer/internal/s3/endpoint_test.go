package s3

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/minio/minio-go/v7/pkg/signer"

	"github.com/sluice/sluice/transfer/remote"
)

func TestAnEndpointsPathAndATenantAreSentAndSigned(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if want := "/storage/v1/s3/tenant:bucket/a%20b"; r.URL.EscapedPath() != want {
			t.Errorf("it asked for %s; want %s", r.URL.EscapedPath(), want)
		}
		// The signer puts the time in, so its signature is equal only within the same second.
		again := r.Clone(r.Context())
		again.URL.Host = r.Host
		again = signer.SignV4(*again, "key", "secret", "", defaultRegion)
		if again.Header.Get("X-Amz-Date") != r.Header.Get("X-Amz-Date") {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if got, want := r.Header.Get("Authorization"), again.Header.Get("Authorization"); got != want {
			t.Errorf("it signed %s; want %s", got, want)
		}
		w.Header().Set("Last-Modified", "Mon, 02 Jan 2006 15:04:05 GMT")
		fmt.Fprint(w, "content")
	}))
	defer server.Close()
	const root = "s3://tenant~bucket"
	credential := remote.Credential{Origin: root, Endpoint: server.URL + "/storage/v1/s3/", User: "key", Password: "secret"}
	u, err := url.Parse(root + "/a%20b")
	must(t, err)
	conn, err := New(remote.NewAccess(remote.Options{NoAmbient: true, Credentials: []remote.Credential{credential}})).Dial(t.Context(), u)
	must(t, err)
	defer conn.Close()
	entry, err := conn.Stat(t.Context(), u)
	for remote.Is(err, remote.Busy) {
		entry, err = conn.Stat(t.Context(), u)
	}
	if err != nil || entry.Size != 7 {
		t.Errorf("got %+v, %v", entry, err)
	}
}
