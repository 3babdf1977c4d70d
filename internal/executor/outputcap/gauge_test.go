package outputcap

import (
	"testing"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func TestByDefaultAnAccountTakesNoMoreThanItLeaves(t *testing.T) {
	for _, tc := range []struct {
		used, free model.Bytes
		isOver     bool
	}{{0, 0, false}, {400, 600, false}, {500, 500, false}, {510, 490, true}} {
		g := gauge{maxOutput: func() model.Bytes { return 0 }, free: tc.free, knowsFree: true}
		g.usage.Total = tc.used
		if got := g.reading(); got.room() < 0 != tc.isOver {
			t.Errorf("%+v: got %+v", tc, got)
		}
	}
}

func TestAFallInFreeSpaceCutsALongRestShort(t *testing.T) {
	g := gauge{folder: t.TempDir(), maxOutput: func() model.Bytes { return 1 << 50 }}
	g.measure()
	testbed.WriteFile(t, g.folder+"/job/file", make([]byte, 1<<20), 0o600)
	// This is as if the folder had millions of files.
	g.walkCost = time.Hour
	g.walkedAt = time.Now().Add(-10 * time.Hour)
	if got := g.look(); got.used > 0 {
		t.Errorf("it walked with the cap far off: %+v", got)
	}
	disk, err := cleanup.DiskAt(g.folder)
	if err != nil {
		t.Fatal(err)
	}
	g.free = disk.Free + 1<<51
	if got := g.look(); got.used < 1<<20 || got.largest != "job" {
		t.Errorf("it did not walk when the cap may have been passed: %+v", got)
	}
}
