package http

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"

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
}

// do follows redirects, and returns a successful answer or an error. Redirects
// are never remembered, so a signed URL is always a fresh one.
func (c *conn) do(ctx context.Context, r request) (*http.Response, error) {
	first := onWire(r.url)
	target := first
	for range maxRedirects {
		response, err := c.ask(ctx, r, first, target)
		if err != nil {
			if target != first {
				err = fmt.Errorf("redirected to %s: %w", place(target), err)
			}
			return nil, err
		}
		if response.StatusCode < http.StatusMultipleChoices {
			return response, nil
		}
		response.Body.Close()
		// The parser's error would quote the signature.
		next, err := response.Location()
		if err != nil || next.Scheme != "http" && next.Scheme != "https" {
			return nil, remote.Errorf(remote.Unusable, "the server answered HTTP %d, and named no HTTP address to go to", response.StatusCode)
		}
		if response.StatusCode == http.StatusSeeOther && r.method != http.MethodGet && r.method != http.MethodHead {
			return nil, remote.Errorf(remote.Unusable, "the server answered %s with the page %s: it may want a login", r.method, place(next))
		}
		target = onWire(next)
	}
	return nil, remote.Errorf(remote.Unusable, "the server redirects in a circle, through %s: it may want a login, from ~/.netrc", place(target))
}

// ask makes one hop of a request that began at first, and returns a success, a redirect or an error.
func (c *conn) ask(ctx context.Context, r request, first, target *url.URL) (*http.Response, error) {
	credential, err := c.credentialAt(first, target)
	if err != nil {
		return nil, err
	}
	bearer, jar := c.bearerAt(credential, target), c.cookies[target.Scheme]
	for challenged := false; ; challenged = true {
		out := r.build(ctx, target)
		if err := bearer.load(); err != nil {
			return nil, err
		}
		switch {
		case bearer.token != "":
			out.Header.Set("Authorization", "Bearer "+bearer.token)
		case credential.User != "":
			out.Header.Set("Authorization", remote.Basic(credential.User, credential.Password))
		}
		for _, cookie := range jar.Cookies(target) {
			out.AddCookie(cookie)
		}
		response, err := c.RoundTrip(out)
		if err != nil {
			return nil, err
		}
		if cookies := response.Cookies(); len(cookies) > 0 {
			jar.SetCookies(target, cookies)
		}
		refusal := Refusal(response)
		if refusal == nil {
			bearer.accepted()
			return response, nil
		}
		response.Body.Close()
		if challenged || !bearer.answers(response) {
			return nil, c.explain(refusal, response, credential, bearer, target != first)
		}
	}
}

func (r request) build(ctx context.Context, target *url.URL) *http.Request {
	out := http.Request{Method: r.method, URL: target, Header: http.Header{"User-Agent": userAgent, "Accept-Encoding": identity}}
	maps.Copy(out.Header, r.header)
	if r.content != nil && r.content.Size() > 0 {
		out.ContentLength = r.content.Size()
		out.GetBody = func() (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(r.content, 0, r.content.Size())), nil
		}
		out.Body, _ = out.GetBody()
		if out.ContentLength >= largeContent {
			out.Header.Set("Expect", "100-continue")
		}
	}
	return out.WithContext(ctx)
}

// credentialAt is what belongs to target's own server. The login in the first
// URL stays with that server, and nothing follows a redirect out of TLS.
func (c *conn) credentialAt(first, target *url.URL) (remote.Credential, error) {
	if first.Scheme == "https" && target.Scheme != "https" {
		return remote.Credential{}, nil
	}
	if target.User == nil && first.User != nil && remote.SameServer(first, target) {
		withLogin := *target
		withLogin.User = first.User
		target = &withLogin
	}
	if key := target.User.String() + "@" + remote.Origin(target); key != c.credentialFor {
		credential, err := c.dialer.access.Credential(target)
		if err != nil {
			return credential, err
		}
		c.credential, c.credentialFor = credential, key
	}
	return c.credential, nil
}

// explain adds what the request knew to the meaning of a status.
func (c *conn) explain(refusal *remote.Error, response *http.Response, credential remote.Credential, b *bearer, redirected bool) error {
	status := response.StatusCode
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	if b.token == "" && credential.User == "" && (denied || status == http.StatusBadRequest) { // nginx's word for a missing certificate
		if err := c.withheldFrom(b.target); err != nil {
			return err
		}
	}
	switch withheld := cmp.Or(b.withheld, credential.Withheld()); {
	case redirected && response.Request.URL.RawQuery != "" && response.Header.Get("WWW-Authenticate") == "" &&
		(status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusGone):
		refusal.Kind = remote.Faulty // a signature that ran out on the way
	case denied && b.token != "":
		return b.refused(refusal)
	case status == http.StatusUnauthorized && credential.Password != "":
		refusal.Err = fmt.Errorf("%w: the login of %q was refused; check the password", refusal.Err, credential.User)
	case denied && withheld != nil:
		refusal.Err = fmt.Errorf("%w: %w", refusal.Err, withheld)
	case status == http.StatusUnauthorized:
		refusal.Err = fmt.Errorf("%w: give a login in the URL or ~/.netrc, or for HTTPS a token in BEARER_TOKEN_FILE", refusal.Err)
	}
	return refusal
}
