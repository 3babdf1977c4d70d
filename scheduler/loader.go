package scheduler

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
)

// errDatasetReplaced refuses to go on with tasks whose files the journal no longer has.
var errDatasetReplaced = model.Mark(model.ErrConflict,
	errors.New("a dataset that the job was planned on has been removed since: remove the job, and submit it again"))

// A taskLoader has the catalog plan a job's tasks into the journal, and loads
// those at the front into the policy. It belongs to the loop.
type taskLoader struct {
	run      *jobRun
	site     *services
	request  catalog.Planning
	template *command.Template // nil unless the job runs a command
	stopped  bool

	needsPlan    bool               // the datasets have files that no planner has seen
	stopPlanning context.CancelFunc // set while a planner is at work
	backlog      *backlogWait       // set while the planner waits before its next epoch
	planned      chan struct{}      // closed once a planner has gone as far as it can for now
	// plannedTo is how far each dataset's listing had been planned when the planner last waited for more.
	plannedTo map[model.DatasetID]int64

	cursor    int64 // the position of the last task that was loaded
	mayBeMore bool  // the journal may have pending tasks past the cursor
	load      *load // set while tasks are being read
	requeuing bool  // a request is making failed tasks pending again
}

// A backlogWait holds a planner back until the job has no more than limit tasks left.
type backlogWait struct {
	limit int64
	over  chan struct{}
}

// A load is one read of pending tasks from the journal.
type load struct {
	// ended has the tasks that have ended meanwhile, which it may have read as pending. It gives their positions by their numbers.
	ended map[int64]int64
	// outdated says that the cursor has gone back meanwhile.
	outdated bool
}

func newTaskLoader(r *jobRun) (*taskLoader, error) {
	l := &taskLoader{
		run:       r,
		site:      r.site,
		request:   catalog.Planning{Job: r.Job, Again: r.relist, OwnFiles: r.site.config.OwnFiles},
		needsPlan: true,
		planned:   make(chan struct{}),
	}
	for _, d := range r.datasets {
		l.request.Datasets = append(l.request.Datasets, d.Dataset)
	}
	if len(r.Command) == 0 && r.Shell == "" {
		return l, nil
	}
	var err error
	if l.template, err = command.Parse(r.JobSpec); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *taskLoader) planning() bool { return l.stopPlanning != nil }

// idle says whether no goroutine is at work for the loader.
func (l *taskLoader) idle() bool { return !l.planning() && l.load == nil && !l.requeuing }

// finished says whether the policy has been given every task.
func (l *taskLoader) finished() bool { return l.idle() && !l.needsPlan && !l.mayBeMore && !l.stopped }

func (l *taskLoader) stop() {
	l.stopped = true
	if l.planning() {
		l.stopPlanning()
	}
}

// replan says that a dataset has new files.
func (l *taskLoader) replan() { l.needsPlan = true }

// rewind looks for pending tasks from the start again.
func (l *taskLoader) rewind() {
	l.cursor = 0
	l.mayBeMore = true
	if l.load != nil {
		l.load.outdated = true
	}
}

func (l *taskLoader) taskEnded(task *model.Task) {
	if l.load != nil {
		l.load.ended[task.Number] = task.Position
	}
}

// advance starts whatever planning or loading is due.
func (l *taskLoader) advance() {
	if l.stopped {
		return
	}
	if l.needsPlan && !l.planning() {
		l.plan()
	}
	l.checkBacklog()
	canLoad := l.mayBeMore && l.load == nil && l.run.shared.listed && l.run.State != model.JobPaused
	if canLoad && l.site.stager.deletions <= maxDeletions {
		if wanted := l.site.policy.Wants(l.run.ID); wanted > 0 {
			l.loadNext(wanted)
		}
	}
}

func (l *taskLoader) loadNext(limit int) {
	l.mayBeMore = false
	l.load = &load{ended: map[int64]int64{}}
	l.site.policy.AllLoaded(l.run.ID, false)
	after := l.cursor
	go func() {
		tasks, more, err := l.site.store.PendingTasks(context.Background(), l.run.ID, after, limit)
		l.site.loop.post(func() { l.loaded(tasks, more, err) })
	}()
}

