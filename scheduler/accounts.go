package scheduler

import (
	"cmp"
	"context"
	"io"
	"slices"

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
	e.store.CapListings(name, limits)
}

// limit returns the job as its executor should see it. A lease that outlasts its job's timeout ends.
func (a *account) limit(job model.Job) model.Job {
	if longest := a.limits.MaxLease; job.Lease && longest > 0 {
		job.Timeout = min(cmp.Or(job.Timeout, longest), longest)
	}
	return job
}

// withAccount returns the names to reserve for a request that counts against its
// owner's limits. An author's requests take turns, so that no two pass a limit together.
func withAccount(owner string, names ...reservedName) []reservedName {
	if owner == "" {
		return names
	}
	return append(names, reservedName{"account", owner})
}

// checkRoomForJob refuses one more unfinished job to an account that has all that it may.
func (e *Engine) checkRoomForJob(owner string) error {
	limit := e.account(owner).limits.MaxJobs
	if limit == 0 {
		return nil
	}
	jobs := 0
	for _, r := range e.runs {
		if r.Owner == owner {
			jobs++
		}
	}
	if jobs < limit {
		return nil
	}
	return conflictf("%s may have %d unfinished jobs: wait for one to end, cancel one, or ask an admin to raise max_jobs",
		owner, limit)
}

// checkRoomForDataset is checkRoomForJob for datasets.
func (e *Engine) checkRoomForDataset(owner string) error {
	limit := e.account(owner).limits.MaxDatasets
	if limit == 0 {
		return nil
	}
	datasets := 0
	for _, d := range e.datasets.byID {
		if d.Owner == owner && !d.shared {
			datasets++
		}
	}
	if datasets < limit {
		return nil
	}
	return conflictf("%s may have %d datasets: remove one, or ask an admin to raise max_datasets", owner, limit)
}

// SaveList stores a list that an account has sent, for its datasets to name, and returns its digest.
func (e *Engine) SaveList(ctx context.Context, owner string, content io.Reader) (digest string, err error) {
	if err := e.loop.do(func() { e.account(owner) }); err != nil {
		return "", err
	}
	return e.store.SaveList(ctx, owner, content)
}

// Reconnect makes an account's later requests use new connections, after its credentials have changed.
func (e *Engine) Reconnect(account string) { e.pool.ReconnectAccount(account) }

// Usage returns what each account has used, in order of name. It includes the accounts in also, even if they have had no work.
func (e *Engine) Usage(ctx context.Context, also ...string) ([]model.Usage, error) {
	usage, err := e.store.Usage(ctx)
	if err != nil {
		return nil, err
	}
	err = e.loop.do(func() {
		places := map[string]int{}
		for i, u := range usage {
			places[u.Account] = i
		}
		of := func(account string) *model.Usage {
			if _, known := places[account]; !known {
				places[account] = len(usage)
				usage = append(usage, model.Usage{Account: account})
			}
			return &usage[places[account]]
		}
		for _, account := range also {
			of(account)
		}
		for _, r := range e.runs {
			u := of(r.Owner)
			u.Jobs++
			u.Running += len(r.attempts)
		}
		for i := range usage {
			u := &usage[i]
			u.Limits = e.account(u.Account).limits
			u.Held = e.policy.ViewAccount(u.Account).Held
		}
	})
	slices.SortFunc(usage, func(a, b model.Usage) int { return cmp.Compare(a.Account, b.Account) })
	return usage, err
}
