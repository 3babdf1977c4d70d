package scheduler

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/sluice/sluice/model"
)

// An account is the engine's record of an owner of datasets or jobs. It belongs to the loop.
type account struct {
	limits model.AccountLimits
}

// Accounts has the limits, the usage and the suspension of each owner of datasets or jobs. It is safe for concurrent use.
type Accounts struct {
	site      *services
	suspended sync.Map // says by name whether an account is suspended; only the loop writes to it

	// The rest belongs to the loop.
	byName   map[string]*account
	limitsOf func(account string) model.AccountLimits // may be nil
}

func newAccounts(site *services, suspended []string) *Accounts {
	as := &Accounts{site: site, byName: map[string]*account{}}
	for _, name := range suspended {
		as.suspended.Store(name, true)
	}
	return as
}

// configure gives every account its limits anew.
func (as *Accounts) configure(limitsOf func(account string) model.AccountLimits) {
	as.limitsOf = limitsOf
	for name := range as.byName {
		as.applyLimits(name)
	}
}

// get returns an owner's record. A new one has its limits applied.
func (as *Accounts) get(name string) *account {
	if as.byName[name] == nil {
		as.byName[name] = &account{}
		as.applyLimits(name)
	}
	return as.byName[name]
}

// applyLimits hands an account's current limits to the parts that enforce them.
func (as *Accounts) applyLimits(name string) {
	var limits model.AccountLimits
	if as.limitsOf != nil && name != "" {
		limits = as.limitsOf(name)
	}
	as.byName[name].limits = limits
	as.site.policy.SetLimits(name, limits)
	as.site.pool.SetAccountRate(name, model.Rate(limits.MaxRate), limits.Share)
	as.site.store.CapListings(name, limits)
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
func (as *Accounts) checkRoomForJob(owner string) error {
	limit := as.get(owner).limits.MaxJobs
	if limit == 0 {
		return nil
	}
	jobs := 0
	for _, r := range as.site.jobs.runs {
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
func (as *Accounts) checkRoomForDataset(owner string) error {
	limit := as.get(owner).limits.MaxDatasets
	if limit == 0 {
		return nil
	}
	datasets := 0
	for _, d := range as.site.datasets.byID {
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
func (as *Accounts) SaveList(ctx context.Context, owner string, content io.Reader) (digest string, err error) {
	if err := as.site.loop.do(func() { as.get(owner) }); err != nil {
		return "", err
	}
	return as.site.store.SaveList(ctx, owner, content)
}

// Reconnect makes an account's later requests use new connections, after its credentials have changed.
func (as *Accounts) Reconnect(account string) { as.site.pool.ReconnectAccount(account) }

// Usage returns what each account has used, in order of name. It includes the accounts in also, even if they have had no work.
func (as *Accounts) Usage(ctx context.Context, also ...string) ([]model.Usage, error) {
	usage, err := as.site.store.Usage(ctx)
	if err != nil {
		return nil, err
	}
	err = as.site.loop.do(func() {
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
		for _, r := range as.site.jobs.runs {
			u := of(r.Owner)
			u.Jobs++
			u.Running += len(r.attempts.byTask)
		}
		for i := range usage {
			u := &usage[i]
			u.Limits = as.get(u.Account).limits
			u.Held = as.site.policy.ViewAccount(u.Account).Held
		}
	})
	slices.SortFunc(usage, func(a, b model.Usage) int { return cmp.Compare(a.Account, b.Account) })
	return usage, err
}
