package scheduler

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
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

func (a *attempt) hasEnded() bool { return a.run.attempts.byTask[a.Task.Number] != a }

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

// vacate frees the attempt's slot, if it still has one.
func (a *attempt) vacate() {
	r := a.run
	if a.vacated.IsZero() && !a.hasEnded() {
		a.vacated = time.Now()
		r.attempts.slotTaken[a.Slot-1] = false
		r.site.policy.Vacated(a.Task.TaskID)
	}
}

// wrote takes a measurement of the attempt's workspace.
func (a *attempt) wrote(bytes model.Bytes) {
	if !a.hasEnded() {
		a.run.site.policy.Wrote(a.Task.TaskID, bytes)
	}
}
