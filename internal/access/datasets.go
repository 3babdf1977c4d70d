package access

import (
	"net/url"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// CheckDataset refuses a dataset that an account may not register.
func (r *Rules) CheckDataset(account string, d model.DatasetSpec) error {
	if account != "" {
		if extra := keysBeyond(d, authorDatasetKeys); len(extra) > 0 {
			return denyField(extra[0], "only an admin may set %s", quoteKeys(extra))
		}
	}
	return checkSpecLocations(r, account, d)
}

// Shares says whether the admin has listed another owner's dataset for an
// account. That is needed for using it, but CheckUse may still refuse.
func (r *Rules) Shares(account, owner, dataset string) bool {
	matches := func(p DatasetPattern) bool { return p.matches(owner, model.ShortName(dataset)) }
	return slices.ContainsFunc(r.Authors.Datasets, matches) || slices.ContainsFunc(r.Accounts[account].Datasets, matches)
}

// CheckUse refuses a dataset that an account's jobs may not read.
func (r *Rules) CheckUse(account string, d model.Dataset) error {
	if account == "" || account == d.Owner {
		return nil
	}
	if !r.Shares(account, d.Owner, d.Name) {
		return Denyf("dataset %q is not %s's; an admin can share it under `datasets`", d.Name, account)
	}
	for _, c := range r.storedBy(d.Owner) {
		if mayReach(d.DatasetSpec, c.Origin) {
			return Denyf("dataset %q may be fetched with a credential that its owner has stored, which serves no other account", d.Name)
		}
	}
	for _, c := range r.Credentials {
		if c.usableBy(d.Owner) && !c.usableBy(account) && mayReach(d.DatasetSpec, c.Origin) {
			return Denyf("dataset %q may be fetched with %v, which %s may not use; an admin can add %[3]s to its `accounts`",
				d.Name, c.Credential, account)
		}
	}
	return nil
}

// mayReach says whether a dataset could have files on a server. When in doubt, it says yes.
func mayReach(d model.DatasetSpec, origin string) bool {
	server, err := url.Parse(origin)
	if err != nil || len(d.Lists) > 0 || len(d.Sources) == 0 {
		return true // A list, or an append, can name any server.
	}
	return slices.ContainsFunc(d.Locations(), func(location string) bool {
		u, err := parseLocation(location)
		return err != nil || remote.Origin(u) == remote.Origin(server)
	})
}
