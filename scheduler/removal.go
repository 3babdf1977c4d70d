package scheduler

import (
	"time"

	"github.com/sluice/sluice/cleanup"
)

// A removal is a copy to delete, or else a channel to close once all before it are gone.
type removal struct {
	copy   *staged
	passed chan<- struct{}
}

// No more tasks are loaded while this many copies wait to be deleted. Tiny files can
// arrive faster than they go, and a large budget would let millions wait in memory.
const mostRemovals = 2048

// A copy that cannot be deleted still takes space, so it stays reserved and is tried again.
const removalRetry = 5 * time.Second

func (e *Engine) discard(s *staged) {
	s.leaving = true
	e.removing++
	if s.fetch != nil {
		s.fetch.Cancel()
		return
	}
	e.remove(s)
}

func (e *Engine) remove(s *staged) { e.removals.put(removal{copy: s}) }

// removeCopies runs beside the loop, because deleting a large file takes a while.
func (e *Engine) removeCopies(quit <-chan struct{}) {
	for {
		select {
		case <-quit:
			return
		case <-e.removals.ready:
		}
		for _, r := range e.removals.take() {
			if r.passed != nil {
				e.post(func() { close(r.passed) })
				continue
			}
			kept, err := r.copy.Remove()
			e.post(func() { e.removed(r.copy, kept, err) })
		}
	}
}

func (e *Engine) warnUncleared(c *cleanup.Copy, err error) {
	e.config.Log.Warn("could not clear a staged file away", "path", c.Path(), "error", err)
}

func (e *Engine) removed(s *staged, kept int, err error) {
	e.removing--
	s.dataset.kept += int64(kept)
	if err != nil {
		e.warnUncleared(s.Copy, err)
		if stamp, _ := s.Look(); stamp != "" {
			time.AfterFunc(removalRetry, func() {
				e.post(func() { s.Copy = e.area.Find(s.dataset.place(s.file)); e.discard(s) })
			})
			return
		}
	}
	if s.saved {
		e.ledger.next.Gone = append(e.ledger.next.Gone, s.file.ID)
	}
	delete(e.copies, s.file.ID)
	e.policy.Removed(s.file.ID)
}
