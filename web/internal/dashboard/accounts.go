package dashboard

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// An accountRow is an account's usage, with the site's own limits where it has none.
type accountRow struct {
	model.Usage
	Quota model.Bytes
	Slots int
	Busy  model.Duration
	// IsSite is set for the row of admins' own work, which cannot be suspended.
	IsSite bool
}

func accounts(r *request) table[accountRow] {
	site := require[api.Site](r, "/site")
	var rows []accountRow
	for _, u := range require[api.Page[model.Usage]](r, "/usage").Items {
		rows = append(rows, accountRow{
			Usage:  u,
			Quota:  cmp.Or(u.Limits.Quota, site.Budget),
			Slots:  cmp.Or(u.Limits.Slots, site.Slots),
			Busy:   model.Duration(u.BusySeconds * float64(time.Second)),
			IsSite: u.Account == model.SiteAccount,
		})
	}
	return newTable(r, rows, func(a accountRow) string { return a.Account })
}
