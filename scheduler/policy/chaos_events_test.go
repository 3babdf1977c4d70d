package policy

import (
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// load hands the site a few more of a job's tasks, as a slow listing would.
func (w *world) load(j *mockJob) {
	if j.loading || j.allLoaded || w.site.Wants(j.ID) == 0 {
		return
	}
	j.loading = true
	w.later(listing, func() {
		if j.loading = false; j.removed || j.stopped {
			return
		}
		for n := pick(w, 1, 5, 100); n > 0 && j.next < len(j.tasks); j.next++ {
			if t := j.tasks[j.next]; t.state == model.TaskPending {
				w.site.Enqueue(t.spec())
				n--
			}
		}
		j.allLoaded = j.next == len(j.tasks)
		w.site.AllLoaded(j.ID, j.allLoaded)
		w.log("job %d is loaded to %d", j.ID, j.next)
	})
}

func (w *world) carryOut(d Decision) {
	if d.File != nil {
		w.log("> %v file %d, %d bytes: %s", d.Action, d.File.ID, d.Bytes, d.Why)
		w.carryOutOnFile(d, w.files[d.File.ID-1])
		return
	}
	t := w.jobs[d.Task.Job-1].tasks[d.Task.Number-1]
	w.log("> %v task %v: %s %s", d.Action, t.TaskID, d.Why, d.Cause)
	switch d.Action {
	case Start:
		w.checkStart(t)
		t.running, t.inSlot = true, true
		w.later(process, func() { w.finish(t) })
	case Commit:
		w.checkCommit(t, d.Cause)
		t.settling = true
		w.later(journal, func() {
			w.log("task %v is committed", t.TaskID)
			t.state = map[bool]model.TaskState{true: model.TaskDone, false: model.TaskFailed}[t.succeeded]
			t.succeeded, t.settling = false, false
			w.site.Committed(t.TaskID)
		})
	default:
		w.require(!t.job.KeepGoing, "job %d halted, though it was to keep going", t.Job)
		t.job.stopped, t.job.endedEarly = true, true
	}
}

func (w *world) carryOutOnFile(d Decision, f *mockFile) {
	c := f.copy
	switch d.Action {
	case Fetch:
		w.require(c == nil || !c.whole && !c.fetching && !c.deleting, "file %d is fetched over its own copy", f.ID)
		c = &mockCopy{allowed: d.Bytes, fetching: true}
		f.copy = c
		f.fetches++
		w.later(network, func() { w.receive(f, c) })
	case Grant:
		w.require(c != nil && c.stalled && d.Bytes > c.allowed, "file %d was granted %d bytes, to no purpose", f.ID, d.Bytes)
		c.allowed, c.stalled = d.Bytes, false
		w.later(network, func() { w.receive(f, c) })
	default:
		w.require(c != nil && !c.deleting, "file %d is discarded, and has no copy", f.ID)
		w.require(!w.held(f), "file %d is discarded while a task needs it", f.ID)
		c.deleting = true
		w.later(deletion, func() {
			w.log("file %d is removed", f.ID)
			f.copy = nil
			w.site.Removed(f.ID)
		})
	}
}

// receive takes a fetch one stage on. A Discard does not stop it until the copy is gone.
func (w *world) receive(f *mockFile, c *mockCopy) {
	switch {
	case f.copy != c:
	case w.down[f.URLs[0].Origin()]:
		w.log("file %d is unreachable", f.ID)
		c.fetching = false
		w.site.Unreachable(f.ID)
	case f.missing:
		w.log("file %d is missing", f.ID)
		c.fetching = false
		w.site.FetchFailed(f.ID, "missing", true)
	case f.size > c.allowed:
		w.log("file %d outgrows %d; it has %d", f.ID, c.allowed, f.size)
		c.stalled = true
		if f.headers {
			w.site.Grow(f.ID, f.size, true)
		} else {
			c.written = c.allowed
			w.site.Grow(f.ID, c.allowed+1, false)
		}
	default:
		w.log("file %d has arrived, %d bytes", f.ID, f.size)
		c.allowed, c.written, c.whole, c.fetching = f.size, f.size, true, false
		w.site.Fetched(f.ID, f.size)
	}
}

func (w *world) finish(t *mockTask) {
	w.log("task %v leaves its slot", t.TaskID)
	if t.job.Lingers && t.inSlot {
		t.inSlot = false
		w.site.Vacated(t.TaskID)
		w.later(process, func() { w.finish(t) })
		return
	}
	t.running, t.inSlot, t.failedLast = false, false, false
	switch {
	case w.faults > 0 && w.oneIn(20):
		w.faults--
		w.site.Returned(t.TaskID, pick(w, time.Time{}, w.now.Add(time.Second)))
	case t.failures > 0:
		t.failures--
		t.failedLast = true
		w.site.Finished(t.TaskID, "exit 1", w.now)
	default:
		t.succeeded = true
		w.site.Finished(t.TaskID, "", w.now)
	}
}

// strike does one thing that an operator, a stranger or bad luck might.
func (w *world) strike() {
	j, d, f := pick(w, w.jobs...), pick(w, w.datasets...), pick(w, w.files...)
	mend := pick(w, repair, lateRepair)
	switch fault := w.IntN(13); {
	case fault == 0:
		w.log("crash")
		w.pending = slices.DeleteFunc(w.pending, func(e event) bool { return e.kind < repair })
		w.open()
	case fault <= 2 && !j.removed && !j.paused:
		w.pause(j, true)
		w.later(mend, func() { w.pause(j, false) })
	case fault == 3:
		w.budget = w.between(250, 6000)
		w.leastBudget = min(w.leastBudget, w.budget)
		w.log("budget %d", w.budget)
		w.site.SetBudget(w.budget)
		w.site.SetRoom(w.room)
	case fault == 4 && w.room == unlimited:
		w.setRoom(w.between(10, 2000))
		w.later(mend, func() { w.setRoom(unlimited) })
	case fault == 5:
		origin := f.URLs[0].Origin()
		w.down[origin] = true
		w.later(mend, func() {
			w.log("%s is back", origin)
			delete(w.down, origin)
			w.site.Reachable(origin)
		})
	case fault == 6:
		w.spoilACopy()
	case fault == 7:
		w.slots = 1 + w.IntN(8)
		w.log("slots %d", w.slots)
		w.site.SetSlots(w.slots)
	case fault <= 9:
		w.site.Tune(d.ID, w.randomLimits())
	case fault == 10 && !j.removed && w.oneIn(3):
		w.log("cancel job %d", j.ID)
		j.stopped, j.endedEarly = true, true
		w.site.Stop(j.ID)
	case fault == 11 && j.OnDemand && j.offered > 0:
		w.offer(j, 0)
		w.later(mend, func() { w.offer(j, 1+w.IntN(3)) })
	case fault == 12:
		w.log("file %d is revised", f.ID)
		f.Revision++
	}
}

func (w *world) pause(j *mockJob, paused bool) {
	w.log("job %d paused: %t", j.ID, paused)
	if j.paused = paused; !j.removed {
		w.site.Pause(j.ID, paused)
	}
}

func (w *world) offer(j *mockJob, slots int) {
	w.log("job %d has %d workers", j.ID, slots)
	if j.offered = slots; !j.removed {
		w.site.Offer(j.ID, slots)
	}
}

func (w *world) setRoom(room model.Bytes) {
	w.log("room %d", room)
	w.room = room
	w.site.SetRoom(room)
}

func (w *world) spoilACopy() {
	staged := slices.DeleteFunc(slices.Clone(w.files), func(f *mockFile) bool { return f.copy == nil })
	if len(staged) > 0 {
		f := pick(w, staged...)
		w.log("file %d is spoiled", f.ID)
		f.copy.reportedSpoiled = true
		w.site.Spoiled(f.ID)
	}
}
