package main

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
	"github.com/sluice/sluice/web/api"
)

// cancelPatience is how long the process that holds a directory has to cancel its job.
const cancelPatience = 2 * time.Minute

// A directory stands in for a daemon where there is none, by reading a site's journal.
type directory struct {
	path  string
	store *store.Store
}

func openDirectory(ctx context.Context, path string) (*directory, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	journal := filepath.Join(path, model.JournalFile)
	if _, err := os.Stat(journal); err != nil {
		return nil, model.Invalidf("%w; name a site's directory with --dir, or a daemon with --server", err)
	}
	disk, err := cleanup.DiskAt(path)
	if err != nil {
		return nil, err
	}
	s, err := store.Open(ctx, journal, store.Options{Shared: disk.Network})
	return &directory{path, s}, err
}

func (d *directory) Close() { _ = d.store.Close() }

func (d *directory) Site(ctx context.Context) (site api.Site, err error) {
	holder, held := cleanup.Holder(d.path)
	site.Bottleneck = fmt.Sprintf("Nothing is running in %s.", d.path)
	if live, found := readSnapshot(d.path); held && found {
		site = api.Site{SiteStatus: live, Bottleneck: live.Bottleneck()}
	} else if site.Time = time.Now(); held {
		site.Bottleneck = fmt.Sprintf("%s is in use by %s.", d.path, holder)
	}
	records, err := d.store.Jobs(ctx)
	for _, r := range records {
		if slices.ContainsFunc(site.Jobs, func(j model.JobStatus) bool { return j.ID == r.ID }) {
			continue
		}
		if !r.State.Ended() && (!held || site.Budget > 0) {
			r.Reason = "stopped: the command that started it carries on from here"
		}
		site.Jobs = append(site.Jobs, model.JobStatus{
			ID: r.ID, Name: r.Name, Owner: r.Owner, Datasets: r.Datasets, State: r.State, Tasks: r.Tasks,
			Reason: r.Reason, Started: r.Started, Finished: r.Finished,
		})
	}
	return site, err
}

func (d *directory) Job(ctx context.Context, name string) (api.Job, error) {
	if _, err := d.store.Job(ctx, name); err != nil {
		return api.Job{}, err
	}
	site, err := d.Site(ctx)
	for _, status := range site.Jobs {
		if status.Name == name {
			return api.Job{JobStatus: status}, err
		}
	}
	return api.Job{}, err
}

func (d *directory) Tasks(ctx context.Context, name string, state model.TaskState) iter.Seq2[model.TaskRecord, error] {
	return func(yield func(model.TaskRecord, error) bool) {
		job, err := d.store.Job(ctx, name)
		for after := int64(0); err == nil; {
			var tasks []model.TaskRecord
			if tasks, err = d.store.Tasks(ctx, job.ID, state, after, 1000); err == nil && len(tasks) == 0 {
				return
			}
			for _, task := range tasks {
				if after = task.Number; !yield(task, nil) {
					return
				}
			}
		}
		yield(model.TaskRecord{}, err)
	}
}

func (d *directory) Task(ctx context.Context, name string, number int64) (model.TaskRecord, error) {
	job, err := d.store.Job(ctx, name)
	if err != nil {
		return model.TaskRecord{}, err
	}
	return d.store.Task(ctx, model.TaskID{Job: job.ID, Number: number})
}

func (d *directory) Log(ctx context.Context, name string, number int64) (api.Log, error) {
	task, err := d.Task(ctx, name, number)
	if err != nil {
		return api.Log{}, err
	}
	log, err := d.store.TaskLog(ctx, task.TaskID)
	return api.Log{Command: log.Command, Output: string(log.Output)}, err
}

func (d *directory) Act(ctx context.Context, name string, action api.Action) (api.Job, error) {
	if action != api.Cancel {
		return api.Job{}, model.Invalidf("no daemon serves %s, and only a daemon can %s a job; for a `sluice run`, stop it or run it again", d.path, action)
	}
	if err := d.cancel(ctx, name); err != nil {
		return api.Job{}, err
	}
	job, err := d.Job(ctx, name)
	job.State = model.JobCancelled // the snapshot may be a second old
	return job, err
}

// cancel asks the run that holds the directory, or does the work itself if none does.
func (d *directory) cancel(ctx context.Context, name string) error {
	request := filepath.Join(d.path, cancelFile)
	defer os.Remove(request)
	for deadline := time.Now().Add(cancelPatience); ; {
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
		live, found := readSnapshot(d.path)
		elsewhere := found && !slices.ContainsFunc(live.Jobs, func(j model.JobStatus) bool { return j.Name == name })
		if elsewhere || !errors.Is(err, cleanup.ErrLocked) || time.Now().After(deadline) {
			return err
		}
		if err := replaceFile(request, name+"\n", 0o600); err != nil {
			return err
		}
	}
}

// withdraw ends a job that no process is looking after. The caller holds the lock.
func (d *directory) withdraw(ctx context.Context, name string) error {
	job, err := d.store.Job(ctx, name)
	if err != nil {
		return err
	}
	id, err := d.store.SiteID(ctx)
	if err != nil {
		return err
	}
	if err := withdrawAll(ctx, executor.Site{ID: id, Dir: cleanup.JobFolder(d.path, job.ID)}); err != nil {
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
