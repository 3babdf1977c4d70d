package scheduler

import (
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

// An attempt is one try at a task, from the policy's Start to its Finished or Returned.
type attempt struct {
	executor.Attempt
	run         *jobRun
	inputs      []input // the shared files too
	isRetry     bool
	usedScratch atomic.Bool
	ctx         context.Context
	cancel      context.CancelFunc

	// The rest belongs to the loop.
	began       time.Time
	vacated     time.Time // when it left its slot
	queueReason string    // why it waits in a batch system's queue, if it does
	queuedAt    time.Time
}

type input struct {
	*stagedFile
	stamp cleanup.Stamp // as it was when the attempt began
}

// An attemptEnd is what an attempt's goroutine reports.
type attemptEnd struct {
	executor.Outcome
	changedInputs []model.FileID
	noSpace       noSpaceCause
	detached      bool // it goes on in a batch system
}

// startAttempt runs a task that has ended in success or failure that many times.
func (r *jobRun) startAttempt(task model.Task, tries int) {
	s := r.site
	s.lastToken++
	a := r.newAttempt(task, fmt.Sprintf("%s-%d-%d", s.identity.ID, s.identity.Opening, s.lastToken), false)
	a.isRetry = tries > 0
	r.launch(a)
}

func (r *jobRun) newAttempt(task model.Task, token string, resumed bool) *attempt {
	a := &attempt{run: r, began: time.Now()}
	a.ctx, a.cancel = context.WithCancel(r.ctx)
	a.Attempt = executor.Attempt{
		Token:   token,
		Resumed: resumed,
		Task:    r.shared.removeFrom(task),
		Slot:    r.takeSlot(),
		With:    r.shared.listing.paths,
		Scratch: a.scratch,
		Waiting: func(reason string) { r.site.loop.post(func() { a.setQueued(reason) }) },
		Vacate:  func() { r.site.loop.post(a.vacate) },
	}
	for i, file := range task.Files {
		f := r.site.stager.files[file.ID]
		a.inputs = append(a.inputs, input{f, f.stamp})
		if i < len(a.Task.Files) {
			a.Inputs = append(a.Inputs, f.Path())
		}
	}
	return a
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
	r.attempts[a] = true
	var recorded <-chan error
	if r.traits.Durable && !a.Resumed {
		recorded = r.site.committer.beginAttempt(store.Attempt{Token: a.Token, Task: a.Task.TaskID})
		for _, in := range a.inputs {
			r.site.stager.save(in.stagedFile)
		}
	}
	go func() {
		defer a.cancel()
		end := attemptEnd{Outcome: executor.Outcome{Result: executor.Returned}}
		if recorded == nil || <-recorded == nil {
			end = a.execute()
		}
		r.site.loop.post(func() { r.attemptEnded(a, end) })
	}()
}

// execute sees the attempt through, on its own goroutine.
func (a *attempt) execute() (end attemptEnd) {
	r := a.run
	if !a.Resumed {
		end.changedInputs = a.findChangedInputs()
		if len(end.changedInputs) > 0 || a.ctx.Err() != nil {
			end.Result = executor.Returned
			return end
		}
	}
	end.Outcome = r.executor.Run(a.ctx, a.Attempt)
	if end.Result == executor.Returned && errors.Is(context.Cause(a.ctx), executor.ErrDetach) {
		end.detached = true
		return end
	}
	if a.usedScratch.Load() || a.Resumed {
		if err := r.site.area.RemoveScratch(a.Token); err != nil {
			r.site.config.Log.Warn("could not remove a task's scratch", "job", r.Name, "error", err)
		}
	}
	if end.Result == executor.Failed { // only now, since its own scratch may be what filled the disk
		end.noSpace = r.diagnoseNoSpace(end.Outcome)
	}
	return end
}

// findChangedInputs returns the copies that something has written to or removed since they were fetched.
func (a *attempt) findChangedInputs() (changed []model.FileID) {
	for _, in := range a.inputs {
		if now, _ := in.Look(); now != in.stamp || now == "" {
			changed = append(changed, in.file.ID)
		}
	}
	return changed
}

func (a *attempt) scratch() (string, error) {
	a.usedScratch.Store(true)
	return a.run.site.area.Scratch(a.Token)
}

// setQueued notes why the attempt is not running yet. An empty reason says that it runs.
func (a *attempt) setQueued(reason string) {
	now := time.Now()
	if a.queueReason != "" {
		a.run.queued += now.Sub(a.queuedAt)
	}
	a.queueReason = reason
	a.queuedAt = now
	if reason != "" && a.run.site.withdrawing {
		a.cancel()
	}
}

// withdrawQueued takes back the attempts that wait in a batch system's queue.
func (r *jobRun) withdrawQueued() {
	for a := range r.attempts {
		if a.queueReason != "" {
			a.cancel()
		}
	}
}

// vacate frees the attempt's slot, if it still has one.
func (a *attempt) vacate() {
	r := a.run
	if a.vacated.IsZero() && r.attempts[a] {
		a.vacated = time.Now()
		r.slotTaken[a.Slot-1] = false
		r.site.policy.Vacated(a.Task.TaskID)
	}
}
