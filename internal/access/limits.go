package access

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/model"
)

// These defaults are far above ordinary use, and keep any one account from exhausting the daemon's memory or disk.
const (
	// defaultMaxLease is as long as one lease may last without a renewal.
	defaultMaxLease     = model.Duration(24 * time.Hour)
	defaultMaxJobs      = 1000
	defaultMaxDatasets  = 10_000
	defaultMaxFiles     = 10_000_000
	defaultMaxListBytes = 4e9
)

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

		MaxJobs:      cmp.Or(own.MaxJobs, all.MaxJobs, defaultMaxJobs),
		MaxDatasets:  cmp.Or(own.MaxDatasets, all.MaxDatasets, defaultMaxDatasets),
		MaxFiles:     cmp.Or(own.MaxFiles, all.MaxFiles, defaultMaxFiles),
		MaxListBytes: cmp.Or(own.MaxListBytes, all.MaxListBytes, defaultMaxListBytes),
	}
}
