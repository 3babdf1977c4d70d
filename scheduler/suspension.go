package scheduler

import (
	"context"

	"github.com/sluice/sluice/model"
)

const suspendedReason = "its owner's account is suspended"

// SetSuspended holds all of an account's jobs and stops their running tasks, or else lets them go on.
// The jobs keep their own states, and the tasks run again at no cost to their retries.
func (as *Accounts) SetSuspended(ctx context.Context, account string, suspended bool) error {
	release, err := as.site.names.reserve(ctx, reservedName{"suspension", account})
	if err != nil {
		return err
	}
	defer release()
	if err := as.site.store.SetSuspended(ctx, account, suspended); err != nil {
		return err
	}
	return as.site.loop.do(func() {
		as.suspended.Store(account, suspended)
		for _, r := range as.site.jobs.runs {
			if r.Owner != account || !r.phase.scheduled() {
				continue
			}
			as.site.policy.Pause(r.ID, r.isHeld())
			if suspended {
				r.attempts.returnAll()
			}
		}
	})
}

// IsSuspended says whether an account is suspended. It does not wait for the loop.
func (as *Accounts) IsSuspended(account string) bool {
	suspended, _ := as.suspended.Load(account)
	return suspended == true
}

// isHeld says whether the job may start no task, because it is paused or kept waiting.
func (r *jobRun) isHeld() bool { return r.State == model.JobPaused || r.isKeptWaiting() }

// isKeptWaiting says whether the job's owner is suspended, or its executor takes no attempts.
func (r *jobRun) isKeptWaiting() bool { return r.site.accounts.IsSuspended(r.Owner) || r.heldFor != "" }
