package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

// A conclusion is how a run has ended.
type conclusion struct {
	state    model.JobState // empty if the job is left for a later run to carry on
	reason   string
	fault    error
	tasks    model.TaskCounts
	at       time.Time
	closeErr error // from its executor
	storeErr error // from the journal
}

// finalize ends a run that has no task left in the policy.
func (r *jobRun) finalize() {
	r.enter(finalizing)
	r.Totals.Starved += r.site.policy.ViewJob(r.ID).Starved
	for _, d := range r.shared.datasets {
		r.site.datasets.setRetained(d, isTrial(r.JobSpec) && r.verdict != model.JobCancelled)
	}
	r.site.policy.RemoveJob(r.ID)
	verdict, fault := r.verdict, r.fault
	// The policy's next step queues the deletions that follow from RemoveJob, and this runs after that step.
	r.site.loop.post(func() {
		r.site.stager.afterDeletions(func() {
			awaitReleases := r.site.recaller.endRun(r)
			r.endWith(func() conclusion {
				awaitReleases()
				return r.conclude(verdict, fault)
			})
		})
	})
}

// detach ends a suspended run, and leaves its job unfinished.
func (r *jobRun) detach() {
	r.enter(finalizing)
	r.Totals.Starved += r.site.policy.ViewJob(r.ID).Starved
	r.endWith(func() conclusion {
		defer r.savePipeline()
		return conclusion{closeErr: r.closeUnfinished()}
	})
}

// abandon ends a run that has not begun. If state is empty, the job stays in the journal as it was.
func (r *jobRun) abandon(state model.JobState, fault error) {
	r.enter(finalizing)
	r.abortStart()
	tasks := r.Tasks
	r.endWith(func() conclusion {
		<-r.prepared
		c := conclusion{state: state, reason: messageOf(fault), fault: fault, tasks: tasks}
		if r.executor != nil {
			c.closeErr = r.closeUnfinished()
		}
		if state != "" {
			r.record(&c)
		}
		return c
	})
}

// endWith runs conclude beside the loop, and then ends the run.
func (r *jobRun) endWith(conclude func() conclusion) {
	go func() {
		c := conclude()
		r.site.loop.post(func() { r.end(c) })
	}()
}

// closeUnfinished closes the executor of a job that may be carried on, so that what can outlive us is left running.
func (r *jobRun) closeUnfinished() error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	if r.traits.Durable {
		cancel(executor.ErrDetach)
	}
	return r.executor.Close(ctx, false)
}

// conclude closes the executor and records the job's end. It runs beside the loop.
func (r *jobRun) conclude(verdict model.JobState, fault error) conclusion {
	ctx := context.Background()
	record, err := r.site.store.Job(ctx, r.Name)
	c := conclusion{state: verdict, fault: fault, tasks: record.Tasks, storeErr: err}
	complete := err == nil && verdict == "" && c.tasks.Done == c.tasks.Total
	if complete && !r.traits.Durable {
		ctx = r.ctx // a pipeline may have much left to do, so this can be interrupted
	}
	closeErr := r.executor.Close(ctx, complete)
	r.savePipeline()
	interrupted := closeErr != nil && ctx.Err() != nil
	switch {
	case interrupted && r.site.ctx.Err() != nil:
		return conclusion{}
	case interrupted:
		c.state = model.JobCancelled
	case complete:
		c.fault = closeErr
	default:
		c.closeErr = closeErr
	}

	c.reason = messageOf(c.fault)
	switch {
	case c.state != "":
	case complete && c.fault == nil:
		c.state = model.JobDone
	default:
		c.state = model.JobFailed
		c.reason = cmp.Or(c.reason, fmt.Sprintf("%d of %d tasks failed", c.tasks.Failed, c.tasks.Total)+r.unrestored)
	}
	if c.storeErr == nil {
		r.record(&c)
	}
	return c
}

// record writes the job's end to the journal.
func (r *jobRun) record(c *conclusion) {
	c.at = time.Now()
	c.storeErr = writeEvenIfClosing(r.site.ctx, func(ctx context.Context) error {
		return r.site.store.SetJobState(ctx, r.ID, c.state, c.reason, c.at)
	})
}

// end lets go of the run.
func (r *jobRun) end(c conclusion) {
	r.enter(ended)
	if c.closeErr != nil {
		r.site.config.Log.Warn("a job's executor did not close cleanly", "job", r.Name, "error", c.closeErr)
	}
	r.abortStart()
	r.interrupt(context.Canceled)
	r.Totals.Kept += r.keptSoFar()
	r.saveNodeFetches()
	for _, d := range r.allDatasets() {
		d.saveFetched(r.site.committer)
		delete(d.users, r.ID)
		if len(d.users) == 0 {
			r.site.demand.withdraw(d)
			d.client.ReleaseArchives(d.lister != nil)
		}
	}
	delete(r.site.jobs.runs, r.ID)
	r.run = nil
	r.saveTotals(r.site.committer)
	switch {
	case c.storeErr != nil:
		r.site.fail(c.storeErr)
	case c.state != "":
		r.Tasks = c.tasks
		r.fault = c.fault
		r.Finished = c.at
		r.setState(r.site, c.state, c.reason)
	}
	close(r.done)
}
