package dialers

import (
	"context"
	"net/url"

	"github.com/sluice/sluice/transfer/remote"
)

// Delegate gives away nothing of an author's, who may use the site's credentials but must never see them.
func (d *accountDialer) Delegate(ctx context.Context, u *url.URL) (remote.Delegation, error) {
	delegator, can := d.protocols.(remote.Delegator)
	if !can || d.account != "" {
		return remote.Delegation{}, nil
	}
	return delegator.Delegate(ctx, u)
}
