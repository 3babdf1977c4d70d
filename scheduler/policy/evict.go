package policy

import (
	"slices"

	"github.com/sluice/sluice/model"
)

type verdict int

const (
	fits     verdict = iota
	fitsSoon         // once deletions that are under way have ended
	noRoom
)

// A need is the bytes that a task lacks.
type need struct {
	bid
	due   bool // limits do not apply
	total model.Bytes
	parts []part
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

// makeRoom checks a need against the limits, the account and the budget in
// turn, and evicts for it only if that will be enough.
func (s *Site) makeRoom(n need) verdict {
	j := n.job
	for _, p := range n.parts {
		d := p.dataset
		if n.due || d.Resident {
			continue
		}
		polite := n
		polite.pressing = false
		switch s.clear(&d.space, d.ceiling(), p.bytes, polite) {
		case noRoom:
			for _, feed := range j.feeds {
				feed.filling = false
			}
			return noRoom
		case fitsSoon:
			if n.phase == queued {
				return noRoom // other datasets need not wait for this one
			}
			return fitsSoon
		case fits:
		}
	}
	v, why := s.clear(j.account, j.account.cap, n.total, n), NoQuota
	if v == fits {
		v, why = s.clear(&s.disk, s.disk.cap, n.total, n), NoSpace
		if v == noRoom && n.pressing && n.phase == queued && s.blocker == nil && s.least(n.task) <= s.disk.cap {
			s.blocker = n.task
			if n.blockedAt == 0 {
				n.blockedAt = s.ticket()
			}
		}
	}
	if v != fits {
		j.waits = why
	}
	return v
}

// clear makes extra bytes fit in a space under limit: from spare files, and
// then from tasks that have not started.
func (s *Site) clear(sp *space, limit, extra model.Bytes, n need) verdict {
	short := sp.held + extra - limit
	if short <= 0 || extra <= 0 {
		return fits
	}
	if short -= sp.freeing; short <= 0 {
		return fitsSoon
	}
	if sp.inUse+extra > limit {
		return noRoom
	}
	spares, gain := s.sparesIn(sp, short, n.task)
	victims, more := s.victimsIn(sp, short-gain, n)
	if gain+more < short {
		return noRoom
	}
	for _, f := range spares {
		s.discard(f, Evicted)
	}
	for _, t := range victims {
		s.evict(t, n.task)
	}
	if sp.freeing == 0 { // only scratch was taken back, which needs no deleting
		return fits
	}
	return fitsSoon
}

func (s *Site) within(d *dataset, sp *space) bool {
	return sp == &s.disk || sp == d.account || sp == &d.space
}

// sparesIn chooses spare files, the latest first, until they come to short.
func (s *Site) sparesIn(sp *space, short model.Bytes, keep *task) (chosen []*file, gain model.Bytes) {
	if s.spares == 0 {
		return nil, 0
	}
	for _, d := range s.datasets {
		if !s.within(d, sp) || sp == &d.space && d.pinned.Upper == 0 {
			continue
		}
		for e := d.spares.Back(); e != nil && gain < short; e = e.Prev() {
			if f := e.Value.(*file); !keep.needs(f) {
				chosen = append(chosen, f)
				gain += f.held
			}
		}
	}
	return chosen, gain
}

func (t *task) needs(f *file) bool { return t != nil && slices.Contains(t.files, f) }

// A donor is a job as it would be if its youngest tasks were evicted.
type donor struct {
	*job
	left int // of its unstarted tasks
	lost model.Bytes
}

// victimsIn chooses tasks to evict, youngest first from the job that holds the most.
func (s *Site) victimsIn(sp *space, short model.Bytes, n need) (chosen []*task, gain model.Bytes) {
	var donors []donor
	for _, j := range s.jobs {
		d := donor{job: j, left: len(j.unstarted)}
		if s.yields(d, n) && slices.ContainsFunc(j.feeds, func(f *feed) bool { return s.within(f.dataset, sp) }) {
			donors = append(donors, d)
		}
	}
	var dropped map[*file]int
	for gain < short && len(donors) > 0 {
		richest := 0
		for i, d := range donors {
			if d.share(-d.lost) > donors[richest].share(-donors[richest].lost) {
				richest = i
			}
		}
		d := &donors[richest]
		d.left--
		t := d.unstarted[d.left]
		chosen = append(chosen, t)
		if dropped == nil {
			dropped = map[*file]int{}
		}
		for _, f := range t.files {
			d.lost += f.held
			if dropped[f]++; dropped[f] == len(f.claimants) && s.within(f.dataset, sp) && !n.needs(f) {
				gain += f.held
			}
		}
		if gone := d.left - len(d.unstarted); sp == &s.disk || sp == d.account {
			gain += d.scratchFor(gone+1) - d.scratchFor(gone)
		}
		if !s.yields(*d, n) {
			donors = slices.Delete(donors, richest, richest+1)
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
	case d.job == n.job:
		return t.Position > n.Position
	case n.pressing:
		return t.ticket > n.ticket || !s.pressing(t)
	}
	// The donor must stay the richer of the two, or they would evict each other in turn.
	after := n.job.share(n.total)
	return d.share(-d.lost) > after && d.share(-d.lost-t.held()-d.Scratch) >= after && !s.pressing(t)
}

func (t *task) held() (total model.Bytes) {
	for _, f := range t.files {
		total += f.held
	}
	return total
}

// evict puts a task back in its queue, and discards the files that only it held.
func (s *Site) evict(t, keep *task) {
	s.requeue(t)
	for _, f := range t.files {
		if f.spare != nil && !keep.needs(f) {
			s.discard(f, Evicted)
		}
	}
}

// shed evicts what it can of whatever is over a budget that has shrunk.
func (s *Site) shed() {
	over := s.disk.held - s.disk.freeing - s.disk.cap
	if over <= 0 {
		return
	}
	spares, gain := s.sparesIn(&s.disk, over, nil)
	victims, _ := s.victimsIn(&s.disk, over-gain, need{})
	for _, f := range spares {
		s.discard(f, Evicted)
	}
	for _, t := range victims {
		s.evict(t, nil)
	}
}
