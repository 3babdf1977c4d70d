package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// coldRounds is how many rounds of tasks a job holds before any rate is known: those that run, and the next.
	coldRounds = 2
	// The further its server is, the more a hungry job would use while files travel. So it may hold another
	// round, or a task for each of a host's first streams, in bytes that grow with its wait for the listing.
	coldTasks, coldRate = 16, 40e6
	leastCold, mostCold = 4 << 20, 32 << 20
)

// A bid is a job's request to admit the head of its queue.
type bid struct {
	*task
	// A pressing task is its job's oldest, and the job is due a slot.
	pressing bool
}

// before puts pressing tasks first, oldest first, and then the jobs that hold the least.
func (a bid) before(b bid) int {
	switch {
	case a.pressing && b.pressing:
		return cmp.Compare(a.ticket, b.ticket)
	case a.pressing:
		return -1
	case b.pressing:
		return 1
	}
	return cmp.Or(cmp.Compare(a.job.share(0), b.job.share(0)), cmp.Compare(a.ticket, b.ticket))
}

// admit reserves space for whole tasks, and orders their files, until every job is held up.
func (s *Site) admit() {
	s.blocker = nil
	var bids []bid
	offer := func(j *job) {
		if t := s.head(j); t != nil && (s.due(t) || s.refilling(t)) {
			b := bid{t, s.pressing(t)}
			i, _ := slices.BinarySearchFunc(bids, b, bid.before)
			bids = slices.Insert(bids, i, b)
		}
	}
	for _, j := range s.jobs {
		j.waits = ""
		offer(j)
	}
	for len(bids) > 0 {
		b := bids[0]
		bids = bids[1:]
		if b.job.queue.first() != b.task { // an eviction has put an older task ahead
			offer(b.job)
			continue
		}
		switch s.tryAdmit(b) {
		case fits, askAgain:
			offer(b.job)
		case fitsSoon:
			return // or a later bid would take the space that is being freed
		case noRoom:
		}
	}
}

// head returns the job's next task to admit, after failing or parking any that cannot be.
func (s *Site) head(j *job) *task {
	for !j.paused && len(j.queue) > 0 && (!j.Ordered || len(j.parked) == 0) {
		t := j.queue[0]
		if s.failIfTooLarge(t) || s.park(t) {
			continue
		}
		if t.ticket == 0 {
			t.ticket = s.ticket()
		}
		return t
	}
	return nil
}

func (s *Site) park(t *task) bool {
	if len(s.down) == 0 {
		return false
	}
	i := slices.IndexFunc(t.files, func(f *file) bool {
		return f.state != present && f.state != fetching && s.down[f.origin()]
	})
	if i < 0 {
		return false
	}
	j, origin := t.job, t.files[i].origin()
	if j.parked[origin] == nil {
		j.parked[origin] = new(line)
	}
	j.queue.remove(t)
	j.parked[origin].add(t)
	t.phase = parked
	return true
}

// due says whether an idle slot waits for this very task, so that limits do not apply.
func (s *Site) due(t *task) bool {
	ahead, _ := t.job.unstarted.find(t)
	return ahead < s.openSlots(t.job)
}

// refilling says whether the limits call for another task now. They apply to
// each job's own stock, so that one job on a dataset never takes it from another.
func (s *Site) refilling(t *task) bool {
	j := t.job
	round := max(1, s.width(j))
	if j.inHand >= s.window() && len(j.unstarted) >= round {
		return false
	}
	wanted := false
	for _, feed := range j.feeds {
		d := feed.dataset
		over := feed.claimed + s.unclaimed(t, d) - d.limits().Upper
		switch {
		case d.Resident:
		case d.cold():
			small := d.sized > 0 && j.admitted() < max(coldTasks, (coldRounds+1)*round) && feed.claimed+s.unclaimed(t, d) <= feed.coldAllowance()
			if j.admitted() >= coldRounds*round && !small {
				return false
			}
			wanted = true
		case over > 0:
			j.stopFilling()
			return false
		case over+d.freeing > 0: // until those deletions end
			return false
		default:
			feed.filling = feed.filling || feed.claimed < d.limits().Lower
			// One dataset of a join that runs low draws the others along, up to their upper limits.
			wanted = wanted || feed.filling
		}
	}
	return wanted
}

