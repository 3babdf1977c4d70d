package daemon

import (
	"context"
	"log/slog"
	"time"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/model"
)

// troubleInterval is how often the site is looked at. Trouble that is over sooner may not be logged.
const troubleInterval = 10 * time.Second

// logTrouble logs when a server begins to fail or the disk fills, and when that has ended.
// These are states and not events, so it compares snapshots. It returns when ctx ends.
func logTrouble(ctx context.Context, status func() model.SiteStatus, log *slog.Logger) {
	type host struct{ origin, account string }
	var wasFailing map[host]bool
	var wasFull bool
	for delay.For(ctx, troubleInterval) {
		site := status()
		switch {
		case site.DiskFull && !wasFull:
			log.Warn("the disk is full, so work waits: free some space")
		case !site.DiskFull && wasFull:
			log.Info("the disk has space again")
		}
		wasFull = site.DiskFull

		failing := map[host]bool{}
		for _, h := range site.Hosts {
			if h.Trouble == "" {
				continue
			}
			key := host{h.Origin, h.Owner}
			if !wasFailing[key] && !failing[key] {
				log.Warn("a server is failing", "origin", h.Origin, "account", h.Owner, "reason", h.Trouble)
			}
			failing[key] = true
		}
		for key := range wasFailing {
			if !failing[key] {
				log.Info("a server is no longer waited for", "origin", key.origin, "account", key.account)
			}
		}
		wasFailing = failing
	}
}
