package daemon

import "time"

const (
	// maxClockDrift is the largest correction of the wall clock that does not count as a jump.
	maxClockDrift = time.Minute
	// clockJumpGrace is how long someone has to put right a clock that has jumped.
	clockJumpGrace = 24 * time.Hour
)

// A clockJumpDetector says whether the wall clock can be trusted with deleting records by their age.
type clockJumpDetector struct{ lastCheck, lastJump time.Time }

// trusted compares how far the wall clock and the monotonic clock have moved since the last call.
func (d *clockJumpDetector) trusted(now time.Time) bool {
	// Round(0) strips the monotonic reading, which Sub would otherwise prefer.
	byWallClock := now.Round(0).Sub(d.lastCheck.Round(0))
	elapsed := now.Sub(d.lastCheck)
	if (byWallClock - elapsed).Abs() > maxClockDrift {
		d.lastJump = now
	}
	d.lastCheck = now
	return d.lastJump.IsZero() || now.Sub(d.lastJump) > clockJumpGrace
}
