package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

const sessionLife = 14 * 24 * time.Hour

// A visit is what handlers know of how a request came.
type visit struct {
	secret string
	key    access.Key
	cookie string // the name that it has, or would have
	secure bool
}

type visitKey struct{}

func visitOf(ctx context.Context) *visit   { return ctx.Value(visitKey{}).(*visit) }
func keyOf(ctx context.Context) access.Key { return visitOf(ctx).key }

// authenticate lets through only requests with a bearer token or a session's cookie.
func (s *Server) authenticate(next http.Handler) http.Handler {
	var origins http.CrossOriginProtection
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// Cookies ignore ports, so two daemons on one host need two names.
		_, port, _ := net.SplitHostPort(r.Host)
		v := &visit{cookie: "sluice" + port, secure: r.TLS != nil}

		scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		bearer := strings.EqualFold(scheme, "Bearer")
		if bearer {
			v.secret = strings.TrimSpace(secret)
		} else if cookie, err := r.Cookie(v.cookie); err == nil {
			v.secret = cookie.Value
		}
		var known bool
		switch v.key, known = s.keys.Find(v.secret); {
		case v.secret == "":
			challenge(w, "send a token, as in `Authorization: Bearer TOKEN`; the first is in sluice.token, in the daemon's directory")
		case !known || v.key.Session == bearer:
			challenge(w, "that token is unknown, revoked or expired; ask an admin for another")
		case origins.Check(r) != nil:
			refuse(w, http.StatusForbidden, "a page of another site may change nothing here")
		case !bearer && r.Method != http.MethodGet && !proves(r.Header.Get(api.ProofHeader), v.secret):
			challenge(w, "a change needs the session's "+api.ProofHeader+" header; sign in again")
		default:
			r.Header.Set("Content-Type", jsonType) // curl, urllib and fetch each call a body something else
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), visitKey{}, v)))
		}
	})
}

func challenge(w http.ResponseWriter, detail string) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	refuse(w, http.StatusUnauthorized, detail)
}

// cookieFor derives a session's cookie from its proof, so that the cookie does not give the proof away.
func cookieFor(proof string) string {
	sum := sha256.Sum256([]byte(proof))
	return hex.EncodeToString(sum[:])
}

func proves(proof, cookie string) bool {
	return subtle.ConstantTimeCompare([]byte(cookieFor(proof)), []byte(cookie)) == 1
}

func (v *visit) setCookie(value string, life time.Duration) http.Cookie {
	return http.Cookie{
		Name: v.cookie, Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: v.secure, SameSite: http.SameSiteStrictMode,
	}
}

func (s *Server) addSessions() {
	register(s, operation{id: "signIn", route: "POST /session", summary: "Give a browser a cookie in exchange for a token", roles: readers}, s.signIn)
	register(s, operation{id: "signOut", route: "DELETE /session", summary: "End a browser's session", roles: readers}, s.signOut)
}

type signedIn struct {
	Cookie http.Cookie `header:"Set-Cookie"`
	Body   api.Session
}

func (s *Server) signIn(ctx context.Context, key access.Key, _ *nothing) (*signedIn, error) {
	if key.Session {
		return nil, access.Denyf("sign in with a token, not with a session")
	}
	proof := access.NewSecret()
	session := key.Child(api.TokenRequest{Grant: key.Grant, Lifetime: model.Duration(sessionLife)})
	session.Secret, session.Session = cookieFor(proof), true
	_, err := s.keys.Add(ctx, session)
	return &signedIn{visitOf(ctx).setCookie(session.Secret, sessionLife), api.Session{Proof: proof}}, err
}

type signedOut struct {
	Cookie http.Cookie `header:"Set-Cookie"`
}

func (s *Server) signOut(ctx context.Context, key access.Key, _ *nothing) (out *signedOut, err error) {
	if key.Session {
		err = s.keys.Revoke(ctx, key.ID)
	}
	return &signedOut{visitOf(ctx).setCookie("", -time.Second)}, err
}
