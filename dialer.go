package sluice

import (
	"slices"
	"sync"

	"github.com/sluice/sluice/transfer/protocols"
	"github.com/sluice/sluice/transfer/remote"
)

// A userDialer reaches servers as the user of this process would. It offers the
// user's tokens only to the hosts that the user has named in a request.
type userDialer struct {
	// consent has what the user has agreed to pay for.
	consent remote.Options

	mu      sync.Mutex
	trusted []string
	// dialer is kept between calls, since it holds cookies and TLS sessions.
	dialer remote.Dialer
}

func newUserDialer(o Options) *userDialer {
	return &userDialer{consent: remote.Options{RequesterPays: o.RequesterPays, Restore: o.Restore}}
}

// trust adds the hosts of some locations to those that may be sent the user's tokens.
func (d *userDialer) trust(locations []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, location := range locations {
		if !slices.Contains(d.trusted, location) {
			d.trusted = append(d.trusted, location)
			d.dialer = nil
		}
	}
}

// forAccount ignores the account, because all work here is the user's own.
func (d *userDialer) forAccount(string) remote.Dialer {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.dialer == nil {
		options := d.consent
		options.Named = slices.Clone(d.trusted)
		d.dialer = protocols.New(options)
	}
	return d.dialer
}
