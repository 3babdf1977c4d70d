package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/transfer/streams"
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

// An activation says how a job starts.
type activation struct {
	// again lists and plans anew, as for a second run of the same command.
	again bool
	// resumed has the attempts that an earlier process has left running.
	resumed []resumed
	// copies has the files that it has left, by dataset. Those that are taken are deleted from it.
	copies map[model.DatasetID][]remnant
}

// activate gives a job, which the journal has already, its executor and a place in the policy. The caller holds e.admin.
func (e *Engine) activate(j *job, how activation) error {
	w := &work{job: j, attempts: map[*attempt]bool{}, doubts: map[int64]int{}, spoilings: map[int64]int{}, over: make(chan struct{})}
	var err error
	if w.datasets, err = e.datasetsOf(j.Job); err != nil {
		return err
	}
	if w.feeder, err = newFeeder(j.Job, w.datasets, how.again); err != nil {
		return err
	}
	if w.executor, err = e.config.Executor(e.ctx, j.Job, e.siteFor(w)); err != nil {
		return err
	}
	w.traits = w.executor.Traits()
	record, err := e.store.Job(e.ctx, j.Name) // now, since the executor may have rewound it
	if err == nil {
		err = e.prepareLists(w, how)
	}
	if err == nil {
		err = e.call(func() error {
			if e.draining {
				return ErrClosed
			}
			j.Tasks, j.Finished, j.fault = record.Tasks, time.Time{}, nil
			e.begin(w, how, record.State)
			return nil
		})
	}
	if err != nil {
		return errors.Join(err, w.leave())
	}
	return nil
}

func (e *Engine) siteFor(w *work) executor.Site {
	return executor.Site{
		ID: e.site.ID, Dir: e.area.JobFolder(w.ID),
		Offer: func(slots int) {
			e.post(func() {
				if w.offered = slots; w.live() {
					e.policy.Offer(w.ID, slots)
				}
			})
		},
		Fail: func(err error) {
			e.post(func() {
				if w.live() {
					e.stop(w, model.JobFailed, err)
					w.interrupt(err)
				} else if w.running == nil { // it has not begun yet
					w.failedEarly = err
				}
			})
		},
		Rewind: func(keep func(number int64) bool) error { return e.store.Rewind(e.ctx, w.ID, keep) },
		Tasks: func(ctx context.Context, afterNumber int64, limit int) ([]model.TaskRecord, error) {
			return e.store.Tasks(ctx, w.ID, "", afterNumber, limit)
		},
		Read: e.pool.Browser(w.Owner).Read,
	}
}

// live says whether the policy knows the job.
func (w *work) live() bool { return w.job.work == w && !w.retiring }

func (e *Engine) prepareLists(w *work, how activation) error {
	if err := e.prepareRefs(w, how); err != nil {
		return err
	}
	for _, d := range w.datasets {
		if err := e.relist(d, how.again); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) begin(w *work, how activation, state model.JobState) {
	j := w.job
	w.running, w.interrupt = context.WithCancelCause(context.Background())
	j.work, j.executor, e.jobs[j.Name], e.active[j.ID] = w, w.executor, j, w
	spec := policy.Job{
		ID: j.ID, Account: j.Owner, Slots: cmp.Or(w.traits.OwnSlots, j.Slots), Pooled: w.traits.OwnSlots == 0,
		OnDemand: w.traits.OnDemand, Lingers: w.traits.Lingers, Weight: j.Weight, Scratch: j.Scratch, Epochs: j.Epochs,
		Ordered: j.Shuffle != nil || j.Epochs > 1, Retries: j.Retries, KeepGoing: j.KeepGoing, Proven: j.Tasks.Done > 0,
	}
	for _, d := range w.allDatasets() {
		spec.Datasets = append(spec.Datasets, d.ID)
		d.uses[j.ID] = &use{work: w}
	}
	if how.again {
		j.Tasks = model.TaskCounts{}
	}
	w.keptBefore = w.keptSoFar()
	e.applyQuota(j.Owner)
	e.policy.AddJob(spec)
	e.policy.Offer(j.ID, w.offered)
	e.policy.Pause(j.ID, state == model.JobPaused)
	if state.Ended() { // it was being stopped when the process died, and its attempts have yet to be
		e.stop(w, state, nil)
		w.interrupt(context.Canceled)
	} else {
		e.setState(j, state, "")
	}
	e.adopt(w, how)
	if w.failedEarly != nil {
		e.stop(w, model.JobFailed, w.failedEarly)
	}
}

func (w *work) allDatasets() []*dataset {
	return append(w.datasets[:len(w.datasets):len(w.datasets)], w.refs.datasets...)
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

// retire ends a job that has no task left in the policy.
func (e *Engine) retire(w *work) {
	w.retiring = true
	w.starved += e.policy.ViewJob(w.ID).Starved
	e.policy.RemoveJob(w.ID)
	verdict, fault := w.verdict, w.fault
	// By the time that this is run, the deletions that follow from RemoveJob are queued.
	e.post(func() {
		cleared := make(chan struct{})
		e.removals.put(removal{passed: cleared})
		go func() {
			<-cleared
			e.conclude(w, verdict, fault)
		}()
	})
}

// conclude closes the executor and commits the job's end. It runs beside the loop.
func (e *Engine) conclude(w *work, state model.JobState, fault error) {
	ctx := context.Background()
	record, err := e.store.Job(ctx, w.Name)
	tasks := record.Tasks
	complete := err == nil && state == "" && tasks.Done == tasks.Total
	if complete && !w.traits.Durable {
		ctx = w.running // a pipeline may have much left to do
	}
	closeErr := w.executor.Close(ctx, complete)
	switch interrupted := closeErr != nil && ctx.Err() != nil; {
	case interrupted && e.ctx.Err() != nil:
		e.post(func() { e.release(w, nil) })
		return
	case interrupted:
		state, closeErr = model.JobCancelled, nil
	case complete:
		fault, closeErr = closeErr, nil
	}
	reason := causeOf(fault)
	switch {
	case state != "":
	case complete && fault == nil:
		state = model.JobDone
	default:
		state, reason = model.JobFailed, cmp.Or(reason, fmt.Sprintf("%d of %d tasks failed", tasks.Failed, tasks.Total))
	}
	now := time.Now()
	if err == nil {
		err = e.record(func(ctx context.Context) error { return e.store.SetJobState(ctx, w.ID, state, reason, now) })
	}
	e.post(func() {
		if err != nil {
			e.fail(err)
		} else {
			w.Tasks, w.fault, w.Finished = tasks, fault, now
			defer e.setState(w.job, state, reason)
		}
		e.release(w, closeErr)
	})
}

func (e *Engine) release(w *work, closeErr error) {
	if closeErr != nil {
		e.config.Log.Warn("a job's executor did not close cleanly", "job", w.Name, "error", closeErr)
	}
	w.interrupt(context.Canceled)
	w.kept += w.keptSoFar()
	for _, d := range w.allDatasets() {
		if delete(d.uses, w.ID); len(d.uses) == 0 {
			e.pool.SetAppetite(d.ID, streams.Appetite{})
		}
	}
	delete(e.active, w.ID)
	w.job.work = nil
	close(w.over)
}
