package scheduler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

// A runRequest says how a job is to be started.
type runRequest struct {
	job *job
	// state takes the place of the job's own, unless it is empty.
	state model.JobState
	// shared has the hidden datasets of the job's With, in order of name.
	shared []*dataset
	// relist lists and plans anew, as for a second run of the same command.
	relist bool
	// retried says that someone has asked to retry a job that had ended.
	retried bool
	// resumed has the attempts that an earlier process has left running.
	resumed []resumedAttempt
}

// newRun gives a job a run that is starting, and has its executor made beside the loop.
// The caller must see that begin or abandon is called.
func (js *Jobs) newRun(request runRequest, owner *account) (*jobRun, error) {
	datasets, err := js.site.datasets.findAll(request.job.Datasets)
	if err != nil {
		return nil, err
	}
	r := &jobRun{
		job:       request.job,
		site:      js.site,
		limited:   owner.limit(request.job.Job),
		datasets:  datasets,
		relist:    request.relist,
		retried:   request.retried,
		resumed:   request.resumed,
		prepared:  make(chan struct{}),
		done:      make(chan struct{}),
		shared:    sharedInputs{datasets: request.shared},
		slowHosts: map[string]bool{},
	}
	r.attempts = newAttemptSet(r)
	r.outcomes = newOutcomes(r)
	r.diskWait = &diskWait{run: r, retries: map[int64]int{}}
	if r.loader, err = newTaskLoader(r); err != nil {
		return nil, err
	}
	r.ctx, r.interrupt = context.WithCancelCause(context.Background())
	r.run = r
	r.State = cmp.Or(request.state, r.State)
	r.fault = nil
	r.Finished = time.Time{}
	r.keptAtStart = r.keptSoFar()
	js.runs[r.ID] = r
	for _, d := range r.allDatasets() {
		d.users[r.ID] = &datasetUser{run: r}
	}

	var ctx context.Context
	ctx, r.abortStart = context.WithCancel(js.site.ctx)
	go func() {
		defer close(r.prepared)
		r.prepareErr = r.prepare(ctx)
	}()
	return r, nil
}

// prepare does the part of a start that may block.
func (r *jobRun) prepare(ctx context.Context) error {
	x, err := r.makeExecutor(ctx)
	if err != nil {
		return err
	}
	r.executor = x
	r.traits = x.Traits()
	if r.supplier, _ = x.(Supplier); r.supplier != nil {
		r.shared.supplier = r.supplier
		return nil
	}
	record, err := r.site.store.Job(ctx, r.Name) // only now, since the executor may have rewound it
	if err != nil {
		return err
	}
	r.tasksAtStart = record.Tasks
	if r.relist {
		if r.everDone, err = r.site.store.EverDone(ctx, r.ID); err != nil {
			return err
		}
	}
	if len(r.resumed) > 0 { // they were given the shared files of the last listing
		if r.shared.listing, err = r.shared.read(ctx, r.site); err != nil {
			return err
		}
	}
	return r.beginListing()
}

func (r *jobRun) makeExecutor(ctx context.Context) (executor.Executor, error) {
	config := &r.site.config
	at := r.executorSite()
	x, err := config.Executor(ctx, r.limited, at)
	if err == nil || len(r.resumed) == 0 || !config.HoldUnattached || r.site.ctx.Err() != nil {
		return x, err
	}
	config.Log.Error("could not re-attach a job's tasks", "job", r.Name, "error", err)
	withdraw := func(ctx context.Context) error { return config.Withdraw(ctx, at) }
	return unattachedExecutor{cause: err, attempts: len(r.resumed), withdraw: withdraw}, nil
}

// beginListing returns once the planner may read each dataset's listing.
func (r *jobRun) beginListing() error {
	var listers []*lister
	err := r.site.loop.do(func() {
		for _, d := range r.allDatasets() {
			listers = append(listers, r.site.listings.list(d, r.relist))
		}
	})
	for _, l := range listers {
		err = errors.Join(err, l.awaitBegun())
	}
	return err
}

// executorSite is what the run's executor sees of the engine.
func (r *jobRun) executorSite() executor.Site {
	s := r.site
	return executor.Site{
		ID:      s.identity.ID,
		Dir:     s.area.JobFolder(r.ID),
		Retried: r.retried,
		Offer:   func(slots int) { s.loop.post(func() { r.offer(slots) }) },
		Hold:    func(reason string) { s.loop.post(func() { r.hold(reason) }) },
		Fail:    func(err error) { s.loop.post(func() { r.executorFailed(err) }) },
		Rewind:  func(keep func(number int64) bool) error { return s.store.Rewind(s.ctx, r.ID, keep) },
		Tasks: func(ctx context.Context, afterNumber int64, limit int) ([]model.TaskRecord, error) {
			return s.store.Tasks(ctx, r.ID, "", afterNumber, limit)
		},
		Read:    s.clients.ofJob(r.Job).Read,
		Resumed: len(r.resumed),
		Left:    r.left.Load,
		Shared:  r.sharedByPlaceholder,
	}
}

func (r *jobRun) offer(slots int) {
	r.offeredSlots = slots
	if r.phase.scheduled() {
		r.site.policy.Offer(r.ID, slots)
	}
}

