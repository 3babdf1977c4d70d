package catalog

import (
	"context"

	"github.com/sluice/sluice/store"
)

// commit adds drafts to the plan, and saves it. A draft that is in the plan
// already is dropped, so committing twice is harmless.
func (p *planner) commit(ctx context.Context, drafts []*store.PlannedTask) error {
	ids := make([]store.Identity, len(drafts))
	for i, d := range drafts {
		ids[i] = d.Identity
	}
	known, err := p.store.KnownTasks(ctx, p.Job.ID, p.seen.sift(ids))
	if err != nil {
		return err
	}
	tasks := drafts[:0]
	for _, t := range drafts {
		if !p.full() && p.place(t, known[t.Identity]) {
			known[t.Identity] = t
			tasks = append(tasks, t)
		}
	}
	if p.Output != nil {
		if err := p.claimOutputs(ctx, tasks); err != nil {
			return err
		}
	}
	for _, t := range tasks {
		if p.seen.add(t.Identity); t.Output != nil {
			p.seen.add(*t.Output)
		}
		for i, m := range t.Members {
			t.Members[i].Fresh = !p.seen.mayHave(m.Identity)
			p.seen.add(m.Identity)
		}
	}
	added, err := p.store.SavePlan(ctx, p.plan, tasks)
	if err == nil {
		p.report(added)
	}
	return err
}

// place gives t a number and a position, unless the plan has it already as old.
func (p *planner) place(t, old *store.PlannedTask) bool {
	unchanged := old != nil && covers(old.Inputs, t.Inputs)
	switch {
	case old != nil && old.Position <= p.plan.Start:
		t.Number, t.Unchanged = old.Number, unchanged && t.Problem == ""
	case unchanged:
		return false
	case old != nil:
		// Its files have changed during this pass, and the old task may be running.
		t.Replaces = old.Number
		fallthrough
	default:
		p.plan.Numbers++
		t.Number = p.plan.Numbers
	}
	p.plan.End++
	t.Position = p.plan.End
	return true
}

// covers says whether a run on the old inputs leaves nothing to do for those listed now.
func covers(old, now []store.Input) bool {
	if len(old) != len(now) {
		return false
	}
	for i, in := range now {
		if in.File != old[i].File || in.Revision > old[i].Revision {
			return false
		}
	}
	return true
}
