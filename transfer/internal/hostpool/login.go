package hostpool

import (
	"context"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// A password that used to work is tried again after minLoginDelay, and then after three times as long each time.
const minLoginDelay, maxLoginDelay = 5 * time.Second, 15 * time.Minute

// A gate closes again when no login has succeeded for this long, since the password may have been changed.
const gateOpenFor = 30 * time.Second

// A loginGate keeps a wrong password from being tried again and again, which
// can lock an account or get an address banned. It lets logins to one server
// through one at a time until one succeeds, and none for a while after a refusal.
type loginGate struct {
	turn chan struct{} // is held by the one login that may run while the gate is not open
	loginState
}

// loginState is the part of a gate that the pool's lock guards.
type loginState struct {
	openUntil time.Time
	proven    bool // some login has succeeded
	refusal   error
	retryAt   time.Time
	delay     time.Duration
}

// loginGates holds a host's gates by origin.
type loginGates = map[string]*loginGate

func newLoginGate() *loginGate { return &loginGate{turn: make(chan struct{}, 1)} }

// renewGates lets the next login try at once, since the password may have changed. Logins that
// are under way keep the old gates, because their outcome says nothing of the new password.
func (h *host) renewGates() {
	gates := loginGates{}
	for origin, old := range h.gates {
		if old.proven && old.refusal != nil {
			// The host is waiting for a password. If this one is wrong too, it must go on waiting.
			gates[origin] = newLoginGate()
			gates[origin].proven = true
			h.health.pausedUntil = time.Time{}
		}
	}
	h.gates = gates
	login := func(ctx context.Context, origin string, login func() error) error {
		return h.passLoginGate(ctx, gates, origin, login)
	}
	h.hooks = &remote.Hooks{Login: login, RateLimit: h.noteRateLimit, Headers: h.target.Headers, Writes: h.target.Writes}
}

// passLoginGate implements remote.Login. It takes the pool's lock.
func (h *host) passLoginGate(ctx context.Context, gates loginGates, origin string, login func() error) error {
	mu := &h.pool.mu
	mu.Lock()
	g := gates[origin]
	if g == nil {
		g = newLoginGate()
		g.proven = h.loginWorkedEarlier()
		gates[origin] = g
	}
	open := time.Now().Before(g.openUntil)
	mu.Unlock()

	if !open {
		select {
		case g.turn <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		mu.Lock()
		open = time.Now().Before(g.openUntil)
		refusal := g.standingRefusal(time.Now())
		mu.Unlock()
		if open {
			<-g.turn
		} else {
			defer func() { <-g.turn }()
		}
		if refusal != nil {
			return refusal
		}
	}

	err := login()
	mu.Lock()
	defer mu.Unlock()
	g.note(err, !open, time.Now())
	return err
}

func (g *loginGate) standingRefusal(now time.Time) error {
	if now.Before(g.retryAt) {
		return g.refusal
	}
	return nil
}

// note takes the outcome of a login, which either ran alone or was one of many that passed the open gate.
func (g *loginGate) note(err error, alone bool, now time.Time) {
	switch {
	case err == nil && alone:
		g.loginState = loginState{openUntil: now.Add(gateOpenFor), proven: true}
	case err == nil && g.refusal == nil:
		g.openUntil = now.Add(gateOpenFor)
	case !remote.Is(err, remote.Unauthorized):
	case !alone:
		// It may be only this file that is refused, so the next login may try at once.
		g.openUntil = time.Time{}
		g.refusal = err
	case !g.proven:
		g.refusal = err
		g.retryAt = now.Add(fatalFor)
	default:
		g.refusal = err
		g.delay = min(maxLoginDelay, max(minLoginDelay, 3*g.delay))
		g.retryAt = now.Add(g.delay)
	}
}

// LoginWorked says that an earlier process has fetched for the consumer, so
// that a login which is refused from the start is one that has lapsed since.
func (c *Consumer) LoginWorked() { c.loginWorked.Store(true) }

// loginWorkedEarlier says whether that is so for all who are downloading from the host.
func (h *host) loginWorkedEarlier() (worked bool) {
	for consumer, s := range h.consumers {
		if s.downloads == 0 {
			continue
		}
		if !consumer.loginWorked.Load() {
			return false
		}
		worked = true
	}
	return worked
}

// loginHasLapsed says whether a password that used to work has been refused.
func (h *host) loginHasLapsed() bool {
	for _, g := range h.gates {
		if g.proven && g.refusal != nil {
			return true
		}
	}
	return false
}

// loginNeverWorked says whether a password has been refused that never worked.
func (h *host) loginNeverWorked() bool {
	for _, g := range h.gates {
		if !g.proven && g.refusal != nil {
			return true
		}
	}
	return false
}

// loginFailed makes the host wait, with only its probe trying the password, and no sooner than the gate allows.
func (h *host) loginFailed(err error, now time.Time) {
	s := &h.health
	h.failed(err, now, now)
	s.loginRefused = true
	for _, g := range h.gates {
		if g.proven && g.retryAt.After(now) {
			s.confirmed = true
			s.pausedUntil = later(s.pausedUntil, g.retryAt)
		}
	}
}
