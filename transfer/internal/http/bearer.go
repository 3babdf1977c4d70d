package http

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

// A bearer decides which token, if any, one request carries.
//
// A site's token is bound to an origin, and always sent there. The user's own
// is bound to none, so it goes only over TLS, to a server that has asked for it
// and that the user or the token itself vouches for.
type bearer struct {
	access     *remote.Access
	server     *server
	target     *url.URL
	credential remote.Credential
	dav        bool
	// ambient says that the user's own token may go to target.
	ambient bool
	// wanted says that a token is to be sent, if there is one.
	wanted bool
	token  remote.Token
}

func (c *conn) newBearer(credential remote.Credential, target *url.URL) *bearer {
	b := &bearer{access: c.access, server: c.server(target), target: target, dav: c.dav, credential: credential}
	b.ambient = credential.TokenFile == "" && !c.access.NoAmbient && overTLS(target)
	b.wanted = credential.TokenFile != "" || b.ambient && b.server.acceptedToken.Load() != nil
	return b
}

// load reads the token anew, since another program rotates it.
func (b *bearer) load() error {
	if !b.wanted {
		return nil
	}
	token, err := b.access.Token(b.target, b.credential)
	gone := token.File != "" && token.Text == "" && token.Withheld == nil
	if gone && b.server.acceptedToken.Load() != nil {
		// The file may be in the middle of being rewritten.
		return remote.Errorf(remote.Expired, "%v has gone: renew it", token)
	}
	if err == nil {
		b.token = token
	}
	return err
}

func (b *bearer) accepted() {
	if b.token.Text != "" {
		b.server.acceptedToken.Store(new(b.token.Text))
	}
}

// shouldRetry says whether a request is worth making again, with a token or a newer one.
func (b *bearer) shouldRetry(response *http.Response, sentToLogin bool) bool {
	var asks bool
	switch {
	case sentToLogin:
		asks = true
	case response.StatusCode == http.StatusUnauthorized:
		challenge := strings.ToLower(strings.Join(response.Header.Values("WWW-Authenticate"), ","))
		asks = b.dav || challenge == "" || strings.Contains(challenge, "bearer")
	case response.StatusCode == http.StatusForbidden:
		// Grid storage sends no challenge.
		asks = b.dav || isXRootD(response.Header) || b.access.Trusts(b.target)
	default:
		return false
	}
	sent := b.token.Text
	b.wanted = b.wanted || asks && b.ambient
	return b.load() != nil || b.token.Text != sent
}

// refused tells a token that may yet be renewed from one that is simply wrong.
func (b *bearer) refused(refusal *remote.Error) error {
	accepted := b.server.acceptedToken.Load()
	return b.token.Refused(refusal, accepted != nil && *accepted == b.token.Text)
}
