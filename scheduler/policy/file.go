package policy

import (
	"container/list"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

type fileState int

const (
	absent  fileState = iota
	partial           // some of it is on disk, and it is not being fetched
	fetching
	present
	spoiled // unusable, and still held by a started task
	leaving // being deleted
)

type file struct {
	spec    *model.File
	dataset *dataset
	host    *host
	state   fileState

	size    model.Bytes // exactly, or at least
	exact   bool
	allowed model.Bytes // what may be written
	outputs model.Bytes // what tasks have left beside it
	held    model.Bytes // what is reserved for those two

	rank      uint64 // of its latest fetch
	orderedAt time.Time
	tape      fileTape

	users       int     // tasks in any phase
	claimants   []*task // admitted or later, oldest first
	claims      []claim
	payers      []payer // never empty
	inUse       int     // claimants that have started
	neededAgain bool    // a task that is not loaded yet may need it
	spare       *list.Element
	markedBy    *task // see markFiles
}

// A claim counts one job's claimants, so that a file they share is charged to it once.
type claim struct {
	use   *jobDataset
	tasks int
}

// A payer is an account that a file is charged to. Each account that has a claim on the file pays for all of it.
// When the last claim goes, that payer stays, with no jobs.
type payer struct {
	account *account
	jobs    int
}

// know returns the site's record of a file, updated to spec.
func (s *Site) know(spec *model.File, d *dataset) *file {
	f := s.files[spec.ID]
	switch {
	case f == nil:
		f = &file{dataset: d, payers: []payer{{account: d.account}}}
		s.files[spec.ID] = f
	case f.spec == spec || f.spec.Revision > spec.Revision:
		return f
	case f.spec.Revision == spec.Revision:
		s.setSpec(f, spec) // its URLs may have been signed again
		return f
	default:
		f.users++ // keeps the record while its copy goes
		s.spoil(f)
		f.users--
	}
	s.setSpec(f, spec)
	f.size = max(0, spec.Size)
	f.exact = spec.Size >= 0
	switch {
	case f.isWindow(): // It can do with one block, and is given more when it is ordered.
		f.size = s.block
		f.exact = true
	case f.exact:
		d.noteSize(f.size)
	}
	return f
}

func (s *Site) setSpec(f *file, spec *model.File) {
	if f.state == fetching && !slices.Equal(f.spec.URLs, spec.URLs) {
		return // news of the fetch must be put down to the host that it was ordered from
	}
	if f.spec == nil || !slices.Equal(f.spec.URLs, spec.URLs) {
		s.setHost(f, s.host(model.OriginsOf(spec.URLs)))
	}
	f.spec = spec
}

// Adopt records a copy that was found on disk, and the size of its file.
func (s *Site) Adopt(spec model.File, whole bool) {
	f := s.know(&spec, s.dataset(spec.Dataset))
	f.neededAgain = true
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

// Fetched says that a file has arrived whole, or that a window which needs that size has something to read.
func (s *Site) Fetched(id model.FileID, size model.Bytes) {
	f := s.inFlight(id)
	if f == nil {
		return
	}
	if f.isWindow() {
		f.dataset.noteSize(size)
	} else {
		f.learnSize(size)
	}
	s.reserve(f, present, size)
	s.release(f, Arrived)
	s.hostAnswered(f)
	for _, t := range f.claimants {
		t.job.failures.fetchedAny = true
		s.checkReady(t)
	}
}

// likelySize takes a file of unknown size to be at least as large as its dataset's others.
func (f *file) likelySize() model.Bytes {
	if f.exact {
		return f.size
	}
	return max(f.size, f.dataset.meanSize())
}

func (f *file) learnSize(size model.Bytes) {
	if !f.exact {
		f.dataset.noteSize(size)
	}
	f.size = size
	f.exact = true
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
	s.hostAnswered(f)
	for _, t := range waiting {
		if t.phase == settling {
			continue // the failure of an earlier one has halted the job
		}
		t.tries++
		s.end(t, cause)
		if answered && !t.job.failures.fetchedAny {
			s.countFailure(t)
		}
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
	if f.state != absent && f.state != leaving {
		s.giveUp(f, spoiled)
	}
}

// giveUp leaves a file in a state that is of no use to the tasks that wait for it, and queues those again.
func (s *Site) giveUp(f *file, state fileState) {
	s.setState(f, state)
	for _, t := range f.waiters() {
		s.requeue(t)
	}
	s.review(f)
}

// Removed says that a discarded copy is off the disk.
func (s *Site) Removed(id model.FileID) {
	f := s.files[id]
	f.allowed = 0
	f.outputs = 0
	s.setHeld(f, 0)
	s.setState(f, absent)
	if users := f.dataset.users; len(users) <= s.bounds.jobsPerStep {
		for _, use := range users {
			s.touch(use.job) // its refill may have waited for this
		}
	}
	s.review(f)
}

// review discards or forgets a file that has no more use.
func (s *Site) review(f *file) {
	switch {
	case len(f.claimants) > 0 || f.state == leaving:
	case f.state == absent:
		if f.users == 0 {
			s.release(f, Processed)
			delete(s.files, f.spec.ID)
			s.setHost(f, nil)
		}
	case f.state == spoiled:
		s.discard(f, Broken)
	case f.isWindow() && f.users > 0: // It is never spare, since its size suits only the room that there was when it was ordered.
		s.discard(f, Evicted)
	case f.isWindow() || !f.wanted():
		s.discard(f, Processed)
	case s.spares > s.bounds.spareFiles && f.users == 0:
		s.discard(f, Evicted)
	}
}

// wanted says whether a task, loaded or still to come, may need the file.
func (f *file) wanted() bool {
	d := f.dataset
	if f.users > 0 || d.retained && f.state == present {
		return true
	}
	return slices.ContainsFunc(d.users, func(use *jobDataset) bool {
		return d.Resident || !use.job.allLoaded && (f.neededAgain || use.reached < f.spec.Position)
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
	s.setState(f, leaving)
	s.growing = without(s.growing, f)
	s.decide(Decision{Action: Discard, File: f.spec, Why: why})
}

// waiters returns the claimants that have not started.
func (f *file) waiters() []*task {
	return slices.DeleteFunc(slices.Clone(f.claimants), func(t *task) bool { return t.phase > ready })
}

// mustBeOrdered says that a task which needs the file cannot be admitted without a new fetch.
func (f *file) mustBeOrdered() bool { return f.state == absent || f.state == partial }

func (f *file) claimOf(j *job) int {
	return slices.IndexFunc(f.claims, func(c claim) bool { return c.use.job == j })
}

func (f *file) payerIndex(a *account) int {
	return slices.IndexFunc(f.payers, func(p payer) bool { return p.account == a })
}

func (f *file) isPaidBy(a *account) bool { return f.payerIndex(a) >= 0 }

// addPayer counts a job that has come to claim the file.
func (f *file) addPayer(a *account) {
	switch i := f.payerIndex(a); {
	case i >= 0:
		f.payers[i].jobs++
	case f.payers[0].jobs == 0:
		f.payers[0] = payer{a, 1}
	default:
		f.payers = append(f.payers, payer{a, 1})
	}
}

// dropPayer undoes addPayer.
func (f *file) dropPayer(a *account) {
	i := f.payerIndex(a)
	f.payers[i].jobs--
	if f.payers[i].jobs == 0 && len(f.payers) > 1 {
		f.payers = slices.Delete(f.payers, i, i+1)
	}
}
