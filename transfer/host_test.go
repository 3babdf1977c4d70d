package transfer_test

import (
	"context"
	"errors"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// A doorman takes two seconds over each dial, and fails all but the one that it favours, if any.
type doorman struct {
	gated    bool
	failure  error
	favoured int32
	dials    atomic.Int32
}

func (d *doorman) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	if d.gated {
		return emptyFolder{}, remote.Login(ctx, u, d.login)
	}
	return emptyFolder{}, d.login()
}

func (d *doorman) login() error {
	time.Sleep(2 * time.Second)
	if d.dials.Add(1) != d.favoured {
		return d.failure
	}
	return nil
}

type emptyFolder struct{ script }

func (emptyFolder) List(context.Context, *url.URL, func(remote.Entry) error) error { return nil }

func TestFirstDialsGoTogetherAndFailAsOne(t *testing.T) {
	const all = streams.Initial
	refused, silent := remote.Errorf(remote.Unauthorized, "530 login incorrect"), errors.New("the name server does not answer")
	for name, c := range map[string]struct {
		door      *doorman
		mostDials int32
	}{
		"a wrong password":                     {&doorman{gated: true, failure: refused}, 1},
		"all are refused":                      {&doorman{failure: refused}, all},
		"one login allowed, and answered last": {&doorman{failure: refused, favoured: all}, all},
		"a hiccup":                             {&doorman{failure: silent, favoured: all + 1}, 2 * all},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool := transfer.NewPool(transfer.Config{Dialer: func(string) remote.Dialer { return c.door }})
				defer pool.Close()
				err := pool.Client("").List(t.Context(), "ftp://server.test/", nil)
				time.Sleep(time.Minute)
				if dials := c.door.dials.Load(); dials > c.mostDials || !c.door.gated && dials < all || (err == nil) != (c.door.favoured > 0) {
					t.Errorf("%d dials ended in %v", dials, err)
				}
			})
		})
	}
}
