// Package policy decides what a site fetches, starts and deletes.
//
// A Site is a state machine with no clock, no I/O and no randomness. Its
// methods tell it what has happened, and Step answers with what to do next, so
// the engine and the simulator get the same decisions from the same history.
//
// Every Fetch is answered by Fetched, FetchFailed, Unreachable or, after a
// Discard, by nothing; every Discard by Removed; every Start by Finished; and
// every Commit by Committed.
package policy

import (
	"cmp"
	"math"
	"time"

	"github.com/sluice/sluice/model"
)

const unlimited = model.Bytes(math.MaxInt64 / 2)

// A Site is the state of one budget and one set of slots. It is not safe for concurrent use.
type Site struct {
	block  model.Bytes
	budget model.Bytes
	disk   space // its cap is the budget, or less while the disk is full
	peak   model.Bytes

	slots, busy int
	weights     int // of the jobs that compete for those slots
	draining    bool

	datasets    []*dataset // in the order of their coming, which decides ties
	jobs        []*job
	datasetByID map[model.DatasetID]*dataset
	jobByID     map[model.JobID]*job
	accounts    map[string]*space
	files       map[model.FileID]*file
	tasks       map[model.TaskID]*task
	spares      int
	down        map[string]bool   // origins that are being waited for
	arrived     map[string]uint64 // the highest rank that has come from each origin

	growing []*file // asked for more space, and not answered yet
	resting []*task // waiting to be tried again
	blocker *task   // the oldest task that could run but for space
	tickets uint64
	served  float64 // that of the job that last started a task
	now     time.Time
	plan    []Decision
}

// New returns a site with no work. Space is reserved in whole blocks.
func New(budget, block model.Bytes, slots int) *Site {
	return &Site{
		block: block, budget: budget, disk: space{cap: budget}, slots: slots,
		datasetByID: map[model.DatasetID]*dataset{}, jobByID: map[model.JobID]*job{},
		accounts: map[string]*space{}, files: map[model.FileID]*file{},
		tasks: map[model.TaskID]*task{}, down: map[string]bool{}, arrived: map[string]uint64{},
	}
}

// SetBudget changes the budget. Bytes that no started task holds are evicted to meet it.
func (s *Site) SetBudget(budget model.Bytes) { s.budget, s.disk.cap = budget, budget }

// SetRoom keeps reservations within what the disk can take just now. Unlike a
// small budget it fails no task: those that do not fit wait.
func (s *Site) SetRoom(room model.Bytes) { s.disk.cap = min(s.budget, room) }

// SetSlots changes how many pooled tasks may run at once.
func (s *Site) SetSlots(slots int) { s.slots = slots }

// SetQuota caps the space that an account's datasets and jobs hold. Zero lifts the cap.
func (s *Site) SetQuota(account string, quota model.Bytes) {
	if quota == 0 {
		quota = unlimited
	}
	s.account(account).cap = quota
}

// Drain lets running tasks finish, and admits and starts no others.
func (s *Site) Drain() { s.draining = true }

func (s *Site) account(name string) *space {
	if s.accounts[name] == nil {
		s.accounts[name] = &space{cap: unlimited}
	}
	return s.accounts[name]
}

// Step returns what must be done, in order, given all that the site has been told.
func (s *Site) Step(now time.Time) []Decision {
	s.advance(now)
	s.shed()
	for again := true; again && !s.draining; again = s.start() {
		if s.answerGrowth() {
			s.admit()
		}
	}
	for _, j := range s.jobs {
		j.starving, j.stepped = s.starving(j), j.running
	}
	plan := s.plan
	s.plan = nil
	return plan
}

// Wake says when Step must next be called even if nothing happens; zero means never.
func (s *Site) Wake() (at time.Time) {
	for _, t := range s.resting {
		if at.IsZero() || t.notBefore.Before(at) {
			at = t.notBefore
		}
	}
	return at
}

// advance accounts for the time since the last step, and wakes tasks whose rest is over.
func (s *Site) advance(now time.Time) {
	elapsed := max(0, now.Sub(cmp.Or(s.now, now)))
	s.now = now
	for _, j := range s.jobs {
		if j.starving > 0 {
			j.starved += elapsed * time.Duration(j.starving)
		}
		j.served += elapsed.Seconds() * float64(j.stepped) / float64(j.Weight)
	}
	resting := s.resting[:0]
	for _, t := range s.resting {
		if t.notBefore.After(now) {
			resting = append(resting, t)
			continue
		}
		t.notBefore = time.Time{}
		s.checkReady(t)
	}
	s.resting = resting
}

func (s *Site) ticket() uint64 {
	s.tickets++
	return s.tickets
}
