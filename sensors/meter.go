package sensors

import (
	"math"
	"time"

	"github.com/sluice/sluice/model"
)

// A Meter measures a rate per busy second, so that a job that was kept waiting
// does not look slow. Recent work counts most. The zero Meter is ready to use.
type Meter struct {
	bytes, seconds, count float64
	last                  time.Time
}

const (
	// Work is forgotten only once it is both this old and this many measurements back.
	meterMemory = 5 * time.Second
	meterDepth  = 32
)

// Add records work that ended now, after being busy for that long.
func (m *Meter) Add(now time.Time, bytes model.Bytes, busy time.Duration) {
	age := max(0, now.Sub(m.last).Seconds()) / meterMemory.Seconds()
	kept := math.Exp(-min(age, 1.0/meterDepth))
	m.bytes = m.bytes*kept + float64(bytes)
	m.seconds = m.seconds*kept + busy.Seconds()
	m.count = m.count*kept + 1
	m.last = now
}

// Rate is the bytes per busy second, or zero before any work has ended.
func (m *Meter) Rate() model.Rate {
	if m.seconds == 0 {
		return 0
	}
	return model.Rate(m.bytes / m.seconds)
}

// Mean is the bytes in one piece of work.
func (m *Meter) Mean() model.Bytes { return model.Bytes(m.bytes / max(1, m.count)) }
