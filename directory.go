package sluice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/store"
)

// cancelTimeout is how long the process that holds a directory has to cancel a job.
const cancelTimeout = 2 * time.Minute

// A Directory is a site seen from outside. Another process may have the site open meanwhile.
type Directory struct {
	path  string
	store *store.Store
}

// OpenDirectory opens a site's journal, only to read it. The error matches fs.ErrNotExist if there is none.
// The caller must Close the directory.
func OpenDirectory(ctx context.Context, path string) (*Directory, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	journal := filepath.Join(path, model.JournalFile)
	if _, err := os.Stat(journal); err != nil {
		return nil, err
	}
	s, err := store.OpenReadOnly(ctx, journal)
	if err != nil {
		return nil, err
	}
	return &Directory{path: path, store: s}, nil
}

// Path is the directory's absolute path.
func (d *Directory) Path() string { return d.path }

// Close closes the journal.
func (d *Directory) Close() error { return d.store.Close() }

// Status returns every job in the journal, and one sentence on what the site is doing.
// The status of a site that is running a request is at most a second old.
func (d *Directory) Status(ctx context.Context) (status model.SiteStatus, summary string, err error) {
	holder, held := cleanup.Holder(d.path)
	live, reported := readStatusFile(d.path)
	status.Time = time.Now()
	switch {
	case held && reported:
		status = live
		summary = live.Bottleneck()
	case held:
		summary = fmt.Sprintf("%s is in use by %s.", d.path, holder)
	default:
		summary = fmt.Sprintf("Nothing is running in %s.", d.path)
	}
	records, err := d.store.Jobs(ctx)
	for _, r := range records {
		if slices.ContainsFunc(status.Jobs, func(j model.JobStatus) bool { return j.ID == r.ID }) {
			continue
		}
		// A holder that has not reported yet may be running this job.
		if !r.State.Ended() && (!held || reported) {
			r.Reason = "stopped: the command that started it carries on from here"
		}
		status.Jobs = append(status.Jobs, r.Status())
	}
	return status, summary, err
}

// Job returns a job as it was last started, without its secrets.
func (d *Directory) Job(ctx context.Context, name string) (Job, error) {
	record, err := d.store.Job(ctx, name)
	return record.Redacted(), err
}

// Tasks ranges over a job's tasks that are in the given state, or over all of them for the empty state.
func (d *Directory) Tasks(ctx context.Context, job string, state model.TaskState) iter.Seq2[model.TaskRecord, error] {
	return storedTasks(ctx, d.store, job, state)
}

// Task returns one task of a job.
func (d *Directory) Task(ctx context.Context, job string, number int64) (model.TaskRecord, error) {
	record, err := d.store.Job(ctx, job)
	if err != nil {
		return model.TaskRecord{}, err
	}
	return d.store.Task(ctx, model.TaskID{Job: record.ID, Number: number})
}

// Log returns the command that a task last ran, and the end of its output.
func (d *Directory) Log(ctx context.Context, job string, number int64) (command string, output []byte, err error) {
	task, err := d.Task(ctx, job, number)
	if err != nil {
		return "", nil, err
	}
	log, err := d.store.TaskLog(ctx, task.TaskID)
	return log.Command, log.Output, err
}

// Cancel stops a job. It asks the process that holds the directory, or opens the site itself if none does.
func (d *Directory) Cancel(ctx context.Context, name string) error {
	defer os.Remove(filepath.Join(d.path, cancelFile))
	deadline := time.Now().Add(cancelTimeout)
	for asked := false; ; asked = true {
		job, err := d.store.Job(ctx, name)
		if err != nil {
			return err
		}
		if job.State == model.JobCancelled && asked {
			return nil
		}
		if job.State == model.JobDone || job.State == model.JobFailed {
			return model.Mark(model.ErrConflict, fmt.Errorf("job %q has ended already: it is %s", name, job.State))
		}
		// Opening waits a moment for the lock, which paces this loop.
		err = d.withEngine(ctx, func(engine *scheduler.Engine) error { return engine.Jobs().Cancel(ctx, name) })
		if !errors.Is(err, ErrLocked) || d.holderRunsOthers(name) || time.Now().After(deadline) {
			return err
		}
		if err := writeControlFile(d.path, cancelFile, []byte(name+"\n")); err != nil {
			return err
		}
	}
}

// holderRunsOthers says whether the process that holds the directory is known not to be running the job.
func (d *Directory) holderRunsOthers(name string) bool {
	live, reported := readStatusFile(d.path)
	return reported && !slices.ContainsFunc(live.Jobs, func(j model.JobStatus) bool { return j.Name == name })
}

// Remove forgets a job with its done marks, logs and staged files. It fails with ErrLocked while a process holds the site.
func (d *Directory) Remove(ctx context.Context, name string) error {
	job, err := d.store.Job(ctx, name)
	if err != nil {
		return err
	}
	return d.withEngine(ctx, func(engine *scheduler.Engine) error {
		if !job.State.Ended() {
			if err := engine.Jobs().Cancel(ctx, name); err != nil {
				return err
			}
		}
		if err := engine.Jobs().Remove(ctx, name); err != nil {
			return err
		}
		return removeOwnDataset(ctx, engine, job.JobSpec)
	})
}

// removeOwnDataset removes the dataset that a removed job brought with it, unless another job names it.
func removeOwnDataset(ctx context.Context, engine *scheduler.Engine, removed Job) error {
	jobs, err := engine.Records().Jobs(ctx)
	usesIt := func(j store.JobRecord) bool { return slices.Contains(j.Datasets, removed.Name) }
	if err != nil || !slices.Contains(removed.Datasets, removed.Name) || slices.ContainsFunc(jobs, usesIt) {
		return err
	}
	if err := engine.Datasets().Remove(ctx, removed.Name); !errors.Is(err, model.ErrNotFound) {
		return err
	}
	return nil
}

// withEngine opens the site for one request that starts no work.
func (d *Directory) withEngine(ctx context.Context, request func(*scheduler.Engine) error) error {
	// Nothing will be fetched, so any budget will do, even on a disk that has no default.
	site, err := Open(ctx, Options{Dir: d.path, Budget: 1})
	if err != nil {
		return err
	}
	return cmp.Or(request(site.engine), site.Close())
}
