package dashboard

import (
	"sync"
	"time"
)

// Open pages refresh between these two intervals, and within them rest 50
// times as long as they took to draw: together they cost 2% of a core.
const (
	quickest   = time.Second
	slowest    = 15 * time.Second
	restFactor = 50
)

// A pace makes open pages take turns, so that watching a site does not slow it.
type pace struct {
	mu     sync.Mutex
	rested time.Time // when the drawing so far will have been paid for
}

// after returns how long a page that was drawn from began to now should wait.
func (p *pace) after(began, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	owed := min(max(p.rested.Sub(now), 0)+restFactor*now.Sub(began), slowest)
	p.rested = now.Add(owed)
	return max(owed, quickest)
}
