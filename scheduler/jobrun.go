package scheduler

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A job is known from its submission until it is removed. It belongs to the loop, but its spec never changes.
type job struct {
	store.JobRecord
	run      *jobRun           // nil unless it is being run
	executor executor.Executor // the last that it had
	fault    error             // why it failed, if not for its tasks alone

	doneAlready int64

	// savedTotals is how much of its totals has been sent to the journal.
	savedTotals store.JobTotals
}

func (j *job) setState(site *services, state model.JobState, reason string) {
	j.State = state
	j.Reason = reason
	site.announce(Event{Kind: JobChanged, Owner: j.Owner, Name: j.Name, State: state, Cause: reason})
}

// A jobRun is one run of a job: from the making of its executor until that is closed.
// A retry, or a restart of the process, gives the job a new run.
type jobRun struct {
	*job
	site     *services
	limited  model.Job // the job within its owner's limits
	datasets []*dataset
	relist   bool
	retried  bool
	resumed  []resumedAttempt

	// prepared is closed once prepare has set the fields below it, which then never change.
	prepared     chan struct{}
	prepareErr   error
	executor     executor.Executor
	traits       executor.Traits
	supplier     Supplier // nil unless the executor is one
	tasksAtStart model.TaskCounts
	everDone     int64 // counted only for a run that lists again

	// abortStart ends the context that the executor was made with.
	abortStart context.CancelFunc
	// ctx is the parent of its attempts' contexts.
	ctx       context.Context
	interrupt context.CancelCauseFunc
	done      chan struct{} // closed when it has ended
	// writes says that its tasks have been seen to write in the staging area, so they are watched closely.
	writes atomic.Bool
	// left is Tasks.Left, for other goroutines.
	left atomic.Int64

	// The rest belongs to the loop.
	phase    phase
	verdict  model.JobState // the state that it will end in, once it has been stopped short
	loader   *taskLoader
	attempts *attemptSet
	outcomes *outcomes
	diskWait *diskWait
	shared   sharedInputs

	offeredSlots int
	heldFor      string    // why its executor takes no attempts, if it has said so
	heldSince    time.Time // when heldFor was last set
	keptAtStart  int64
	nodeTrouble  onset
	unrestored   string          // a clause for the reason of its failure, about files that needed consent to be restored
	slowHosts    map[string]bool // those that have been logged
}

func (r *jobRun) allDatasets() []*dataset {
	return append(slices.Clip(r.datasets), r.shared.datasets...)
}

// keptSoFar counts the outputs that have been left beside the job's inputs in this run.
func (r *jobRun) keptSoFar() (kept int64) {
	for _, d := range r.allDatasets() {
		kept += d.kept
	}
	return kept - r.keptAtStart
}

// setPaused holds or releases the job.
func (r *jobRun) setPaused(paused bool) {
	state := model.JobRunning
	if paused {
		state = model.JobPaused
	}
	if r.State == state || r.phase >= finalizing {
		return
	}
	if r.phase.scheduled() {
		r.site.policy.Pause(r.ID, paused || r.isKeptWaiting())
	}
	r.setState(r.site, state, "")
	r.withdrawUnstarted()
}

// stop lets the job start nothing more, and end in the state given. Only the first verdict counts.
func (r *jobRun) stop(verdict model.JobState, cause error) {
	if r.verdict != "" || r.phase >= finalizing {
		return
	}
	r.verdict = verdict
	r.fault = cause
	r.applyVerdict()
}

func (r *jobRun) applyVerdict() {
	if r.phase == running {
		r.enter(stopping)
	}
	if r.phase.scheduled() {
		r.site.policy.Stop(r.ID)
		r.withdrawUnstarted()
	}
}

// cancel stops the job and ends its attempts. It overrides an earlier verdict.
func (r *jobRun) cancel() {
	if r.phase < finalizing {
		r.verdict = ""
		r.stop(model.JobCancelled, nil)
	}
	if r.phase == starting {
		r.abortStart()
	}
	r.interrupt(context.Canceled)
}

// suspend ends the run with the job unfinished. The policy is not told, so that what is staged stays.
func (r *jobRun) suspend() {
	if r.phase == starting {
		return // the engine's context has ended, and that aborts the start
	}
	if r.phase == running || r.phase == stopping {
		r.enter(suspending)
	}
	if r.traits.Durable {
		r.interrupt(executor.ErrDetach)
	} else {
		r.interrupt(context.Canceled)
	}
}

// advance loads more tasks or ends the run, and says whether the policy has something new to decide.
func (r *jobRun) advance() bool {
	if !r.phase.scheduled() {
		return false
	}
	r.left.Store(r.Tasks.Left())
	noMoreTasks := r.verdict != "" || r.loader.finished()
	switch {
	case noMoreTasks && r.loader.idle() && r.site.policy.Idle(r.ID):
		r.finalize()
		return true
	case r.phase == suspending && r.loader.idle() && len(r.attempts.byTask) == 0 && r.site.committer.idle():
		r.detach()
	case r.phase == running:
		r.loader.advance()
	}
	return false
}
