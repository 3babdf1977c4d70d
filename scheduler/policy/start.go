package policy

import (
	"time"

	"github.com/sluice/sluice/model"
)

// start fills free slots with ready tasks, and reports whether it started any.
func (s *Site) start() (started bool) {
	for {
		t := s.nextToStart()
		if t == nil {
			return started
		}
		started = true
		t.early = t.early || t.tries == 0 && t.job.failures.countStart(t)
		s.occupy(t)
		s.decide(Decision{Action: Start, Task: &t.Task, Windows: t.windows, Tries: t.tries, Why: SlotFree})
	}
}

func (s *Site) nextToStart() (next *task) {
	consider := func(j *job) {
		if next != nil && !startsBefore(j, next.job) {
			return
		}
		if t := j.ready.first(); t != nil && s.mayStart(t) {
			next = t
		}
	}
	if s.busy < s.slots {
		for _, j := range s.readyJobs {
			consider(j)
		}
	}
	for _, j := range s.jobsToVisit() {
		if !j.Pooled {
			consider(j)
		}
	}
	return next
}

// startsBefore favours the job with the fewest running for its weight, and then the one that has had the least time.
// Jobs of different accounts go in the order of their accounts.
func startsBefore(a, b *job) bool {
	if a.account != b.account {
		return a.account.startsBefore(b.account)
	}
	if busyA, busyB := a.running*b.Weight, b.running*a.Weight; busyA != busyB {
		return busyA < busyB
	}
	return a.served < b.served || a.served == b.served && a.added < b.added
}

// isHeldByOrder says that a task must follow one that waits for a host or for tape.
func (t *task) isHeldByOrder() bool {
	j := t.job
	return j.Ordered && (j.parkedBefore(t) || j.window.waitsBefore(t))
}

func (s *Site) mayStart(t *task) bool {
	j := t.job
	if s.openSlots(j) <= 0 || !s.hasScratchToStart(t) {
		return false
	}
	if j.Ordered && t != j.front() || t.isHeldByOrder() {
		return false
	}
	b := s.blocker
	if b == nil || j != b.job && t.queuedAt < b.queuedAt {
		return true
	}
	// Others may pass a task that waits for space only while they leave it enough.
	passing := s.spaceToRun(b) + s.spaceToRun(t)
	for _, other := range s.started {
		if other.startedAt > b.blockedAt {
			passing += s.spaceToRun(other)
		}
	}
	return passing <= s.disk.cap
}

func (s *Site) spaceToRun(t *task) model.Bytes {
	return s.minFileSpace(t) + s.windowsBeyondLeast(t) + s.expectedScratch(t)
}

func (s *Site) occupy(t *task) {
	j := t.job
	s.leaveUnstarted(t)
	j.started.add(t)
	s.started = append(s.started, t)
	t.phase = running
	t.startedAt = s.nextSequence()
	t.scratch.granted = s.expectedScratch(t)
	t.began = s.now
	j.lastStart = s.now
	j.account.jobServed = j.served
	if j.Pooled {
		s.served = j.account.served
		s.reclaimAt = time.Time{}
	}
	s.takeSlot(j, 1)
	for _, f := range t.files {
		s.addInUse(f, 1)
	}
	s.updateScratch(j)
}

func (s *Site) takeSlot(j *job, n int) {
	j.running += n
	if j.Pooled {
		s.busy += n
		j.account.running += n
	}
	s.touch(j)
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
	if limit := s.slotsFor(j.account); j.Pooled && (j.Slots == 0 || j.Slots > limit) {
		return limit
	}
	return j.Slots
}

// width is the most tasks that a job could run at once just now.
func (s *Site) width(j *job) int {
	if j.diskFull {
		return 0
	}
	width := s.slotCap(j)
	if j.OnDemand {
		width = min(width, j.offered)
	}
	if j.admitted() > 0 {
		width = min(width, j.scratch.slots)
	}
	return width
}

// openSlots is how many more tasks a job could start at once.
func (s *Site) openSlots(j *job) int {
	open := s.width(j) - j.running
	if len(j.started) > 0 {
		open = min(open, j.scratch.slots-len(j.started))
	}
	if j.Pooled {
		open = min(open, s.slots-s.busy, s.slotsFor(j.account)-j.account.running)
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
	if j.allLoaded && j.parking.tasks == 0 {
		return min(open, len(j.queue)+len(j.unstarted)+j.window.waiting())
	}
	return open
}
