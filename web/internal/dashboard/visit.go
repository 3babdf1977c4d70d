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

// A visit is one request for a page, and its way to the API.
type visit struct {
	Me    api.Caller
	Now   time.Time
	Query url.Values

	api     http.Handler
	request *http.Request
	reach   time.Duration // how far back the page's story goes, if it is not about the present
	err     error         // the first failure of need; it is shown in place of the page
}

func newVisit(restAPI http.Handler, r *http.Request) *visit {
	v := &visit{Now: time.Now(), Query: r.URL.Query(), api: restAPI, request: r}
	v.Me = need[api.Caller](v, "/me")
	return v
}

func (v *visit) SignedIn() bool { return v.Me.Role != "" }

// MayChange says whether to offer controls for something of owner's. The API has the last word.
func (v *visit) MayChange(owner string) bool {
	return v.Me.Role == api.Admin || v.Me.Role == api.Author && v.Me.Account == owner
}

func (v *visit) MaySubmit() bool { return v.MayChange(v.Me.Account) && !v.Me.Fixed }

// With links to this page with one parameter of its query changed.
func (v *visit) With(key, value string) string {
	query := url.Values{}
	maps.Copy(query, v.Query)
	query.Set(key, value)
	return "?" + query.Encode()
}

// part returns a wildcard of the page's path, fit to put in another path.
func (v *visit) part(name string) string { return url.PathEscape(v.request.PathValue(name)) }

// need reads something that the page cannot do without.
func need[T any](v *visit, path string) (result T) {
	if v.err == nil {
		result, v.err = read[T](v, path)
	}
	return result
}

// read calls the API in this process, with the visitor's credentials.
func read[T any](v *visit, path string) (result T, err error) {
	r, err := http.NewRequestWithContext(v.request.Context(), http.MethodGet, api.Prefix+path, http.NoBody)
	if err != nil {
		return result, err
	}
	r.Host, r.RemoteAddr, r.TLS = v.request.Host, v.request.RemoteAddr, v.request.TLS
	for _, name := range []string{"Cookie", "Authorization"} {
		r.Header[name] = v.request.Header[name]
	}
	reply := reply{header: http.Header{}, status: http.StatusOK}
	v.api.ServeHTTP(&reply, r)
	if reply.status != http.StatusOK {
		problem := &api.Problem{Status: reply.status, Title: http.StatusText(reply.status)}
		_ = json.Unmarshal(reply.Bytes(), problem) // the status says enough without a body
		return result, problem
	}
	if err := json.Unmarshal(reply.Bytes(), &result); err != nil {
		return result, fmt.Errorf("read %s: %w", r.URL.Path, err)
	}
	return result, nil
}

// A reply is a response, held in memory.
type reply struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *reply) Header() http.Header    { return r.header }
func (r *reply) WriteHeader(status int) { r.status = status }