func (f *feed) coldAllowance() model.Bytes {
	far := model.Bytes(coldRate * f.job.setup.Seconds())
	return min(max(leastCold, far), mostCold, cmp.Or(f.dataset.pinned.Upper, unlimited))
}

// unclaimed is about what t would add to its job's stock of a dataset.
func (s *Site) unclaimed(t *task, d *dataset) (total model.Bytes) {
	for _, f := range t.files {
		switch {
		case f.dataset != d || f.claimOf(t.job) >= 0:
		case f.exact:
			total += s.Footprint(f.size)
		default:
			total += s.Footprint(max(f.size, d.meanSize()))
		}
	}
	return total
}

func (j *job) stopFilling() {
	for _, feed := range j.feeds {
		feed.filling = false
	}
}

func (s *Site) pressing(t *task) bool { return t == t.job.front() && s.dueASlot(t.job) }

func (s *Site) tryAdmit(b bid) verdict {
	t, j := b.task, b.job
	if slices.ContainsFunc(t.files, func(f *file) bool { return f.state == spoiled || f.state == leaving }) {
		j.waits = NoData
		return noRoom
	}
	due := s.due(t)
	if s.blocker != nil && !due {
		j.waits = NoSpace
		return noRoom
	}
	sizes, pads := s.sizesFor(t), s.nextPads(t)
	n := need{bid: b, due: due, total: j.Scratch*model.Bytes(min(pads, j.admitted()+1)) - j.scratchFor(0)}
	for i, f := range t.files {
		if f.state == absent || f.state == partial {
			n.add(f.dataset, s.Footprint(sizes[i])-f.held)
		}
	}
	if v := s.makeRoom(n); v != fits {
		return v
	}
	why := Refilling
	if due {
		why = IdleSlot
	}
	s.rescratch(j, func() { j.pads = pads })
	if j.nextRank == 0 {
		j.setup = j.starved / time.Duration(max(1, s.width(j)))
	}
	s.claim(t)
	for i, f := range t.files {
		if f.state == absent || f.state == partial {
			s.reserve(f, fetching, sizes[i])
			f.rank = s.rank(t, f)
			s.decide(Decision{Action: Fetch, File: f.spec, Bytes: f.allowed, Rank: f.rank, Why: why})
		}
	}
	s.checkReady(t)
	return fits
}

// rank places a task's fetches by fair queueing: jobs share a host's bytes by
// weight, so that one with a deep backlog does not keep a newcomer waiting.
// A task that is admitted again keeps its place ahead of its job's later ones.
func (s *Site) rank(t *task, f *file) uint64 {
	j := t.job
	if t.rank == 0 {
		t.rank = max(j.nextRank, s.arrived[f.origin()]) + 1
		j.nextRank = t.rank + uint64((s.least(t)-j.Scratch)/model.Bytes(j.Weight))
	}
	return t.rank
}

// nextPads is the job's pads once t is admitted. They follow the size of its
// tasks, the budget and the slots, but cost at most one more scratch at a time.
func (s *Site) nextPads(t *task) int {
	j, pads := t.job, s.padsFor(t)
	if j.admitted() > j.pads {
		pads = min(pads, j.pads+1)
	}
	return max(pads, min(j.pads, j.admitted()))
}

// padsFor is how many tasks like t can have their scratch at once.
func (s *Site) padsFor(t *task) int {
	j := t.job
	pads := s.slotCap(j)
	if j.Lingers {
		pads *= 2
	}
	if j.Scratch == 0 {
		return int(unlimited)
	}
	return max(1, min(pads, int(min(s.budget, j.account.cap)/s.least(t))))
}

// sizesFor says how much to reserve for each file of a task. Unknown sizes are
// guessed, but never so high that a task which might fit cannot be admitted.
func (s *Site) sizesFor(t *task) []model.Bytes {
	sizes := make([]model.Bytes, len(t.files))
	for halvings := 0; ; halvings++ {
		total, guessed := t.job.Scratch, false
		for i, f := range t.files {
			sizes[i] = f.size
			if margin := max(f.size, f.dataset.meanSize()-f.size) >> halvings; !f.exact && margin > 0 {
				sizes[i] += margin
				guessed = true
			}
			total += max(f.held, s.Footprint(sizes[i]))
		}
		if !guessed || total <= min(s.disk.cap, t.job.account.cap) {
			return sizes
		}
	}
}