func (l *taskLoader) loaded(tasks []model.Task, more bool, err error) {
	load := l.load
	l.load = nil
	l.mayBeMore = l.mayBeMore || more
	if err != nil {
		l.stop()
		l.site.fail(err)
		return
	}
	if load.outdated {
		return
	}
	for _, task := range tasks {
		if len(task.Files) == 0 { // checkPlan cannot see this of a plan that stopped in its first page
			l.run.stop(model.JobFailed, errDatasetReplaced)
			return
		}
		endedAt, ended := load.ended[task.Number]
		if ended && endedAt != task.Position {
			// The planner has moved it. Only another read can tell whether that was before its end, or to have it done again.
			l.mayBeMore = true
			break
		}
		l.cursor = task.Position
		if !ended {
			l.site.policy.Enqueue(task)
		}
	}
	l.checkFinished()
}

func (l *taskLoader) checkFinished() {
	if l.finished() {
		l.site.policy.AllLoaded(l.run.ID, true)
	}
}

// plan runs a planner beside the loop, once the files that every task needs are known.
func (l *taskLoader) plan() {
	ctx, cancel := context.WithCancel(l.site.ctx)
	l.needsPlan = false
	l.stopPlanning = cancel
	l.site.policy.AllLoaded(l.run.ID, false)
	request := l.request
	request.Progress = l.progressHandler(ctx, cancel)
	request.CaughtUp = l.plannerCaughtUp
	request.AwaitBacklog = l.awaitBacklog
	l.request.Again = false
	sharedListed := l.run.shared.listed
	go func() {
		defer cancel()
		var err error
		if !sharedListed {
			err = l.run.awaitShared(ctx)
		}
		switch {
		case err == nil && l.run.supplier != nil:
			err = l.run.takeSupplies(ctx)
		case err == nil:
			err = l.site.catalog.Plan(ctx, request)
		}
		interrupted := ctx.Err() != nil
		l.site.loop.post(func() { l.planEnded(err, interrupted) })
	}()
}

// progressHandler returns the planner's callback. It stops the job if the command names a column that the lists lack.
func (l *taskLoader) progressHandler(ctx context.Context, cancel context.CancelFunc) func(catalog.Progress) {
	first, checked := true, false
	var checkedColumns []string
	return func(p catalog.Progress) {
		newColumns := !checked || !slices.Equal(checkedColumns, p.Columns)
		if l.template != nil && p.Added.Total > 0 && newColumns && ctx.Err() == nil {
			checked, checkedColumns = true, p.Columns
			if err := l.template.Check(p.Columns); err != nil {
				l.site.loop.post(func() { l.run.stop(model.JobFailed, err) })
				cancel()
			}
		}
		if first { // the first report has the counts that the job began with
			first = false
			p.Added = model.TaskCounts{}
		}
		l.site.loop.post(func() {
			l.run.Tasks = l.run.Tasks.Plus(p.Added)
			l.mayBeMore = true
		})
	}
}

func (l *taskLoader) planEnded(err error, interrupted bool) {
	l.stopPlanning = nil
	l.backlog = nil
	switch {
	case interrupted:
		l.stop()
	case err != nil:
		l.run.stop(model.JobFailed, l.site.store.Explain(err))
	default:
		l.checkFinished()
		l.notePlanned()
	}
}

func (l *taskLoader) notePlanned() {
	if !isClosed(l.planned) {
		close(l.planned)
	}
}

// awaitBacklog runs on the planner's goroutine, so that a job of many epochs is planned only a little ahead.
func (l *taskLoader) awaitBacklog(ctx context.Context, limit int64) error {
	wait := &backlogWait{limit: limit, over: make(chan struct{})}
	l.site.loop.post(func() { l.backlog = wait })
	select {
	case <-wait.over:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *taskLoader) checkBacklog() {
	switch {
	case l.backlog == nil:
	case l.run.Tasks.Left() <= l.backlog.limit:
		close(l.backlog.over)
		l.backlog = nil
	default:
		l.notePlanned()
	}
}
