package remote

import (
	"context"
	"net/url"
	"time"
)

// Hooks are how the engine takes part in a call to a Dialer or a Conn. They
// travel in the call's context. Protocols use them through the functions below,
// which do the obvious thing when a hook is absent.
type Hooks struct {
	Login     func(ctx context.Context, origin string, login func() error) error
	Connected func(took time.Duration)
	RateLimit func(RateLimit)
	Headers   []string
	Writes    bool
}

type hooksKey struct{}

// WithHooks returns a context that carries hooks.
func WithHooks(ctx context.Context, hooks *Hooks) context.Context {
	return context.WithValue(ctx, hooksKey{}, hooks)
}

func hooksOf(ctx context.Context) Hooks {
	if hooks, ok := ctx.Value(hooksKey{}).(*Hooks); ok {
		return *hooks
	}
	return Hooks{}
}

// Login runs a step that shows a password to a server or a proxy: a login, or an
// HTTP request that carries one. The step returns an Unauthorized error if the
// password is refused.
//
// A few refusals can lock an account or ban an address. So until one step has
// succeeded, the steps for a server run one at a time, and once one has been
// refused, the others get its error and are not run.
func Login(ctx context.Context, server *url.URL, login func() error) error {
	if gate := hooksOf(ctx).Login; gate != nil {
		return gate(ctx, Origin(server), login)
	}
	return login()
}

// ReportConnected says that a TCP connection has been made, and how long that
// took. It shows that the path is alive, however slow the server is.
func ReportConnected(ctx context.Context, took time.Duration) {
	if report := hooksOf(ctx).Connected; report != nil {
		report(took)
	}
}

// A RateLimit is a server's own account of how many more requests it will take.
type RateLimit struct {
	// Remaining more requests may be made before Reset has passed.
	Remaining int
	Reset     time.Duration
}

// ReportRateLimit passes on a limit that came with an answer of any kind.
func ReportRateLimit(ctx context.Context, limit RateLimit) {
	if report := hooksOf(ctx).RateLimit; report != nil {
		report(limit)
	}
}

// Headers returns what the user has asked to be sent with each request, as
// "Name: value". They are for the origin of the call's own URL, and no other.
func Headers(ctx context.Context) []string { return hooksOf(ctx).Headers }

// Writes says whether a dial is for an account's uploads. The connections of the site's own account are for anything.
func Writes(ctx context.Context) bool { return hooksOf(ctx).Writes }
