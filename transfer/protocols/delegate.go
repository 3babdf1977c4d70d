package protocols

import (
	"context"
	"net/url"

	"github.com/sluice/sluice/transfer/remote"
)

// A delegatingDialer can also hand its logins to another machine.
type delegatingDialer struct {
	dialer
	access *remote.Access
}

// Delegate asks the protocol if that finds credentials in a way of its own.
func (d delegatingDialer) Delegate(ctx context.Context, u *url.URL) (remote.Delegation, error) {
	if protocol, hasOwn := d.dialer[u.Scheme].(remote.Delegator); hasOwn {
		return protocol.Delegate(ctx, u)
	}
	return d.access.Delegate(ctx, u)
}
