package scheduler

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// releaseTimeout is how long a server has to take a release. Failing that, it lets go of the files in its own time.
const releaseTimeout = 10 * time.Second

// release ends the recall of a file, if there is one.
func (r *recaller) release(id model.FileID) {
	if c := r.recalls[id]; c != nil {
		r.drop(c)
	}
}

// drop forgets a recall, and has it released soon if the server has accepted it.
func (r *recaller) drop(c *recall) {
	c.dropped = true
	if r.recalls[c.File] == c {
		delete(r.recalls, c.File)
	}
	if c.Request != "" {
		r.toRelease = append(r.toRelease, c)
		r.gather()
	}
}

func (r *recaller) sendRelease(batch []*recall) {
	first := batch[0]
	client := r.clientFor(first)
	r.countedCall(first.Dataset, func() func() {
		ctx, cancel := context.WithTimeout(r.site.ctx, releaseTimeout)
		defer cancel()
		err := client.Release(ctx, first.Request, urlsOf(batch), !first.online)
		if err != nil && r.site.ctx.Err() != nil {
			return nil // The next process will release them.
		}
		if err != nil {
			r.site.config.Log.Warn("files that were recalled from tape could not be released", "host", first.URL.Origin(), "error", err)
		}
		_ = r.write(r.site.store.ForgetRecalls, recordsOf(batch)) // A row that stays is only released once more.
		return func() {}
	})
}

// write changes the journal's recalls. It runs beside the loop.
func (r *recaller) write(change func(context.Context, []store.Recall) error, records []store.Recall) error {
	if len(records) == 0 {
		return nil
	}
	return writeEvenIfClosing(r.site.ctx, func(ctx context.Context) error { return change(ctx, records) })
}

// countedCall is beside for a call that releaseAll waits for.
func (r *recaller) countedCall(id model.DatasetID, work func() (then func())) {
	d := r.ofDataset(id)
	d.calls++
	r.beside(func() func() {
		then := work()
		return func() {
			then()
			if len(d.waiters) > 0 {
				r.sendGathered() // A request that was accepted just now must be released in its turn.
			}
			d.calls--
			if d.calls == 0 {
				for _, done := range d.waiters {
					close(done)
				}
				d.waiters = nil
			}
		}
	})
}

// releaseAll releases whatever has been recalled for datasets that no job needs any more. The function
// that it returns waits for that, beside the loop, so that a process which then exits leaves nothing held.
func (r *recaller) releaseAll(ids ...model.DatasetID) (wait func()) {
	for _, c := range r.recalls {
		if slices.Contains(ids, c.Dataset) {
			r.drop(c)
		}
	}
	if r.gathering {
		r.sendGathered()
	}
	var pending []chan struct{}
	for _, id := range ids {
		if d := r.datasets[id]; d != nil && d.calls > 0 {
			done := make(chan struct{})
			d.waiters = append(d.waiters, done)
			pending = append(pending, done)
		}
	}
	return func() {
		ctx, cancel := context.WithTimeout(r.site.ctx, 2*releaseTimeout)
		defer cancel()
		for _, done := range pending {
			select {
			case <-done:
			case <-ctx.Done():
			}
		}
	}
}

// endRun is releaseAll for a run that has no task left. It also tells the run
// how many files and bytes were not recalled for want of consent to pay.
func (r *recaller) endRun(run *jobRun) (wait func()) {
	var unused []model.DatasetID
	var files int64
	var bytes model.Bytes
	for _, dataset := range run.allDatasets() {
		needed := false
		for _, user := range dataset.users {
			needed = needed || user.run.phase < finalizing
		}
		if !needed {
			unused = append(unused, dataset.ID)
		}
		if d := r.datasets[dataset.ID]; d != nil {
			files += d.unrestored
			bytes += d.unrestoredBytes
			d.unrestored, d.unrestoredBytes = 0, 0
		}
	}
	if files > 0 {
		run.unrestored = fmt.Sprintf("; restoring %s (%v) from the archive costs money: %s",
			english.Plural(int(files), "file", ""), bytes, model.RestoreAdvice)
	}
	return r.releaseAll(unused...)
}
