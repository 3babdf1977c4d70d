package scheduler

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
)

// Jobs has the jobs that this process knows, and takes the requests about them. It is safe for concurrent use.
type Jobs struct {
	site   *services
	owners *ownerIndex

	// The rest belongs to the loop.
	byName      map[string]*job
	runs        map[model.JobID]*jobRun
	lastToken   int64 // counts the attempts that this process has started
	withdrawing bool  // no attempt may wait in a batch system's queue
}

func newJobs(site *services) *Jobs {
	return &Jobs{site: site, owners: newOwnerIndex(), byName: map[string]*job{}, runs: map[model.JobID]*jobRun{}}
}

// add makes a job known by its name, in place of any other.
func (js *Jobs) add(j *job) {
	js.byName[j.Name] = j
	js.owners.add(j.Name)
}

func (js *Jobs) drop(name string) {
	delete(js.byName, name)
	js.owners.remove(name)
}

// Owners returns the accounts that have a job with a short name. The engine knows each by its model.FullName.
func (js *Jobs) Owners(short string) []string { return js.owners.owners(short) }

// with runs request on the loop.
func (js *Jobs) with(name string, request func(*job) error) error {
	return js.site.loop.call(func() error {
		if j := js.byName[name]; j != nil {
			return request(j)
		}
		return model.Mark(model.ErrNotFound, fmt.Errorf("there is no job %q", name))
	})
}

// readJob returns what look makes of a job, on the loop.
func readJob[T any](js *Jobs, name string, look func(*job) T) (result T, err error) {
	err = js.with(name, func(j *job) error {
		result = look(j)
		return nil
	})
	return result, err
}

// Get returns a job as it was submitted, passwords included.
func (js *Jobs) Get(name string) (model.Job, error) {
	return readJob(js, name, func(j *job) model.Job { return j.Job })
}

// DoneAlready is how many of a job's tasks had succeeded in earlier runs when it was last submitted with Relist.
func (js *Jobs) DoneAlready(name string) (int64, error) {
	return readJob(js, name, func(j *job) int64 { return j.doneAlready })
}

// Wait returns when a job has ended, with the error that stopped it if one did.
// That some of its tasks have failed is no error.
func (js *Jobs) Wait(ctx context.Context, name string) error {
	return js.waitFor(ctx, name, func(*jobRun) <-chan struct{} { return nil })
}

// WaitPlanned returns when all of a job's tasks are in the journal, or with the error that ended it before that.
func (js *Jobs) WaitPlanned(ctx context.Context, name string) error {
	return js.waitFor(ctx, name, func(r *jobRun) <-chan struct{} { return r.loader.planned })
}

// waitFor waits for a job to reach a milestone, or else to end.
func (js *Jobs) waitFor(ctx context.Context, name string, milestone func(*jobRun) <-chan struct{}) error {
	var j *job
	var r *jobRun
	if err := js.with(name, func(found *job) error {
		j, r = found, found.run
		return nil
	}); err != nil {
		return err
	}
	if r != nil {
		select {
		case <-milestone(r):
			return nil
		case <-r.done:
		case <-js.site.broken:
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return js.site.loop.call(func() error {
		if j.run == nil && !j.State.Ended() {
			return ErrClosed
		}
		return j.fault
	})
}

// Client makes requests over the site's connections, with a job's account and passwords.
func (js *Jobs) Client(job model.Job) *transfer.Client { return js.site.clients.ofJob(job) }

// SharedFiles returns the files that every task of a running job needs. They are known once WaitPlanned has returned.
func (js *Jobs) SharedFiles(name string) ([]model.File, error) {
	return readJob(js, name, func(j *job) []model.File {
		if j.run == nil || !j.run.phase.scheduled() {
			return nil
		}
		return j.run.shared.listing.files
	})
}

// ExecutorAs finds a T in the last executor that a job has had in this process, which may be closed.
// Like errors.As, it looks inside an executor that has a method Unwrap() executor.Executor.
func ExecutorAs[T any](js *Jobs, name string) (found T, ok bool) {
	x, _ := readJob(js, name, func(j *job) executor.Executor { return j.executor }) // nil if there is no such job
	return unwrapAs[T](x)
}

func unwrapAs[T any](x executor.Executor) (found T, ok bool) {
	for x != nil {
		found, ok = x.(T)
		if ok {
			break
		}
		wrapper, wraps := x.(interface{ Unwrap() executor.Executor })
		if !wraps {
			break
		}
		x = wrapper.Unwrap()
	}
	return found, ok
}
