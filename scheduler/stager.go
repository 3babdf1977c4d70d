package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// smallCopy is the size up to which fetching a file again costs less than recording it.
	smallCopy = 256 << 10
	// refetchDelay is how long a file waits after a local shortage has kept it from being staged.
	refetchDelay = 200 * time.Millisecond
)

// A stager carries out the policy's decisions about files: it fetches them,
// records what a restart could use, and deletes them.
type stager struct {
	ctx       context.Context
	post      func(func())
	log       *slog.Logger
	area      *cleanup.Area
	pool      *transfer.Pool
	toDelete  *mailbox[func()] // run in order, beside the loop
	policy    *policy.Site
	committer *committer
	pressure  *diskPressure
	datasets  *Datasets
	recaller  *recaller
	opening   int64 // counts the times that the site has been opened
	block     model.Bytes

	files       map[model.FileID]*stagedFile
	orders      []transfer.Order // not sent to the pool yet
	fetches     int              // under way
	deletions   int              // under way
	hostReturns int              // how often a host has come back
	windowsMade int64
	spares      spareFolders
	warnedAt    time.Time
}

func newStager(s *services) *stager {
	return &stager{
		ctx:       s.ctx,
		post:      s.loop.post,
		log:       s.config.Log,
		area:      s.area,
		pool:      s.pool,
		toDelete:  newMailbox[func()](),
		policy:    s.policy,
		committer: s.committer,
		pressure:  s.pressure,
		datasets:  s.datasets,
		recaller:  s.recaller,
		opening:   s.identity.Opening,
		block:     s.disk.Block,
		files:     map[model.FileID]*stagedFile{},
	}
}

// track returns the record of a file, and makes one if there is none.
func (s *stager) track(file model.File) *stagedFile {
	if f := s.files[file.ID]; f != nil {
		return f
	}
	d := s.datasets.byID[file.Dataset]
	f := &stagedFile{Copy: s.area.Copy(d.place(file)), stager: s, file: file, dataset: d}
	if d.publishAtomically {
		f.Hide()
	}
	s.files[file.ID] = f
	return f
}

// adopt takes over a copy that an earlier process has left.
func (s *stager) adopt(c recoveredCopy) {
	s.files[c.file.ID] = &stagedFile{
		Copy:      c.Copy,
		stager:    s,
		file:      c.file,
		dataset:   s.datasets.byID[c.file.Dataset],
		progress:  c.progress,
		stamp:     c.stamp,
		size:      c.size,
		inJournal: c.inJournal,
		lentOut:   true,
	}
	file := c.file
	partial := len(c.progress.Parts) > 0
	switch {
	case partial:
		file.Size = c.progress.Size
	case c.stamp != "":
		file.Size = c.size
	default: // a running attempt holds it, but it may be cut short or gone, so a new fetch needs room
		file.Size = max(c.size, file.Size)
	}
	s.policy.Adopt(file, !partial)
}

// order prepares a fetch, which begins at the next sendOrders.
func (s *stager) order(d policy.Decision) {
	if policy.IsWindow(d.File.ID) {
		s.openWindow(d)
		return
	}
	f := s.track(*d.File)
	f.Expect(min(d.File.Size, d.Bytes))
	f.granted = make(chan model.Bytes, 1)
	urls, hostReturns := d.File.URLs, s.hostReturns
	s.fetches++
	s.orders = append(s.orders, transfer.Order{
		Client:  f.dataset.client,
		File:    *d.File,
		Rank:    d.Rank,
		Sink:    f,
		Allowed: d.Bytes,
		Resume:  f.progress,
		Tape:    s.recaller.tapeCheck(d.File.ID),
		Done: func(size model.Bytes, err error) {
			end := fetchEnd{size: size, err: err, urls: urls, hostReturns: hostReturns}
			if err == nil {
				end.stamp, end.err = f.Seal(size)
			} else {
				_ = f.Close() // a resumed fetch checks the sums of what was written
			}
			s.post(func() { s.fetchEnded(f, end) })
		},
	})
}

// sendOrders gives the pool its orders together, so that it can spread its connections over them.
func (s *stager) sendOrders() {
	if len(s.orders) == 0 {
		return
	}
	for i, fetch := range s.pool.Start(s.orders...) {
		s.files[s.orders[i].File.ID].fetch = fetch
	}
	clear(s.orders)
	s.orders = s.orders[:0]
}

