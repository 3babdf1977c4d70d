package policy

import (
	"slices"

	"github.com/sluice/sluice/model"
)

// A space is an amount of disk that bytes are charged to: the site's, an account's or a dataset's.
// Only the functions in this file change a file's state, size or claims, and they keep every total in step.
type space struct {
	cap     model.Bytes // a dataset has its pinned upper limit instead
	held    model.Bytes
	freeing model.Bytes // of held, what is being deleted
	inUse   model.Bytes // of held, the files of started tasks
}

func (sp *space) free() model.Bytes { return sp.cap - sp.held }

func (sp *space) charge(f *file, bytes model.Bytes) {
	sp.held += bytes
	if f.state == leaving {
		sp.freeing += bytes
	} else if f.inUse > 0 {
		sp.inUse += bytes
	}
}

// reserve lets a file be that large.
func (s *Site) reserve(f *file, state fileState, size model.Bytes) {
	f.allowed = size
	s.setHeld(f, s.Footprint(size)+f.outputs)
	s.setState(f, state)
}

func (s *Site) setHeld(f *file, held model.Bytes) {
	more := held - f.held
	if more == 0 {
		return
	}
	f.held = held
	s.charge(f, more)
	for _, c := range f.claims {
		c.use.claimed += more
		c.use.job.claimed += more
	}
	for _, p := range f.payers {
		s.checkQuota(&p.account.space)
	}
	s.notePeak()
}

func (s *Site) setState(f *file, state fileState) {
	old := f.state
	if old == state {
		return
	}
	s.recharge(f, func() { f.state = state })
	for _, t := range f.claimants {
		if old == present {
			t.missing++
		} else if state == present {
			t.missing--
		}
	}
	if state == fetching {
		f.host.fetching++
	} else if old == fetching {
		s.fetchEnded(f.host)
	}
}

func (s *Site) addClaim(f *file, t *task) {
	i := f.claimOf(t.job)
	s.recharge(f, func() {
		f.claimants = append(f.claimants, t)
		if i < 0 {
			f.addPayer(t.job.account)
		}
	})
	if f.state != present {
		t.missing++
	}
	if i >= 0 {
		f.claims[i].tasks++
		return
	}
	use := t.job.useOf(f.dataset.ID)
	f.claims = append(f.claims, claim{use, 1})
	use.claimed += f.held
	use.job.claimed += f.held
}

func (s *Site) dropClaim(f *file, t *task) {
	i := f.claimOf(t.job)
	c := &f.claims[i]
	c.tasks--
	s.recharge(f, func() {
		f.claimants = without(f.claimants, t)
		if t.startedAt != 0 {
			f.inUse--
		}
		if c.tasks == 0 {
			f.dropPayer(t.job.account)
		}
	})
	if c.tasks == 0 {
		c.use.claimed -= f.held
		c.use.job.claimed -= f.held
		f.claims = slices.Delete(f.claims, i, i+1)
	}
}

// addInUse counts a claimant that has started, or with -1 one that has been put back.
func (s *Site) addInUse(f *file, n int) { s.recharge(f, func() { f.inUse += n }) }

// recharge makes a change that may move a file's bytes from one total to another.
func (s *Site) recharge(f *file, change func()) {
	s.charge(f, -f.held)
	change()
	s.charge(f, f.held)
	spare := f.isSpare()
	switch {
	case spare && f.spare == nil:
		f.spare = f.dataset.spares.PushBack(f)
		s.spares++
	case !spare && f.spare != nil:
		f.dataset.spares.Remove(f.spare)
		f.spare = nil
		s.spares--
	}
}

func (f *file) isSpare() bool {
	return len(f.claimants) == 0 && f.state != absent && f.state != leaving
}

func (s *Site) charge(f *file, bytes model.Bytes) {
	d := f.dataset
	s.disk.charge(f, bytes)
	d.charge(f, bytes)
	for _, p := range f.payers {
		p.account.charge(f, bytes)
		if p.jobs > 0 {
			p.account.claimed += bytes
		}
	}
	if f.state == present && f.inUse == 0 && len(f.claimants) > 0 {
		d.waiting += bytes
	}
}

// used is the space that is reserved. It passes the budget only by what has really been written,
// since a mere estimate that does not fit is cut back by the next step.
func (s *Site) used() model.Bytes {
	return min(s.disk.held, max(s.budget, s.disk.held-s.unwritten))
}

func (s *Site) notePeak() { s.peak = max(s.peak, s.used()) }
