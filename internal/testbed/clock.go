package testbed

import (
	"testing"
	"time"
	"unsafe"
)

// Jumped returns what time.Now would have, in place of now, had someone set the
// clock by that much: the date moves, and the monotonic reading does not.
// Package time offers no way to part the two, so this relies on its layout, and checks.
func Jumped(t testing.TB, now time.Time, by time.Duration) time.Time {
	t.Helper()
	jumped := now.Add(by)
	(*struct{ wall, monotonic int64 })(unsafe.Pointer(&jumped)).monotonic -= int64(by)
	if jumped.Sub(now) != 0 || jumped.Round(0).Sub(now) != by {
		t.Fatalf("%v has no monotonic reading, so a jump of the clock would move it", now)
	}
	return jumped
}
