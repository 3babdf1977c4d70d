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
func DryRun(ctx context.Context, options Options, r Request) (*Plan, error) {
	s := newSite(options)
	return s.rehearse(ctx, rehearsal{
		makeJournal: func(dir string) error { return copyJournal(ctx, s.options.Dir, dir) },
		makeExecutor: func(ctx context.Context, job model.Job, at executor.Site) (executor.Executor, error) {
			if err := s.checkExecutor(ctx, job, at, r); err != nil {
				return nil, err
			}
			return s.reviewOnly(ctx, job, at)
		},
		plan: func(block model.Bytes) (*Plan, error) { return s.plan(ctx, r, block) },
	})
}

// A rehearsal is the part of a dry run that depends on who asks for it.
type rehearsal struct {
	// makeJournal puts what the engine should know in its directory.
	makeJournal  func(dir string) error
	makeExecutor executorMaker
	// plan submits the job and sums it up. Block is that of the disk that it would run on.
	plan func(block model.Bytes) (*Plan, error)
}

// rehearse gives a new site an engine in a temporary directory, for as long as it takes to plan a job.
func (s *Site) rehearse(ctx context.Context, r rehearsal) (plan *Plan, err error) {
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
	if err := r.makeJournal(config.Dir); err != nil {
		return nil, err
	}
	// The copy has the site's ID, so nothing may act on the processes and batch jobs that bear it.
	config.Survivors = nil
	config.Withdraw = nil
	config.DryRun = true
	config.Executor = func(ctx context.Context, job model.Job, at executor.Site) (executor.Executor, error) {
		at.ID = rand.Text()
		return r.makeExecutor(ctx, job, at)
	}
	if s.engine, err = scheduler.Open(ctx, config); err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, s.Close()) }()
	return r.plan(disk.Block)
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
		if err := s.engine.Jobs().Client(job).Reach(ctx, model.URL(job.UploadTo)); err != nil {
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
	followed, err := stopFollowing(&r.Dataset, r.Job.Grouping)
	if err != nil {
		return nil, err
	}
	run, err := s.Start(ctx, r)
	if err != nil {
		return nil, err
	}
	return run.awaitPlan(ctx, followed, block)
}

// stopFollowing has a dataset that was to be followed taken as it stands now, and says whether it was one.
func stopFollowing(d *Dataset, grouping model.Grouping) (followed bool, err error) {
	if !d.Follow {
		return false, nil
	}
	err = catalog.Check(d.Listing, grouping)
	d.Follow = false
	d.Settle = 0
	return true, err
}

// awaitPlan sums up a paused job once it is planned. Sources that were to be followed may have no files yet.
func (r *Run) awaitPlan(ctx context.Context, followed bool, block model.Bytes) (*Plan, error) {
	err := r.site.engine.Jobs().WaitPlanned(ctx, r.Name)
	if followed && errors.Is(err, catalog.ErrNoFiles) {
		return &Plan{Budget: r.site.engine.Budget()}, nil
	}
	if err != nil {
		return nil, model.Mark(model.ErrInvalid, err)
	}
	return r.summarizePlan(ctx, block)
}
