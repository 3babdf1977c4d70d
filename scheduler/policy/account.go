package policy

import (
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// reclaimAfter is how long an account that runs nothing waits for some slot to come free, before one is taken back for it.
const reclaimAfter = 10 * time.Second

// An account owns jobs. Slots, space and each host's bytes are divided among accounts first,
// and then among an account's jobs, so that submitting more jobs gains an account nothing.
type account struct {
	// The space is charged with every file that the account's tasks claim, whoever owns the
	// dataset. A file that no task claims stays with the account that claimed it last.
	space
	name   string
	limits model.AccountLimits
	jobs   []*job

	// These count only the jobs that are neither paused nor stopped.
	weight        int // among the accounts; zero if it has no such job
	jobWeights    int
	pooledWeights int

	running   int         // in the site's slots
	readyJobs int         // how many of the site's readyJobs are its own
	claimed   model.Bytes // its tasks' files, each counted once, and their scratch
	served    float64     // the slot seconds that it has had, for its weight
	jobServed float64     // the same of its job that last started a task

	// These are used only within a call of admit, and of victimsIn.
	bids []bid
	lost model.Bytes
}

// SetLimits sets an account's quota, slots and share. The site has no use for its other limits.
func (s *Site) SetLimits(name string, limits model.AccountLimits) {
	a := s.account(name)
	a.limits = limits
	a.cap = limits.Quota
	if a.cap == 0 {
		a.cap = unlimited
	}
	s.checkQuota(&a.space)
	s.reweigh(a)
}

func (s *Site) account(name string) *account {
	if s.accounts[name] == nil {
		s.accounts[name] = &account{space: space{cap: unlimited}, name: name}
	}
	return s.accounts[name]
}

// reweigh works out an account's weights again, after one of its jobs has come, gone, paused or resumed.
func (s *Site) reweigh(a *account) {
	s.addWeights(a, -1)
	a.weight, a.jobWeights, a.pooledWeights = 0, 0, 0
	for _, j := range a.jobs {
		if j.paused || j.stopped {
			continue
		}
		a.weight = max(a.weight, j.Weight)
		a.jobWeights += j.Weight
		if j.Pooled {
			a.pooledWeights += j.Weight
		}
	}
	if a.weight > 0 && a.limits.Share > 0 {
		a.weight = a.limits.Share
	}
	s.addWeights(a, 1)
}

func (s *Site) addWeights(a *account, sign int) {
	s.spaceWeights += sign * a.weight
	if a.pooledWeights > 0 {
		s.slotWeights += sign * a.weight
	}
}

// hasRivals says whether some other account has a job that is under way.
func (s *Site) hasRivals(a *account) bool { return s.spaceWeights > a.weight }

// share is the space that the account would hold with extra bytes more, for its weight.
func (a *account) share(extra model.Bytes) model.Bytes {
	return (a.claimed + extra) / model.Bytes(max(1, a.weight))
}

// mustWaitItsTurn says that a job's account holds half its share of the disk, and can use that to make progress.
// Every job's next task may otherwise evict others' stock, and an account with many jobs would get space for each.
// The other half goes to the poorest account first, or accounts with few jobs would be left only the remainders.
func (s *Site) mustWaitItsTurn(j *job) bool {
	a := j.account
	if !s.hasRivals(a) || a.share(0) < s.disk.cap/model.Bytes(2*s.spaceWeights) {
		return false
	}
	return slices.ContainsFunc(a.jobs, func(other *job) bool {
		return len(other.started) > 0 || other != j && len(other.unstarted) > 0 && s.width(other) > 0
	})
}

// startsBefore favours the account with the fewest running for its weight, and then the one that has had the least time.
func (a *account) startsBefore(b *account) bool {
	if busyA, busyB := a.running*b.weight, b.running*a.weight; busyA != busyB {
		return busyA < busyB
	}
	return a.served < b.served || a.served == b.served && a.name < b.name
}

// slotsFor is the most of the site's slots that an account may use.
func (s *Site) slotsFor(a *account) int {
	if a.limits.Slots > 0 {
		return min(s.slots, a.limits.Slots)
	}
	return s.slots
}

// reclaim stops one task when an account has run nothing for reclaimAfter because no slot has come free.
// An account may thus use every idle slot, however long its tasks are, and still starve no other.
func (s *Site) reclaim() {
	if !s.agenda.full {
		return
	}
	victim := s.taskToReclaim()
	switch {
	case victim == nil:
		s.reclaimAt = time.Time{}
	case s.reclaimAt.IsZero():
		s.reclaimAt = s.now.Add(reclaimAfter)
	case !s.now.Before(s.reclaimAt):
		s.reclaimAt = time.Time{}
		victim.reclaimed = true
		s.decide(Decision{Action: Preempt, Task: &victim.Task, Why: Reclaimed})
	}
}

// taskToReclaim returns the youngest task of the account that runs the most for its weight, if another
// account runs nothing and could use its slot. It spares the site's own tasks, each account's
// last one, and those of an account whose slots an admin has set.
func (s *Site) taskToReclaim() (victim *task) {
	if s.draining || s.busy != s.slots || len(s.readyJobs) == 0 || !s.hasRivals(s.readyJobs[0].account) {
		return nil
	}
	s.slots++ // This asks which task would start if there were one more slot.
	next := s.nextToStart()
	s.slots--
	if next == nil || next.job.account.running > 0 {
		return nil
	}
	for _, t := range slices.Backward(s.started) {
		a := t.job.account
		if t.phase != running || !t.job.Pooled {
			continue
		}
		if t.reclaimed || t.scratch.preempted {
			return nil // A slot is about to come free.
		}
		if a.name == "" || a.running < 2 || a.limits.Slots > 0 {
			continue
		}
		if victim == nil || a.running*victim.job.account.weight > victim.job.account.running*a.weight {
			victim = t
		}
	}
	return victim
}

// An AccountView is what an account is using.
type AccountView struct {
	Held model.Bytes // against its quota
}

// ViewAccount returns what an account is using.
func (s *Site) ViewAccount(name string) AccountView {
	return AccountView{Held: s.account(name).held}
}