// hold makes the job wait as if it were paused, for a reason of its executor's.
func (r *jobRun) hold(reason string) {
	if r.heldFor == "" && reason != "" {
		r.heldSince = time.Now()
	}
	r.heldFor = reason
	if r.phase.scheduled() {
		r.site.policy.Pause(r.ID, r.isHeld())
	}
}

func (r *jobRun) executorFailed(err error) {
	r.stop(model.JobFailed, err)
	if r.phase.scheduled() {
		r.interrupt(err)
	}
}

// awaitPrepared waits for runs to be prepared, though for no longer than timeout unless they have attempts
// to re-attach or a caller who is there to wait. It returns those that are prepared, and leaves the rest to begin whenever they are.
// If ctx ends first, it abandons all the runs, and leaves their jobs in the journal as they were.
func awaitPrepared(ctx context.Context, timeout time.Duration, runs ...*jobRun) (prepared []*jobRun, err error) {
	brief, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, r := range runs {
		limit := brief
		if len(r.resumed) > 0 || r.relist {
			limit = ctx
		}
		select {
		case <-r.prepared:
		case <-limit.Done():
		}
	}
	if ctx.Err() != nil {
		abandonAll(runs)
		return nil, ctx.Err()
	}
	for _, r := range runs {
		if isClosed(r.prepared) {
			prepared = append(prepared, r)
			continue
		}
		go func() {
			<-r.prepared
			r.site.loop.post(func() { r.begin(nil) })
		}()
	}
	return prepared, nil
}

// abandonAll ends runs that have not begun, leaves their jobs as they were, and waits for that.
func abandonAll(runs []*jobRun) {
	for _, r := range runs {
		r.site.loop.post(func() { r.abandon("", nil) })
	}
	for _, r := range runs {
		<-r.done
	}
}

// begin gives a prepared run its place in the policy, with the copies that an earlier
// process has left for it. A run that could not be prepared ends instead.
func (r *jobRun) begin(copies []recoveredCopy) {
	switch {
	case r.site.ctx.Err() != nil:
		r.abandon("", nil)
		return
	case r.prepareErr != nil && r.verdict == model.JobCancelled:
		r.abandon(model.JobCancelled, nil)
		return
	case r.prepareErr != nil:
		r.abandon(model.JobFailed, r.site.store.Explain(r.prepareErr))
		return
	}
	r.enter(running)
	r.job.executor = r.executor
	if filter, filters := r.executor.(executor.Filter); filters {
		r.loader.request.Wanted = filter.Wanted
	}
	r.doneAlready = r.everDone
	if !r.relist { // a new plan counts its tasks afresh
		r.Tasks = r.tasksAtStart
	}
	for _, d := range r.allDatasets() {
		d.publishAtomically = d.publishAtomically || r.traits.OnDemand || r.traits.Durable
	}
	r.site.policy.AddJob(r.policyJob())
	r.site.policy.Share(r.ID, r.shared.listing.files)
	r.site.policy.Offer(r.ID, r.offeredSlots)
	r.site.policy.Pause(r.ID, r.isHeld())
	r.reattach(copies)

	switch {
	case r.State.Ended(): // the last process died while it was stopping the job's attempts
		r.stop(r.State, nil)
		r.interrupt(context.Canceled)
	case r.verdict != "":
		r.applyVerdict()
	default:
		r.setState(r.site, r.State, "")
	}
}

func (r *jobRun) policyJob() policy.Job {
	rules := policy.JobFor(r.Job)
	if r.traits.OwnSlots > 0 {
		rules.Slots = r.traits.OwnSlots
		rules.Pooled = false
	} else if limit := r.traits.MaxSlots; limit > 0 {
		rules.Slots = min(cmp.Or(rules.Slots, limit), limit)
	}
	rules.OnDemand = r.traits.OnDemand
	rules.Lingers = r.traits.Lingers
	rules.Streamed = rules.Streamed || r.traits.FeedsPipes
	rules.StreamsLarge = r.traits.ReadsStreams
	rules.Unstaged = r.traits.Unstaged
	if r.traits.OnNodes {
		rules.Scratch = 0
	}
	rules.Ordered = rules.Ordered || r.traits.InOrder
	rules.HasSucceeded = r.tasksAtStart.Done > 0 || r.everDone > 0
	for _, d := range r.allDatasets() {
		rules.Datasets = append(rules.Datasets, d.ID)
	}
	return rules
}

// reattach tells the policy of the copies that the run takes over, and of its attempts that are running.
func (r *jobRun) reattach(copies []recoveredCopy) {
	stager := r.site.stager
	for _, c := range copies {
		stager.adopt(c)
	}
	for _, a := range r.resumed {
		for _, f := range slices.Concat(r.stagedFiles(a.task)) {
			if stager.files[f.ID] == nil { // it has gone from the disk
				place := r.site.datasets.byID[f.Dataset].place(f)
				stager.adopt(recoveredCopy{Copy: r.site.area.Copy(place), file: f})
			}
		}
		r.site.policy.Resume(a.task)
		r.attempts.launch(r.attempts.newAttempt(a.task, nil, a.token, true))
	}
}
