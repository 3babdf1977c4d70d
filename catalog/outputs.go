package catalog

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// outputClaims is what a planner remembers of its tasks' outputs. The zero value is ready for use.
//
// The journal has each task's first output. Any others are remembered only here, for one pass.
type outputClaims struct {
	template *command.Template
	others   map[store.Identity]int64 // gives the task's number
}

// A claimant is a task and the paths that it is to write.
type claimant struct {
	planned *store.PlannedTask
	task    model.Task
	outputs []command.Output
}

// claimOutputs refuses tasks that would overwrite one another's outputs, or their sources.
func (p *planner) claimOutputs(ctx context.Context, tasks []*store.PlannedTask) error {
	if len(tasks) == 0 || !p.Job.RunsCommand() || p.Job.OutputTemplates() == nil {
		return nil
	}
	claimants, err := p.findOutputs(ctx, tasks)
	if err != nil {
		return err
	}
	var ids []store.Identity
	for _, c := range claimants {
		for _, output := range c.outputs {
			ids = append(ids, identifyName(output.Path))
		}
	}
	writers, err := p.store.Writers(ctx, p.plan, p.seen.candidates(ids))
	if err != nil {
		return err
	}
	for _, c := range claimants {
		for i, output := range c.outputs {
			id := ids[0]
			ids = ids[1:]
			for _, other := range []int64{writers[id], p.outputs.others[id]} {
				if other == 0 || other == c.task.Number || other == c.planned.Replaces {
					continue
				}
				if err := p.settleClash(ctx, claimants, other, c, output); err != nil {
					return err
				}
			}
			if i == 0 {
				c.planned.Output = &id
				writers[id] = c.task.Number
			} else {
				p.outputs.others[id] = c.task.Number
			}
		}
	}
	return nil
}

// findOutputs fills in the job's templates for each task that can run.
func (p *planner) findOutputs(ctx context.Context, tasks []*store.PlannedTask) ([]claimant, error) {
	if p.outputs.template == nil {
		template, err := command.Parse(p.Job.JobSpec)
		if err != nil {
			return nil, err
		}
		p.outputs = outputClaims{template: template, others: map[store.Identity]int64{}}
	}
	runnable := slices.DeleteFunc(slices.Clone(tasks), func(t *store.PlannedTask) bool { return t.Problem != "" })
	whole, err := p.withFiles(ctx, runnable)
	if err != nil {
		return nil, err
	}
	var claimants []claimant
	for i, task := range whole {
		t := runnable[i]
		outputs, err := p.outputs.template.Outputs(task)
		if err != nil {
			return nil, err
		}
		for _, output := range outputs {
			if slices.ContainsFunc(task.Files, func(f model.File) bool { return replacesSource(output.Path, f) }) {
				return nil, model.FieldErrorf(output.Field,
					"task %d would overwrite its own source, %q: give `%s` another folder or ending", t.Number, output.Path, output.Field)
			}
		}
		claimants = append(claimants, claimant{t, task, outputs})
	}
	return claimants, nil
}

// withFiles returns those of some planned tasks that can run, as their command will see them.
func (p *planner) withFiles(ctx context.Context, planned []*store.PlannedTask) ([]model.Task, error) {
	var fileIDs []model.FileID
	for _, t := range planned {
		for _, in := range t.Inputs {
			fileIDs = append(fileIDs, in.File)
		}
	}
	files, err := p.store.FilesByID(ctx, fileIDs)
	if err != nil {
		return nil, err
	}
	tasks := make([]model.Task, 0, len(planned))
	for _, t := range planned {
		if t.Problem != "" {
			continue
		}
		task := model.Task{
			TaskID:   model.TaskID{Job: p.Job.ID, Number: t.Number},
			Position: t.Position, Epoch: t.Epoch, Key: t.Key, Columns: t.Columns,
		}
		for _, in := range t.Inputs {
			file, found := files[in.File]
			if !found {
				return nil, model.ErrNotFound // the dataset has been removed
			}
			file.Role = in.Role
			task.Files = append(task.Files, file)
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

// settleClash deals with a task that wants an output of the task with another number. It nearly always refuses.
func (p *planner) settleClash(ctx context.Context, unsaved []claimant, other int64, c claimant, output command.Output) error {
	var first model.Task
	if i := slices.IndexFunc(unsaved, func(c claimant) bool { return c.task.Number == other }); i >= 0 {
		first = unsaved[i].task
	} else {
		saved, err := p.store.Task(ctx, model.TaskID{Job: p.Job.ID, Number: other})
		if err != nil {
			return err
		}
		first = saved.Task
	}
	if first.Position <= p.plan.Start && wasRunOnWrongFile(first, c.task) {
		c.planned.Replaces = other
		return nil
	}
	remedy := fmt.Sprintf("put {#} or {path} in `%s`", output.Field)
	if first.Position <= p.plan.Start {
		remedy += ", or use `fresh` to overwrite what the first wrote in an earlier run"
	}
	return model.FieldErrorf(output.Field, "%s and %s would both write %q: %s",
		describe(first), describe(c.task), output.Path, remedy)
}

// wasRunOnWrongFile says whether an old task is that of the same row as a new one,
// from an earlier format that took the row's file for another with a like URL.
func wasRunOnWrongFile(old, task model.Task) bool {
	looksAlike := func(a, b model.File) bool { return firstIdentity(a.URLs[0]) == firstIdentity(b.URLs[0]) }
	isSame := func(a, b model.File) bool { return a.ID == b.ID }
	return len(task.Columns) > 1 && maps.Equal(old.Columns, task.Columns) &&
		slices.EqualFunc(old.Files, task.Files, looksAlike) && !slices.EqualFunc(old.Files, task.Files, isSame)
}

// replacesSource says whether a path is the local original of f, or a folder above that, by whatever route.
func replacesSource(path string, f model.File) bool {
	url, err := f.URLs[0].Parse()
	if err != nil || url.Scheme != "file" {
		return false
	}
	name := "/" + filepath.Base(path)
	for source := url.Path; len(source) > 1; source = filepath.Dir(source) {
		// Parents are compared, because an output that takes the place of a link to its source does no harm.
		if strings.HasSuffix(source, name) && sameFile(filepath.Dir(path), filepath.Dir(source)) {
			return true
		}
	}
	return false
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func describe(t model.Task) string {
	if len(t.Files) == 0 {
		return fmt.Sprintf("task %d", t.Number)
	}
	return fmt.Sprintf("task %d (%s)", t.Number, display(t.Files[0].URLs[0]))
}
