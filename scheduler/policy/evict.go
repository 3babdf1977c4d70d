package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// A fit says whether there is room for a need.
type fit int

const (
	fits     fit = iota
	fitsSoon     // once deletions that are under way have ended
	askAgain     // scratch was taken back, which needs no deleting
	noRoom
)

const (
	// maxFailedSearches bounds the cost of a step in which many jobs lack space. The most deserving search first.
	maxFailedSearches = 8
	// A job that has started a task within this time is taken to be working through its stock.
	activeWithin = time.Minute
	// minGrace is how long a task that has had to evict twice may then fetch in peace.
	minGrace = 250 * time.Millisecond
)

// A need is the bytes that a task lacks.
type need struct {
	bid
	due   bool // limits do not apply
	total model.Bytes
	parts []part
	// borrowed is staged already, at the cost of other accounts, and would count against this one too.
	borrowed model.Bytes
}

type part struct {
	dataset *dataset
	bytes   model.Bytes
}

func (n *need) add(d *dataset, bytes model.Bytes) {
	n.total += bytes
	if i := slices.IndexFunc(n.parts, func(p part) bool { return p.dataset == d }); i >= 0 {
		n.parts[i].bytes += bytes
	} else {
		n.parts = append(n.parts, part{d, bytes})
	}
}

// boundBy says whether an upper limit caps all that a dataset holds. A tuned
// one does not: it is no reason to throw away a file, or a fetch that has begun.
func (n need) boundBy(d *dataset) bool { return !n.due && d.pinned.Upper > 0 }

// An eviction is what must go for a need to fit in a space, on top of what is going already.
type eviction struct {
	from    *space
	spares  []*file
	victims []*task
}

// makeRoom checks a need against the limits, the account and the budget, and
// evicts for it only if that will be enough in all three.
func (s *Site) makeRoom(n need) fit {
	var first *eviction
	clears := func(sp *space, limit, extra model.Bytes, n need) bool {
		e, possible := s.planEviction(sp, limit, extra, n)
		first = cmp.Or(first, e)
		return possible
	}
	j := n.job
	polite := n // a limit is no reason to take from others
	polite.pressing = false
	for _, p := range n.parts {
		if n.boundBy(p.dataset) && !clears(&p.dataset.space, p.dataset.pinned.Upper, p.bytes, polite) {
			j.stopFilling()
			return noRoom
		}
	}
	atLimit := first != nil
	if !clears(&j.account.space, j.account.cap, n.total+n.borrowed, n) {
		j.waits = NoQuota
		return noRoom
	}
	if !clears(&s.disk, s.disk.cap, n.total, n) {
		j.waits = NoSpace
		s.noteBlocker(n)
		return noRoom
	}
	if first == nil {
		return fits
	}
	s.evict(first, n.task)
	if len(first.victims) > 0 {
		n.evictions++
	}
	switch {
	case first.from.freeing == 0:
		return askAgain
	case atLimit && n.phase == queued:
		return noRoom // other datasets need not wait for this one
	}
	j.waits = NoSpace
	return fitsSoon
}

// noteBlocker makes the first pressing task that lacks space the one that others must leave room for.
func (s *Site) noteBlocker(n need) {
	if n.pressing && n.phase == queued && s.blocker == nil && s.minSpace(n.task) <= s.disk.cap {
		s.blocker = n.task
		if n.blockedAt == 0 {
			n.blockedAt = s.nextSequence()
		}
	}
}

// planEviction finds how extra bytes can fit in a space under limit: from spare
// files, and then from tasks that have not started. It is nil if they fit now.
func (s *Site) planEviction(sp *space, limit, extra model.Bytes, n need) (e *eviction, possible bool) {
	short := sp.held + extra - limit
	switch {
	case short <= 0 || extra <= 0:
		return nil, true
	case sp.inUse+extra > limit:
		return nil, false
	}
	if short > sp.freeing && s.searchesLeft <= 0 {
		return nil, false
	}
	chosen, enough := s.chooseEviction(sp, short-sp.freeing, n)
	if !enough {
		if sp == &s.disk {
			s.searchesLeft--
		}
		return nil, false
	}
	return &chosen, true
}

func (s *Site) chooseEviction(sp *space, short model.Bytes, n need) (e eviction, enough bool) {
	if short <= 0 {
		return eviction{from: sp}, true
	}
	n.markFiles()
	spares, gain := s.sparesIn(sp, short, n.task)
	victims, more := s.victimsIn(sp, short-gain, n)
	return eviction{sp, spares, victims}, gain+more >= short
}

// evict puts the victims back in their queues, and discards the files that no one else holds.
func (s *Site) evict(e *eviction, keep *task) {
	for _, f := range e.spares {
		s.discard(f, Evicted)
	}
	for _, t := range e.victims {
		s.requeue(t)
		for _, f := range t.files {
			if f.spare != nil && !keep.needs(f) {
				s.discard(f, Evicted)
			}
		}
	}
}

// within says whether a file is charged to a space.
func (s *Site) within(f *file, sp *space) bool {
	return sp == &s.disk || sp == &f.dataset.space ||
		slices.ContainsFunc(f.payers, func(p payer) bool { return sp == &p.account.space })
}

// drawsOn says whether a job's tasks are charged to a space.
func (s *Site) drawsOn(j *job, sp *space) bool {
	return sp == &s.disk || sp == &j.account.space ||
		slices.ContainsFunc(j.datasets, func(use *jobDataset) bool { return sp == &use.dataset.space })
}

