package scheduler

import (
	"context"
	"slices"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
)

// A feeder has the catalog plan a job's tasks into the journal, and loads those at the front into the policy.
type feeder struct {
	request  catalog.Planning
	template *command.Template // nil unless the job runs a command

	replan   bool // the datasets have files that the last planner may not have seen
	planning bool
	cancel   context.CancelFunc

	cursor    int64 // the position of the last task that was loaded
	more      bool  // the journal may have pending tasks past the cursor
	loading   bool
	ended     map[int64]bool // tasks that have ended during the load, which may have read them as pending
	restarted bool           // the cursor has gone back during the load
	stopped   bool
}

func newFeeder(j model.Job, datasets []*dataset, again bool) (f feeder, err error) {
	f.request, f.replan = catalog.Planning{Job: j, Again: again}, true
	for _, d := range datasets {
		f.request.Datasets = append(f.request.Datasets, d.Dataset)
	}
	if len(j.Command) == 0 && j.Shell == "" {
		return f, nil
	}
	if f.template, err = command.Parse(j.JobSpec); err == nil && j.Stdout != "" {
		f.request.Output = f.template.Output
	}
	return f, err
}

func (f *feeder) idle() bool { return !f.planning && !f.loading }

// finished says whether the policy has been given every task.
func (f *feeder) finished() bool { return f.idle() && !f.replan && !f.more && !f.stopped }

func (f *feeder) stop() {
	if f.stopped = true; f.cancel != nil {
		f.cancel()
	}
}

// rewind makes the feeder look for pending tasks from the start.
func (f *feeder) rewind() { f.cursor, f.more, f.restarted = 0, true, f.loading }

func (f *feeder) noteEnded(number int64) {
	if f.loading {
		f.ended[number] = true
	}
}

func (e *Engine) feed(w *work) {
	f := &w.feeder
	if f.replan && !f.planning {
		e.plan(w)
	}
	if !f.more || f.loading || !w.refs.fresh { // a retry sets more without waiting for the refs
		return
	}
	if n := e.policy.Wants(w.ID); n > 0 && e.removing <= mostRemovals {
		f.more, f.loading, f.ended, f.restarted = false, true, map[int64]bool{}, false
		e.policy.AllLoaded(w.ID, false)
		after := f.cursor
		go func() {
			tasks, more, err := e.store.PendingTasks(context.Background(), w.ID, after, n)
			e.post(func() { e.loaded(w, tasks, more, err) })
		}()
	}
}

func (e *Engine) loaded(w *work, tasks []model.Task, full bool, err error) {
	f := &w.feeder
	f.loading, f.more = false, f.more || full
	if err != nil {
		f.stop()
		e.fail(err)
		return
	}
	if f.restarted {
		return
	}
	for _, task := range tasks {
		if len(task.Files) == 0 { // a plan that stopped in its first page has no cursor for checkPlan to go by
			e.stop(w, model.JobFailed, errDatasetReplaced)
			return
		}
		if f.cursor = task.Position; !f.ended[task.Number] {
			e.policy.Enqueue(w.withRefs(task))
		}
	}
	e.checkLoaded(w)
}

func (e *Engine) checkLoaded(w *work) {
	if w.feeder.finished() {
		e.policy.AllLoaded(w.ID, true)
	}
}

func (e *Engine) plan(w *work) {
	f := &w.feeder
	ctx, cancel := context.WithCancel(e.ctx)
	f.replan, f.planning, f.cancel = false, true, cancel
	e.policy.AllLoaded(w.ID, false)
	request, template, needRefs := f.request, f.template, !w.refs.fresh
	f.request.Again = false

	first, checked := true, false
	var columns []string
	request.Progress = func(p catalog.Progress) {
		if template != nil && p.Added.Total > 0 && (!checked || !slices.Equal(columns, p.Columns)) {
			if checked, columns = true, p.Columns; ctx.Err() == nil {
				if err := template.Check(columns); err != nil {
					cancel()
					e.post(func() { e.stop(w, model.JobFailed, err) })
				}
			}
		}
		if first { // these counts are the job's already
			first, p.Added = false, model.TaskCounts{}
		}
		e.post(func() { w.Tasks, f.more = w.Tasks.Plus(p.Added), true })
	}
	go func() {
		defer cancel()
		var err error
		if needRefs {
			err = e.awaitRefs(ctx, w)
		}
		if err == nil {
			err = e.catalog.Plan(ctx, request)
		}
		stopped := ctx.Err() != nil
		e.post(func() {
			switch f.planning = false; {
			case stopped:
				f.stop()
			case err != nil:
				e.stop(w, model.JobFailed, e.store.Explain(err))
			default:
				e.checkLoaded(w)
			}
		})
	}()
}
