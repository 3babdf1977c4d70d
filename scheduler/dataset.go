package scheduler

import (
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/internal/demand"
	"github.com/sluice/sluice/transfer"
)

// A dataset is the engine's record of one. It belongs to the loop, but its
// ID, name, owner, sources and client do not change while a job uses it.
type dataset struct {
	model.Dataset
	client *transfer.Client
	// shared says that every task of a job needs these files. Users do not see such a dataset.
	shared bool
	// retained says that its files have stayed staged after a trial, so they must be listed again before they are used.
	retained bool
	users    map[model.JobID]*datasetUser

	lister    *lister // set while files are being found
	listed    bool    // this process has listed it to the end
	listError error
	files     int64
	// listEndedAt is when its last listing ended.
	listEndedAt time.Time
	// refreshing says that the listing under way may add files that its jobs have yet to plan.
	refreshing bool

	// fetchedElsewhere is what earlier processes and nodes have fetched for it. Of what
	// its client has received since, savedReceived has been sent to the journal.
	fetchedElsewhere, savedReceived model.Bytes

	// publishAtomically keeps each copy from its path until it is whole,
	// because a worker that was given up for lost may still read that path.
	publishAtomically bool
	kept              int64 // outputs that tasks have left beside its files
	limitsReason      string
	demandPublishedAt time.Time
	look              look // at its folder, if it is shared
}

// A datasetUser is one job's use of a dataset.
type datasetUser struct {
	run   *jobRun
	meter demand.Meter
}

func (d *dataset) place(f model.File) cleanup.Place {
	if d.shared {
		return cleanup.Together(f)
	}
	return cleanup.Alone(f)
}

// checkUnused refuses a change to a dataset that a job is running on.
func (d *dataset) checkUnused() error {
	for _, u := range d.users {
		if d.Owner != "" && u.run.Owner != d.Owner { // Its name is not for this dataset's owner to see.
			return conflictf("another account's job uses dataset %q: wait for it to end, or ask an admin", d.Name)
		}
		return conflictf("job %q uses dataset %q: cancel it first", u.run.Name, d.Name)
	}
	return nil
}
