package daemon

import (
	"context"
	"log/slog"
	"time"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/model"
)

// diskCheckInterval is how often the site is looked at. A disk that is full for less long may not be logged.
const diskCheckInterval = 10 * time.Second

// logFullDisk logs when the disk fills, and when it has space again. It returns when ctx ends.
func logFullDisk(ctx context.Context, status func() model.SiteStatus, log *slog.Logger) {
	wasFull := false
	for delay.For(ctx, diskCheckInterval) {
		isFull := status().DiskFull
		switch {
		case isFull && !wasFull:
			log.Warn("the disk is full, so work waits: free some space")
		case !isFull && wasFull:
			log.Info("the disk has space again")
		}
		wasFull = isFull
	}
}
