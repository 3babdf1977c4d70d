package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

// held says whether a task is running on a file, or has succeeded and is not in the journal yet.
func (w *world) held(f *mockFile) bool {
	return w.anyTaskOf(f, func(t *mockTask) bool { return t.running || t.succeeded })
}

func (w *world) checkStart(t *mockTask) {
	j := t.job
	w.require(t.state == model.TaskPending && !t.running && !t.succeeded && !t.settling, "task %v is doubled", t.TaskID)
	w.require(!j.paused && !j.stopped && !j.diskFull, "task %v starts in a job that is held", t.TaskID)
	for _, f := range t.holds() {
		c := f.copy
		w.require(c != nil && c.whole && !c.deleting && !c.reportedSpoiled, "task %v starts without file %d", t.TaskID, f.ID)
	}
	own, pooled := 0, 0
	for _, other := range w.jobs {
		for _, u := range other.tasks {
			if u.inSlot && other == j {
				own++
			}
			if u.inSlot && other.Pooled {
				pooled++
			}
		}
	}
	w.require((j.Slots == 0 || own < j.Slots) && (!j.Pooled || pooled < w.slots) && (!j.OnDemand || own < j.offered),
		"task %v starts without a slot", t.TaskID)
	for _, u := range j.tasks[:t.Number-1] {
		known := w.site.tasks[u.TaskID]
		waits := known != nil && known.phase != settling && !u.running
		w.require(!j.Ordered || !waits, "task %v starts before task %v", t.TaskID, u.TaskID)
	}
}

func (w *world) checkCommit(t *mockTask, d Decision) {
	cause := d.Cause
	w.require(d.Tries == t.tries || cause == "missing", "task %v is charged %d tries for %d", t.TaskID, d.Tries, t.tries)
	w.require(t.state == model.TaskPending && !t.settling && !t.running, "task %v ends twice", t.TaskID)
	earned := false
	switch {
	case cause == "":
		earned = t.succeeded
	case cause == "exit 1":
		earned = t.failedLast
	case cause == "missing":
		earned = slices.ContainsFunc(t.files, func(f *mockFile) bool { return f.missing })
	case strings.Contains(cause, "needs at least"):
		need := max(t.job.Scratch.RoundUp(testBlock), t.writes) + folderFootprint(t.spec().Files, testBlock)
		for i, f := range t.files {
			if slices.Index(t.files, f) == i {
				need += w.site.Footprint(f.size)
			}
		}
		if t.job.Streamed || t.job.StreamsLarge {
			need = StreamedFootprint(t.spec().Files, 0, testBlock) + max(t.job.Scratch.RoundUp(testBlock), t.writes)
			for _, f := range t.job.shared {
				need += w.site.Footprint(f.size)
			}
		}
		quota := w.quotas[t.job.Account]
		earned = need > w.leastBudget || quota > 0 && need > quota
	}
	w.require(earned, "task %v ends with %q, which is untrue", t.TaskID, cause)
}

// holdings is what the site has reserved for each account, and under "site" in all.
func (w *world) holdings() map[string]model.Bytes {
	held := map[string]model.Bytes{"site": w.site.disk.held}
	for name, account := range w.site.accounts {
		held[name] = account.held
	}
	return held
}

// checkSpace holds the disk to the reservations, and those to their caps. Past a cap that has shrunk, they may not grow.
func (w *world) checkSpace(before map[string]model.Bytes) {
	var disk model.Bytes
	for _, f := range w.allFiles() {
		if f.copy != nil {
			disk += w.site.Footprint(f.copy.allowed)
		}
	}
	for _, j := range w.jobs {
		for _, t := range j.tasks {
			if t.running {
				disk += max(j.Scratch, t.written)
			}
		}
	}
	held := w.holdings()
	w.require(disk <= held["site"], "%d bytes may be written, and %d are reserved", disk, held["site"])
	if w.writers {
		w.checkOverrun(held)
		return
	}
	w.require(held["site"] <= max(before["site"], min(w.budget, w.room)), "%d bytes overrun the budget", held["site"])
	for account, quota := range w.quotas {
		w.require(held[account] <= max(before[account], quota), "%d bytes overrun the quota of %s", held[account], account)
	}
}

// checkOverrun sees that whatever tasks have written, the site gives up all that it can to keep to its budget.
func (w *world) checkOverrun(held map[string]model.Bytes) {
	var staying, onDisk model.Bytes // once deletions and preemptions have ended, and now
	overrun := false
	for _, j := range w.jobs {
		for _, t := range j.tasks {
			onDisk += t.written
			if t.running && !t.preempted {
				staying += t.written
				overrun = overrun || t.inSlot && w.site.tasks[t.TaskID].overran()
			}
		}
	}
	for _, f := range w.allFiles() {
		if c := f.copy; c != nil {
			onDisk += c.written
			if !c.deleting && !w.heldByPreempted(f) {
				staying += c.written + c.outputs
			}
		}
	}
	w.require(w.site.View().Peak >= onDisk, "%d bytes are on the disk, and the peak is given as %d", onDisk, w.site.View().Peak)
	if staying > w.budget {
		w.require(!overrun, "%d bytes overrun the budget (%d are reserved), and a task goes on writing", staying, held["site"])
		w.require(!slices.ContainsFunc(w.allFiles(), func(f *mockFile) bool { return f.copy != nil && !f.copy.deleting && !w.held(f) && !w.settling(f) }),
			"%d bytes overrun the budget, and stock is kept", staying)
	}
}

