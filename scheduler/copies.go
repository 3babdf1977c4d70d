package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
)

// A staged file lasts from the policy's Fetch to its Removed. It is the sink of its own fetch.
type staged struct {
	*cleanup.Copy
	engine  *Engine
	file    model.File
	dataset *dataset
	granted chan model.Bytes

	// The rest belongs to the loop.
	fetch    *transfer.Fetch // while one is under way
	resume   transfer.Progress
	stamp    cleanup.Stamp // once it is whole
	size     model.Bytes
	leaving  bool
	saved    bool // the journal has a row for it
	unsaved  bool // and should have a newer one
	noticed  bool // it was whole when copies were last saved
	saveNext time.Time
}

const smallCopy = 256 << 10

func (e *Engine) stage(f model.File) *staged {
	d := e.datasetOf[f.Dataset]
	s := &staged{Copy: e.area.Copy(d.place(f)), engine: e, file: f, dataset: d}
	if d.strays {
		s.Hide()
	}
	e.copies[f.ID] = s
	return s
}

// Reserve asks the policy, whose answer is a Grant or a Discard that ends ctx.
func (s *staged) Reserve(ctx context.Context, size model.Bytes, exact bool) (model.Bytes, error) {
	s.engine.post(func() {
		if s.fetch != nil && !s.leaving {
			s.engine.policy.Grow(s.file.ID, size, exact)
		}
	})
	for {
		select {
		case allowed := <-s.granted:
			if allowed >= size { // or it answers a request that was abandoned
				if exact {
					s.Expect(size)
				}
				return allowed, nil
			}
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

// grant replaces any earlier answer that nobody has waited for.
func (s *staged) grant(allowed model.Bytes) {
	select {
	case <-s.granted:
	default:
	}
	s.granted <- allowed
}

// fetch carries out a run of decisions to fetch.
func (e *Engine) fetch(decisions []policy.Decision) {
	orders := make([]transfer.Order, len(decisions))
	for i, d := range decisions {
		orders[i] = e.order(d)
	}
	for i, fetch := range e.pool.Start(orders...) {
		e.copies[decisions[i].File.ID].fetch = fetch
	}
}

func (e *Engine) order(d policy.Decision) transfer.Order {
	s := e.copies[d.File.ID]
	if s == nil {
		s = e.stage(*d.File)
	}
	s.Expect(min(d.File.Size, d.Bytes))
	s.granted = make(chan model.Bytes, 1)
	revivals := e.revivals
	e.fetches++
	return transfer.Order{
		Account: s.dataset.Owner, File: *d.File, Rank: d.Rank, Sink: s, Allowed: d.Bytes, Resume: s.resume,
		Done: func(size model.Bytes, err error) {
			var stamp cleanup.Stamp
			if err == nil {
				stamp, err = s.Seal(size)
			} else {
				_ = s.Close() // its parts have sums, so they are trusted no further than they should be
			}
			e.post(func() { e.fetched(s, size, stamp, err, revivals) })
		},
	}
}

// fetched takes the end of a fetch that began after that many revivals.
func (e *Engine) fetched(s *staged, size model.Bytes, stamp cleanup.Stamp, err error, revivals int) {
	fetch, id := s.fetch, s.file.ID
	s.fetch = nil
	e.fetches--
	switch {
	case s.leaving:
		e.remove(s)
	case err == nil:
		s.stamp, s.size, s.resume, s.unsaved = stamp, size, transfer.Progress{}, true
		e.policy.Fetched(id, size)
	case e.ctx.Err() != nil:
		s.noteProgress(fetch)
	case errors.Is(err, transfer.ErrHostDown) && revivals == e.revivals:
		e.policy.Unreachable(id)
	case errors.Is(err, transfer.ErrHostDown): // the news of its return may have overtaken this
		e.policy.Spoiled(id)
	case cleanup.NoSpace(err):
		e.squeeze(time.Now())
		e.policy.Spoiled(id)
	case s.dataset.refOf != nil:
		if w := s.dataset.refOf.work; w != nil {
			e.stop(w, model.JobFailed, fmt.Errorf("every task needs a file that cannot be had: %w", err))
		}
		e.policy.Spoiled(id)
	default:
		e.policy.FetchFailed(id, err.Error(), !errors.Is(err, transfer.ErrUnreached))
	}
}

func (s *staged) noteProgress(fetch *transfer.Fetch) {
	if progress, news := fetch.Progress(); news {
		s.resume, s.unsaved = progress, true
	}
}

// saveCopies notes what a restart could use. A small file that is soon gone is not worth a row.
func (e *Engine) saveCopies(now time.Time) {
	for _, s := range e.copies {
		if s.fetch != nil && now.After(s.saveNext) {
			s.noteProgress(s.fetch)
			s.saveNext = now.Add(time.Duration(len(s.resume.Parts)) * time.Millisecond) // a huge file has a long record
		}
		if s.stamp == "" || s.size > smallCopy || s.noticed || e.closing {
			e.save(s)
		}
		s.noticed = s.stamp != ""
	}
}

func (e *Engine) save(s *staged) {
	if !s.unsaved || s.leaving {
		return
	}
	record := store.Copy{File: s.file.ID, Revision: s.file.Revision, Stamp: string(s.stamp)}
	if s.stamp == "" {
		progress, _ := json.Marshal(s.resume) // numbers and strings always marshal
		record.Progress = string(progress)
	}
	s.saved, s.unsaved = true, false
	e.ledger.next.Copies = append(e.ledger.next.Copies, record)
}
