package sluice

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/pipeline"
	"github.com/sluice/sluice/internal/results"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/store"
)

// DryRun lists a request's sources and says what running it on the site would do.
//
// It submits the job, paused, to an engine that has a copy of the site's journal. So it refuses what
// a run would, and it knows what is done already. The site may be in use meanwhile, and is not changed.
func DryRun(ctx context.Context, options Options, r Request) (plan *Plan, err error) {
	s := newSite(options)
	disk, err := nearestDisk(s.options.Dir)
	if err != nil {
		return nil, model.FieldErrorf("dir", "%w: choose another `dir`", err)
	}
	config := s.engineConfig()
	if config.Budget == 0 {
		if config.Budget, err = disk.DefaultBudget(s.options.Dir); err != nil {
			return nil, err
		}
	}
	if config.Dir, err = os.MkdirTemp("", "sluice-dry-run-"); err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, os.RemoveAll(config.Dir)) }()
	if err := copyJournal(ctx, s.options.Dir, config.Dir); err != nil {
		return nil, err
	}
	// The copy has the site's ID, so nothing may act on the processes and batch jobs that bear it.
	config.Survivors = nil
	config.Withdraw = nil
	config.DryRun = true
	config.Executor = func(ctx context.Context, job model.Job, at executor.Site) (executor.Executor, error) {
		at.ID = rand.Text()
		if err := s.checkExecutor(ctx, job, at, r); err != nil {
			return nil, err
		}
		return s.reviewOnly(ctx, job, at)
	}
	if s.engine, err = scheduler.Open(ctx, config); err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, s.Close()) }()
	return s.plan(ctx, r, disk.Block)
}

// nearestDisk is the disk that dir is on, or would be created on.
func nearestDisk(dir string) (cleanup.Disk, error) {
	// The final dot makes anything but a folder fail.
	disk, err := cleanup.DiskAt(dir + "/.")
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		return nearestDisk(parent)
	}
	return disk, err
}

func copyJournal(ctx context.Context, from, to string) error {
	journal := filepath.Join(from, model.JournalFile)
	if _, err := os.Stat(journal); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// The lock file says whether the site was closed in good order, which decides what is trusted after a reboot.
	if lock, err := os.ReadFile(filepath.Join(from, model.LockFile)); err == nil {
		if err := os.WriteFile(filepath.Join(to, model.LockFile), lock, 0o600); err != nil {
			return err
		}
	}
	return store.Snapshot(ctx, journal, filepath.Join(to, model.JournalFile))
}

// checkExecutor fails if the job's executor could not be made. It starts no task, node or pilot.
func (s *Site) checkExecutor(ctx context.Context, job model.Job, at executor.Site, r Request) error {
	if job.UploadTo != "" {
		if err := s.engine.Client(job).Reach(ctx, model.URL(job.UploadTo)); err != nil {
			return model.FieldErrorf("upload_to", "upload to %s: %w", model.URL(job.UploadTo), err)
		}
	}
	if job.Pipeline != nil {
		// The stored settings lack their secrets.
		job.Pipeline = &model.Pipeline{App: job.Pipeline.App, Settings: r.Job.Pipeline.Settings}
		application, err := applicationOf(ctx, job.JobSpec, r.Pipeline.Application, at.Read)
		if err != nil {
			return err
		}
		return pipeline.Check(application, job.JobSpec)
	}
	job.Pilots = 0
	x, err := s.newTaskExecutor(ctx, job, at)
	if err != nil {
		return err
	}
	return x.Close(ctx, false)
}

// reviewOnly looks over a job's done tasks as a run would, but neither prints their output nor opens a job log.
func (s *Site) reviewOnly(ctx context.Context, job model.Job, at executor.Site) (executor.Executor, error) {
	if !job.RunsCommand() {
		return idleExecutor{}, nil
	}
	findings, err := results.Review(ctx, job, s.resultsOptions(job, at))
	if err != nil {
		return nil, err
	}
	return idleExecutor{notices: findings.Notices}, nil
}

// An idleExecutor runs nothing.
type idleExecutor struct{ notices []string }

func (x idleExecutor) Notices() []string { return x.notices }

func (idleExecutor) Traits() executor.Traits { return executor.Traits{} }

// Run is called only for attempts that the real site has left running.
func (idleExecutor) Run(ctx context.Context, _ executor.Attempt) executor.Outcome {
	<-ctx.Done()
	return executor.Outcome{Result: executor.Returned}
}

func (idleExecutor) Close(context.Context, bool) error { return nil }

// plan has the request listed and planned, and then sums up its tasks.
func (s *Site) plan(ctx context.Context, r Request, block model.Bytes) (*Plan, error) {
	r.Job.Paused = true
	follow := r.Dataset.Follow
	if follow {
		if err := catalog.Check(r.Dataset.Listing, r.Job.Grouping); err != nil {
			return nil, err
		}
		// A source that is to be followed is taken as it stands now.
		r.Dataset.Follow = false
		r.Dataset.Settle = 0
	}
	run, err := s.Start(ctx, r)
	if err != nil {
		return nil, err
	}
	err = s.engine.WaitPlanned(ctx, run.Name)
	if follow && errors.Is(err, catalog.ErrNoFiles) {
		return &Plan{Budget: s.engine.Budget()}, nil
	}
	if err != nil {
		return nil, model.Mark(model.ErrInvalid, err)
	}
	return run.summarizePlan(ctx, block)
}
