package scheduler

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/store"
)

// An activation says how a job starts.
type activation struct {
	// again lists and plans anew, as for a second run of the same command.
	again bool
	// resumed has the attempts that an earlier process has left running.
	resumed []resumed
	// copies has the files that it has left, by dataset. Those that are taken are deleted from it.
	copies map[model.DatasetID][]remnant
}

// An opening is a spell that has its executor, and has yet to begin.
type opening struct {
	work   *work
	how    activation
	record store.JobRecord
}

// activate gives a job, which the journal has already, its executor and a place in the policy. The caller holds e.admin.
func (e *Engine) activate(j *job, how activation) error {
	o, err := e.prepare(j, how)
	if err != nil {
		return err
	}
	return e.beginAll(o)
}

// prepare does the part of activate that may block.
func (e *Engine) prepare(j *job, how activation) (o *opening, err error) {
	w := &work{job: j, attempts: map[*attempt]bool{}, doubts: map[int64]int{}, spoilings: map[int64]int{}, over: make(chan struct{})}
	if w.datasets, err = e.datasetsOf(j.Job); err != nil {
		return nil, err
	}
	if w.feeder, err = newFeeder(j.Job, w.datasets, how.again); err != nil {
		return nil, err
	}
	site := e.siteFor(w)
	if w.executor, err = e.config.Executor(e.ctx, j.Job, site); err != nil {
		if len(how.resumed) == 0 || !e.config.Unattended {
			return nil, err
		}
		e.config.Log.Error("could not re-attach a job's tasks", "job", j.Name, "error", err)
		w.executor = stranded{err, len(how.resumed), func(ctx context.Context) error { return e.config.Withdraw(ctx, site) }}
	}
	w.traits = w.executor.Traits()
	record, err := e.store.Job(e.ctx, j.Name) // now, since the executor may have rewound it
	if err == nil {
		err = e.prepareLists(w, how)
	}
	if err != nil {
		return nil, errors.Join(err, w.leave())
	}
	return &opening{w, how, record}, nil
}

// beginAll begins spells in one turn of the loop, or else closes their executors.
func (e *Engine) beginAll(openings ...*opening) error {
	err := e.call(func() error {
		if e.draining {
			return ErrClosed
		}
		for _, o := range openings {
			e.begin(o)
		}
		return nil
	})
	if err != nil {
		return errors.Join(err, leaveAll(openings))
	}
	return nil
}

func leaveAll(openings []*opening) (err error) {
	for _, o := range openings {
		err = errors.Join(err, o.work.leave())
	}
	return err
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
func (w *work) live() bool { return w.work == w && !w.retiring }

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

func (e *Engine) begin(o *opening) {
	w, j, how, state := o.work, o.work.job, o.how, o.record.State
	j.Tasks, j.Finished, j.fault = o.record.Tasks, time.Time{}, nil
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
		d.strays = d.strays || w.traits.OnDemand || w.traits.Durable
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
