package catalog

import (
	"context"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// keepWanted leaves out the drafts none of whose files the job wants.
func (p *planner) keepWanted(ctx context.Context, drafts []*store.PlannedTask) ([]*store.PlannedTask, error) {
	if p.Wanted == nil {
		return drafts, nil
	}
	tasks, err := p.withFiles(ctx, drafts)
	if err != nil {
		return nil, err
	}
	var files []model.File
	for _, task := range tasks {
		files = append(files, task.Files...)
	}
	answers, err := p.Wanted(ctx, files)
	if err != nil {
		return nil, err
	}
	wanted := make(map[model.FileID]bool, len(files))
	for i, file := range files {
		wanted[file.ID] = answers[i]
	}
	return slices.DeleteFunc(drafts, func(t *store.PlannedTask) bool {
		return t.Problem == "" && !slices.ContainsFunc(t.Inputs, func(in store.Input) bool { return wanted[in.File] })
	}), nil
}
