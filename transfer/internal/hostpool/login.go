// Package hostpool keeps the connections to each host, and judges its health.
package hostpool

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// refusalLasts is how long a refused login is not tried again.
const refusalLasts = 5 * time.Second

// LoginGates hold a loginGate for each server that one host's requests log in to.
type LoginGates struct{ gates sync.Map }

// A loginGate lets logins through one at a time until one has succeeded.
type loginGate struct {
	turn      chan struct{} // guards the rest
	open      bool
	refusal   error
	refusedAt time.Time
}

// Pass implements remote.Login.
func (l *LoginGates) Pass(ctx context.Context, origin string, login func() error) error {
	known, _ := l.gates.LoadOrStore(origin, &loginGate{turn: make(chan struct{}, 1)})
	g := known.(*loginGate)
	select {
	case g.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if g.open {
		<-g.turn
		return login()
	}
	defer func() { <-g.turn }()
	if time.Since(g.refusedAt) < refusalLasts {
		return g.refusal
	}
	err := login()
	g.open = err == nil
	if remote.Is(err, remote.Unauthorized) {
		g.refusal, g.refusedAt = err, time.Now()
	}
	return err
}
