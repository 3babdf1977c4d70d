package transfer

import (
	"context"
	"net/url"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// Delegate gathers what another machine needs to reach a location's server as this client would.
func (c *Client) Delegate(ctx context.Context, location model.URL) (remote.Delegation, error) {
	r, err := c.request(location)
	if err != nil {
		return remote.Delegation{}, err
	}
	var d remote.Delegation
	if delegator, can := c.pool.config.Dialer(c.account).(remote.Delegator); can {
		if d, err = delegator.Delegate(ctx, r.URL); err != nil {
			return d, err
		}
	}
	server := url.URL{Scheme: r.URL.Scheme, Host: r.URL.Host, User: r.URL.User}
	if server.User != nil && d.Credential.Password != "" {
		server.User = url.UserPassword(server.User.Username(), d.Credential.Password)
	}
	d.Server = model.URL(server.String())
	d.Headers = r.Headers
	return d, nil
}

// KeepDelegation takes over the password and the headers of another machine's client.
// The credential is for the pool's dialer.
func (c *Client) KeepDelegation(d remote.Delegation) {
	c.KeepPassword(d.Server)
	c.KeepHeaders(d.Server, d.Headers)
}
