package catalog

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// commit adds drafts to the plan, and saves it. A draft that is in the plan
// already is dropped, so committing twice is harmless.
func (p *planner) commit(ctx context.Context, drafts []*store.PlannedTask) error {
	drafts, err := p.keepWanted(ctx, p.skip(drafts))
	if err != nil {
		return err
	}
	ids := make([]store.Identity, len(drafts))
	for i, d := range drafts {
		ids[i] = d.Identity
	}
	known, err := p.store.KnownTasks(ctx, p.Job.ID, p.seen.candidates(ids))
	if err != nil {
		return err
	}
	tasks := make([]*store.PlannedTask, 0, len(drafts))
	lastSaved := p.plan.End
	for _, t := range drafts {
		if old := known[t.Identity]; old != nil && old.Position > lastSaved {
			amend(old, t)
		} else if !p.isFull() && p.place(t, old) {
			known[t.Identity] = t
			tasks = append(tasks, t)
		}
	}
	if err := p.claimOutputs(ctx, tasks); err != nil {
		return err
	}
	if err := p.recordOwnPaths(ctx, tasks); err != nil {
		return err
	}
	p.noteSeen(tasks)
	p.plan.Cursors = p.safeCursors()
	p.plan.Projected = max(0, p.plan.Projected-int64(len(tasks)))
	added, err := p.store.SavePlan(ctx, p.plan, tasks)
	if err == nil {
		p.report(added)
	}
	return err
}

// skip leaves out the drafts that the job's Skip covers, and counts the rejected ones.
func (p *planner) skip(drafts []*store.PlannedTask) []*store.PlannedTask {
	return slices.DeleteFunc(drafts, func(t *store.PlannedTask) bool {
		if t.Problem != "" {
			p.rejected++
			return false
		}
		if p.skipped == p.rules.Skip {
			return false
		}
		p.skipped++
		return true
	})
}

// amend brings a task that has not been saved yet up to date with a later draft of it.
func amend(task, later *store.PlannedTask) {
	if !isCurrent(task.Inputs, later.Inputs) {
		task.Inputs, task.Members = later.Inputs, later.Members
		task.Unchanged = false
	}
}

// place gives a draft its number and its position, and says whether it is to be saved now.
// Old is the stored task with the same identity, if there is one.
func (p *planner) place(t, old *store.PlannedTask) bool {
	unchanged := old != nil && isCurrent(old.Inputs, t.Inputs)
	switch {
	case old == nil:
		t.Number = p.nextNumber()
	case old.Position <= p.plan.Start:
		t.Number = old.Number
		t.Unchanged = unchanged && t.Problem == ""
	case unchanged:
		return false
	// From here on, its files have changed during this pass.
	case old.Ended:
		t.Number = old.Number
		t.Reopens = true
	case p.following:
		// The task may be running. It keeps its number, and so its outputs, if it is redone once it has ended.
		p.postponed[t.Identity] = t
		return false
	default:
		t.Number = p.nextNumber()
		t.Replaces = old.Number
	}
	delete(p.postponed, t.Identity)
	p.plan.End++
	t.Position = p.plan.End
	return true
}

func (p *planner) nextNumber() int64 {
	p.plan.Numbers++
	return p.plan.Numbers
}

// retryPostponed plans the changed tasks whose earlier runs have ended since.
func (p *planner) retryPostponed(ctx context.Context) error {
	drafts := slices.Collect(maps.Values(p.postponed))
	clear(p.postponed)
	return p.commit(ctx, drafts)
}

// noteSeen adds all the identities of some tasks to the Bloom filter.
func (p *planner) noteSeen(tasks []*store.PlannedTask) {
	for _, t := range tasks {
		p.seen.add(t.Identity)
		if t.Output != nil {
			p.seen.add(*t.Output)
		}
		for i, m := range t.Members {
			t.Members[i].New = !p.seen.mayHave(m.Identity)
			p.seen.add(m.Identity)
		}
	}
}

// safeCursors returns how far the datasets need not be read again after a crash.
// That is short of what has been read while some of it is only in memory.
func (p *planner) safeCursors() map[model.DatasetID]int64 {
	switch {
	case len(p.revisited)+len(p.postponed) > 0:
		return p.plan.Cursors
	case p.batch.members != nil:
		return p.batch.cursors
	}
	return p.read
}

// isCurrent says whether a run on the old inputs leaves nothing to do for those listed now.
func isCurrent(old, now []store.Input) bool {
	return slices.EqualFunc(old, now, func(old, now store.Input) bool {
		return old.File == now.File && old.Revision >= now.Revision
	})
}
