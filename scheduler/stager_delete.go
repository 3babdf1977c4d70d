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

// A deletion is a copy to delete, or else a function for the loop to run once all earlier copies are gone.
type deletion struct {
	file  *stagedFile
	after func()
}

// discard stops any fetch of a file, and deletes its copy.
func (s *stager) discard(id model.FileID) {
	f := s.files[id]
	f.discarded = true
	s.deletions++
	if f.fetch != nil {
		f.fetch.Cancel() // fetchEnded goes on from here
		return
	}
	s.toDelete.put(deletion{file: f})
}

// afterDeletions has the loop run then, once the deletions that are queued have ended.
func (s *stager) afterDeletions(then func()) { s.toDelete.put(deletion{after: then}) }

// deleteUntil runs on a goroutine of its own, because deleting a large file takes a while.
func (s *stager) deleteUntil(quit <-chan struct{}) {
	for {
		select {
		case <-quit:
			return
		case <-s.toDelete.ready:
		}
		for _, d := range s.toDelete.take() {
			if d.after != nil {
				s.post(d.after)
				continue
			}
			d.file.window.close()
			kept, err := removeCopy(d.file.Copy, s.log)
			s.post(func() { s.deleted(d.file, kept, err) })
		}
	}
}

// removeCopy counts the outputs that it moves to the kept folder. It fails only if the copy still takes space.
func removeCopy(c *cleanup.Copy, log *slog.Logger) (kept int, err error) {
	kept, err = c.Remove()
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
