package catalog

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// commit adds drafts to the plan as tasks of one epoch, and saves the plan. A
// draft that is in the plan already is dropped, so committing twice is harmless.
func (p *planner) commit(ctx context.Context, drafts []draft, epoch int) error {
	ids := make([]store.Identity, len(drafts))
	for i, d := range drafts {
		ids[i] = d.Identity
	}
	known, err := p.store.KnownTasks(ctx, p.Job.ID, ids)
	if err != nil {
		return err
	}
	tasks := make([]*store.PlannedTask, 0, len(drafts))
	for i, d := range drafts {
		if p.full() {
			break
		}
		t := &store.PlannedTask{Identity: ids[i], Epoch: epoch, Key: d.Key, Inputs: d.Inputs, Columns: d.Columns, Problem: d.Problem}
		if p.place(t, known[t.Identity]) {
			known[t.Identity] = t
			tasks = append(tasks, t)
		}
	}
	if p.Output != nil {
		if err := p.claimOutputs(ctx, tasks); err != nil {
			return err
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
	unchanged := old != nil && p.covers(old.Inputs, t.Inputs)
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
func (p *planner) covers(old, now []store.Input) bool {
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

// claimOutputs refuses tasks that would overwrite one another's standard output.
func (p *planner) claimOutputs(ctx context.Context, tasks []*store.PlannedTask) error {
	var fileIDs []model.FileID
	for _, t := range tasks {
		for _, in := range t.Inputs {
			fileIDs = append(fileIDs, in.File)
		}
	}
	files, err := p.store.FilesByID(ctx, fileIDs)
	if err != nil {
		return err
	}
	whole := map[int64]model.Task{}
	paths := map[int64]string{}
	var outputs []store.Identity
	for _, t := range tasks {
		if t.Problem != "" {
			continue
		}
		task := model.Task{TaskID: model.TaskID{Job: p.Job.ID, Number: t.Number}, Position: t.Position, Epoch: t.Epoch, Key: t.Key, Columns: t.Columns}
		for _, in := range t.Inputs {
			task.Files = append(task.Files, files[in.File])
		}
		path, err := p.Output(task)
		if err != nil {
			return err
		}
		t.Output = new(identifyName(filepath.Clean(path)))
		whole[t.Number], paths[t.Number], outputs = task, path, append(outputs, *t.Output)
	}
	writers, err := p.store.Writers(ctx, p.plan, outputs)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		if t.Output == nil {
			continue
		}
		if other := writers[*t.Output]; other != 0 && other != t.Number && other != t.Replaces {
			first, ok := whole[other]
			if !ok {
				saved, err := p.store.Task(ctx, model.TaskID{Job: p.Job.ID, Number: other})
				if err != nil {
					return err
				}
				first = saved.Task
			}
			return model.Invalidf("%s and %s would both write %q: put {#} or {path} in --stdout", describe(first), describe(whole[t.Number]), paths[t.Number])
		}
		writers[*t.Output] = t.Number
	}
	return nil
}

func describe(t model.Task) string {
	if len(t.Files) == 0 {
		return fmt.Sprintf("task %d", t.Number)
	}
	return fmt.Sprintf("task %d (%s)", t.Number, t.Files[0].URLs[0])
}
