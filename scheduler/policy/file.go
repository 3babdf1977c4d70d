package policy

import (
	"container/list"
	"slices"

	"github.com/sluice/sluice/model"
)

type fileState int

const (
	absent  fileState = iota
	partial           // found after a restart, and not being fetched
	fetching
	present
	spoiled // unusable, and still held by a started task
	leaving // being deleted
)

type file struct {
	spec    *model.File
	dataset *dataset
	state   fileState

	size    model.Bytes // exactly, or at least
	exact   bool
	allowed model.Bytes // what may be written
	held    model.Bytes // what is reserved for that

	rank uint64 // of its latest fetch

	users     int // tasks in any phase
	lastUser  *task
	claimants []*task // admitted or later, oldest first
	claims    []claim
	inUse     int  // claimants that have started
	again     bool // a task that is not loaded yet may need it
	spare     *list.Element
}

// A claim counts one job's claimants, so that a file they share is charged to it once.
type claim struct {
	feed  *feed
	tasks int
}

// know returns the site's record of a file, updated to spec.
func (s *Site) know(spec *model.File, d *dataset) *file {
	f := s.files[spec.ID]
	switch {
	case f == nil:
		f = &file{dataset: d}
		s.files[spec.ID] = f
	case f.spec.Revision >= spec.Revision:
		if f.spec.Revision == spec.Revision {
			f.spec = spec
		}
		return f
	default:
		f.users++ // keeps the record while its copy goes
		s.spoil(f)
		f.users--
	}
	f.spec, f.size, f.exact = spec, max(0, spec.Size), spec.Size >= 0
	if f.exact {
		d.noteSize(f.size)
	}
	return f
}

// Adopt records a copy that was found on disk, and the size of its file.
func (s *Site) Adopt(spec model.File, whole bool) {
	f := s.know(&spec, s.dataset(spec.Dataset))
	f.again = true
	state := partial
	if whole {
		state = present
	}
	s.reserve(f, state, f.size)
}

// inFlight returns nil unless the file is being fetched: news of a fetch may
// cross a Discard that is decided and not yet carried out.
func (s *Site) inFlight(id model.FileID) *file {
	if f := s.files[id]; f != nil && f.state == fetching {
		return f
	}
	return nil
}

// Fetched says that a file has arrived whole.
func (s *Site) Fetched(id model.FileID, size model.Bytes) {
	f := s.inFlight(id)
	if f == nil {
		return
	}
	f.learnSize(size)
	origin := f.origin()
	s.arrived[origin] = max(s.arrived[origin], f.rank)
	s.reserve(f, present, size)
	for _, t := range f.claimants {
		t.job.failures.fetched = true
		s.checkReady(t)
	}
}

func (f *file) learnSize(size model.Bytes) {
	if !f.exact {
		f.dataset.noteSize(size)
	}
	f.size, f.exact = size, true
}

// FetchFailed fails the tasks that were waiting for a file. Answered says that
// the server was reached, so that the fault may lie in the request.
func (s *Site) FetchFailed(id model.FileID, cause string, answered bool) {
	f := s.inFlight(id)
	if f == nil {
		return
	}
	waiting := f.waiters()
	s.spoil(f)
	for _, t := range waiting {
		if t.phase != settling { // as it is if an earlier one halted the job
			s.end(t, cause)
			if answered && !t.job.failures.fetched {
				s.countFailure(t)
			}
		}
	}
}

// Unreachable says that a fetch gave up because a host that used to work is
// down. Its tasks hold no space until Reachable is called for the file's origin.
func (s *Site) Unreachable(id model.FileID) {
	f := s.inFlight(id)
	if f == nil {
		return
	}
	s.down[f.origin()] = true
	s.spoil(f)
}

// Reachable says that files from an origin can be fetched again.
func (s *Site) Reachable(origin string) {
	delete(s.down, origin)
	for _, j := range s.jobs {
		j.unpark(origin)
	}
}

// Spoiled says that a copy was changed or lost, or could not be written, so
// that it must be fetched again before its next use.
func (s *Site) Spoiled(id model.FileID) {
	if f := s.files[id]; f != nil {
		s.spoil(f)
	}
}

func (s *Site) spoil(f *file) {
	if f.state == absent || f.state == leaving {
		return
	}
	s.alter(f, func() { f.state = spoiled })
	for _, t := range f.waiters() {
		s.requeue(t)
	}
	s.review(f)
}

// Removed says that a discarded copy is off the disk.
func (s *Site) Removed(id model.FileID) {
	f := s.files[id]
	s.alter(f, func() { f.state, f.allowed, f.held = absent, 0, 0 })
	s.review(f)
}

// review discards or forgets a file that has no more use.
func (s *Site) review(f *file) {
	switch {
	case len(f.claimants) > 0 || f.state == leaving:
	case f.state == absent:
		if f.users == 0 {
			delete(s.files, f.spec.ID)
		}
	case f.state == spoiled:
		s.discard(f, Broken)
	case !f.wanted():
		s.discard(f, Processed)
	case s.spares > maxSpares && f.users == 0:
		s.discard(f, Evicted)
	}
}

// wanted says whether a task, loaded or still to come, may need the file.
func (f *file) wanted() bool {
	return f.users > 0 || slices.ContainsFunc(f.dataset.feeds, func(feed *feed) bool {
		return f.dataset.Resident || !feed.job.allLoaded && (f.again || feed.reached < f.spec.Position)
	})
}

func (s *Site) dropUnwanted(d *dataset) {
	for e := d.spares.Front(); e != nil; {
		f := e.Value.(*file)
		e = e.Next()
		s.review(f)
	}
}

func (s *Site) discard(f *file, why Reason) {
	s.alter(f, func() { f.state = leaving })
	s.growing = slices.DeleteFunc(s.growing, func(other *file) bool { return other == f })
	s.decide(Decision{Action: Discard, File: f.spec, Why: why})
}

func (f *file) origin() string { return f.spec.URLs[0].Origin() }

// waiters returns the claimants that have not started.
func (f *file) waiters() []*task {
	return slices.DeleteFunc(slices.Clone(f.claimants), func(t *task) bool { return t.phase > ready })
}

func (f *file) claimOf(j *job) int {
	return slices.IndexFunc(f.claims, func(c claim) bool { return c.feed.job == j })
}

func (f *file) addClaim(t *task) {
	f.claimants = append(f.claimants, t)
	if i := f.claimOf(t.job); i >= 0 {
		f.claims[i].tasks++
	} else {
		f.claims = append(f.claims, claim{t.job.feed(f.dataset.ID), 1})
	}
}

func (f *file) dropClaim(t *task) {
	i := slices.Index(f.claimants, t)
	f.claimants = slices.Delete(f.claimants, i, i+1)
	if t.startedAt != 0 {
		f.inUse--
	}
	i = f.claimOf(t.job)
	if f.claims[i].tasks--; f.claims[i].tasks == 0 {
		f.claims = slices.Delete(f.claims, i, i+1)
	}
}
