package policy

import (
	"cmp"

	"github.com/sluice/sluice/model"
)

// start fills free slots with ready tasks, and reports whether it started any.
func (s *Site) start() (started bool) {
	for {
		var next *task
		for _, j := range s.jobs {
			if t := j.ready.first(); t != nil && s.mayStart(t) && (next == nil || startsBefore(t, next)) {
				next = t
			}
		}
		if next == nil {
			return started
		}
		started = true
		next.early = next.early || next.tries == 0 && next.job.failures.countStart()
		s.occupy(next)
		s.decide(Decision{Action: Start, Task: &next.Task, Tries: next.tries, Why: SlotFree})
	}
}

// startsBefore favours the job with the fewest running for its weight, and then the one that has had the least time.
func startsBefore(a, b *task) bool {
	return cmp.Or(
		cmp.Compare(a.job.running*b.job.Weight, b.job.running*a.job.Weight),
		cmp.Compare(a.job.served, b.job.served),
	) < 0
}

func (s *Site) mayStart(t *task) bool {
	j := t.job
	if s.openSlots(j) <= 0 || j.Ordered && (t != j.front() || len(j.parked) > 0 && j.parkedBefore(t)) {
		return false
	}
	b := s.blocker
	if b == nil || j != b.job && t.ticket < b.ticket {
		return true
	}
	// Others may pass a task that waits for space only while they leave it enough.
	passing := s.least(b) + s.least(t)
	for _, other := range s.jobs {
		for _, u := range other.started {
			if u.startedAt > b.blockedAt {
				passing += s.least(u)
			}
		}
	}
	return passing <= s.disk.cap
}

func (j *job) parkedBefore(t *task) bool {
	for _, tasks := range j.parked {
		if tasks.first().Position < t.Position {
			return true
		}
	}
	return false
}

func (s *Site) occupy(t *task) {
	j := t.job
	j.ready.remove(t)
	j.unstarted.remove(t)
	j.inHand -= len(t.files)
	j.started.add(t)
	t.phase, t.startedAt = running, s.ticket()
	s.served = j.served
	s.takeSlot(j, 1)
	for _, f := range t.files {
		s.alter(f, func() { f.inUse++ })
	}
}

func (s *Site) takeSlot(j *job, n int) {
	j.running += n
	if j.Pooled {
		s.busy += n
	}
}

// Vacated frees the slot of a task that goes on holding its files and scratch.
func (s *Site) Vacated(id model.TaskID) {
	if t := s.tasks[id]; t.phase == running {
		t.phase = lingering
		s.takeSlot(t.job, -1)
	}
}

// slotCap is the most tasks that a job could ever run at once.
func (s *Site) slotCap(j *job) int {
	if j.Pooled && (j.Slots == 0 || j.Slots > s.slots) {
		return s.slots
	}
	return j.Slots
}

// width is the most tasks that a job could run at once just now.
func (s *Site) width(j *job) int {
	width := s.slotCap(j)
	if j.OnDemand {
		width = min(width, j.offered)
	}
	if j.admitted() > 0 {
		width = min(width, j.pads)
	}
	return width
}

// openSlots is how many more tasks a job could start at once.
func (s *Site) openSlots(j *job) int {
	open := s.width(j) - j.running
	if len(j.started) > 0 {
		open = min(open, j.pads-len(j.started))
	}
	if j.Pooled {
		open = min(open, s.slots-s.busy)
	}
	return max(0, open)
}

// dueASlot says whether a job has a free slot, or would be given the next one
// that comes free because it runs nothing.
func (s *Site) dueASlot(j *job) bool {
	return s.openSlots(j) > 0 || len(j.started) == 0 && s.width(j) > 0
}

// starving is how many of a job's slots stand idle while it has tasks to come.
func (s *Site) starving(j *job) int {
	if j.paused || j.stopped || s.draining {
		return 0
	}
	open := s.openSlots(j)
	if j.allLoaded && len(j.parked) == 0 {
		return min(open, len(j.queue)+len(j.unstarted))
	}
	return open
}
