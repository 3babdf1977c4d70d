// Package upload sends what each task writes under {out} to a destination.
package upload

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
)

const (
	// maxBacklog bounds the outputs that wait for the destination, with their slots free, when they
	// are not covered by the job's Scratch. Whatever their size, one for each slot may wait.
	maxBacklog = 16 << 20
	// minBacklogWeight is the least that a task's outputs count for, since they hold open files too.
	minBacklogWeight = maxBacklog / 256
)

// A Sender reaches the destination, as the job's owner.
type Sender interface {
	Reach(ctx context.Context, location model.URL) error
	Upload(ctx context.Context, up transfer.Upload) error
}

// A ClaimStore keeps claims across restarts. It commits what decide returns, unless that is an error.
type ClaimStore interface {
	ClaimUpload(ctx context.Context, job model.JobID, name string,
		decide func(model.UploadClaim) (model.UploadClaim, error)) error
}

// An Executor runs attempts with another, and lets each succeed only once its outputs have arrived.
type Executor struct {
	inner  executor.Executor
	job    model.Job
	siteID string
	sender Sender
	claims ClaimStore

	backlog     *semaphore.Weighted
	cancelProbe context.CancelFunc
	probing     sync.WaitGroup
}

// Check refuses a job whose settings for uploads cannot mean what its author hopes.
func Check(spec model.JobSpec) error {
	switch {
	case spec.UploadTo == "" && spec.Overwrite:
		return model.FieldErrorf("overwrite", "`overwrite` applies to uploads: give `upload_to` as well")
	case spec.UploadTo == "":
		return nil
	case !command.WritesOut(spec):
		return model.FieldErrorf("upload_to",
			"nothing would be uploaded: have the command write under {out}, as in `stdout: {out}/{/.}.txt`")
	}
	destination := model.URL(spec.UploadTo)
	u, err := destination.Parse()
	if err != nil {
		return &model.FieldError{Field: "upload_to", Err: err}
	}
	if u.Scheme == "" || u.Opaque != "" || strings.ContainsAny(u.Path, "{}") {
		return model.FieldErrorf("upload_to",
			"%s is not the URL of one directory: put placeholders in the names under {out}", destination)
	}
	return nil
}

// New wraps inner for a job that has passed Check.
func New(inner executor.Executor, job model.Job, site executor.Site, sender Sender, claims ClaimStore) *Executor {
	ctx, cancel := context.WithCancel(context.Background())
	x := &Executor{
		inner:       inner,
		job:         job,
		siteID:      site.ID,
		sender:      sender,
		claims:      claims,
		backlog:     semaphore.NewWeighted(maxBacklog),
		cancelProbe: cancel,
	}
	// A wrong address or password shows now, and not after the first long task.
	x.probing.Go(func() {
		destination := model.URL(job.UploadTo)
		if err := sender.Reach(ctx, destination); err != nil && ctx.Err() == nil {
			site.Fail(fmt.Errorf("upload to %s: %w", destination, err))
		}
	})
	return x
}

// Unwrap returns the executor that runs the attempts.
func (x *Executor) Unwrap() executor.Executor { return x.inner }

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
	sent, err := x.sendAll(ctx, a)
	switch {
	case err == nil && outcome.Execution != nil:
		outcome.Execution.Outputs = append(outcome.Execution.Outputs, sent...)
	case err == nil:
		// Only the execution of a command is recorded.
	case ctx.Err() != nil:
		outcome.Result = executor.Returned
	default:
		outcome.Result = executor.Failed
		outcome.Cause = err.Error()
	}
	return outcome
}

// vacateWhenRoom frees the attempt's slot as soon as outputs of that size can wait
// without filling the disk. The function that it returns says that they have gone.
func (x *Executor) vacateWhenRoom(ctx context.Context, a executor.Attempt, size model.Bytes) (sent func()) {
	if x.job.Scratch > 0 && size <= x.job.Scratch {
		a.Vacate()
		return func() {}
	}
	slots := int64(cmp.Or(x.job.Slots, runtime.NumCPU()))
	weight := min(max(int64(size), minBacklogWeight), maxBacklog/slots)
	ctx, cancel := context.WithCancel(ctx)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		if x.backlog.Acquire(ctx, weight) == nil {
			a.Vacate()
			<-ctx.Done()
			x.backlog.Release(weight)
		}
	})
	return func() {
		cancel()
		waiting.Wait()
	}
}

// Close implements executor.Executor.
func (x *Executor) Close(ctx context.Context, complete bool) error {
	x.cancelProbe()
	x.probing.Wait()
	return x.inner.Close(ctx, complete)
}
