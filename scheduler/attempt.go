package scheduler

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/store"
)

// An attempt is one try at a task, from the policy's Start to its Finished or Returned.
type attempt struct {
	executor.Attempt
	run       *jobRun
	inputs    []input // the shared files last
	workspace *cleanup.Workspace
	isRetry   bool
	began     time.Time
	ctx       context.Context
	cancel    context.CancelCauseFunc
	look      look
	view      atomic.Pointer[executor.View] // nil until its executor shows it

	isStreamed bool
	streamed   []*streamedInput // set by its goroutine

	// The rest belongs to the loop.
	vacated     time.Time // when it left its slot
	queueReason string    // why it waits in a batch system's queue, if it does
	queuedAt    time.Time
}

type input struct {
	*stagedFile
	stamp cleanup.Stamp // as it was when the attempt began
}

// startAttempt carries out a Start.
func (r *jobRun) startAttempt(d policy.Decision) {
	s := r.site
	s.jobs.lastToken++
	a := r.newAttempt(*d.Task, d.Windows, fmt.Sprintf("%s-%d-%d", s.identity.ID, s.identity.Opening, s.jobs.lastToken), false)
	a.isRetry = d.Tries > 0
	r.launch(a)
}

// newAttempt takes windows as a Start gives them.
func (r *jobRun) newAttempt(task model.Task, windows []model.File, token string, resumed bool) *attempt {
	a := &attempt{run: r, began: time.Now()}
	a.ctx, a.cancel = context.WithCancelCause(r.ctx)
	own, shared := r.stagedFiles(task)
	if windows != nil {
		own = windows
		a.isStreamed = true
	}
	copies := make([]*cleanup.Copy, len(own))
	for i, file := range own {
		copies[i] = a.addInput(file.ID)
	}
	for _, file := range shared {
		a.addInput(file.ID)
	}
	a.workspace = r.site.area.Workspace(token, own, copies)
	a.Attempt = executor.Attempt{
		Token:   token,
		Resumed: resumed,
		Task:    task,
		Slot:    r.takeSlot(),
		With:    r.shared.listing.paths,
		Scratch: a.workspace.Scratch,
		Keep:    a.workspace.Keep,
		Waiting: func(reason string) { r.site.loop.post(func() { a.setQueued(reason) }) },
		Vacate:  func() { r.site.loop.post(a.vacate) },
		Show:    func(view executor.View) { a.view.Store(&view) },
	}
	return a
}

// addInput returns the copy that the task is to see, or nil if it gets a pipe.
func (a *attempt) addInput(id model.FileID) *cleanup.Copy {
	f := a.run.site.stager.files[id]
	f.lentOut = f.lentOut || a.run.Owner != "" || a.run.traits.OnDemand || a.run.traits.Durable
	a.inputs = append(a.inputs, input{f, f.stamp})
	if f.window != nil {
		return nil
	}
	return f.Copy
}

func (r *jobRun) takeSlot() int {
	i := slices.Index(r.slotTaken, false)
	if i < 0 {
		i = len(r.slotTaken)
		r.slotTaken = append(r.slotTaken, false)
	}
	r.slotTaken[i] = true
	return i + 1
}

// launch starts an attempt's goroutine. An attempt that could outlive the process is first committed.
func (r *jobRun) launch(a *attempt) {
	r.attempts[a.Task.Number] = a
	var recorded <-chan error
	if r.traits.Durable && !a.Resumed {
		recorded = r.site.committer.beginAttempt(store.Attempt{Token: a.Token, Task: a.Task.TaskID})
		for _, in := range a.inputs {
			r.site.stager.save(in.stagedFile)
		}
	} else if r.traits.InOrder && r.uncommittedFailures > 0 {
		// Whoever takes tasks in order must be able to find out why one was passed over.
		recorded = r.site.committer.awaitAll()
	}
	go func() {
		defer a.cancel(nil)
		end := attemptEnd{Outcome: executor.Outcome{Result: executor.Returned}}
		if recorded == nil || <-recorded == nil {
			end = a.execute()
		}
		r.site.loop.post(func() { r.attemptEnded(a, end) })
	}()
}

func (a *attempt) hasEnded() bool { return a.run.attempts[a.Task.Number] != a }

// setQueued notes why the attempt is not running yet. An empty reason says that it runs.
func (a *attempt) setQueued(reason string) {
	now := time.Now()
	if a.queueReason != "" {
		a.run.Totals.Queued += now.Sub(a.queuedAt)
	}
	a.queueReason = reason
	a.queuedAt = now
	if reason != "" && (a.run.site.jobs.withdrawing || a.run.startsNoMore()) {
		a.cancel(nil)
	}
}

// withdrawQueued takes back the attempts that wait in a batch system's queue.
func (r *jobRun) withdrawQueued() {
	for _, a := range r.attempts {
		if a.queueReason != "" {
			a.cancel(nil)
		}
	}
}

// vacate frees the attempt's slot, if it still has one.
func (a *attempt) vacate() {
	r := a.run
	if a.vacated.IsZero() && !a.hasEnded() {
		a.vacated = time.Now()
		r.slotTaken[a.Slot-1] = false
		r.site.policy.Vacated(a.Task.TaskID)
	}
}

// wrote takes a measurement of the attempt's workspace.
func (a *attempt) wrote(bytes model.Bytes) {
	if !a.hasEnded() {
		a.run.site.policy.Wrote(a.Task.TaskID, bytes)
	}
}

// preempt ends an attempt because the budget has no room for what it and others have written,
// or because another account needs its slot.
func (r *jobRun) preempt(task model.TaskID, why policy.Reason) {
	if why == policy.Reclaimed {
		r.attempts[task.Number].cancel(nil)
		r.site.config.Log.Info("a task is stopped, and will run again", "job", r.Name, "task", task.Number, "reason", why)
		return
	}
	r.attempts[task.Number].cancel(executor.ErrNoSpace)
	if !r.hasPreempted {
		r.hasPreempted = true
		r.site.config.Log.Warn("tasks write more under {scratch} or beside their inputs than the budget has room for, "+
			"so some are stopped and fewer will run at once; a larger budget avoids that", "job", r.Name)
	}
}
