package http

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"

	"github.com/sluice/sluice/transfer/remote"
)

const (
	maxRedirects = 20
	// Content of this size is held back until the server agrees to take it.
	largeContent = 1 << 20
)

var (
	userAgent = []string{"sluice"}
	identity  = []string{"identity"}
)

// A request can be sent any number of times.
type request struct {
	method  string
	url     *url.URL
	header  http.Header
	content *io.SectionReader
	// noPassword keeps any password back.
	noPassword bool
	// onBehalfOf, if it is set, is the server that has named url as a service of its own. If that was
	// said over TLS, and url is reached over TLS, the service is shown that server's logins.
	onBehalfOf *url.URL
	// checkRedirect, if it is set, may refuse to follow a redirect.
	checkRedirect func(response *http.Response, next *url.URL) error
}

// do follows redirects, and returns a successful answer or an error. Redirects
// are never remembered, so a signed URL is always a fresh one.
func (c *conn) do(ctx context.Context, r request) (*http.Response, error) {
	first := onWire(r.url)
	target := first
	for range maxRedirects {
		response, err := c.send(ctx, r, first, target)
		if err != nil && target != first {
			return nil, fmt.Errorf("redirected to %s: %w", withoutSecrets(target), err)
		}
		if err != nil || response.StatusCode < http.StatusMultipleChoices {
			return response, err
		}
		response.Body.Close()
		if target, err = redirectTarget(r, response); err != nil {
			return nil, err
		}
	}
	return nil, remote.Errorf(remote.Unusable,
		"the server redirects in a circle, through %s: it may want a login, %s", withoutSecrets(target), remote.WhereLoginsGo)
}

// throttlePage matches the names of pages to which servers send a client that asks too often.
var throttlePage = regexp.MustCompile(`(?i)^(?:\w+[-_])?(?:blocked|busy|wait|429|throttl|(?:over|rate).?(?:rate.?)?limit|` +
	`too.?many|slow.?down|overload)[\w-]*(?:\.(?:s?html?|php|txt))?$`)

// redirectTarget returns where a redirect leads. A redirect that only means "not now" is a Busy error.
func redirectTarget(r request, response *http.Response) (*url.URL, error) {
	current := response.Request.URL
	wait := retryAfter(response.Header)
	busy := func(reason string) error {
		err := fmt.Errorf("the server answered HTTP %d %s, so it is taken to be busy", response.StatusCode, reason)
		return &remote.Error{Kind: remote.Busy, RetryAfter: wait, Err: err}
	}
	temporary := response.StatusCode == http.StatusFound || response.StatusCode == http.StatusSeeOther ||
		response.StatusCode == http.StatusTemporaryRedirect
	if temporary && response.Header.Get("Location") == "" {
		return nil, busy("with nowhere to go")
	}
	next, err := response.Location() // Its error would quote the signature.
	if err != nil || next.Scheme != "http" && next.Scheme != "https" {
		return nil, remote.Errorf(remote.Unusable,
			"the server answered HTTP %d, and named no HTTP address to go to", response.StatusCode)
	}
	renamed := baseName(next) != baseName(current)
	// A redirect to the same place is also how a server sets a cookie.
	toItself := remote.SameServer(next, current) && next.RequestURI() == current.RequestURI() &&
		response.Header.Get("Set-Cookie") == ""
	switch {
	case toItself && temporary && wait > 0:
		return nil, busy("with the same address")
	case toItself && temporary:
		// It is a throttle if the server's other files fail too, which the engine will find out.
		return nil, remote.Errorf(remote.Faulty, "the server redirects %s in a circle, to itself", withoutSecrets(next))
	case renamed && (wait > 0 || temporary && throttlePage.MatchString(baseName(next))):
		return nil, busy("with the page " + withoutSecrets(next))
	case response.StatusCode == http.StatusSeeOther && r.method != http.MethodGet && r.method != http.MethodHead:
		return nil, remote.Errorf(remote.Unusable,
			"the server answered %s with the page %s: it may want a login", r.method, withoutSecrets(next))
	case r.checkRedirect != nil:
		err = r.checkRedirect(response, next)
	}
	return onWire(next), err
}

func (r request) build(ctx context.Context, target *url.URL) *http.Request {
	header := http.Header{"User-Agent": userAgent, "Accept-Encoding": identity}
	maps.Copy(header, r.header)
	out := http.Request{Method: r.method, URL: target, Header: header}
	if r.content != nil && r.content.Size() > 0 {
		out.ContentLength = r.content.Size()
		out.GetBody = func() (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(r.content, 0, r.content.Size())), nil
		}
		out.Body, _ = out.GetBody()
		if out.ContentLength >= largeContent {
			header.Set("Expect", "100-continue")
		}
	}
	return out.WithContext(ctx)
}
