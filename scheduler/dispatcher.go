package scheduler

import (
	"sync"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

// A dispatcher is the loop's goroutine: it takes events, steps the policy, and hands each decision to the part that carries it out.
type dispatcher struct {
	site    *services
	drained chan struct{} // closed once the site is draining and quiet

	// The rest belongs to the loop.
	closing       bool
	totalsSavedAt time.Time
}

// run takes events and steps the policy until the engine has closed.
func (dp *dispatcher) run() {
	var workers sync.WaitGroup
	quit := make(chan struct{})
	workers.Go(func() { dp.site.committer.writeUntil(quit) })
	workers.Go(func() { dp.site.stager.deleteUntil(quit) })
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	alarm := newAlarm()
	defer alarm.Stop()

	for !dp.closing || !dp.finishClosing() {
		select {
		case <-dp.site.loop.events.ready:
		case <-alarm.C:
			alarm.at = time.Time{}
		case now := <-ticker.C:
			dp.tick(now)
		}
		for _, event := range dp.site.loop.events.take() {
			event()
		}
		now := time.Now()
		dp.step(now)
		alarm.setNoLaterThan(dp.site.policy.Wake())
		if dp.site.stager.fetches > 0 {
			alarm.setNoLaterThan(now.Add(demandInterval))
		}
	}
	close(quit)
	workers.Wait()
	dp.site.stager.removeWindows()
	close(dp.site.loop.stopped)
}

// tick does the bookkeeping that is due once a second.
func (dp *dispatcher) tick(now time.Time) {
	dp.site.stager.saveProgress(now)
	dp.site.stager.expireSpares()
	dp.saveTotalsIfDue(now)
	dp.site.committer.updateDurability()
	for _, r := range dp.site.jobs.runs {
		r.logSlowHosts()
	}
}

// step acts on all that has happened since the last step.
func (dp *dispatcher) step(now time.Time) {
	for again := true; again; {
		plan := dp.site.policy.Step(now)
		dp.site.demand.publish(now, plan)
		dp.carryOut(plan)
		again = false
		for id := range dp.site.policy.Visited() {
			again = dp.advanceRun(id) || again
		}
		dp.site.listings.releasePasses()
		again = again || dp.site.policy.HasDecided()
	}
	dp.site.stager.removeSparesIf(dp.site.policy.LacksSpace())
	view := dp.site.policy.View()
	dp.site.writeMeter.slack.Store(int64(view.Budget - view.Used))
	dp.site.committer.flush()
	if dp.site.draining.Load() && !isClosed(dp.drained) && dp.isQuiet() {
		close(dp.drained)
	}
}

// advanceRun allows for a job that the policy still has after its run has been suspended.
func (dp *dispatcher) advanceRun(id model.JobID) (again bool) {
	r := dp.site.jobs.runs[id]
	return r != nil && r.advance()
}

func (dp *dispatcher) carryOut(plan []policy.Decision) {
	for _, d := range plan {
		if d.Action != policy.Fetch {
			dp.site.stager.sendOrders() // decisions take effect in their order
		}
		switch d.Action {
		case policy.Fetch:
			dp.site.stager.order(d)
		case policy.Grant:
			dp.site.stager.grant(d.File.ID, d.Bytes)
		case policy.Discard:
			dp.site.stager.discard(d.File.ID)
		case policy.Start:
			dp.site.jobs.runs[d.Task.Job].attempts.start(d)
		case policy.Commit:
			dp.site.jobs.runs[d.Task.Job].outcomes.commit(d)
		case policy.Preempt:
			dp.site.jobs.runs[d.Task.Job].attempts.preempt(d.Task.TaskID, d.Why)
		case policy.Reload:
			if r := dp.site.jobs.runs[d.Job]; r != nil {
				r.loader.rewind()
			}
		case policy.Locate:
			dp.site.recaller.locate(d.File)
		case policy.Recall:
			dp.site.recaller.recall(d.File)
		case policy.Release:
			dp.site.recaller.release(d.File.ID)
		case policy.Halt:
			r := dp.site.jobs.runs[d.Task.Job]
			r.stop(model.JobFailed, &Halt{Why: string(d.Why), Last: r.outcomes.lastFailure})
		}
	}
	dp.site.stager.sendOrders()
	dp.site.recaller.flush()
}

// committed takes the outcome of a commit. If it has failed, its tasks keep their files.
func (dp *dispatcher) committed(commit *pendingCommit, err error) {
	if err != nil {
		dp.site.fail(err)
		return
	}
	for i, end := range commit.Ends {
		// The run is gone if it was suspended after an earlier commit had failed.
		if r := dp.site.jobs.runs[end.Job]; r != nil {
			r.outcomes.committed(commit.tasks[i], end)
		}
	}
}

// isQuiet says whether no attempt is left to wait for, and the journal is up to date.
func (dp *dispatcher) isQuiet() bool {
	for _, r := range dp.site.jobs.runs {
		if r.phase == finalizing {
			return false
		}
		if len(r.attempts.byTask) == 0 { // It may still be starting, and have no traits yet.
			continue
		}
		if leftRunning := dp.site.config.DetachOnDrain && r.traits.Durable; !leftRunning {
			return false
		}
	}
	return dp.site.stager.deletions == 0 && dp.site.committer.idle()
}

// finishClosing saves what is staged once all else has stopped, and says whether the loop may end.
func (dp *dispatcher) finishClosing() bool {
	if len(dp.site.jobs.runs) > 0 || dp.site.stager.fetches > 0 || !dp.isQuiet() {
		return false
	}
	dp.site.stager.saveAll()
	dp.site.committer.flush()
	return dp.site.committer.idle()
}

// saveTotalsIfDue saves the totals that rise even while no task ends.
func (dp *dispatcher) saveTotalsIfDue(now time.Time) {
	if now.Sub(dp.totalsSavedAt) < totalsInterval {
		return
	}
	dp.totalsSavedAt = now
	for _, r := range dp.site.jobs.runs {
		r.saveTotals(dp.site.committer)
		r.saveNodeFetches()
	}
	for _, d := range dp.site.datasets.byID {
		d.saveFetched(dp.site.committer)
	}
}
