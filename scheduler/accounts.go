package scheduler

import (
	"cmp"

	"github.com/sluice/sluice/model"
)

// An account is the engine's record of an owner of datasets or jobs. It belongs to the loop.
type account struct {
	limits model.AccountLimits
}

// account returns an owner's record. A new one has its limits applied.
func (e *Engine) account(name string) *account {
	if e.accounts[name] == nil {
		e.accounts[name] = &account{}
		e.applyLimits(name)
	}
	return e.accounts[name]
}

// applyLimits hands an account's current limits to the parts that enforce them.
func (e *Engine) applyLimits(name string) {
	var limits model.AccountLimits
	if e.capacity.Limits != nil && name != "" {
		limits = e.capacity.Limits(name)
	}
	e.accounts[name].limits = limits
	e.policy.SetLimits(name, limits)
	e.pool.SetAccountRate(name, model.Rate(limits.MaxRate), limits.Share)
}

// limit returns the job as its executor should see it. A lease that outlasts its job's timeout ends.
func (a *account) limit(job model.Job) model.Job {
	if longest := a.limits.MaxLease; job.Lease && longest > 0 {
		job.Timeout = min(cmp.Or(job.Timeout, longest), longest)
	}
	return job
}
