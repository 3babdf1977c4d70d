package access

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/model"
)

// defaultMaxLease is as long as one lease may last without a renewal.
const defaultMaxLease = model.Duration(24 * time.Hour)

// Limits returns the limits of an account on a site with that budget. The site's own account has none.
func (r *Rules) Limits(account string, budget model.Bytes) model.AccountLimits {
	if account == "" {
		return model.AccountLimits{}
	}
	all, own := r.Authors.AccountLimits, r.Accounts[account].AccountLimits
	return model.AccountLimits{
		Quota:    cmp.Or(own.Quota, all.Quota, budget/2),
		Share:    cmp.Or(own.Share, all.Share),
		Slots:    cmp.Or(own.Slots, all.Slots),
		MaxRate:  cmp.Or(own.MaxRate, all.MaxRate),
		MaxLease: cmp.Or(own.MaxLease, all.MaxLease, defaultMaxLease),
	}
}
