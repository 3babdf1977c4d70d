package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

// held says whether a task is running on a file, or has succeeded and is not in the journal yet.
func (w *world) held(f *mockFile) bool {
	return slices.ContainsFunc(w.jobs, func(j *mockJob) bool {
		return slices.ContainsFunc(j.tasks, func(t *mockTask) bool {
			return (t.running || t.succeeded) && slices.Contains(t.files, f)
		})
	})
}

func (w *world) checkStart(t *mockTask) {
	j := t.job
	w.require(t.state == model.TaskPending && !t.running && !t.succeeded && !t.settling, "task %v is doubled", t.TaskID)
	w.require(!j.paused && !j.stopped, "task %v starts in a job that is held", t.TaskID)
	for _, f := range t.files {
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

func (w *world) checkCommit(t *mockTask, cause string) {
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
		need := t.job.Scratch.RoundUp(testBlock)
		for i, f := range t.files {
			if slices.Index(t.files, f) == i {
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
	held := map[string]model.Bytes{"site": w.site.View().Used}
	for name, account := range w.site.accounts {
		held[name] = account.held
	}
	return held
}

// checkSpace holds the disk to the reservations, and those to their caps. Past a cap that has shrunk, they may not grow.
func (w *world) checkSpace(before map[string]model.Bytes) {
	var disk model.Bytes
	for _, f := range w.files {
		if f.copy != nil {
			disk += w.site.Footprint(f.copy.allowed)
		}
	}
	for _, j := range w.jobs {
		for _, t := range j.tasks {
			if t.running {
				disk += j.Scratch
			}
		}
	}
	held := w.holdings()
	w.require(disk <= held["site"], "%d bytes may be written, and %d are reserved", disk, held["site"])
	w.require(held["site"] <= max(before["site"], min(w.budget, w.room)), "%d bytes overrun the budget", held["site"])
	for account, quota := range w.quotas {
		w.require(held[account] <= max(before[account], quota), "%d bytes overrun the quota of %s", held[account], account)
	}
}

// checkOnlyTheHeldWait is called when the site has come to rest: a job that nothing holds up must have ended.
func (w *world) checkOnlyTheHeldWait() {
	for _, j := range w.jobs {
		excused := j.removed || j.paused || j.OnDemand && j.offered == 0 || w.room != unlimited
		for _, t := range j.tasks {
			excused = excused || t.state == model.TaskPending && slices.ContainsFunc(t.files, func(f *mockFile) bool {
				return w.site.down[f.URLs[0].Origin()]
			})
		}
		w.require(excused, "job %d is frozen by another's trouble: %s", j.ID, w.describe())
	}
}

func (w *world) checkEnd() {
	for _, j := range w.jobs {
		for _, t := range j.tasks {
			w.require(j.endedEarly || t.state != model.TaskPending, "task %v is lost", t.TaskID)
		}
	}
	for _, f := range w.files {
		w.require(f.copy == nil, "file %d is left on the disk", f.ID)
	}
	s := w.site
	w.require(s.disk.held == 0 && s.busy == 0 && s.weights == 0 && len(s.files)+len(s.tasks)+len(s.growing) == 0,
		"the site still holds %d bytes, %d slots, %d files and %d tasks", s.disk.held, s.busy, len(s.files), len(s.tasks))
}

// audit works out afresh the totals that the site keeps as it goes.
func (s *Site) audit() error {
	disk, spares, busy := space{cap: s.disk.cap}, 0, 0
	claimed := map[*job]model.Bytes{}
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
		for _, c := range f.claims {
			claimed[c.feed.job] += f.held
		}
	}
	for _, j := range s.jobs {
		disk.held += j.scratchFor(0)
		if j.Pooled {
			busy += j.running
		}
		inHand := 0
		for _, t := range j.unstarted {
			inHand += len(t.files)
		}
		if want := claimed[j] + j.scratchFor(0); j.claimed != want || j.inHand != inHand {
			return fmt.Errorf("job %d counts %d bytes and %d files, and has %d and %d", j.ID, j.claimed, j.inHand, want, inHand)
		}
	}
	if disk != s.disk || spares != s.spares || busy != s.busy {
		return fmt.Errorf("the site counts %+v, %d spares and %d slots, and has %+v, %d and %d", s.disk, s.spares, s.busy, disk, spares, busy)
	}
	return nil
}
