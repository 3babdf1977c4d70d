package scheduler

import (
	"context"
	"time"

	"github.com/sluice/sluice/model"
)

// listings starts the searches for datasets' files, and takes their ends. It belongs to the loop.
type listings struct {
	site      *services
	unpacking map[*dataset]bool // those that are being listed, and may have a pass over a tar
}

func newListings(site *services) *listings {
	return &listings{site: site, unpacking: map[*dataset]bool{}}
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
func (ls *listings) list(d *dataset, again bool) *lister {
	again = again || d.retained
	if d.lister != nil || d.listed && (!again || len(d.users) > 1) {
		return d.lister // other jobs may be reading this listing
	}
	if ls.site.ctx.Err() != nil {
		return nil
	}
	ctx, cancel := context.WithCancel(ls.site.ctx)
	l := &lister{cancel: cancel, begun: make(chan struct{}), done: make(chan struct{})}
	d.lister = l
	if d.Unpack {
		ls.unpacking[d] = true
	}
	d.listError = nil
	spec := d.Dataset
	ls.site.helpers.Go(func() {
		defer cancel()
		spec.DatasetSpec = takeSecrets(spec.DatasetSpec, d.client)
		l.beginErr = ls.site.catalog.Begin(ctx, spec, again)
		close(l.begun)
		l.err = l.beginErr
		if l.err == nil {
			progress := func(files int64) { ls.site.loop.post(func() { d.files = files }) }
			l.err = ls.site.catalog.List(ctx, spec, d.client, progress)
		}
		if spec.Unpack && l.err == nil {
			ls.logSkippedMembers(ctx, spec)
		}
		stopped := ctx.Err() != nil
		ls.site.loop.post(func() { ls.ended(d, l.err, stopped) })
		close(l.done)
	})
	return l
}

func (ls *listings) ended(d *dataset, err error, stopped bool) {
	d.lister = nil
	delete(ls.unpacking, d)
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
		ls.site.announce(Event{Kind: DatasetListed, Owner: d.Owner, Name: d.Name, Cause: messageOf(err)})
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
func (ls *listings) logSkippedMembers(ctx context.Context, d model.Dataset) {
	sources, _ := ls.site.catalog.Summaries(ctx, d.ID) // The listing has just read the same record.
	for _, source := range sources {
		if source.Skipped > 0 {
			ls.site.config.Log.Warn("symbolic links and special files in archives are not unpacked", "in", source.Name, "count", source.Skipped)
		}
	}
}
