package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A task fails once its inputs have been found changed this many times in a row.
const mostSpoilings = 10

// An attempt is one try at a task, from the policy's Start to its Finished or Returned.
type attempt struct {
	executor.Attempt
	work    *work
	inputs  []input // the files of With too
	again   bool    // an earlier attempt has failed
	scratch atomic.Bool
	ctx     context.Context
	cancel  context.CancelFunc

	// The rest belongs to the loop.
	began, vacated, queuedAt time.Time
	waiting                  string
}

type input struct {
	*staged
	stamp cleanup.Stamp // as it was when the attempt began
}

// An ending is what an attempt's goroutine reports.
type ending struct {
	executor.Outcome
	spoiled  []model.FileID
	space    spaceBlame
	detached bool
}

// start runs a task. A token is given only for an attempt that an earlier process began.
func (e *Engine) start(w *work, task model.Task, tries int, token string) {
	a := &attempt{work: w, again: tries > 0, began: time.Now()}
	a.Attempt = executor.Attempt{Token: token, Resumed: token != "", Task: w.withoutRefs(task), Slot: w.takeSlot(), With: w.refs.paths}
	if !a.Resumed {
		e.tokens++
		a.Token = fmt.Sprintf("%s-%d-%d", e.site.ID, e.site.Opening, e.tokens)
	}
	for i, f := range task.Files {
		s := e.copies[f.ID]
		a.inputs = append(a.inputs, input{s, s.stamp})
		if i < len(a.Task.Files) {
			a.Inputs = append(a.Inputs, s.Path())
		}
	}
	a.Scratch = func() (string, error) { a.scratch.Store(true); return e.area.Scratch(a.Token) }
	a.Waiting = func(reason string) { e.post(func() { e.queued(a, reason) }) }
	a.Vacate = func() { e.post(func() { e.vacate(a) }) }
	a.ctx, a.cancel = context.WithCancel(w.running)
	w.attempts[a] = true

	var recorded chan error
	if w.traits.Durable && !a.Resumed {
		recorded = make(chan error, 1)
		next := e.ledger.next
		next.Begun, next.waiters = append(next.Begun, store.Attempt{Token: a.Token, Task: task.TaskID}), append(next.waiters, recorded)
		for _, in := range a.inputs {
			e.save(in.staged)
		}
	}
	go func() {
		defer a.cancel()
		end := e.run(a, recorded)
		e.post(func() { e.ended(a, end) })
	}()
}

func (e *Engine) run(a *attempt, recorded <-chan error) (end ending) {
	w := a.work
	end.Result = executor.Returned
	if recorded != nil && <-recorded != nil {
		return end
	}
	if !a.Resumed {
		for _, in := range a.inputs {
			if now, _ := in.Look(); now != in.stamp || now == "" {
				end.spoiled = append(end.spoiled, in.file.ID)
			}
		}
		if len(end.spoiled) > 0 || a.ctx.Err() != nil {
			return end
		}
	}
	end.Outcome = w.executor.Run(a.ctx, a.Attempt)
	if end.Result == executor.Returned && errors.Is(context.Cause(a.ctx), executor.ErrDetach) {
		end.detached = true
		return end
	}
	if a.scratch.Load() || a.Resumed {
		if err := e.area.RemoveScratch(a.Token); err != nil {
			e.config.Log.Warn("could not remove a task's scratch", "job", w.Name, "error", err)
		}
	}
	if end.Result == executor.Failed { // only now, since its own scratch may be what filled the disk
		end.space = e.blameSpace(a, end.Outcome)
	}
	return end
}

// queued notes why an attempt is not running yet, or that it is.
func (e *Engine) queued(a *attempt, reason string) {
	now := time.Now()
	if a.waiting != "" {
		a.work.queued += now.Sub(a.queuedAt)
	}
	if a.waiting, a.queuedAt = reason, now; reason != "" && e.withdrawing {
		a.cancel()
	}
}

func (e *Engine) vacate(a *attempt) {
	if a.vacated.IsZero() && a.work.attempts[a] {
		a.vacated = time.Now()
		a.work.slots[a.Slot-1] = false
		e.policy.Vacated(a.Task.TaskID)
	}
}

func (w *work) takeSlot() int {
	i := slices.Index(w.slots, false)
	if i < 0 {
		i, w.slots = len(w.slots), append(w.slots, false)
	}
	w.slots[i] = true
	return i + 1
}

func (e *Engine) ended(a *attempt, end ending) {
	w, id, now := a.work, a.Task.TaskID, time.Now()
	e.vacate(a)
	e.queued(a, "")
	delete(w.attempts, a)
	if end.detached {
		return // to the policy it is still running, so its files stay
	}
	if w.traits.Durable {
		e.ledger.next.Over = append(e.ledger.next.Over, a.Token)
	}
	for _, file := range end.spoiled {
		e.policy.Spoiled(file)
	}
	if len(end.spoiled) == 0 {
		delete(w.spoilings, id.Number)
	} else if w.spoilings[id.Number]++; w.spoilings[id.Number] > mostSpoilings {
		end.Outcome = executor.Outcome{Result: executor.Failed, Cause: fmt.Sprintf(
			"its input keeps being changed or removed before it can start: see what else writes to %s", e.area.Dir())}
	}
	switch {
	case e.excuse(a, end.space, now):
		e.policy.Returned(id, now.Add(fullDiskRest))
	case end.Result == executor.Succeeded:
		e.measure(a, now)
		// A log also takes the place of the one that an earlier failure has left.
		if len(end.Log) > 0 && (e.config.Unattended || w.Remote()) || a.Task.Tries > 0 || a.again {
			e.keepLog(w, store.TaskLog{Task: id, Command: end.Command, Output: end.Log})
		}
		e.policy.Finished(id, "", now)
	case end.Result == executor.Failed:
		e.measure(a, now)
		w.lastFailure = Failure{Cause: cmp.Or(end.Cause, "it failed"), Command: end.Command, Log: end.Log}
		e.keepLog(w, store.TaskLog{Task: id, Failed: true, Command: end.Command, Output: end.Log})
		e.policy.Finished(id, w.lastFailure.Cause, now)
	default:
		e.policy.Returned(id, time.Time{})
	}
}
