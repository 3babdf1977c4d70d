package policy

import (
	"time"

	"github.com/sluice/sluice/model"
)

const (
	firstFailures = 5
	manyFailures  = 20
	firstRest     = 250 * time.Millisecond
	longestRest   = 30 * time.Second
)

// Finished says that an attempt has ended: in success if cause is empty.
func (s *Site) Finished(id model.TaskID, cause string, now time.Time) {
	t := s.tasks[id]
	j := t.job
	t.tries++
	if cause != "" && t.tries <= j.Retries {
		s.Returned(id, now.Add(min(longestRest, firstRest<<min(t.tries-1, 10))))
		return
	}
	s.Vacated(id)
	s.rescratch(j, func() { j.started.remove(t) })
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
	s.Vacated(id)
	j.started.remove(t)
	j.unstarted.add(t)
	j.inHand += len(t.files)
	t.phase, t.startedAt, t.notBefore = admitted, 0, notBefore
	usable := !j.paused
	for _, f := range t.files {
		s.alter(f, func() { f.inUse-- })
		usable = usable && f.state == present
	}
	if !notBefore.IsZero() {
		s.resting = append(s.resting, t)
	}
	switch {
	case j.stopped:
		s.forget(t)
	case usable:
		s.checkReady(t)
	default:
		s.requeue(t)
	}
}

// end asks for a task's end to be committed. Only one that ran keeps its files until then.
func (s *Site) end(t *task, cause string) {
	if t.phase <= ready {
		s.leaveLine(t)
		s.unclaim(t)
	}
	t.phase = settling
	s.decide(Decision{Action: Commit, Task: &t.Task, Tries: t.tries, Cause: cause, Why: Ended})
}

// Committed says that a task's end is in the journal, so that its files may go.
func (s *Site) Committed(id model.TaskID) { s.forget(s.tasks[id]) }

// A streak notices a job that is failing for a reason common to all its tasks.
type streak struct {
	starts, earlyFailures, inARow int
	fetched                       bool // some file has arrived
}

// countStart reports whether this is one of the first tasks to start.
func (k *streak) countStart() bool {
	k.starts++
	return k.starts <= firstFailures
}

func (s *Site) countFailure(t *task) {
	j := t.job
	// A resumed run meets its earlier failures first, and they say nothing of the rest.
	if j.KeepGoing || j.stopped || j.HasSucceeded && t.Tries > 0 {
		return
	}
	j.failures.inARow++
	if t.early && !j.HasSucceeded {
		j.failures.earlyFailures++
	}
	why := FirstFailed
	if j.failures.earlyFailures < firstFailures {
		if why = ManyFailed; j.failures.inARow < manyFailures {
			return
		}
	}
	s.decide(Decision{Action: Halt, Task: &t.Task, Why: why})
	s.stop(j)
}
