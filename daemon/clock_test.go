package daemon

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
)

func TestAClockThatHasJumpedIsDoubtedForADay(t *testing.T) {
	const year = 365 * 24 * time.Hour
	start := time.Now()
	clock := clockJumpDetector{lastCheck: start}
	for _, look := range []struct {
		passed, wrongBy time.Duration
		trusted         bool
	}{
		{time.Hour, time.Second, true},
		{2 * time.Hour, year, false},
		{20 * time.Hour, year, false},
		{21 * time.Hour, 0, false},
		{40 * time.Hour, 0, false},
		{46 * time.Hour, 0, true},
	} {
		if got := clock.trusted(testbed.Jumped(t, start.Add(look.passed), look.wrongBy)); got != look.trusted {
			t.Errorf("after %v, with the clock wrong by %v, trusted is %t", look.passed, look.wrongBy, got)
		}
	}
}
