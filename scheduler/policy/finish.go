package policy

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// A job halts if its first few tasks all fail, or many in a row.
	firstFailures, manyFailures = 5, 20
	// A task rests before each retry, for twice as long each time.
	minRest, maxRest = 250 * time.Millisecond, 30 * time.Second
)

// Finished says that an attempt has ended: in success if cause is empty.
func (s *Site) Finished(id model.TaskID, cause string, now time.Time) {
	t := s.tasks[id]
	j := t.job
	t.tries++
	if !t.began.IsZero() { // or else it was resumed before the first step
		j.window.taskTime.add(now.Sub(t.began))
	}
	j.scratch.maxStarted = 0
	j.scratch.crowdsOutStock = false
	if cause != "" && t.tries <= j.Retries {
		s.Returned(id, now.Add(min(maxRest, minRest<<min(t.tries-1, 10))))
		return
	}
	s.leaveStarted(t)
	j.scratch.folders -= t.folder
	s.learnScratch(t)
	s.end(t, cause)
	if cause == "" {
		j.failures.inARow = 0
	} else {
		s.countFailure(t)
	}
}

// Returned says that an attempt has ended through no fault of its task, which
// may start again at notBefore, or at once if that is zero.
func (s *Site) Returned(id model.TaskID, notBefore time.Time) {
	t := s.tasks[id]
	j := t.job
	s.spoilWindows(t)
	needsMoreSpace := t.scratch.preempted || t.overran()
	s.leaveStarted(t)
	for _, f := range t.files {
		s.addInUse(f, -1)
	}
	j.unstarted.add(t)
	j.admittedFiles += t.memoryCost()
	t.phase = admitted
	t.startedAt = 0
	if t.scratch.preempted && len(j.started) == 0 {
		// It has lost to other jobs, and not to its own, so next time it takes more space from the start.
		t.scratch.retryWith = 2 * max(t.scratch.peak, t.scratch.retryWith)
	}
	t.scratch.preempted = false
	s.learnScratch(t)
	if !notBefore.IsZero() {
		t.notBefore = notBefore
		s.resting = append(s.resting, t)
	}
	switch {
	case j.stopped:
		s.forget(t)
	case j.paused || t.missing > 0 || needsMoreSpace:
		s.requeue(t)
		if s.failIfTooLarge(t) && j.admitted() > 0 { // the others need not make way for it any more
			j.scratch.crowdsOutStock = false
			s.estimateScratch(cmp.Or(j.started.first(), j.unstarted.first()))
		}
	default:
		s.checkReady(t)
	}
}

func (s *Site) leaveStarted(t *task) {
	s.Vacated(t.TaskID)
	t.reclaimed = false
	t.job.started.remove(t)
	s.started = without(s.started, t)
}

// end asks for a task's end to be committed. Only one that ran keeps its files until then.
func (s *Site) end(t *task, cause string) {
	if t.phase <= ready {
		s.withdraw(t)
	}
	t.phase = settling
	s.decide(Decision{Action: Commit, Task: &t.Task, Tries: t.tries, Cause: cause, Why: Ended})
}

// Committed says that a task's end is in the journal, so that its files may go.
func (s *Site) Committed(id model.TaskID) { s.forget(s.tasks[id]) }

// A failureCount notices a job that is failing for a reason common to all its tasks.
type failureCount struct {
	starts, earlyFailures, inARow int
	fetchedAny                    bool
}

// triedBefore says that the task ended in an earlier run. A repeated run meets
// its old failures first, and those say nothing about the rest of its tasks.
func (t *task) triedBefore() bool { return t.Tries > 0 }

// countStart reports whether t is one of the first new tasks to start.
func (c *failureCount) countStart(t *task) bool {
	if t.triedBefore() {
		return false
	}
	c.starts++
	return c.starts <= firstFailures
}

func (s *Site) countFailure(t *task) {
	j := t.job
	if j.KeepGoing || j.stopped || t.triedBefore() {
		return
	}
	j.failures.inARow++
	if t.early && !j.HasSucceeded {
		j.failures.earlyFailures++
	}
	switch {
	case j.failures.earlyFailures >= firstFailures:
		s.halt(t, FirstFailed)
	case j.failures.inARow >= manyFailures:
		s.halt(t, ManyFailed)
	}
}

func (s *Site) halt(last *task, why Reason) {
	s.decide(Decision{Action: Halt, Task: &last.Task, Why: why})
	s.stop(last.job)
}
