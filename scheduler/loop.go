package scheduler

import (
	"sync"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

// runLoop takes events and steps the policy until the engine has closed.
func (e *Engine) runLoop() {
	var workers sync.WaitGroup
	quit := make(chan struct{})
	workers.Go(func() { e.committer.writeUntil(quit) })
	workers.Go(func() { e.stager.deleteUntil(quit) })
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	alarm := newAlarm()
	defer alarm.Stop()

	for !e.closing || !e.finishClosing() {
		select {
		case <-e.loop.events.ready:
		case <-alarm.C:
			alarm.at = time.Time{}
		case now := <-ticker.C:
			e.tick(now)
		}
		for _, event := range e.loop.events.take() {
			event()
		}
		now := time.Now()
		e.step(now)
		alarm.setNoLaterThan(e.policy.Wake())
		if e.stager.fetches > 0 {
			alarm.setNoLaterThan(now.Add(demandInterval))
		}
	}
	close(quit)
	workers.Wait()
	e.stager.removeWindows()
	close(e.loop.stopped)
}

// tick does the bookkeeping that is due once a second.
func (e *Engine) tick(now time.Time) {
	e.stager.saveProgress(now)
	e.saveTotalsIfDue(now)
	e.committer.updateDurability()
	for _, r := range e.runs {
		r.logSlowHosts()
	}
}

// step acts on all that has happened since the last step.
func (e *Engine) step(now time.Time) {
	for again := true; again; {
		plan := e.policy.Step(now)
		e.demand.publish(now, plan)
		e.carryOut(plan)
		again = false
		for id := range e.policy.Visited() {
			again = e.advanceRun(id) || again
		}
		e.releasePasses()
		again = again || e.policy.HasDecided()
	}
	view := e.policy.View()
	e.writeMeter.slack.Store(int64(view.Budget - view.Used))
	e.committer.flush()
	if e.Draining() && !isClosed(e.drained) && e.isQuiet() {
		close(e.drained)
	}
}

// advanceRun allows for a job that the policy still has after its run has been suspended.
func (e *Engine) advanceRun(id model.JobID) (again bool) {
	r := e.runs[id]
	return r != nil && r.advance()
}

func (e *Engine) carryOut(plan []policy.Decision) {
	for _, d := range plan {
		if d.Action != policy.Fetch {
			e.stager.sendOrders() // decisions take effect in their order
		}
		switch d.Action {
		case policy.Fetch:
			e.stager.order(d)
		case policy.Grant:
			e.stager.grant(d.File.ID, d.Bytes)
		case policy.Discard:
			e.stager.discard(d.File.ID)
		case policy.Start:
			e.runs[d.Task.Job].startAttempt(d)
		case policy.Commit:
			e.runs[d.Task.Job].commit(d)
		case policy.Preempt:
			e.runs[d.Task.Job].preempt(d.Task.TaskID, d.Why)
		case policy.Reload:
			if r := e.runs[d.Job]; r != nil {
				r.loader.rewind()
			}
		case policy.Locate:
			e.recaller.locate(d.File)
		case policy.Recall:
			e.recaller.recall(d.File)
		case policy.Release:
			e.recaller.release(d.File.ID)
		case policy.Halt:
			r := e.runs[d.Task.Job]
			r.stop(model.JobFailed, &Halt{Why: string(d.Why), Last: r.lastFailure})
		}
	}
	e.stager.sendOrders()
	e.recaller.flush()
}

// committed takes the outcome of a commit. If it has failed, its tasks keep their files.
func (e *Engine) committed(commit *pendingCommit, err error) {
	if err != nil {
		e.fail(err)
		return
	}
	for i, end := range commit.Ends {
		// The run is gone if it was suspended after an earlier commit had failed.
		if r := e.runs[end.Job]; r != nil {
			r.taskCommitted(commit.tasks[i], end)
		}
	}
}

// isQuiet says whether no attempt is left to wait for, and the journal is up to date.
func (e *Engine) isQuiet() bool {
	for _, r := range e.runs {
		if r.phase == finalizing {
			return false
		}
		if len(r.attempts) == 0 { // It may still be starting, and have no traits yet.
			continue
		}
		if leftRunning := e.config.DetachOnDrain && r.traits.Durable; !leftRunning {
			return false
		}
	}
	return e.stager.deletions == 0 && e.committer.idle()
}

// finishClosing saves what is staged once all else has stopped, and says whether the loop may end.
func (e *Engine) finishClosing() bool {
	if len(e.runs) > 0 || e.stager.fetches > 0 || !e.isQuiet() {
		return false
	}
	e.stager.saveAll()
	e.committer.flush()
	return e.committer.idle()
}

// An alarm is a timer that is reset only when it must ring sooner, which keeps a busy loop cheap.
type alarm struct {
	*time.Timer
	at time.Time // zero if it is not set
}

func newAlarm() *alarm {
	a := &alarm{Timer: time.NewTimer(time.Hour)}
	a.Stop()
	return a
}

func (a *alarm) setNoLaterThan(at time.Time) {
	if !at.IsZero() && (a.at.IsZero() || at.Before(a.at)) {
		a.at = at
		a.Reset(time.Until(at))
	}
}
