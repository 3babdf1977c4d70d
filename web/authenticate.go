package web

import (
	"context"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/web/api"
)

const (
	refusalsLoggedPerSecond = 5
	refusalsLoggedInBurst   = 100
	// maxLoggedPath cuts short the paths that strangers make up.
	maxLoggedPath = 200
)

// A caller is who made a request, and how.
type caller struct {
	request *http.Request
	// secret is the bearer token if isBearer is set, and otherwise the session's cookie.
	secret   string
	isBearer bool
	key      auth.Key
}

type callerContextKey struct{}

// callerOf returns the caller of a request that has passed authenticate.
func callerOf(ctx context.Context) *caller { return ctx.Value(callerContextKey{}).(*caller) }

func newCaller(r *http.Request) *caller {
	c := &caller{request: r}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		c.secret = strings.TrimSpace(token)
		c.isBearer = true
	} else if cookie, err := r.Cookie(cookieName(r)); err == nil {
		c.secret = cookie.Value
	}
	return c
}

// authenticate lets through only requests that have a bearer token or a session's cookie.
func (s *server) authenticate(next http.Handler) http.Handler {
	var crossOrigin http.CrossOriginProtection
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")

		c := newCaller(r)
		key, valid := s.keys.Find(c.secret)
		c.key = key
		switch {
		case c.secret == "":
			s.refuse(w, c, http.StatusUnauthorized,
				"send a token, as in `Authorization: Bearer TOKEN`; the first is in sluice.token, in the daemon's directory")
		case !valid || key.Session == c.isBearer:
			s.refuse(w, c, http.StatusUnauthorized, "that token is unknown, revoked or expired; ask an admin for another")
		case s.isSuspended(key):
			s.refuse(w, c, http.StatusForbidden, "this account is suspended: ask an admin")
		case crossOrigin.Check(r) != nil:
			s.refuse(w, c, http.StatusForbidden, "a page of another site may change nothing here")
		case key.Session && needsProof(r) && !hasProof(r, c.secret):
			s.refuse(w, c, http.StatusUnauthorized, "a change needs the session's "+api.ProofHeader+" header; sign in again")
		default:
			// Every body is JSON, although curl, urllib and fetch each call it something else by default.
			r.Header.Set("Content-Type", jsonType)
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerContextKey{}, c)))
		}
	})
}

// stillValid says whether the caller's token has outlasted a long request.
func (s *server) stillValid(ctx context.Context) bool {
	key, valid := s.keys.Find(callerOf(ctx).secret)
	return valid && !s.isSuspended(key)
}

// refuse answers with 401 or 403.
func (s *server) refuse(w http.ResponseWriter, c *caller, status int, detail string) {
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	// A sign-in page asks every second, with no cookie or an old one. That is no attempt to get in.
	if c.isBearer || c.request.Method != http.MethodGet {
		s.logRefusal(c, status)
	}
	writeProblem(w, status, detail)
}

func (s *server) logRefusal(c *caller, status int) {
	if s.refusalLogLimit.Allow() {
		s.log.Warn("request refused", c.logFields(status)...)
	}
}

// logFields returns keys and values for slog. They never hold the secret.
func (c *caller) logFields(status int) []any {
	path := c.request.URL.Path
	return []any{
		"method", c.request.Method,
		"path", path[:min(len(path), maxLoggedPath)],
		"status", status,
		"account", c.key.Account,
		"token", c.key.ID,
		"client", c.request.RemoteAddr,
	}
}