func (w *world) heldByPreempted(f *mockFile) bool {
	return w.anyTaskOf(f, func(t *mockTask) bool { return t.preempted })
}

func (w *world) settling(f *mockFile) bool {
	return w.anyTaskOf(f, func(t *mockTask) bool { return t.settling })
}

func (w *world) anyTaskOf(f *mockFile, matches func(*mockTask) bool) bool {
	return slices.ContainsFunc(w.jobs, func(j *mockJob) bool {
		return slices.ContainsFunc(j.tasks, func(t *mockTask) bool { return matches(t) && slices.Contains(t.holds(), f) })
	})
}

// checkOnlyTheHeldWait is called when the site has come to rest: a job that nothing holds up must have ended.
func (w *world) checkOnlyTheHeldWait() {
	for _, j := range w.jobs {
		excused := j.removed || j.paused || j.diskFull || j.OnDemand && j.offered == 0 || w.room != unlimited
		for _, t := range j.tasks {
			excused = excused || t.state == model.TaskPending && slices.ContainsFunc(t.files, func(f *mockFile) bool {
				return w.down[f.URLs[0].Origin()]
			})
		}
		w.require(excused, "job %d is frozen by another's trouble: %s", j.ID, w)
	}
}

func (w *world) checkEnd() {
	for _, j := range w.jobs {
		for _, t := range j.tasks {
			w.require(j.endedEarly || t.state != model.TaskPending, "task %v is lost", t.TaskID)
		}
	}
	for _, f := range w.allFiles() {
		w.require(f.copy == nil, "file %d is left on the disk", f.ID)
		w.require(f.tape.request == nil, "file %d is never released", f.ID)
	}
	s := w.site
	w.require(s.disk.held == 0 && s.busy == 0 && s.slotWeights+s.spaceWeights == 0 && s.unwritten == 0 &&
		s.tape.jobs+len(s.files)+len(s.tasks)+len(s.growing)+len(s.hosts)+len(s.started)+len(s.readyJobs) == 0,
		"the site still holds %d bytes, %d slots, %d files and %d tasks", s.disk.held, s.busy, len(s.files), len(s.tasks))
}

// audit works out afresh the totals that the site keeps as it goes.
func (s *Site) audit() error {
	disk, spares, busy := space{cap: s.disk.cap}, 0, 0
	claimed := map[*job]model.Bytes{}
	claimedByAccount := map[*account]model.Bytes{}
	for _, f := range s.files {
		disk.held += f.held
		if f.state == leaving {
			disk.freeing += f.held
		} else if f.inUse > 0 {
			disk.inUse += f.held
		}
		if f.isSpare() {
			spares++
		}
		charged := map[*account]bool{}
		for _, c := range f.claims {
			claimed[c.use.job] += f.held
			if a := c.use.job.account; !charged[a] {
				charged[a] = true
				claimedByAccount[a] += f.held
			}
		}
	}
	for _, j := range s.jobs {
		scratch := s.scratchFor(j, j.unstarted, j.scratch.slots)
		for _, t := range slices.Concat(j.unstarted, j.started) {
			scratch += t.folder
			if missing := len(slices.DeleteFunc(slices.Clone(t.files), func(f *file) bool { return f.state == present })); missing != t.missing {
				return fmt.Errorf("task %v counts %d missing files, and has %d", t.TaskID, t.missing, missing)
			}
		}
		if err := s.auditWindow(j); err != nil {
			return err
		}
		disk.held += scratch
		claimedByAccount[j.account] += scratch
		if j.Pooled {
			busy += j.running
		}
		files := 0
		for _, t := range j.unstarted {
			files += t.memoryCost()
		}
		if want := claimed[j] + scratch; j.claimed != want || j.admittedFiles != files {
			return fmt.Errorf("job %d counts %d bytes and %d files, and has %d and %d", j.ID, j.claimed, j.admittedFiles, want, files)
		}
	}
	for name, a := range s.accounts {
		if want := claimedByAccount[a]; a.claimed != want || a.held < want {
			return fmt.Errorf("account %q counts %d bytes and is charged %d, and claims %d", name, a.claimed, a.held, want)
		}
	}
	if disk != s.disk || spares != s.spares || busy != s.busy {
		return fmt.Errorf("the site counts %+v, %d spares and %d slots, and has %+v, %d and %d", s.disk, s.spares, s.busy, disk, spares, busy)
	}
	return nil
}