// holders is how many of a file's claimants must go before it stops counting against a space of theirs, such as j's account.
func (f *file) holders(sp *space, j *job) (tasks int) {
	if sp != &j.account.space || len(f.payers) == 1 {
		return len(f.claimants)
	}
	for _, c := range f.claims {
		if c.use.job.account == j.account {
			tasks += c.tasks
		}
	}
	return tasks
}

// sparesIn chooses spare files, the latest first, until they come to short.
func (s *Site) sparesIn(sp *space, short model.Bytes, keep *task) (chosen []*file, gain model.Bytes) {
	if s.spares == 0 {
		return nil, 0
	}
	for _, d := range s.datasets {
		mayPay := sp == &s.disk || sp == &d.space || sp == &d.account.space ||
			slices.ContainsFunc(d.users, func(use *jobDataset) bool { return sp == &use.job.account.space })
		if !mayPay {
			continue
		}
		for e := d.spares.Back(); e != nil && gain < short; e = e.Prev() {
			if f := e.Value.(*file); !keep.needs(f) && s.within(f, sp) {
				chosen = append(chosen, f)
				gain += f.held
			}
		}
	}
	return chosen, gain
}

// A donor is a job as it would be if its youngest tasks were evicted.
type donor struct {
	*job
	left int // of its unstarted tasks
	lost model.Bytes
}

// isRicherThan compares accounts, and then the jobs of one account.
func (d donor) isRicherThan(other donor) bool {
	if a, b := d.account, other.account; a != b {
		return a.share(-a.lost) > b.share(-b.lost)
	}
	return d.share(-d.lost) > other.share(-other.lost)
}

// victimsIn chooses tasks to evict, youngest first from the richest donor.
func (s *Site) victimsIn(sp *space, short model.Bytes, n need) (chosen []*task, gain model.Bytes) {
	if short <= 0 {
		return nil, 0
	}
	var donors []donor
	for _, j := range s.jobs {
		d := donor{job: j, left: len(j.unstarted)}
		j.account.lost = 0
		if s.yields(d, n) && s.drawsOn(j, sp) {
			donors = append(donors, d)
		}
	}
	var dropped map[*file]int
	for gain < short && len(donors) > 0 {
		richest := 0
		for i, d := range donors {
			if d.isRicherThan(donors[richest]) {
				richest = i
			}
		}
		d := &donors[richest]
		if !s.yields(*d, n) {
			donors = slices.Delete(donors, richest, richest+1)
			continue
		}
		d.left--
		t := d.unstarted[d.left]
		chosen = append(chosen, t)
		if dropped == nil {
			dropped = map[*file]int{}
		}
		for _, f := range t.files {
			d.lost += f.held
			d.account.lost += f.held
			dropped[f]++
			if dropped[f] == f.holders(sp, d.job) && s.within(f, sp) && !n.needs(f) {
				gain += f.held
			}
		}
		if sp == &s.disk || sp == &d.account.space {
			gain += t.folder
			if d.left < d.scratch.slots-len(d.started) {
				gain += s.expectedScratch(t)
			}
		}
	}
	return chosen, gain
}

// yields says whether a donor's youngest task must give way to a need.
func (s *Site) yields(d donor, n need) bool {
	if d.left == 0 {
		return false
	}
	t := d.unstarted[d.left-1]
	switch {
	case n.task == nil: // the space itself has shrunk
		return true
	case s.isInGrace(t):
		return false
	case d.job == n.job:
		// A task that is ready will soon give up its space anyway, if it need not wait its turn.
		canWait := t.phase == ready && n.phase == queued && !n.pressing && !d.Ordered
		return t.Position > n.Position && !canWait
	case n.pressing:
		return t.queuedAt > n.queuedAt || !s.pressing(t)
	case !n.due && (s.due(t) || n.phase == queued && s.isUsingItsStock(d.job)):
		return false
	}
	// The donor must stay the richer of the two, or they would evict each other in turn.
	loss := t.held() + s.expectedScratch(t)
	donorNow, donorAfter, takerAfter := d.share(-d.lost), d.share(-d.lost-loss), n.job.share(n.total)
	if a := d.account; a != n.job.account {
		donorNow, donorAfter, takerAfter = a.share(-a.lost), a.share(-a.lost-loss), n.job.account.share(n.total+n.borrowed)
	}
	return donorNow > takerAfter && donorAfter >= takerAfter && !s.pressing(t)
}

// isInGrace says that a task is left alone for now. An eviction changes which tasks are pressing, so two could evict
// each other in turn, and no file would ever arrive. The grace doubles each time, until it is long enough for one to.
func (s *Site) isInGrace(t *task) bool {
	const maxDoublings = 20
	return t.evictions >= 2 && t.missing > 0 && s.now.Sub(t.admittedAt) < minGrace<<min(t.evictions-2, maxDoublings)
}

// isUsingItsStock says that a job is at work and has limits that are tuned. It then frees space by itself,
// and that goes to the poorest job first, so to wait is better than to throw away what has been fetched.
func (s *Site) isUsingItsStock(j *job) bool {
	return s.now.Sub(j.lastStart) < activeWithin && slices.ContainsFunc(j.datasets, func(use *jobDataset) bool {
		return !use.dataset.cold() && use.dataset.pinned.Upper == 0
	})
}

func (t *task) held() model.Bytes {
	total := t.folder
	for _, f := range t.files {
		total += f.held
	}
	return total
}
