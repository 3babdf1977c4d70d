// Package outputcap holds each account to a cap on the disk that its jobs' outputs take.
//
// Without root, no kernel limit bounds a folder's size. So a meter measures the account's folder while its
// tasks run. Once that is over the cap, the tasks are stopped, and the jobs wait until the account has made room.
package outputcap

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

// Meters has one meter for each account with an open job. It is safe for concurrent use.
type Meters struct {
	maxOutput func(account string) model.Bytes

	mu       sync.Mutex
	byFolder map[string]*sharedMeter
}

type sharedMeter struct {
	*meter
	users int
}

// NewMeters takes a function that returns an account's cap at the moment, or zero for the default.
// The default is half of the space that the account has and that is still free.
func NewMeters(maxOutput func(account string) model.Bytes) *Meters {
	return &Meters{maxOutput: maxOutput, byFolder: map[string]*sharedMeter{}}
}

func (ms *Meters) acquire(account, folder string) *meter {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	shared := ms.byFolder[folder]
	if shared == nil {
		shared = &sharedMeter{meter: startMeter(folder, func() model.Bytes { return ms.maxOutput(account) })}
		ms.byFolder[folder] = shared
	}
	shared.users++
	return shared.meter
}

func (ms *Meters) release(m *meter) {
	ms.mu.Lock()
	shared := ms.byFolder[m.gauge.folder]
	shared.users--
	isLast := shared.users == 0
	if isLast {
		delete(ms.byFolder, m.gauge.folder)
	}
	ms.mu.Unlock()
	if isLast {
		m.stop()
	}
}

// An Executor runs a job's attempts with another, for as long as its account is within its cap.
type Executor struct {
	inner  executor.Executor
	meters *Meters
	meter  *meter
	hold   func(reason string)
}

// Wrap returns the executor for an account's job, whose working directory is in the account's folder.
func (ms *Meters) Wrap(inner executor.Executor, job model.Job, site executor.Site) *Executor {
	x := &Executor{inner: inner, meters: ms, meter: ms.acquire(job.Owner, filepath.Dir(job.WorkDir)), hold: site.Hold}
	x.meter.addJob(x)
	return x
}

// Unwrap returns the executor that runs the attempts.
func (x *Executor) Unwrap() executor.Executor { return x.inner }

// Traits implements executor.Executor.
func (x *Executor) Traits() executor.Traits { return x.inner.Traits() }

// Run implements executor.Executor.
func (x *Executor) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := &run{stop: func() { cancel(executor.ErrNoSpace) }}
	x.meter.begin(r)
	outcome := x.inner.Run(running, a)
	overrun := x.meter.end(r)
	if overrun == nil || outcome.Result != executor.Returned || ctx.Err() != nil {
		return outcome
	}
	select {
	case <-overrun.judged:
	case <-ctx.Done():
		return outcome
	}
	if overrun.failure != "" {
		outcome.Result = executor.Failed
		outcome.Cause = overrun.failure
	}
	return outcome
}

// Close implements executor.Executor.
func (x *Executor) Close(ctx context.Context, complete bool) error {
	err := x.inner.Close(ctx, complete)
	x.meter.removeJob(x)
	x.meters.release(x.meter)
	return err
}
