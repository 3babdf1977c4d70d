package policy

import (
	"slices"

	"github.com/sluice/sluice/model"
)

// growthStep is the least that a body of unknown length is given at a time, where there is room.
const growthStep = 1 << 20

// Grow says that a file being fetched is larger than was allowed for: that
// size exactly, or at least. The answer is a Grant or a Discard. A fetch never
// waits for running tasks to make room, since it would hold a stream that they may need.
func (s *Site) Grow(id model.FileID, size model.Bytes, exact bool) {
	f := s.inFlight(id)
	if f == nil {
		return
	}
	if exact {
		f.learnSize(size)
	} else {
		f.size = size
		f.exact = false
	}
	if !slices.Contains(s.growing, f) {
		s.growing = append(s.growing, f)
	}
}

// answerGrowth reports whether every request has been answered.
func (s *Site) answerGrowth() bool {
	for len(s.growing) > 0 {
		f := s.growing[0]
		result, n := noRoom, need{}
		if waiters := f.waiters(); len(waiters) > 0 && f.state == fetching {
			t := waiters[0]
			n = need{bid: s.newBid(t), due: s.due(t)}
			n.add(f.dataset, s.Footprint(f.size)-f.held)
			s.searchesLeft = max(1, s.searchesLeft) // a refusal here would throw bytes away
			result = s.makeRoom(n)
		}
		switch result {
		case fitsSoon:
			return false
		case askAgain:
			continue
		case noRoom:
			s.spoil(f) // its tasks queue again, now with a better idea of their size
		case fits:
			allowed := s.allowance(f, n)
			s.dropPayersWithoutRoom(f, s.Footprint(allowed)-f.held)
			s.reserve(f, fetching, allowed)
			s.decide(Decision{Action: Grant, File: f.spec, Bytes: f.allowed, Why: Refilling})
		}
		s.growing = without(s.growing, f)
	}
	return true
}

// dropPayersWithoutRoom queues again the tasks of the accounts whose quotas cannot take a shared file's growth.
func (s *Site) dropPayersWithoutRoom(f *file, more model.Bytes) {
	if len(f.payers) == 1 || more <= 0 {
		return
	}
	for _, t := range f.waiters() {
		if t.job.account.free() < more {
			s.requeue(t)
		}
	}
}

// allowance gives a file of unknown size more than it asked for, so that it asks less often.
func (s *Site) allowance(f *file, n need) model.Bytes {
	if f.exact {
		return f.size
	}
	d := f.dataset
	free := min(s.disk.free(), n.job.account.free())
	if n.boundBy(d) {
		free = min(free, d.pinned.Upper-d.held)
	}
	for more := max(f.size/4, growthStep); more > 0; more /= 2 {
		if s.Footprint(f.size+more)-f.held <= free {
			return f.size + more
		}
	}
	return f.size
}
