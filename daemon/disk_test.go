package daemon

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/model"
)

func TestAFullDiskIsLoggedOnceWhenItBeginsAndOnceWhenItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		snapshots := []model.SiteStatus{{}, {DiskFull: true}, {DiskFull: true}, {}, {}}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		status := func() model.SiteStatus {
			next := snapshots[0]
			snapshots = snapshots[1:]
			if len(snapshots) == 0 {
				cancel()
			}
			return next
		}
		var log strings.Builder
		logFullDisk(ctx, status, slog.New(slog.NewTextHandler(&log, nil)))

		levels := regexp.MustCompile(`WARN|INFO`).FindAllString(log.String(), -1)
		if !slices.Equal(levels, []string{"WARN", "INFO"}) {
			t.Errorf("the log is:\n%s", &log)
		}
	})
}