func (s *stager) grant(id model.FileID, allowed model.Bytes) {
	f := s.files[id]
	if f.window != nil {
		f.size = allowed
		f.window.resize(allowed)
		return
	}
	f.grant(allowed)
}

type fetchEnd struct {
	size        model.Bytes
	stamp       cleanup.Stamp
	err         error
	urls        []model.URL
	hostReturns int // as the stager had counted them when the fetch began
}

func (s *stager) fetchEnded(f *stagedFile, end fetchEnd) {
	fetch, id := f.fetch, f.file.ID
	f.fetch = nil
	s.fetches--
	hostDown := errors.Is(end.err, transfer.ErrHostDown)
	offline := remote.Is(end.err, remote.Offline)
	s.recaller.learn(fetch, id, end.urls, offline)
	switch {
	case f.discarded:
		s.delete(f)
	case end.err == nil && f.window != nil:
		f.size = end.size
		f.window.resize(end.size)
		s.policy.Fetched(id, end.size)
	case end.err == nil:
		f.stamp = end.stamp
		f.modTime = fetch.ModTime()
		f.size = end.size
		f.progress = transfer.Progress{}
		f.changed = true
		s.policy.Fetched(id, end.size)
	case s.ctx.Err() != nil:
		f.noteProgress(fetch)
	case offline:
		s.policy.Offline(id)
	case hostDown:
		f.noteProgress(fetch)
		s.policy.Unreachable(id, len(f.progress.Parts) > 0)
		if end.hostReturns != s.hostReturns { // the news of the host's return may have overtaken this
			s.policy.Reachable(model.OriginsOf(end.urls))
		}
	case cleanup.NoSpace(end.err):
		s.pressure.onNoSpace(time.Now())
		s.policy.Spoiled(id)
	case cleanup.NoDescriptors(end.err) || errors.Is(end.err, cleanup.ErrVanished):
		s.orderAgainSoon(f, end.err)
	case f.dataset.shared:
		for _, u := range f.dataset.users {
			u.run.stop(model.JobFailed, fmt.Errorf("every task needs a file that cannot be had: %w", end.err))
		}
		s.policy.Spoiled(id)
	default:
		f.dataset.tellSuppliers(policy.FileOf(id), end.err)
		answered := !errors.Is(end.err, transfer.ErrUnreached)
		s.policy.FetchFailed(id, end.err.Error(), answered)
	}
}

// orderAgainSoon answers a fetch that failed for a local reason which should pass. The file keeps its space meanwhile.
func (s *stager) orderAgainSoon(f *stagedFile, cause error) {
	if time.Since(s.warnedAt) > time.Minute {
		s.warnedAt = time.Now()
		s.log.Warn("a file could not be staged, and will be fetched again", "error", cause)
	}
	time.AfterFunc(refetchDelay, func() {
		s.post(func() {
			if !f.discarded {
				s.policy.Spoiled(f.file.ID)
			}
		})
	})
}

func (s *stager) hostIsBack(origins string) {
	s.hostReturns++
	s.policy.Reachable(origins)
}

// saveProgress records what a restart could use. A small file that is soon gone is not worth a row.
func (s *stager) saveProgress(now time.Time) {
	for _, f := range s.files {
		if f.fetch != nil && now.After(f.nextSaveAt) {
			f.noteProgress(f.fetch)
			// A huge file has a long record, which is saved less often.
			f.nextSaveAt = now.Add(time.Duration(len(f.progress.Parts)) * time.Millisecond)
		}
		if !f.isWhole() || f.size > smallCopy || f.wasWhole {
			s.save(f)
		}
		f.wasWhole = f.isWhole()
	}
}

func (s *stager) saveAll() {
	for _, f := range s.files {
		s.save(f)
	}
}

func (s *stager) save(f *stagedFile) {
	if !f.changed || f.discarded {
		return
	}
	record := store.Copy{File: f.file.ID, Revision: f.file.Revision, Stamp: string(f.stamp)}
	if !f.isWhole() {
		progress, _ := json.Marshal(f.progress) // numbers and strings always marshal
		record.Progress = string(progress)
	}
	f.inJournal = true
	f.changed = false
	s.committer.saveCopy(record)
}
