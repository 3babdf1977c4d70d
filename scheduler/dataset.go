package scheduler

import (
	"context"
	"fmt"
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

// A datasetRegistry has the datasets that the policy knows. It belongs to the loop.
type datasetRegistry struct {
	byID   map[model.DatasetID]*dataset
	byName map[string]*dataset
	owners *ownerIndex
}

func newDatasetRegistry() *datasetRegistry {
	return &datasetRegistry{byID: map[model.DatasetID]*dataset{}, byName: map[string]*dataset{}, owners: newOwnerIndex()}
}

func (r *datasetRegistry) add(d *dataset) {
	r.byID[d.ID] = d
	r.byName[d.Name] = d
	if !d.shared {
		r.owners.add(d.Name)
	}
}

// find returns a dataset that users may name.
func (r *datasetRegistry) find(name string) (*dataset, error) {
	if d := r.byName[name]; d != nil && !d.shared {
		return d, nil
	}
	return nil, model.Mark(model.ErrNotFound, fmt.Errorf("there is no dataset %q", name))
}

// findAll returns the datasets that a job names.
func (r *datasetRegistry) findAll(names []string) ([]*dataset, error) {
	datasets := make([]*dataset, len(names))
	for i, name := range names {
		var err error
		if datasets[i], err = r.find(name); err != nil {
			return nil, model.FieldErrorf("datasets", "there is no dataset %q: register it first", name)
		}
	}
	return datasets, nil
}

// A lister is one search for a dataset's files, on a goroutine of its own.
type lister struct {
	cancel context.CancelFunc
	// begun is closed once planners may read the listing, or beginErr is set.
	begun    chan struct{}
	beginErr error
	// done is closed once the loop has been told of its end, and err is set.
	done chan struct{}
	err  error
}

// list makes sure that a dataset is listed: all over again, or else from where the last listing stopped.
// It returns the lister that is at work, or nil if there is nothing to do.
func (s *services) list(d *dataset, again bool) *lister {
	again = again || d.retained
	if d.lister != nil || d.listed && (!again || len(d.users) > 1) {
		return d.lister // other jobs may be reading this listing
	}
	if s.ctx.Err() != nil {
		return nil
	}
	ctx, cancel := context.WithCancel(s.ctx)
	l := &lister{cancel: cancel, begun: make(chan struct{}), done: make(chan struct{})}
	d.lister = l
	if d.Unpack {
		s.unpacking[d] = true
	}
	d.listError = nil
	spec := d.Dataset
	s.helpers.Go(func() {
		defer cancel()
		spec.DatasetSpec = takeSecrets(spec.DatasetSpec, d.client)
		l.beginErr = s.catalog.Begin(ctx, spec, again)
		close(l.begun)
		l.err = l.beginErr
		if l.err == nil {
			progress := func(files int64) { s.loop.post(func() { d.files = files }) }
			l.err = s.catalog.List(ctx, spec, d.client, progress)
		}
		if spec.Unpack && l.err == nil {
			s.logSkippedMembers(ctx, spec)
		}
		stopped := ctx.Err() != nil
		s.loop.post(func() { s.listingEnded(d, l.err, stopped) })
		close(l.done)
	})
	return l
}

func (s *services) listingEnded(d *dataset, err error, stopped bool) {
	d.lister = nil
	delete(s.unpacking, d)
	d.listed = err == nil
	d.listError = err
	d.listEndedAt = time.Now()
	if d.refreshing && err == nil {
		d.refreshing = false
		for _, u := range d.users {
			u.run.loader.replan()
		}
	}
	if !stopped && !d.shared {
		s.announce(Event{Kind: DatasetListed, Owner: d.Owner, Name: d.Name, Cause: messageOf(err)})
	}
}

// awaitBegun returns once planners may read the listing. A nil lister has nothing to wait for.
func (l *lister) awaitBegun() error {
	if l == nil {
		return nil
	}
	<-l.begun
	return l.beginErr
}

// await returns once the listing has ended, with its error.
func (l *lister) await(ctx context.Context) error {
	if l == nil {
		return nil
	}
	select {
	case <-l.done:
		return l.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// stop ends the listing, and waits for that.
func (l *lister) stop() {
	if l != nil {
		l.cancel()
		<-l.done
	}
}

// logSkippedMembers says what a listing has left out of its archives, so that nothing is missed unnoticed.
func (s *services) logSkippedMembers(ctx context.Context, d model.Dataset) {
	origins, _ := s.catalog.Origins(ctx, d.ID) // The listing has just read the same record.
	for _, origin := range origins {
		if origin.Skipped > 0 {
			s.config.Log.Warn("symbolic links and special files in archives are not unpacked", "in", origin.Name, "count", origin.Skipped)
		}
	}
}
