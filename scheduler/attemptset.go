package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/store"
)

// An attemptSet has the attempts that one run has under way. It belongs to the loop.
type attemptSet struct {
	run          *jobRun
	byTask       map[int64]*attempt
	slotTaken    []bool // by the value of {%}, from 1
	hasPreempted bool   // one has been stopped for what it wrote, and that has been logged
}

func newAttemptSet(r *jobRun) *attemptSet { return &attemptSet{run: r, byTask: map[int64]*attempt{}} }

// start carries out a Start.
func (set *attemptSet) start(d policy.Decision) {
	s := set.run.site
	s.jobs.lastToken++
	a := set.newAttempt(*d.Task, d.Windows, fmt.Sprintf("%s-%d-%d", s.identity.ID, s.identity.Opening, s.jobs.lastToken), false)
	a.isRetry = d.Tries > 0
	set.launch(a)
}

// newAttempt takes windows as a Start gives them.
func (set *attemptSet) newAttempt(task model.Task, windows []model.File, token string, resumed bool) *attempt {
	r := set.run
	a := &attempt{run: r, began: time.Now()}
	a.ctx, a.cancel = context.WithCancelCause(r.ctx)
	own, shared := r.stagedFiles(task)
	if windows != nil {
		own = windows
		a.isStreamed = true
	}
	copies := make([]*cleanup.Copy, len(own))
	modTimes := make([]time.Time, len(own))
	for i, file := range own {
		copies[i] = a.addInput(file.ID)
		modTimes[i] = a.inputs[i].modTime
	}
	for _, file := range shared {
		a.addInput(file.ID)
	}
	a.workspace = r.site.area.Workspace(token, own, copies)
	a.Attempt = executor.Attempt{
		Token:    token,
		Resumed:  resumed,
		Task:     task,
		Slot:     set.takeSlot(),
		ModTimes: modTimes,
		With:     r.shared.listing.paths,
		Scratch:  a.workspace.Scratch,
		Keep:     a.workspace.Keep,
		Waiting:  func(reason string) { r.site.loop.post(func() { a.setQueued(reason) }) },
		Vacate:   func() { r.site.loop.post(a.vacate) },
		Show:     func(view executor.View) { a.view.Store(&view) },
	}
	return a
}

func (set *attemptSet) takeSlot() int {
	i := slices.Index(set.slotTaken, false)
	if i < 0 {
		i = len(set.slotTaken)
		set.slotTaken = append(set.slotTaken, false)
	}
	set.slotTaken[i] = true
	return i + 1
}

// launch starts an attempt's goroutine. An attempt that could outlive the process is first committed.
func (set *attemptSet) launch(a *attempt) {
	r := set.run
	set.byTask[a.Task.Number] = a
	var recorded <-chan error
	if r.traits.Durable && !a.Resumed {
		recorded = r.site.committer.beginAttempt(store.Attempt{Token: a.Token, Task: a.Task.TaskID})
		for _, in := range a.inputs {
			r.site.stager.save(in.stagedFile)
		}
	} else if r.traits.InOrder && r.outcomes.uncommittedFailures > 0 {
		// Whoever takes tasks in order must be able to find out why one was passed over.
		recorded = r.site.committer.awaitAll()
	}
	go func() {
		defer a.cancel(nil)
		end := attemptEnd{Outcome: executor.Outcome{Result: executor.Returned}}
		if recorded == nil || <-recorded == nil {
			end = a.execute()
		}
		r.site.loop.post(func() { set.ended(a, end) })
	}()
}

// ended takes the report of an attempt's goroutine.
func (set *attemptSet) ended(a *attempt, end attemptEnd) {
	r := set.run
	a.vacate()
	a.setQueued("")
	if end.written > 0 {
		a.wrote(end.written)
	}
	delete(set.byTask, a.Task.Number)
	if end.detached {
		return // to the policy it is still running, so its files stay
	}
	if r.traits.Durable {
		r.site.committer.endAttempt(a.Token)
	}
	r.Totals.Kept += int64(end.kept)
	if end.Execution != nil {
		r.outcomes.executions[a.Task.Number] = end.Execution
	}
	if r.outcomes.noteChangedInputs(a.Task.Number, end.changedInputs) > maxInputChanges {
		end.Result = executor.Failed
		end.Cause = "its input keeps being changed or removed: see what else writes to " + r.site.area.Dir()
	}
	r.outcomes.report(a, &end)
	if end.written > 0 && !a.isStreamed && !model.NeedFolder(a.Task.Files) {
		r.site.policy.LeftBeside(a.Task.Files[0].ID, end.beside)
	}
}

// withdrawQueued takes back the attempts that wait in a batch system's queue.
func (set *attemptSet) withdrawQueued() {
	for _, a := range set.byTask {
		if a.queueReason != "" {
			a.cancel(nil)
		}
	}
}

// preempt ends an attempt because the budget has no room for what it and others have written,
// or because another account needs its slot.
func (set *attemptSet) preempt(task model.TaskID, why policy.Reason) {
	r := set.run
	if why == policy.Reclaimed {
		set.byTask[task.Number].cancel(nil)
		r.site.config.Log.Info("a task is stopped, and will run again", "job", r.Name, "task", task.Number, "reason", why)
		return
	}
	set.byTask[task.Number].cancel(executor.ErrNoSpace)
	if !set.hasPreempted {
		set.hasPreempted = true
		r.site.config.Log.Warn("tasks write more under {scratch} or beside their inputs than the budget has room for, "+
			"so some are stopped and fewer will run at once; a larger budget avoids that", "job", r.Name)
	}
}

func (set *attemptSet) returnAll() {
	for _, a := range set.byTask {
		a.cancel(nil)
	}
}

// queueReason is a batch system's word for why attempts are queued.
// The rarest reason is the news, as when one job is held while the rest only wait their turn.
func (set *attemptSet) queueReason() (rarest string) {
	counts := map[string]int{}
	for _, a := range set.byTask {
		if a.queueReason != "" {
			counts[a.queueReason]++
		}
	}
	for reason, n := range counts {
		if rarest == "" || cmp.Or(cmp.Compare(n, counts[rarest]), cmp.Compare(reason, rarest)) < 0 {
			rarest = reason
		}
	}
	return rarest
}
