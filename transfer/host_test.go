package transfer_test

import (
	"context"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
	"github.com/sluice/sluice/transfer/streams"
)

// A doorman takes a second over each login, and refuses all but the one that it favours, if any.
type doorman struct {
	anonymous bool
	favoured  int32
	logins    atomic.Int32
}

func (d *doorman) Anonymous(*url.URL) bool { return d.anonymous }

func (d *doorman) Dial(context.Context, *url.URL) (remote.Conn, error) {
	if time.Sleep(time.Second); d.logins.Add(1) != d.favoured {
		return nil, remote.Refusef(remote.Unauthorized, "530 login incorrect")
	}
	return emptyFolder{}, nil
}

type emptyFolder struct{ script }

func (emptyFolder) List(context.Context, *url.URL, func(remote.Entry) error) error { return nil }

func TestOnlyLoginsWithoutAPasswordAreTriedAllAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		door   *doorman
		logins int32
	}{
		"a wrong password":                     {&doorman{}, 1},
		"no password, where one is needed":     {&doorman{anonymous: true}, streams.Initial},
		"one login allowed, and answered last": {&doorman{anonymous: true, favoured: streams.Initial}, streams.Initial},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool := transfer.NewPool(transfer.Config{Dialer: func(string) remote.Dialer { return c.door }})
				defer pool.Close()
				began := time.Now()
				err := pool.Browser("").List(t.Context(), "ftp://server.test/", nil)
				took := time.Since(began)
				time.Sleep(time.Minute)
				if logins := c.door.logins.Load(); logins != c.logins || took != time.Second || (err == nil) != (c.door.favoured > 0) {
					t.Errorf("%d logins, and after %v: %v", logins, took, err)
				}
			})
		})
	}
}
