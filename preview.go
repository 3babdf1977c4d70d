package sluice

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

// Preview is DryRun for a server: it says what a job would do if it were submitted to this site, and changes nothing.
//
// Datasets has those that the job names. One that the site has is taken as it was last listed.
// One that has no ID is listed, with its owner's credentials.
func (s *Site) Preview(ctx context.Context, job model.Job, datasets []model.Dataset) (*Plan, error) {
	options := s.options
	options.Log = nil
	options.Server.Observe = nil
	options.Budget = s.engine.Budget()
	if limits := options.Server.Limits; limits != nil && job.Owner != "" {
		if quota := limits(job.Owner).Quota; quota > 0 {
			options.Budget = min(options.Budget, quota)
		}
	}
	dry := newSite(options)
	return dry.rehearse(ctx, rehearsal{
		makeJournal: func(dir string) error {
			return s.engine.Records().Extract(ctx, filepath.Join(dir, model.JournalFile), datasets)
		},
		makeExecutor: func(ctx context.Context, job model.Job, at executor.Site) (executor.Executor, error) {
			if _, err := os.Stat(job.WorkDir); err != nil && (job.Template != "" || job.OwnCommand) {
				return idleExecutor{}, nil // Its folder is made only when it is submitted.
			}
			return idleExecutor{}, dry.checkExecutor(ctx, job, at, Request{Job: job.JobSpec})
		},
		plan: func(block model.Bytes) (*Plan, error) { return dry.planSubmission(ctx, job, datasets, block) },
	})
}

// planSubmission has a job planned, and then sums up its tasks.
func (s *Site) planSubmission(ctx context.Context, job model.Job, datasets []model.Dataset, block model.Bytes) (*Plan, error) {
	job.Paused = true
	datasets = slices.Clone(datasets)
	follows := false
	for i := range datasets {
		// Limits do not change a plan, and may be above the quota that stands in for the budget here.
		datasets[i].Limits = model.Limits{}
		followed, err := stopFollowing(&datasets[i].DatasetSpec, job.Grouping)
		if err != nil {
			return nil, err
		}
		follows = follows || followed
	}
	if _, err := s.engine.Jobs().Submit(ctx, job, scheduler.SubmitOptions{Datasets: datasets}); err != nil {
		return nil, err
	}
	run := &Run{Name: job.Name, site: s}
	plan, err := run.awaitPlan(ctx, follows, block)
	if _, namesField := errors.AsType[*model.FieldError](err); err == nil || namesField {
		return plan, err
	}
	return nil, s.blameListing(err, datasets)
}

// blameListing names the field at fault, if err comes of a dataset that could not be listed.
func (s *Site) blameListing(err error, datasets []model.Dataset) error {
	for _, d := range datasets {
		status, _ := s.engine.Datasets().Status(d.Name) // Without it, err goes as it is.
		switch {
		case status.Error == "" && !errors.Is(err, catalog.ErrNoFiles):
		case d.ID != 0:
			return &model.FieldError{Field: "datasets", Err: err}
		case len(d.Sources) == 0:
			return &model.FieldError{Field: "lists", Err: err}
		default:
			return &model.FieldError{Field: "sources", Err: err}
		}
	}
	return err
}
