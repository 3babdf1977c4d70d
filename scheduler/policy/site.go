// Package policy decides what a site fetches, starts and deletes.
//
// A Site is a state machine with no clock, no I/O and no randomness. Its
// methods tell it what has happened, and Step answers with what to do next, so
// the engine and the simulator get the same decisions from the same history.
//
// Every Fetch is answered by Fetched, FetchFailed, Unreachable or Spoiled or,
// after a Discard, by nothing; every Discard by Removed; every Start by
// Finished or Returned; and every Commit by Committed. Where there is tape, a
// Fetch may also be answered by Offline; every Locate is answered by Located or
// RecallFailed; and every Recall by Recalled or RecallFailed or, after a Release, by nothing.
package policy

import (
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

const unlimited = model.Bytes(math.MaxInt64 / 2)

// A Site is the state of one budget and one set of slots. It is not safe for concurrent use.
type Site struct {
	bounds bounds
	block  model.Bytes
	budget model.Bytes
	disk   space // its cap is the budget, or less while the disk is full
	// unwritten is the part of the disk's reservations that running tasks are expected to write, and have not yet.
	unwritten model.Bytes
	aside     model.Bytes // the part of them that is for no file or task
	peak      model.Bytes
	overQuota []*space // the accounts that hold more than their caps

	slots, busy int
	draining    bool
	// These sum the weights of the accounts that compete for those slots, and for space.
	slotWeights, spaceWeights int
	reclaimAt                 time.Time // when a slot will be taken back, unless one comes free first

	datasets    []*dataset // in the order in which they were added, which decides ties
	jobs        []*job     // likewise
	datasetByID map[model.DatasetID]*dataset
	jobByID     map[model.JobID]*job
	accounts    map[string]*account
	hosts       map[string]*host
	files       map[model.FileID]*file
	tasks       map[model.TaskID]*task
	spares      int
	tape        siteTape

	readyJobs []*job  // the pooled jobs that have a ready task, in no order
	started   []*task // in the order in which they started
	resting   []*task // waiting to be tried again
	growing   []*file // asked for more space, and not answered yet
	promised  *task   // the task for which space is being freed
	blocker   *task   // the oldest task that could run but for space

	sequence     uint64
	latestRank   uint64  // the highest among the files that have arrived
	served       float64 // that of the account that last started a task
	now          time.Time
	hostsDueAt   time.Time // when hosts are next checked for being slow
	agenda       agenda
	searchesLeft int // how many more searches for something to evict may fail in this step
	plan         []Decision
}

// bounds keep a site's memory and the cost of a step in check. Tests make them small.
type bounds struct {
	// These are shared among the jobs, each of which may have at least minPerJob.
	queuedTasks, parkedFiles, admittedFiles int
	minPerJob                               int

	// windowFiles is shared in the same way, among the jobs that have recall windows.
	windowFiles int

	spareFiles int
	// jobsPerStep is how many jobs a step looks at, on average, besides those that have changed.
	jobsPerStep int
}

var defaultBounds = bounds{
	queuedTasks:   8192,
	parkedFiles:   8192,
	admittedFiles: 32768,
	minPerJob:     64,
	windowFiles:   20000,
	spareFiles:    20000,
	jobsPerStep:   32,
}

// New returns a site with no work. Space is reserved in whole blocks.
func New(budget, block model.Bytes, slots int) *Site {
	return &Site{
		bounds:      defaultBounds,
		block:       block,
		budget:      budget,
		disk:        space{cap: budget},
		slots:       slots,
		datasetByID: map[model.DatasetID]*dataset{},
		jobByID:     map[model.JobID]*job{},
		accounts:    map[string]*account{},
		hosts:       map[string]*host{},
		files:       map[model.FileID]*file{},
		tasks:       map[model.TaskID]*task{},
	}
}

// SetBudget changes the budget. Bytes that no started task holds are evicted to meet it.
func (s *Site) SetBudget(budget model.Bytes) {
	s.budget = budget
	s.disk.cap = budget
}

// SetRoom keeps reservations within what the disk can take just now. Unlike a
// small budget it fails no task: those that do not fit wait.
func (s *Site) SetRoom(room model.Bytes) { s.disk.cap = min(s.budget, room) }

// SetAside counts disk that belongs to no file or task against the budget.
// Nothing evicts it, so the caller must give it up when LacksSpace says so.
func (s *Site) SetAside(bytes model.Bytes) {
	s.disk.held += bytes - s.aside
	s.aside = bytes
	s.notePeak()
}

// LacksSpace says whether a task could run but for space in the budget, or more is held than there is room for.
func (s *Site) LacksSpace() bool { return s.blocker != nil || s.disk.held > s.disk.cap }

// SetSlots changes how many pooled tasks may run at once.
func (s *Site) SetSlots(slots int) { s.slots = slots }

// Drain lets running tasks finish, and admits and starts no others.
func (s *Site) Drain() { s.draining = true }

// Step returns what must be done, in order, given all that the site has been told.
func (s *Site) Step(now time.Time) []Decision {
	s.now = now
	s.wakeRested()
	s.followTape()
	s.openAgenda()
	for _, j := range s.jobsToVisit() {
		j.accrue(now)
	}
	s.checkHosts()
	s.shed()
	for again := !s.draining; again; again = s.start() {
		if s.answerGrowth() {
			s.admit()
		}
	}
	s.reclaim()
	s.recall()
	for _, j := range s.jobsToVisit() {
		j.accrue(now)
		j.starving = s.starving(j)
		j.runningAtStep = j.running
	}
	s.closeAgenda()
	plan := s.plan
	s.plan = nil
	return plan
}

// Wake says when Step must next be called even if nothing happens. Zero means never.
func (s *Site) Wake() time.Time {
	at := s.agenda.owedAt
	if at.IsZero() { // A visit that is owed comes within milliseconds, and sets this again.
		at = s.reclaimAt
	}
	for _, t := range s.resting {
		if at.IsZero() || t.notBefore.Before(at) {
			at = t.notBefore
		}
	}
	return at
}

func (s *Site) wakeRested() {
	s.resting = slices.DeleteFunc(s.resting, func(t *task) bool {
		if t.notBefore.After(s.now) {
			return false
		}
		t.notBefore = time.Time{}
		s.checkReady(t)
		return true
	})
}

// nextSequence numbers an event, so that events of different jobs can be put in order.
func (s *Site) nextSequence() uint64 {
	s.sequence++
	return s.sequence
}

// perJob is one job's share of a bound.
func (s *Site) perJob(bound int) int { return max(bound/len(s.jobs), s.bounds.minPerJob) }
