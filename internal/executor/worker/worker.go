// Package worker runs leased tasks as local processes.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// A Worker takes one task of a job at a time.
type Worker struct {
	Client *client.Client
	Job    string
	// Run does a task. The attempt's token is the lease's ID.
	Run func(context.Context, executor.Attempt) executor.Outcome
	// Scratch says that tasks need a directory of their own.
	Scratch bool
	// Idle is how long to go without a task before leaving. Zero means for ever.
	Idle time.Duration
	// Deadline, unless it is zero, is when the worker will be stopped. It
	// takes no task that is unlikely to end by then.
	Deadline time.Time
}

// ErrNoAccess ends a worker that cannot read the files which the site has staged for it.
var ErrNoAccess = errors.New("this worker cannot reach its tasks' files")

// maxPoll is the longest that one request waits for a task.
const maxPoll = 30 * time.Second

var apiResults = map[executor.Result]api.Result{
	executor.Succeeded: api.Succeeded,
	executor.Failed:    api.Failed,
	executor.Returned:  api.Returned,
}

// Work returns the state in which the job ended, or the empty state if the worker left before that.
func (w Worker) Work(ctx context.Context) (model.JobState, error) {
	var longestTask time.Duration
	var blind error
	idleSince := time.Now()
	handle := func(ctx context.Context, lease api.Lease) api.Report {
		began := time.Now()
		outcome := w.Run(ctx, attemptOf(lease))
		idleSince = time.Now()
		longestTask = max(longestTask, idleSince.Sub(began))
		if outcome.Result == executor.Failed {
			if blind = w.checkAccess(ctx, lease); blind != nil {
				return api.Report{Result: api.Returned}
			}
		}
		return api.Report{
			Result:    apiResults[outcome.Result],
			Cause:     outcome.Cause,
			Command:   outcome.Command,
			Log:       string(outcome.Log),
			Execution: outcome.Execution,
			FullDisk:  (*api.FullDisk)(outcome.FullDisk),
		}
	}
	for {
		wait := maxPoll
		if w.Idle > 0 {
			wait = min(wait, w.Idle-time.Since(idleSince))
		}
		if !w.Deadline.IsZero() {
			// Leave time for a task that takes half as long again as the longest so far.
			wait = min(wait, time.Until(w.Deadline)-longestTask*3/2)
		}
		if wait <= 0 {
			return "", nil
		}
		request := api.LeaseRequest{Wait: new(model.Duration(wait)), Scratch: w.Scratch}
		reply, err := w.Client.WorkOnce(ctx, w.Job, request, handle)
		if err = cmp.Or(blind, err); err != nil {
			return "", err
		}
		if reply.Answer == api.Finished {
			return reply.State, nil
		}
	}
}

// checkAccess returns ErrNoAccess if this process cannot reach the folder of a task's input. Such a
// worker would fail every task of the job, though others could run them.
func (w Worker) checkAccess(ctx context.Context, lease api.Lease) error {
	if len(lease.Paths) == 0 {
		return nil
	}
	// The task may have deleted its own input, so only the folder counts.
	folder := filepath.Dir(lease.Paths[0])
	err := unix.Access(folder, unix.X_OK)
	// The files of a lease that has run out may be gone.
	if err == nil || w.Client.Renew(ctx, w.Job, lease.ID) != nil {
		return nil
	}
	return fmt.Errorf("%w (%s: %w): give it access to the site's directory, or have it fetch for itself with --node-dir",
		ErrNoAccess, folder, err)
}

func attemptOf(lease api.Lease) executor.Attempt {
	return executor.Attempt{
		Token: lease.ID, Task: lease.Task, Slot: lease.Slot, Inputs: lease.Paths, With: lease.With,
		Scratch: func() (string, error) {
			if lease.Scratch == "" {
				return "", errors.New("the lease came without a scratch directory")
			}
			return lease.Scratch, nil
		},
	}
}
