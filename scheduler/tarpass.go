package scheduler

import (
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

// A pass over a tar archive waits at the members that it has listed until they are ordered. That is how it
// stops when the stock is full. Some members are never ordered, because their tasks are done, and others not
// until more have been listed. This file moves the pass on from those, but only when a job has run out of tasks.

func (ls *listings) releasePasses() {
	for d := range ls.unpacking {
		for _, u := range d.users {
			if u.run.isHungry() {
				ls.releasePass(d, u.run)
			}
			if ls.site.policy.HasDecided() {
				return // Until those orders are sent, their members would seem to hold the pass up still.
			}
		}
	}
}

// isHungry says whether the job has admitted every task that its planner has made.
func (r *jobRun) isHungry() bool {
	l := r.loader
	return r.phase == running && l.planning() && l.load == nil && !l.mayBeMore && r.site.policy.Hungry(r.ID)
}

// releasePass stages or drops the members that hold up a dataset's pass, and of which a hungry job has made no task.
func (ls *listings) releasePass(d *dataset, r *jobRun) {
	mayBeNeeded := r.GathersFiles() || len(d.users) > 1 || r.site.policy.ViewJob(r.ID).Parked > 0
	for _, held := range d.client.BlockingMembers() {
		file := held.File()
		if file.Position > r.loader.plannedTo[d.ID] {
			break
		}
		result := policy.NotPrefetched
		if mayBeNeeded {
			result = ls.site.policy.Prefetch(r.ID, file)
		}
		if result == policy.PrefetchLater {
			return
		}
		if result == policy.NotPrefetched {
			held.Drop()
		}
	}
}

// plannerCaughtUp runs on the planner's goroutine.
func (l *taskLoader) plannerCaughtUp(positions map[model.DatasetID]int64) {
	l.site.loop.post(func() { l.plannedTo = positions })
}

// onPassBlocked returns what a pass calls when it begins to wait, or nil in a dry run, which orders nothing.
func (s *services) onPassBlocked() func() {
	if s.config.DryRun {
		return nil
	}
	return s.loop.wake
}

func (s *services) warnOfRereading(archive model.URL) {
	s.config.Log.Warn("an archive can be read only from its start, and its members are needed in another order, "+
		"so it is read again and again; a larger budget makes that rarer", "archive", archive)
}
