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

func TestTroubleIsLoggedOnceWhenItBeginsAndOnceWhenItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := []model.HostStatus{{Origin: "ftp://archive", Trouble: "connection refused"}}
		snapshots := []model.SiteStatus{{}, {Hosts: down}, {Hosts: down, DiskFull: true}, {DiskFull: true}, {}, {}}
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
		logTrouble(ctx, status, slog.New(slog.NewTextHandler(&log, nil)))

		got := regexp.MustCompile(`(WARN|INFO) msg="(a server|the disk)`).FindAllString(log.String(), -1)
		want := []string{`WARN msg="a server`, `WARN msg="the disk`, `INFO msg="a server`, `INFO msg="the disk`}
		if !slices.Equal(got, want) || !strings.Contains(log.String(), "connection refused") {
			t.Errorf("the log is:\n%s", &log)
		}
	})
}
