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
	reloads := j.reloads
	w.later(listing, func() {
		j.loading = false
		j.changed = true
		if j.removed || j.stopped || j.reloads != reloads {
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

// prefetch offers the files of a job's next task, as a pass over a tar would. It says whether the site has decided anything.
func (w *world) prefetch(j *mockJob) bool {
	if j.next == len(j.tasks) || !w.site.Hungry(j.ID) || !w.oneIn(4) {
		return false
	}
	for _, f := range j.tasks[j.next].spec().Files {
		// A member has a known size and is not on tape. It is offered only until the pass has left it.
		if mock := w.files[f.ID-1]; f.Size >= 0 && mock.fetches == 0 && mock.tape.request == nil {
			w.log("file %d is offered: %d", f.ID, w.site.Prefetch(j.ID, f))
		}
	}
	return w.site.HasDecided()
}

func (w *world) carryOut(d Decision) {
	if d.File != nil {
		w.log("> %v file %d, %d bytes: %s", d.Action, d.File.ID, d.Bytes, d.Why)
		w.carryOutOnFile(d, w.fileFor(d.File.ID))
		return
	}
	if d.Action == Reload {
		w.log("> reload job %d", d.Job)
		j := w.jobs[d.Job-1]
		j.next = 0
		j.allLoaded = false
		j.reloads++
		return
	}
	t := w.jobs[d.Task.Job-1].tasks[d.Task.Number-1]
	w.log("> %v task %v: %s %s", d.Action, t.TaskID, d.Why, d.Cause)
	switch d.Action {
	case Start:
		w.takeWindows(t, d.Windows)
		w.checkStart(t)
		t.running, t.inSlot = true, true
		w.later(process, func() { w.finish(t) })
	case Preempt:
		w.require(t.inSlot && !t.preempted && (t.job.writes || d.Why == Reclaimed), "task %v is preempted for nothing", t.TaskID)
		t.preempted = true
	case Commit:
		w.checkCommit(t, d)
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
		w.require(c == nil || d.Bytes >= c.written, "file %d is resumed with less space than it takes", f.ID)
		w.require(f.tape.request == nil || !f.tape.request.pending, "file %d is fetched while it is being recalled", f.ID)
		c = &mockCopy{allowed: d.Bytes, fetching: true}
		f.copy = c
		f.fetches++
		w.later(f.network(), func() { w.receive(f, c) })
	case Locate, Recall, Release:
		w.carryOutOnTape(d, f)
	case Grant:
		if f.source != nil {
			w.widen(f, d.Bytes)
			return
		}
		w.require(c != nil && c.stalled && d.Bytes > c.allowed, "file %d was granted %d bytes, to no purpose", f.ID, d.Bytes)
		c.allowed, c.stalled = d.Bytes, false
		w.later(f.network(), func() { w.receive(f, c) })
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

// network is the kind of event by which the file arrives. One of the hosts has a pace of its own.
func (f *mockFile) network() kind {
	if f.URLs[0].Origin() == "ftp://c" {
		return slowNetwork
	}
	return network
}

// receive takes a fetch one stage on. A Discard does not stop it until the copy is gone.
func (w *world) receive(f *mockFile, c *mockCopy) {
	switch {
	case f.copy != c:
	case w.down[f.URLs[0].Origin()]:
		w.log("file %d is unreachable", f.ID)
		c.fetching = false
		w.site.Unreachable(f.ID, w.oneIn(2))
	case f.tape.offline:
		w.refuseOffline(f)
	case f.missing:
		w.log("file %d is missing", f.ID)
		c.fetching = false
		w.site.FetchFailed(f.ID, "missing", true)
	case f.source != nil:
		w.log("window %d has something to read", f.ID)
		c.allowed = min(c.allowed, f.size)
		c.written, c.whole, c.fetching = c.allowed, true, false
		w.site.Fetched(f.ID, c.allowed)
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

// finish takes an attempt one stage on.
func (w *world) finish(t *mockTask) {
	if t.preempted && !w.oneIn(5) {
		w.log("task %v is stopped", t.TaskID)
		t.endAttempt()
		w.site.Returned(t.TaskID, time.Time{})
		return
	}
	if len(t.windows) > 0 && w.oneIn(2) {
		w.site.Widen(pick(w, t.windows...).ID, w.between(10, 3000))
		w.later(process, func() { w.finish(t) })
		return
	}
	if t.written < t.writes {
		t.written = min(t.writes, t.written+1+t.writes/3)
		w.log("task %v has written %d", t.TaskID, t.written)
		w.site.Wrote(t.TaskID, t.written)
		w.later(process, func() { w.finish(t) })
		return
	}
	w.log("task %v leaves its slot", t.TaskID)
	if t.job.Lingers && t.inSlot {
		t.inSlot = false
		w.site.Vacated(t.TaskID)
		w.later(process, func() { w.finish(t) })
		return
	}
	t.endAttempt()
	switch {
	case w.faults > 0 && w.oneIn(20):
		w.faults--
		w.site.Returned(t.TaskID, pick(w, time.Time{}, w.now.Add(time.Second)))
	case t.failures > 0:
		t.failures--
		t.tries++
		t.failedLast = true
		w.site.Finished(t.TaskID, "exit 1", w.now)
	default:
		t.succeeded = true
		t.tries++
		w.site.Finished(t.TaskID, "", w.now)
		if f := t.files[0]; t.writes > 0 && t.windows == nil && w.oneIn(3) {
			w.log("task %v leaves its output beside file %d", t.TaskID, f.ID)
			f.copy.outputs = t.writes
			w.site.LeftBeside(f.ID, t.writes)
		}
	}
}

func (t *mockTask) endAttempt() {
	t.running, t.inSlot, t.failedLast, t.preempted = false, false, false, false
	t.written = 0
}

// strike does one thing that an operator, a stranger or bad luck might.
func (w *world) strike() {
	j, d, f := pick(w, w.jobs...), pick(w, w.datasets...), pick(w, w.files...)
	if w.isNode {
		w.takeBack(pick(w, j.tasks...))
	}
	mend := pick(w, repair, lateRepair)
	switch fault := w.IntN(14); {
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
	case fault == 13 && !j.diskFull:
		w.setDiskFull(j, true)
		w.later(mend, func() { w.setDiskFull(j, false) })
	}
}

// takeBack has a task done by another node, if this one lets go of it.
func (w *world) takeBack(t *mockTask) {
	if w.site.tasks[t.TaskID] == nil {
		return
	}
	w.site.TakeBack(t.TaskID)
	if w.site.tasks[t.TaskID] == nil {
		w.log("task %v is taken back", t.TaskID)
		w.require(!t.running && !t.succeeded, "task %v is taken back after it has started", t.TaskID)
		t.state = model.TaskDone
	}
}

func (w *world) pause(j *mockJob, paused bool) {
	w.log("job %d paused: %t", j.ID, paused)
	j.paused = paused
	if !j.removed {
		w.site.Pause(j.ID, paused)
	}
}

func (w *world) setDiskFull(j *mockJob, full bool) {
	w.log("job %d has a full disk: %t", j.ID, full)
	j.diskFull = full
	if !j.removed {
		w.site.SetDiskFull(j.ID, full)
	}
}

func (w *world) offer(j *mockJob, slots int) {
	w.log("job %d has %d workers", j.ID, slots)
	j.offered = slots
	if !j.removed {
		w.site.Offer(j.ID, slots)
	}
}

func (w *world) setRoom(room model.Bytes) {
	w.log("room %d", room)
	w.room = room
	w.site.SetRoom(room)
}

func (w *world) spoilACopy() {
	staged := slices.DeleteFunc(w.allFiles(), func(f *mockFile) bool { return f.copy == nil })
	if len(staged) > 0 {
		f := pick(w, staged...)
		w.log("file %d is spoiled", f.ID)
		f.copy.reportedSpoiled = true
		w.site.Spoiled(f.ID)
	}
}
