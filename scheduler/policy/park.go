package policy

import (
	"maps"
	"slices"
)

// parking has the tasks that a job has set aside because of their hosts, so that later ones can go ahead.
type parking struct {
	waits map[*host]*hostWait
	tasks int // in all the waits
	// taskCost is the memoryCost of the last one parked, which stands for them all.
	taskCost int
	// searching says that the job waits for a slow host, and should look further ahead for tasks on others.
	searching bool
}

// cost is about how many files the parked tasks hold in memory.
func (p *parking) cost() int { return p.tasks * p.taskCost }

// A hostWait is one job's wait for a host that is down or slow.
type hostWait struct {
	parked taskQueue
	// skipped says that there were more tasks than memory should hold. The rest must be loaded again.
	skipped bool
	// maxFetches, unless it is zero, parks the job's tasks while that many files are on order from the host.
	maxFetches int
	onTrial    bool // that limit lasts only until the host answers
}

func (s *Site) waitFor(j *job, h *host) *hostWait {
	if j.parking.waits == nil {
		j.parking.waits = map[*host]*hostWait{}
	}
	if j.parking.waits[h] == nil {
		j.parking.waits[h] = &hostWait{}
		h.waiting = append(h.waiting, j)
	}
	return j.parking.waits[h]
}

// limits says whether the job keeps to a few files at a time from a host.
func (j *job) limits(h *host) bool {
	wait := j.parking.waits[h]
	return wait != nil && wait.maxFetches > 0
}

func (t *task) waitsForLimitedHost() bool {
	limited := func(f *file) bool { return f.state != present && t.job.limits(f.host) }
	return len(t.job.parking.waits) > 0 && slices.ContainsFunc(t.files, limited)
}

// obstacle returns the host, if any, because of which a task should not be admitted now.
func (t *task) obstacle() *host {
	for _, f := range t.files {
		h := f.host
		if f.state == present || len(h.downFor)+len(h.waiting) == 0 {
			continue
		}
		if h.downFor[f.dataset] && f.state != fetching {
			return h
		}
		if wait := t.job.parking.waits[h]; wait != nil && wait.maxFetches > 0 && h.fetching >= wait.maxFetches {
			return h
		}
	}
	return nil
}

// park sets a queued task aside if it has an obstacle.
func (s *Site) park(t *task) bool {
	h := t.obstacle()
	if h == nil {
		return false
	}
	j := t.job
	wait := s.waitFor(j, h)
	j.queue.remove(t)
	t.phase = parked
	wait.parked.add(t)
	j.parking.tasks++
	j.parking.taskCost = t.memoryCost()
	if len(wait.parked) > 1 && !j.Ordered && j.parking.cost() > s.perJob(s.bounds.parkedFiles) {
		s.skipYoungest(j, wait)
	}
	return true
}

// skipYoungest forgets the last task of a wait, unless the site knows more of it than the journal does.
func (s *Site) skipYoungest(j *job, wait *hostWait) {
	last := len(wait.parked) - 1
	t := wait.parked[last]
	if t.tries > 0 || t.scratch.peak > 0 {
		return
	}
	wait.parked = deleteAt(wait.parked, last)
	wait.skipped = true
	j.parking.tasks--
	s.forget(t)
}

// mayLookPastParked says whether a job should be given more tasks, for all those that it has parked.
// When it has no room to hold them they are only skipped, which is worth it if other hosts may turn up.
func (s *Site) mayLookPastParked(j *job) bool {
	if j.parking.cost() < s.perJob(s.bounds.parkedFiles) {
		return true
	}
	return !j.Ordered && (j.starving > 0 || len(s.hosts) > len(j.parking.waits))
}

// unpark queues again the tasks that wait for a host, or just the first if the job limits that host.
func (s *Site) unpark(j *job, h *host) {
	wait := j.parking.waits[h]
	count := len(wait.parked)
	if wait.maxFetches > 0 {
		count = min(count, 1)
	}
	for _, t := range wait.parked[:count] {
		t.phase = queued
	}
	j.queue = append(j.queue, wait.parked[:count]...)
	slices.SortFunc(j.queue, byPosition)
	wait.parked = wait.parked[count:]
	j.parking.tasks -= count
	s.endWaitIfOver(j, h)
	s.touch(j)
}

// unparkInTurn queues a task for each limited host that has room for another fetch.
func (s *Site) unparkInTurn(j *job) {
	head := j.queue.first()
	for h, wait := range j.parking.waits {
		next := wait.parked.first()
		if wait.maxFetches == 0 || next == nil || next.obstacle() == h {
			continue
		}
		turnIsTaken := head != nil && head.waitsFor(h) && byPosition(head, next) < 0
		if !turnIsTaken {
			s.unpark(j, h)
		}
	}
}

func (s *Site) endWaitIfOver(j *job, h *host) {
	if wait := j.parking.waits[h]; len(wait.parked) == 0 && !wait.skipped && wait.maxFetches == 0 {
		delete(j.parking.waits, h)
		h.waiting = without(h.waiting, j)
		s.forgetIfUnused(h)
	}
}

// reloadSkipped asks for the tasks that a job has passed over, if there are any.
func (s *Site) reloadSkipped(j *job) {
	skipped := false
	for h, wait := range j.parking.waits {
		skipped = skipped || wait.skipped
		wait.skipped = false
		s.endWaitIfOver(j, h)
	}
	if skipped {
		s.setAllLoaded(j, false)
		s.decide(Decision{Action: Reload, Job: j.ID, Why: HostIsBack})
	}
}

// clearParking queues all the tasks that a job has parked, and gives up those that it has skipped.
func (s *Site) clearParking(j *job) {
	for h, wait := range maps.Clone(j.parking.waits) {
		wait.maxFetches = 0
		wait.skipped = false
		s.unpark(j, h)
	}
}

// parkedBefore says whether a task that comes before t is parked.
func (j *job) parkedBefore(t *task) bool {
	for _, wait := range j.parking.waits {
		if first := wait.parked.first(); first != nil && first.Position < t.Position {
			return true
		}
	}
	return false
}
