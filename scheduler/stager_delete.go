package scheduler

import (
	"log/slog"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
)

const (
	// No more tasks are loaded while this many copies wait to be deleted. Tiny files can
	// arrive faster than they go, and a large budget would let millions wait in memory.
	maxDeletions = 2048
	// A copy that cannot be deleted still takes space, so it stays reserved and is tried again.
	deletionRetry = 5 * time.Second
)

// discard stops any fetch of a file, and deletes its copy.
func (s *stager) discard(id model.FileID) {
	f := s.files[id]
	f.discarded = true
	s.deletions++
	if f.fetch != nil {
		f.fetch.Cancel() // fetchEnded goes on from here
		return
	}
	s.delete(f)
}

// delete queues the deletion of a copy that nothing is writing.
func (s *stager) delete(f *stagedFile) {
	spareLimit := s.spareLimit(f)
	s.toDelete.put(func() {
		f.window.close()
		kept, err := removeCopy(f.Copy, spareLimit, s.log)
		spares := s.area.SpareFolders()
		s.post(func() {
			s.deleted(f, kept, err)
			s.countSpares(spares)
		})
	})
}

// afterDeletions has the loop run then, once the deletions that are queued have ended and have left no spare folder.
func (s *stager) afterDeletions(then func()) {
	s.removeSpares()
	s.toDelete.put(func() { s.post(then) })
}

// deleteUntil runs on a goroutine of its own, because deleting a large file takes a while.
func (s *stager) deleteUntil(quit <-chan struct{}) {
	for {
		select {
		case <-quit:
			return
		case <-s.toDelete.ready:
		}
		for _, deletion := range s.toDelete.take() {
			deletion()
		}
	}
}

// removeCopy counts the outputs that it moves to the kept folder. It fails only if the copy still takes space.
func removeCopy(c *cleanup.Copy, spareLimit int, log *slog.Logger) (kept int, err error) {
	kept, err = c.Recycle(spareLimit)
	if err == nil {
		return kept, nil
	}
	log.Warn("could not clear a staged file away", "path", c.Path(), "error", err)
	if stamp, _ := c.Look(); stamp == "" {
		return kept, nil
	}
	return kept, err
}

func (s *stager) deleted(f *stagedFile, kept int, err error) {
	id := f.file.ID
	s.deletions--
	f.dataset.kept += int64(kept)
	if kept > 0 {
		for _, u := range f.dataset.users {
			u.run.writes.Store(true)
		}
	}
	if err != nil {
		time.AfterFunc(deletionRetry, func() { s.post(func() { s.discard(id) }) })
		return
	}
	if f.inJournal {
		s.committer.forgetCopies(id)
	}
	delete(s.files, id)
	s.policy.Removed(id)
}
