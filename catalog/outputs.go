package catalog

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// claimOutputs refuses tasks that would overwrite one another's standard output, or their sources.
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
		if slices.ContainsFunc(task.Files, func(f model.File) bool { return isSource(path, f) }) {
			return model.Invalidf("task %d would overwrite its own source, %q: give --stdout another folder or ending", t.Number, path)
		}
		t.Output = new(identifyName(filepath.Clean(path)))
		whole[t.Number], paths[t.Number], outputs = task, path, append(outputs, *t.Output)
	}
	writers, err := p.store.Writers(ctx, p.plan, p.seen.sift(outputs))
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
			remedy := "put {#} or {path} in --stdout"
			if first.Position <= p.plan.Start {
				remedy += ", or use --fresh to overwrite what the first wrote in an earlier run"
			}
			return model.Invalidf("%s and %s would both write %q: %s", describe(first), describe(whole[t.Number]), paths[t.Number], remedy)
		}
		writers[*t.Output] = t.Number
	}
	return nil
}

// isSource says whether a path is the local original of f, by whatever route.
func isSource(path string, f model.File) bool {
	at := split(f.URLs[0])
	if !at.local() || filepath.Base(path) != filepath.Base(unescape(at.path)) {
		return false
	}
	// Folders are compared, as an output that takes the place of a link to its source does no harm.
	output, outputErr := os.Stat(filepath.Dir(path))
	source, sourceErr := os.Stat(unescape(at.parent().path))
	return outputErr == nil && sourceErr == nil && os.SameFile(output, source)
}

func describe(t model.Task) string {
	if len(t.Files) == 0 {
		return fmt.Sprintf("task %d", t.Number)
	}
	return fmt.Sprintf("task %d (%s)", t.Number, display(t.Files[0].URLs[0]))
}
