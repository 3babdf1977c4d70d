package s3

import (
	"context"
	"net/url"

	"github.com/sluice/sluice/transfer/remote"
)

// Delegate turns the user's AWS configuration into a credential for one bucket, with the keys as they are now.
func (d *dialer) Delegate(ctx context.Context, u *url.URL) (remote.Delegation, error) {
	s, err := d.settings(ctx, u)
	if err != nil {
		return remote.Delegation{}, err
	}
	c := s.credential
	c.Endpoint = s.endpoint.String()
	c.Region = s.region
	c.RequesterPays = s.requesterPays
	c.Restore = s.restore
	if s.usersKeys {
		keys, err := d.user.keys(ctx)
		if err != nil {
			return remote.Delegation{}, err
		}
		c.User = keys.AccessKeyID
		c.Password = keys.SecretAccessKey
		c.SessionToken = keys.SessionToken
	}
	return remote.Delegate(c, u), nil
}
