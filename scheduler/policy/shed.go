package policy

import (
	"slices"

	"github.com/sluice/sluice/model"
)

// shed brings the site back within its budget, and accounts within their caps, after those have shrunk
// or tasks have written more than was expected. It gives up stock first, and stops tasks only after that.
func (s *Site) shed() {
	s.shedSpace(&s.disk, s.budget)
	accounts := s.overQuota
	s.overQuota = nil
	for _, account := range accounts {
		s.shedSpace(account, account.cap)
		s.checkQuota(account)
	}
}

func (s *Site) checkQuota(account *space) {
	if account.held > account.cap && !slices.Contains(s.overQuota, account) {
		s.overQuota = append(s.overQuota, account)
	}
}

// shedSpace evicts down to a space's cap, and preempts down to limit. A disk that is merely full preempts nothing.
func (s *Site) shedSpace(sp *space, limit model.Bytes) {
	if over := sp.held - sp.freeing - sp.cap; over > 0 {
		e, _ := s.chooseEviction(sp, over, need{})
		s.evict(&e, nil)
		for _, t := range s.started {
			if t.overran() && len(e.victims) > 0 && s.tooLarge(t) == nil {
				t.job.scratch.crowdsOutStock = true
			}
		}
	}
	if sp.held > limit {
		s.preemptOverruns(sp, limit)
	}
}

// preemptOverruns stops the youngest tasks of the jobs that have written more than they
// reserved, until the started tasks fit in limit with what they are about to write.
func (s *Site) preemptOverruns(sp *space, limit model.Bytes) {
	tasks := slices.DeleteFunc(slices.Clone(s.started), func(t *task) bool { return sp != &s.disk && sp != &t.job.account.space })
	overrun := map[*job]bool{}
	for _, t := range tasks {
		if t.phase != running || t.scratch.preempted || !t.overran() {
			continue
		}
		if s.tooLarge(t) != nil {
			s.preempt(t) // to stop others would not help
		} else {
			overrun[t.job] = true
		}
	}

	used := sp.inUse
	var headroom model.Bytes
	var candidates []*task
	for _, t := range tasks {
		if t.scratch.preempted {
			used -= t.filesHeldAlone()
			continue
		}
		used += t.firmScratch()
		headroom += t.headroom()
		if overrun[t.job] && t.phase == running {
			candidates = append(candidates, t)
		}
	}
	for i, t := range slices.Backward(candidates) {
		if i == 0 {
			headroom = 0 // the oldest may use every last byte
		}
		if used+headroom <= limit {
			return
		}
		used -= t.firmScratch() + t.filesHeldAlone()
		headroom -= t.headroom()
		s.preempt(t)
		t.job.holdBack()
	}
}

// firmScratch is the part of a started task's reservation, besides its files, that is more than an estimate.
func (t *task) firmScratch() model.Bytes { return t.folder + max(t.job.Scratch, t.scratch.written) }

// filesHeldAlone is the space of a started task's files that no other started task uses.
func (t *task) filesHeldAlone() (total model.Bytes) {
	for _, f := range t.files {
		if f.inUse == 1 {
			total += f.held
		}
	}
	return total
}

func (s *Site) preempt(t *task) {
	t.scratch.preempted = true
	s.decide(Decision{Action: Preempt, Task: &t.Task, Why: Outgrown})
}

// holdBack keeps a preempted task from starting again at once, only to be preempted again.
func (j *job) holdBack() {
	others := 0
	for _, other := range j.started {
		if !other.scratch.preempted {
			others++
		}
	}
	j.scratch.maxStarted = max(1, others)
}
