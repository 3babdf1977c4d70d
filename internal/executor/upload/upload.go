// Package upload sends what each task writes under {out} to a destination.
package upload

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
)

// Outputs that are no part of any declared scratch may wait for the
// destination, with their slots free, up to this size in all or one for each slot.
// Each counts as at least a 256th of it, since it holds open files too.
const undeclaredBacklog = 16 << 20

// A Sender reaches the destination, as the job's owner.
type Sender interface {
	Reach(ctx context.Context, location model.URL) error
	Upload(ctx context.Context, up transfer.Upload) error
}

// A Ledger keeps claims across restarts. It commits what decide returns, unless that is an error.
type Ledger interface {
	ClaimUpload(ctx context.Context, job model.JobID, name string, decide func(model.UploadClaim) (model.UploadClaim, error)) error
}

// An Executor runs attempts with another, and lets each succeed only once its outputs have arrived.
type Executor struct {
	inner  executor.Executor
	job    model.Job
	siteID string
	sender Sender
	ledger Ledger

	backlog      *semaphore.Weighted
	stopReaching context.CancelFunc
	reaching     sync.WaitGroup
}

// Check refuses a job whose flags cannot mean what its author hopes.
func Check(spec model.JobSpec) error {
	writesOut := slices.ContainsFunc(append([]string{spec.Shell, spec.Stdout}, spec.Command...), func(text string) bool {
		return strings.Contains(text, "{out}")
	})
	switch {
	case spec.UploadTo == "" && spec.Overwrite:
		return model.Invalidf("--overwrite applies to uploads: give --upload-to as well")
	case spec.UploadTo == "":
		return nil
	case !writesOut:
		return model.Invalidf("nothing would be uploaded: have the command write under {out}, as in --stdout '{out}/{/.}.txt'")
	}
	u, err := model.URL(spec.UploadTo).Parse()
	if err == nil && (u.Scheme == "" || u.Opaque != "" || strings.ContainsAny(u.Path, "{}")) {
		err = fmt.Errorf("%s is not the URL of one directory: put placeholders in the names under {out}", model.URL(spec.UploadTo))
	}
	return model.Mark(model.ErrInvalid, err)
}

// New wraps inner for a job that has passed Check.
func New(inner executor.Executor, job model.Job, site executor.Site, sender Sender, ledger Ledger) *Executor {
	ctx, cancel := context.WithCancel(context.Background())
	x := &Executor{
		inner: inner, job: job, siteID: site.ID, sender: sender, ledger: ledger,
		backlog: semaphore.NewWeighted(undeclaredBacklog), stopReaching: cancel,
	}
	// A wrong address or password shows now, and not after the first long task.
	x.reaching.Go(func() {
		if err := sender.Reach(ctx, model.URL(job.UploadTo)); err != nil && ctx.Err() == nil {
			site.Fail(fmt.Errorf("upload to %s: %w", model.URL(job.UploadTo), err))
		}
	})
	return x
}

// Traits implements executor.Executor.
func (x *Executor) Traits() executor.Traits {
	traits := x.inner.Traits()
	traits.Lingers = true
	return traits
}

// Run implements executor.Executor.
func (x *Executor) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	outcome := x.inner.Run(ctx, a)
	if outcome.Result != executor.Succeeded {
		return outcome
	}
	switch err := x.deliver(ctx, a); {
	case err == nil:
	case ctx.Err() != nil:
		outcome.Result = executor.Returned
	default:
		outcome.Result, outcome.Cause = executor.Failed, err.Error()
	}
	return outcome
}

// vacate frees the slot as soon as outputs of that size can wait without
// filling the disk. The function that it returns says that they have gone.
func (x *Executor) vacate(ctx context.Context, a executor.Attempt, size model.Bytes) (gone func()) {
	if x.job.Scratch > 0 && size <= x.job.Scratch {
		a.Vacate()
		return func() {}
	}
	weight := min(max(int64(size), undeclaredBacklog/256), undeclaredBacklog/int64(cmp.Or(x.job.Slots, runtime.NumCPU())))
	ctx, cancel := context.WithCancel(ctx)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		if x.backlog.Acquire(ctx, weight) == nil {
			a.Vacate()
			<-ctx.Done()
			x.backlog.Release(weight)
		}
	})
	return func() { cancel(); waiting.Wait() }
}

// Close implements executor.Executor.
func (x *Executor) Close(ctx context.Context, complete bool) error {
	x.stopReaching()
	x.reaching.Wait()
	return x.inner.Close(ctx, complete)
}

// Unwrap returns the executor that runs the tasks.
func (x *Executor) Unwrap() executor.Executor { return x.inner }
