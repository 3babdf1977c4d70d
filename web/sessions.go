package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

const sessionLifetime = 14 * 24 * time.Hour

func (s *server) registerSessions() {
	register(s, s.signIn, operation{
		id: "signIn", route: "POST /session", roles: readers,
		summary: "Give a browser a cookie in exchange for a token",
	})
	register(s, s.signOut, operation{
		id: "signOut", route: "DELETE /session", roles: readers,
		summary: "End a browser's session",
	})
}

type signInReply struct {
	Cookie http.Cookie `header:"Set-Cookie"`
	Body   api.Session
}

func (s *server) signIn(ctx context.Context, key auth.Key, _ *empty) (*signInReply, error) {
	if key.Session {
		return nil, access.Denyf("sign in with a token, not with a session")
	}
	proof := auth.NewSecret()
	session := key.NewChild(api.TokenRequest{Grant: key.Grant, Lifetime: model.Duration(sessionLifetime)})
	session.Secret = cookieValue(proof)
	session.Session = true
	if _, err := s.keys.Add(ctx, session); err != nil {
		return nil, err
	}
	cookie := newCookie(callerOf(ctx).request, session.Secret, sessionLifetime)
	return &signInReply{Cookie: cookie, Body: api.Session{Proof: proof}}, nil
}

type signOutReply struct {
	Cookie http.Cookie `header:"Set-Cookie"`
}

func (s *server) signOut(ctx context.Context, key auth.Key, _ *empty) (*signOutReply, error) {
	if key.Session {
		if err := s.keys.Revoke(ctx, key.ID); err != nil {
			return nil, err
		}
	}
	return &signOutReply{Cookie: newCookie(callerOf(ctx).request, "", -time.Second)}, nil
}

// cookieName includes the port, because cookies ignore ports and one host may have two daemons.
func cookieName(r *http.Request) string {
	_, port, _ := net.SplitHostPort(r.Host)
	return "sluice" + port
}

func newCookie(r *http.Request, value string, lifetime time.Duration) http.Cookie {
	return http.Cookie{
		Name:     cookieName(r),
		Value:    value,
		Path:     "/",
		MaxAge:   int(lifetime.Seconds()),
		HttpOnly: true,
		Secure:   r.TLS != nil,
		SameSite: http.SameSiteStrictMode,
	}
}

// cookieValue derives a session's cookie from its proof, so that the cookie does not give the proof away.
func cookieValue(proof string) string {
	sum := sha256.Sum256([]byte(proof))
	return hex.EncodeToString(sum[:])
}

// needsProof says whether a session's cookie is not enough for a request. It
// is enough for signing out, which a browser that has lost its proof must be able to do.
func needsProof(r *http.Request) bool {
	signingOut := r.Method == http.MethodDelete && r.URL.Path == "/session"
	return r.Method != http.MethodGet && !signingOut
}

func hasProof(r *http.Request, cookie string) bool {
	return subtle.ConstantTimeCompare([]byte(cookieValue(r.Header.Get(api.ProofHeader))), []byte(cookie)) == 1
}
