package http

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

// A hop is a request to one server, on the way that redirects lead.
type hop struct {
	request    request
	target     *url.URL
	redirected bool
	credential remote.Credential
	bearer     *bearer
	// headers are the user's own, each "Name: value".
	headers []string
}

// send makes one hop of a request that began at first, with the logins that belong
// to target. It returns a success, a redirect or an error.
func (c *conn) send(ctx context.Context, r request, first, target *url.URL) (*http.Response, error) {
	h := hop{request: r, target: target, redirected: target != first}
	// The logins are those of owner, to a request that began at origin.
	origin, owner := first, target
	if door := cmp.Or(r.onBehalfOf, c.onBehalfOf); door != nil {
		origin = door
		if overTLS(door) && target.Scheme == "https" && remote.SameServer(first, target) {
			owner = door
		}
	}
	credential, err := c.credentialAt(origin, owner)
	if err != nil {
		return nil, err
	}
	if r.noPassword {
		credential.User, credential.Password = "", ""
	}
	h.credential = credential
	h.bearer = c.newBearer(credential, owner)
	if remote.SameServer(origin, owner) {
		h.headers = remote.Headers(ctx)
	}
	if credential.Password == "" {
		return c.answerChallenge(ctx, h)
	}
	var response *http.Response
	gateErr := remote.Login(ctx, target, func() error {
		response, err = c.answerChallenge(ctx, h) //nolint:bodyclose // It is returned below.
		if remote.IsError(err) && !remote.Is(err, remote.Unauthorized) {
			return nil // The password was not what the server objected to.
		}
		return err
	})
	return response, cmp.Or(gateErr, err)
}

// answerChallenge makes the request, and makes it once more if the server asks for a token that we have.
func (c *conn) answerChallenge(ctx context.Context, h hop) (*http.Response, error) {
	response, err := c.roundTrip(ctx, h)
	if err != nil {
		return nil, err
	}
	sentToLogin := c.redirectsToLogin(response)
	if h.bearer.shouldRetry(response, sentToLogin) {
		response.Body.Close()
		if response, err = c.roundTrip(ctx, h); err != nil {
			return nil, err
		}
		sentToLogin = c.redirectsToLogin(response)
	}
	if refusal := ErrorOf(response); refusal != nil {
		response.Body.Close()
		return nil, c.explain(refusal, response, h)
	}
	if !sentToLogin {
		h.bearer.accepted()
	}
	return response, nil
}

func (c *conn) roundTrip(ctx context.Context, h hop) (*http.Response, error) {
	if err := h.bearer.load(); err != nil {
		return nil, err
	}
	out := h.request.build(ctx, h.target)
	switch {
	case h.bearer.token.Text != "":
		out.Header.Set("Authorization", "Bearer "+h.bearer.token.Text)
	case h.credential.User != "":
		out.Header.Set("Authorization", remote.Basic(h.credential.User, h.credential.Password))
	}
	setUserHeaders(out.Header, h.headers)
	jar := c.cookies[h.target.Scheme]
	for _, cookie := range jar.Cookies(h.target) {
		out.AddCookie(cookie)
	}
	response, err := c.RoundTrip(out)
	if err != nil {
		return nil, err
	}
	if cookies := response.Cookies(); len(cookies) > 0 {
		jar.SetCookies(h.target, cookies)
	}
	return response, nil
}

// setUserHeaders adds lines of the form "Name: value", in place of our own headers with those names.
func setUserHeaders(header http.Header, lines []string) {
	for _, line := range lines {
		name, _, _ := strings.Cut(line, ":")
		header.Del(name)
	}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		header.Add(name, strings.TrimSpace(value))
	}
}

var loginAddress = regexp.MustCompile(`(?i)\b(?:oauth2?|authorize|log-?in|sign-?in|sso|client_id)\b`)

// redirectsToLogin recognises a server that sends strangers to a login service, as
// Earthdata's do, in place of asking for a token. If we have a password for that
// service, the redirect is the way in, and so it does not count.
func (c *conn) redirectsToLogin(response *http.Response) bool {
	if response.StatusCode/100 != 3 {
		return false
	}
	next, err := response.Location()
	if err != nil || !loginAddress.MatchString(next.RequestURI()) || baseName(next) == baseName(response.Request.URL) {
		return false
	}
	credential, err := c.credentialAt(response.Request.URL, next)
	return err == nil && credential.Password == ""
}

// maxCredentials bounds the cache of a stream whose requests are redirected to ever new hosts.
const maxCredentials = 8

// credentialAt returns what belongs to target's own server. The login in the first
// URL stays with that server, and nothing follows a redirect out of TLS.
func (c *conn) credentialAt(first, target *url.URL) (remote.Credential, error) {
	if overTLS(first) && !overTLS(target) {
		return remote.Credential{}, nil
	}
	if target.User == nil && first.User != nil && remote.SameServer(first, target) {
		withLogin := *target
		withLogin.User = first.User
		target = &withLogin
	}
	key := target.User.String() + "@" + remote.Origin(target)
	if credential, ok := c.credentials[key]; ok {
		return credential, nil
	}
	credential, err := c.access.Credential(target)
	if err != nil {
		return credential, err
	}
	if len(c.credentials)%maxCredentials == 0 {
		c.credentials = map[string]remote.Credential{}
	}
	c.credentials[key] = credential
	return credential, nil
}

// explain adds what the request knew to the meaning of a status.
func (c *conn) explain(refusal *remote.Error, response *http.Response, h hop) error {
	status := response.StatusCode
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	anonymous := h.bearer.token.Text == "" && h.credential.User == ""
	// nginx answers 400 when a client certificate is missing.
	if anonymous && (denied || status == http.StatusBadRequest) {
		if err := c.withheldFrom(h.target); err != nil {
			return err
		}
	}
	maybeSigned := h.redirected && h.target.RawQuery != "" && response.Header.Get("WWW-Authenticate") == ""
	withheld := cmp.Or(h.bearer.token.Withheld, h.credential.Withheld())
	switch {
	case refusal.Kind == remote.Busy:
	case maybeSigned && (status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusGone):
		refusal.Kind = remote.Faulty // The signature may have run out on the way.
	case denied && h.bearer.token.Text != "":
		return h.bearer.refused(refusal)
	case status == http.StatusUnauthorized && h.credential.Password != "":
		refusal.Err = fmt.Errorf("%w: the login of %q was refused; check the password", refusal.Err, h.credential.User)
	case denied && len(h.headers) > 0:
		refusal.Err = fmt.Errorf("%w: check `headers`", refusal.Err)
	case denied && withheld != nil:
		refusal.Err = fmt.Errorf("%w: %w", refusal.Err, withheld)
	case status == http.StatusUnauthorized && c.access.NoAmbient:
		refusal.Err = fmt.Errorf("%w: store a login with `sluice credential set`, or ask an admin for one of the site's", refusal.Err)
	case status == http.StatusUnauthorized:
		refusal.Err = fmt.Errorf("%w: give a login in the URL or ~/.netrc, or for HTTPS a token in BEARER_TOKEN_FILE",
			refusal.Err)
	}
	return refusal
}
