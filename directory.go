package sluice

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// cancelTimeout is how long the process that holds a directory has to cancel a job.
const cancelTimeout = 2 * time.Minute

// A Directory is a site seen from outside. Another process may have the site open meanwhile.
type Directory struct {
	path  string
	store *store.Store
}

// OpenDirectory opens a site's journal. The error matches fs.ErrNotExist if there is none.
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
	disk, err := cleanup.DiskAt(path)
	if err != nil {
		return nil, err
	}
	s, err := store.Open(ctx, journal, store.Options{Shared: disk.Network})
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
		status.Jobs = append(status.Jobs, model.JobStatus{
			ID: r.ID, Name: r.Name, Owner: r.Owner, Datasets: r.Datasets, State: r.State, Tasks: r.Tasks,
			Reason: r.Reason, Started: r.Started, Finished: r.Finished,
		})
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

// Cancel stops a job. It asks the process that holds the directory, or does the work itself if none does.
func (d *Directory) Cancel(ctx context.Context, name string) error {
	request := filepath.Join(d.path, cancelFile)
	defer os.Remove(request)
	for deadline := time.Now().Add(cancelTimeout); ; {
		job, err := d.store.Job(ctx, name)
		if err != nil {
			return err
		}
		if job.State == model.JobDone || job.State == model.JobFailed {
			return model.Mark(model.ErrConflict, fmt.Errorf("job %q has ended already: it is %s", name, job.State))
		}
		lock, err := cleanup.TakeLock(d.path) // which waits for a moment
		if err == nil {
			return errors.Join(d.withdraw(ctx, name), lock.Release(lock.WasClosed))
		}
		live, found := readStatusFile(d.path)
		elsewhere := found && !slices.ContainsFunc(live.Jobs, func(j model.JobStatus) bool { return j.Name == name })
		if elsewhere || !errors.Is(err, cleanup.ErrLocked) || time.Now().After(deadline) {
			return err
		}
		if err := writeControlFile(d.path, cancelFile, []byte(name+"\n")); err != nil {
			return err
		}
	}
}

// withdraw ends a job that no process is looking after. The caller holds the lock.
func (d *Directory) withdraw(ctx context.Context, name string) error {
	job, err := d.store.Job(ctx, name)
	if err != nil {
		return err
	}
	id, err := d.store.SiteID(ctx)
	if err != nil {
		return err
	}
	if err := withdrawBatchJobs(ctx, executor.Site{ID: id, Dir: cleanup.JobFolder(d.path, job.ID)}); err != nil {
		return err
	}
	attempts, err := d.store.Attempts(ctx)
	if err != nil {
		return err
	}
	var over store.Batch
	for _, attempt := range attempts {
		if attempt.Task.Job == job.ID {
			over.Over = append(over.Over, attempt.Token)
		}
	}
	return errors.Join(d.store.SetJobState(ctx, job.ID, model.JobCancelled, "", time.Now()), d.store.Commit(ctx, &over))
}
