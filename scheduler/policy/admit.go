package policy

import (
	"slices"

	"github.com/sluice/sluice/model"
)

// admit reserves space for whole tasks, and orders their files, until every job is held up.
func (s *Site) admit() {
	if !s.agenda.full && s.agenda.contended {
		return
	}
	s.agenda.contended = false
	s.blocker = nil
	var bids bidQueue
	defer bids.clear()
	for _, j := range s.jobsToVisit() {
		j.waits = ""
		if b, ok := s.bidOf(j); ok {
			bids.push(b)
		}
	}
	s.promised = nil
	for len(bids) > 0 {
		b := bids.pop()
		// Since the bid was made, an eviction may have put an older task ahead, or its account may have had its share.
		if b.job.queue.first() == b.task && (!b.pressing || !s.mustWaitItsTurn(b.job)) {
			result := s.tryAdmit(b)
			if result == fitsSoon || b.job.waits == NoSpace {
				s.agenda.contended = true
			}
			if result == fitsSoon {
				s.promised = b.task
				return // or a later bid would take the space that is being freed
			}
			if result == noRoom {
				continue
			}
		}
		if next, ok := s.bidOf(b.job); ok {
			bids.push(next)
		}
	}
}

func (s *Site) bidOf(j *job) (bid, bool) {
	t := s.head(j)
	if t == nil || !s.due(t) && !s.refilling(t) {
		return bid{}, false
	}
	return s.newBid(t), true
}

// head returns the job's next task to admit, after failing or parking any that cannot be.
func (s *Site) head(j *job) *task {
	for !j.paused && (!j.Ordered || j.parking.tasks == 0) {
		if j.parking.tasks > 0 {
			s.unparkInTurn(j)
		}
		t := j.queue.first()
		if t == nil || t.isHeldByOrder() {
			break
		}
		if s.failIfTooLarge(t) || s.awaitTape(t) || s.park(t) {
			continue
		}
		if t.queuedAt == 0 {
			t.queuedAt = s.nextSequence()
		}
		return t
	}
	return nil
}

// due says whether an idle slot waits for this very task, so that limits do not apply.
func (s *Site) due(t *task) bool {
	ahead, _ := t.job.unstarted.find(t)
	// Every job sees the same idle slots. Where there are very many jobs, each fetches only for its share of them.
	const fewTasks = 1024
	return ahead < s.openSlots(t.job) && (ahead*len(s.jobs) < fewTasks || float64(ahead) < s.slotShare(t.job))
}

// pressing says that a task may evict any bytes that no started task holds.
// One from a doubtful host has no such right while its job has others to run.
func (s *Site) pressing(t *task) bool {
	j := t.job
	if t != j.front() || !s.dueASlot(j) || len(j.ready) > 0 && t.waitsForLimitedHost() {
		return false
	}
	if t.isHeldByOrder() { // Space would not let it start.
		return false
	}
	return t.phase != queued || !s.mustWaitItsTurn(j)
}

func (s *Site) tryAdmit(b bid) fit {
	t, j := b.task, b.job
	s.clearOutputsInTheWay(t)
	if slices.ContainsFunc(t.files, func(f *file) bool { return f.state == spoiled || f.state == leaving }) {
		j.waits = NoData
		return noRoom
	}
	due := s.due(t)
	if s.blocker != nil && !due {
		j.waits = NoSpace
		return noRoom
	}
	sizes := s.chooseSizes(t)
	scratchSlots := s.nextScratchSlots(t)
	n := need{bid: b, due: due, total: s.scratchToAdmit(t, scratchSlots)}
	for i, f := range t.files {
		if f.mustBeOrdered() {
			n.add(f.dataset, s.Footprint(sizes[i])-f.held)
		}
		if !f.isPaidBy(j.account) {
			n.borrowed += f.held
		}
	}
	if result := s.makeRoom(n); result != fits {
		return result
	}

	j.scratch.slots = scratchSlots
	s.claim(t)
	why := Refilling
	if due {
		why = IdleSlot
	}
	for i, f := range t.files {
		if f.mustBeOrdered() {
			s.reserve(f, fetching, sizes[i])
			f.rank = s.rank(t, f)
			f.orderedAt = s.now
			s.decide(Decision{Action: Fetch, File: f.spec, Bytes: f.allowed, Rank: f.rank, Why: why})
		}
	}
	s.checkReady(t)
	return fits
}

// clearOutputsInTheWay has a task's files fetched afresh, if it could not fit with what was left beside them.
func (s *Site) clearOutputsInTheWay(t *task) {
	movable := func(f *file) bool { return f.outputs > 0 && !f.dataset.Resident }
	if !slices.ContainsFunc(t.files, movable) {
		return
	}
	files := slices.DeleteFunc(slices.Clone(t.files), func(f *file) bool { return !movable(f) })
	total := s.minFileSpace(t) + max(t.job.Scratch, t.scratch.peak)
	for _, f := range files {
		total += f.outputs
	}
	if total > s.roomFor(t.job) {
		for _, f := range files {
			s.spoil(f)
		}
	}
}

// rank places a task's fetches by fair queueing: accounts, and then their jobs, share a host's bytes by
// weight, so that one with a deep backlog does not keep a newcomer waiting.
// A task that is admitted again keeps its place ahead of its job's later ones.
func (s *Site) rank(t *task, f *file) uint64 {
	j := t.job
	if t.rank == 0 {
		t.rank = max(j.nextRank, f.host.arrived) + 1
		var size model.Bytes
		for _, f := range t.files {
			if !f.dataset.Resident || f.state != present {
				size += s.Footprint(f.size)
			}
		}
		if a := j.account; s.hasRivals(a) {
			size = model.Bytes(float64(size) * float64(a.jobWeights) / float64(max(1, a.weight)))
		}
		j.nextRank = t.rank + uint64(size/model.Bytes(j.Weight))
	}
	return t.rank
}

// chooseSizes says how much to reserve for each file of a task, and sets the task's size to match.
// Unknown sizes are guessed, but never so high that a task which might fit cannot be admitted.
func (s *Site) chooseSizes(t *task) []model.Bytes {
	sizes := make([]model.Bytes, len(t.files))
	share := s.windowShare(t)
	for halvings := 0; ; halvings++ {
		total, guessed := t.folder, false
		for i, f := range t.files {
			sizes[i] = f.size
			if f.isWindow() && f.mustBeOrdered() {
				sizes[i] = s.openingWindow(f, share)
			}
			if margin := max(f.size, f.dataset.meanSize()-f.size) >> halvings; !f.exact && margin > 0 {
				sizes[i] += margin
				guessed = true
			}
			total += max(f.held, s.Footprint(sizes[i]))
		}
		if !guessed || total+t.job.Scratch <= s.roomFor(t.job) {
			s.setSize(t, total)
			return sizes
		}
	}
}
