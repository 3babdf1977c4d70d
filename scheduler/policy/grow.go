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
		f.size, f.exact = size, false
	}
	if !slices.Contains(s.growing, f) {
		s.growing = append(s.growing, f)
	}
}

// answerGrowth reports whether every request has been answered.
func (s *Site) answerGrowth() bool {
	for len(s.growing) > 0 {
		f := s.growing[0]
		v := noRoom
		if waiters := f.waiters(); len(waiters) > 0 && f.state == fetching {
			t := waiters[0]
			n := need{bid: bid{t, s.pressing(t)}, due: s.due(t)}
			n.add(f.dataset, s.Footprint(f.size)-f.held)
			v = s.makeRoom(n)
		}
		if v == fitsSoon {
			return false
		}
		s.growing = slices.DeleteFunc(s.growing, func(other *file) bool { return other == f })
		if v == noRoom {
			s.spoil(f) // its tasks queue again, now with a better idea of their size
			continue
		}
		s.reserve(f, fetching, f.size+s.headroom(f))
		s.decide(Decision{Action: Grant, File: f.spec, Bytes: f.allowed, Why: Refilling})
	}
	return true
}

// headroom is what to add to a file of unknown size, so that it asks less often.
func (s *Site) headroom(f *file) model.Bytes {
	if f.exact {
		return 0
	}
	d := f.dataset
	free := min(s.disk.cap-s.disk.held, d.account.cap-d.account.held, d.ceiling()-d.held)
	room := max(f.size/4, growthStep)
	for room > 0 && s.Footprint(f.size+room)-f.held > free {
		room /= 2
	}
	return room
}
