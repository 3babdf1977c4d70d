package ftp

import (
	"context"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// A door lets one user's logins through one at a time until one has succeeded,
// since a few refusals can lock an account or ban an address.
type door struct {
	turn      chan struct{} // guards the rest
	opened    bool
	refusal   error
	refusedAt time.Time
}

func newDoor() *door { return &door{turn: make(chan struct{}, 1)} }

// pass runs login, unless another has been refused since this dial began.
func (d *door) pass(ctx context.Context, began time.Time, login func() error) error {
	select {
	case d.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if d.opened {
		<-d.turn
		return login()
	}
	defer func() { <-d.turn }()
	if began.Before(d.refusedAt) {
		return d.refusal
	}
	err := login()
	if d.opened = err == nil; remote.Is(err, remote.Unauthorized) {
		d.refusal, d.refusedAt = err, time.Now()
	}
	return err
}
