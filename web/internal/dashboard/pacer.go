package dashboard

import (
	"sync"
	"time"
)

const (
	minRefresh = time.Second
	maxRefresh = 15 * time.Second
	// Between those bounds, pages wait restFactor times as long as they took to draw. Together they then cost 2% of a core.
	restFactor = 50
)

// A pacer makes open pages take turns, so that watching a site does not slow it.
type pacer struct {
	mu sync.Mutex
	// restUntil is when the rest that all drawing so far has earned will be over.
	restUntil time.Time
}

// nextRefresh returns how long a page that was drawn from began to now should wait.
func (p *pacer) nextRefresh(began, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	backlog := max(p.restUntil.Sub(now), 0)
	rest := min(backlog+restFactor*now.Sub(began), maxRefresh)
	p.restUntil = now.Add(rest)
	return max(rest, minRefresh)
}
