package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

// A work is one spell of a job: from when it gets an executor until that is closed.
type work struct {
	*job
	executor executor.Executor
	traits   executor.Traits
	datasets []*dataset
	// running is the context of its attempts.
	running   context.Context
	interrupt context.CancelCauseFunc
	over      chan struct{}

	feeder      feeder
	refs        refs
	attempts    map[*attempt]bool
	slots       []bool // which values of {%} are taken
	brief       bool   // its last attempt was
	offered     int
	logs        int
	spoilings   map[int64]int
	doubts      map[int64]int // failures of each task that were put down to a disk that was not seen full
	fullUntil   time.Time     // it counts as waiting for the disk until then
	keptBefore  int64
	lastFailure Failure
	failedEarly error // what the executor reported while it was being made

	verdict   model.JobState // set if it is being stopped short
	suspended bool           // by the engine's closing, to be carried on later
	held      bool           // a request is about to give it more to do
	retiring  bool           // the policy has let go of it
}

func (w *work) allDatasets() []*dataset {
	return append(slices.Clip(w.datasets), w.refs.datasets...)
}

// keptSoFar counts the outputs that have been left beside the job's inputs in this spell.
func (w *work) keptSoFar() (kept int64) {
	for _, d := range w.allDatasets() {
		kept += d.kept
	}
	return kept - w.keptBefore
}

// stop lets a job start nothing more. Only the first verdict counts.
func (e *Engine) stop(w *work, verdict model.JobState, cause error) {
	if w.verdict == "" && !w.retiring {
		w.verdict, w.fault = verdict, cause
		w.feeder.stop()
		e.policy.Stop(w.ID)
	}
}

// suspend ends a spell with the job unfinished. The policy is not told, so that what is staged stays.
func (e *Engine) suspend(w *work) {
	w.suspended = true
	w.feeder.stop()
	if w.traits.Durable {
		w.interrupt(executor.ErrDetach)
	} else {
		w.interrupt(context.Canceled)
	}
}

// leave closes the executor of a job that may be carried on, so whatever can outlive us is left running.
func (w *work) leave() error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	if w.traits.Durable {
		cancel(executor.ErrDetach)
	}
	return w.executor.Close(ctx, false)
}

// advance feeds a job or retires it, and says whether the policy has something new to decide.
func (e *Engine) advance(w *work) bool {
	switch ending := w.verdict != "" || w.feeder.finished(); {
	case w.retiring || w.held:
	case ending && w.feeder.idle() && e.policy.Idle(w.ID):
		e.retire(w)
		return true
	case w.suspended && w.feeder.idle() && len(w.attempts) == 0 && e.ledger.idle():
		w.retiring = true
		w.starved += e.policy.ViewJob(w.ID).Starved
		go func() {
			err := w.leave()
			e.post(func() { e.release(w, err) })
		}()
	case !ending && !w.suspended && !e.restoring:
		e.feed(w)
	}
	return false
}
