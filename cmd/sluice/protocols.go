package main

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/transfer/protocols"
	"github.com/sluice/sluice/transfer/remote"
)

// ownDialer reaches servers as the user would, and trusts those of the named URLs with the user's secrets.
func ownDialer(named ...string) func(account string) remote.Dialer {
	own := protocols.New(remote.Options{Named: named})
	return func(string) remote.Dialer { return own }
}

// dataPlaces are where the user has said that their data is, or should go. The
// server of a list is not among them: a stranger may offer a list of any files.
func (r *request) dataPlaces() []string {
	return slices.Concat(r.dataset.Sources, slices.Collect(maps.Values(r.job.With)), []string{r.dataset.Base, r.job.UploadTo})
}
