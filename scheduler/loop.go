package scheduler

import (
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

// ErrClosed answers a request to an engine that is closing or closed.
var ErrClosed = model.Mark(model.ErrConflict, errors.New("the site is shutting down"))

// post has the loop run event. It never blocks.
func (e *Engine) post(event func()) { e.events.put(event) }

// call has the loop run request, and waits for its answer.
func (e *Engine) call(request func() error) error {
	answer := make(chan error, 1)
	e.post(func() { answer <- request() })
	select {
	case err := <-answer:
		return err
	case <-e.stopped:
		return ErrClosed
	}
}

func (e *Engine) loop() {
	var servants sync.WaitGroup
	quit := make(chan struct{})
	servants.Go(e.writeJournal)
	servants.Go(func() { e.removeCopies(quit) })
	chores := time.NewTicker(time.Second)
	defer chores.Stop()
	alarm := time.NewTimer(time.Hour)
	defer alarm.Stop()
	var alarmAt time.Time
	for !e.closing || !e.wrapUp() {
		select {
		case <-e.events.ready:
		case <-alarm.C:
			alarmAt = time.Time{}
		case now := <-chores.C:
			e.measureRoom(now)
			e.saveCopies(now)
			e.noteOrigins()
			e.ledger.moveHorizon()
		}
		for _, event := range e.events.take() {
			event()
		}
		if at := e.step(time.Now()); !at.IsZero() && (alarmAt.IsZero() || at.Before(alarmAt)) {
			alarmAt = at
			alarm.Reset(time.Until(at))
		}
	}
	close(e.batches)
	close(quit)
	servants.Wait()
	close(e.stopped)
}

// step acts on all that has happened, and returns when it must next be called unprompted, if ever.
func (e *Engine) step(now time.Time) (next time.Time) {
	for again := true; again; {
		plan := e.policy.Step(now)
		e.feedHosts(now, plan)
		for len(plan) > 0 {
			plan = plan[e.carryOut(plan):]
		}
		again = false
		for _, w := range e.active {
			again = e.advance(w) || again
		}
	}
	e.flush()
	if e.draining && e.quiet() {
		select {
		case <-e.drained:
		default:
			close(e.drained)
		}
	}
	next = e.policy.Wake()
	if soon := now.Add(appetiteTick); e.fetches > 0 && (next.IsZero() || soon.Before(next)) {
		return soon
	}
	return next
}

// carryOut takes the first decision of a plan, or all the fetches that it begins with, and says how many that was.
func (e *Engine) carryOut(plan []policy.Decision) (taken int) {
	switch d := plan[0]; d.Action {
	case policy.Fetch:
		for taken < len(plan) && plan[taken].Action == policy.Fetch {
			taken++
		}
		e.fetch(plan[:taken])
		return taken
	case policy.Grant:
		e.copies[d.File.ID].grant(d.Bytes)
	case policy.Discard:
		e.discard(e.copies[d.File.ID])
	case policy.Start:
		e.start(e.active[d.Task.Job], *d.Task, d.Tries, "")
	case policy.Commit:
		e.commit(d)
	case policy.Halt:
		w := e.active[d.Task.Job]
		e.stop(w, model.JobFailed, &Halt{Why: string(d.Why), Last: w.lastFailure})
	}
	return 1
}

// quiet says whether no attempt is running and the journal is up to date.
func (e *Engine) quiet() bool {
	for _, w := range e.active {
		if leftRunning := e.config.Unattended && w.traits.Durable; w.retiring || len(w.attempts) > 0 && !leftRunning {
			return false
		}
	}
	return e.removing == 0 && e.ledger.idle()
}

// wrapUp says whether a loop that is closing has nothing left to wait for.
func (e *Engine) wrapUp() bool {
	if len(e.active) > 0 || e.fetches > 0 || !e.quiet() {
		return false
	}
	e.saveCopies(time.Now())
	e.flush()
	return e.ledger.idle()
}
