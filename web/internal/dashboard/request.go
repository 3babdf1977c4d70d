package dashboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/sluice/sluice/web/api"
)

// A request is one request for a page. It calls the API on the visitor's behalf. Templates use what it exports.
type request struct {
	Me    api.Caller
	Now   time.Time
	Query url.Values

	api  http.Handler
	http *http.Request
	// defaultSpan is how far back the charts should reach, if the page is not about the present.
	defaultSpan time.Duration
	// err is the first failure of require. It is shown in place of the page.
	err error
}

func newRequest(restAPI http.Handler, incoming *http.Request) *request {
	r := &request{Now: time.Now(), Query: incoming.URL.Query(), api: restAPI, http: incoming}
	r.Me = require[api.Caller](r, "/me")
	return r
}

func (r *request) SignedIn() bool { return r.Me.Role != "" }

// MayChange says whether to offer controls for something of owner's. The API decides whether they work.
func (r *request) MayChange(owner string) bool {
	return r.Me.Role == api.Admin || r.Me.Role == api.Author && r.Me.Account == owner
}

func (r *request) MaySubmit() bool { return r.MayChange(r.Me.Account) && !r.Me.Fixed }

// With returns a link to this page with one parameter of its query changed.
func (r *request) With(key, value string) string {
	query := url.Values{}
	maps.Copy(query, r.Query)
	query.Set(key, value)
	return "?" + query.Encode()
}

// pathSegment returns a wildcard of the page's path, escaped for use in another path.
func (r *request) pathSegment(name string) string { return url.PathEscape(r.http.PathValue(name)) }

// require is get for something that the page cannot do without. After a failure it returns zero values.
func require[T any](r *request, path string) (result T) {
	result, r.err = get[T](r, path)
	return result
}

// get calls the API in this process, with the visitor's credentials.
func get[T any](r *request, path string) (result T, err error) {
	if r.err != nil {
		return result, r.err // The page will not be shown.
	}
	call, err := http.NewRequestWithContext(r.http.Context(), http.MethodGet, api.Prefix+path, http.NoBody)
	if err != nil {
		return result, err
	}
	call.Host = r.http.Host
	call.RemoteAddr = r.http.RemoteAddr
	call.TLS = r.http.TLS
	for _, name := range []string{"Cookie", "Authorization"} {
		call.Header[name] = r.http.Header[name]
	}
	reply := responseBuffer{header: http.Header{}, status: http.StatusOK}
	r.api.ServeHTTP(&reply, call)
	if reply.status != http.StatusOK {
		problem := &api.Problem{Status: reply.status, Title: http.StatusText(reply.status)}
		_ = json.Unmarshal(reply.Bytes(), problem) // The status says enough without a body.
		return result, problem
	}
	if err := json.Unmarshal(reply.Bytes(), &result); err != nil {
		return result, fmt.Errorf("read %s: %w", call.URL.Path, err)
	}
	return result, nil
}

// A responseBuffer is an http.ResponseWriter that writes to memory.
type responseBuffer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (b *responseBuffer) Header() http.Header    { return b.header }
func (b *responseBuffer) WriteHeader(status int) { b.status = status }
