package policy

import (
	"time"

	"github.com/sluice/sluice/model"
)

// A file that has gone back to tape this often before it could be fetched is given up.
const maxRelapses = 3

// A locality is where a file is on a server that has tape.
// Those from recalling on keep a task from being admitted, and the later ones take precedence.
type locality int

const (
	unlocated locality = iota
	online             // on the server's disk, by no request of ours
	recalled           // on the server's disk, and held there until we release it
	recalling
	offline // on tape, and not asked for yet
	locating
	unrecallable
)

// fileTape is what the site knows of a file's place on a server with tape.
type fileTape struct {
	locality locality
	askedBy  *job
	cause    string // why it is unrecallable
	relapses int
	// watchers are the tasks to be looked at again when the locality changes.
	watchers []*task
}

// siteTape is the site's part of the state of recalls.
type siteTape struct {
	// seen says that some file has been on tape, or may be. Until then tape costs nothing.
	seen  bool
	hosts map[string]bool // by name
	// changed has the tasks that may have a new place, because of their files.
	changed []*task
	jobs    int // how many have a recall window
}

// HasTape says that files with these origins, as model.OriginsOf gives them, must be located before they are fetched.
func (s *Site) HasTape(origins string) {
	if s.tape.hosts[origins] {
		return
	}
	if s.tape.hosts == nil {
		s.tape.hosts = map[string]bool{}
	}
	s.tape.hosts[origins] = true
	s.tape.seen = true
	for _, j := range s.jobs {
		s.tape.changed = append(s.tape.changed, j.queue...)
	}
}

// IsOnline says whether a server with tape has said that a file is on its disk.
func (s *Site) IsOnline(id model.FileID) bool {
	f := s.files[id]
	return f != nil && (f.tape.locality == online || f.tape.locality == recalled)
}

// Offline says that a fetch has ended because its file is on tape.
func (s *Site) Offline(id model.FileID) {
	f := s.inFlight(id)
	if f == nil {
		return
	}
	s.tape.seen = true
	if s.IsOnline(id) {
		f.tape.relapses++
	}
	s.release(f, Lapsed)
	f.tape.locality = offline
	if f.tape.relapses >= maxRelapses {
		f.tape.locality = unrecallable
		f.tape.cause = f.spec.URLs[0].String() + " keeps going back to tape before it can be fetched: ask the site why"
	}
	s.spoil(f)
}

// Located answers a Locate.
func (s *Site) Located(id model.FileID, isOnline bool) {
	f := s.files[id]
	switch {
	case f == nil || f.tape.locality != locating:
	case isOnline:
		s.setLocality(f, online)
	default:
		s.setLocality(f, offline)
	}
}

// Recalled says that a file has come online, and how long after it was asked for.
func (s *Site) Recalled(id model.FileID, took time.Duration) {
	if f := s.files[id]; f != nil && f.tape.locality == recalling {
		f.tape.askedBy.window.recallTime.add(took)
		s.setLocality(f, recalled)
	}
}

// RecallFailed answers a Locate or a Recall, and fails the tasks that need the file. It needs no Release.
func (s *Site) RecallFailed(id model.FileID, cause string) {
	if f := s.files[id]; f != nil && (f.tape.locality == locating || f.tape.locality == recalling) {
		f.tape.cause = cause
		s.setLocality(f, unrecallable)
	}
}

func (s *Site) setLocality(f *file, l locality) {
	f.tape.locality = l
	s.tape.changed = append(s.tape.changed, f.tape.watchers...)
	f.tape.watchers = nil
}

// release lets the server drop a file from its disk, if we have asked for it. Its place is then unknown.
func (s *Site) release(f *file, why Reason) {
	if f.tape.locality == recalling || f.tape.locality == recalled {
		s.decide(Decision{Action: Release, File: f.spec, Why: why})
	}
	s.setLocality(f, unlocated)
}

// tapeObstacle returns the file, if any, that keeps a task furthest from being admitted.
// It has the files whose place is unknown located.
func (s *Site) tapeObstacle(t *task) (obstacle *file) {
	for _, f := range t.files {
		if !f.mustBeOrdered() {
			continue
		}
		if f.tape.locality == unlocated && s.tape.hosts[f.host.name] {
			f.tape.locality = locating
			s.decide(Decision{Action: Locate, File: f.spec, Why: MayBeOnTape})
		}
		if f.tape.locality >= recalling && (obstacle == nil || f.tape.locality > obstacle.tape.locality) {
			obstacle = f
		}
	}
	return obstacle
}

// awaitTape takes a task out of its job's queue if a file of it is not online, and reports whether it did.
// Given a task that waits already, it moves that to wherever it now belongs.
func (s *Site) awaitTape(t *task) bool {
	if !s.tape.seen {
		return false
	}
	j := t.job
	f := s.tapeObstacle(t)
	switch {
	case f == nil && t.phase == queued:
		return false
	case f != nil && f.tape.locality == unrecallable:
		t.tries++
		s.end(t, f.tape.cause)
		return true
	case t.phase == queued:
		j.queue.remove(t)
	default:
		t.tape.waitsIn.remove(t)
	}
	s.touch(j)
	if f == nil {
		t.phase = queued
		s.goLast(t)
		j.queue.add(t)
		return false
	}
	t.phase = onTape
	f.tape.watchers = append(f.tape.watchers, t)
	s.joinWindow(t, f.tape.locality)
	return true
}

// goLast puts a task, which must be in no queue, after all the others of a job that has met tape and
// may take its tasks in any order. Files are thus taken as they come online. A late one
// would otherwise evict files that have been released, and those would need a second recall.
func (s *Site) goLast(t *task) {
	const pastEveryPosition = 1 << 62
	if t.job.window.open && !t.job.Ordered {
		t.Position = pastEveryPosition + int64(s.nextSequence())
	}
}

// followTape moves the tasks whose files have had news.
func (s *Site) followTape() {
	for len(s.tape.changed) > 0 {
		changed := s.tape.changed
		s.tape.changed = nil
		for _, t := range changed {
			if t.phase == queued || t.phase == onTape {
				s.awaitTape(t)
			}
		}
	}
}
