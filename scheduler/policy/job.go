package policy

import (
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// A Job is what the policy must know of one.
type Job struct {
	ID       model.JobID
	Account  string
	Datasets []model.DatasetID
	// Slots caps the tasks that run at once. If it is zero, a pooled job may use all the site's.
	Slots int
	// Pooled tasks take the site's slots.
	Pooled bool
	// OnDemand tasks start only as Offer allows.
	OnDemand bool
	// Lingers says that tasks may vacate their slots and keep their scratch.
	Lingers bool
	// Unstaged tasks fetch their own files somewhere else, and so hold no space.
	Unstaged bool
	// Streamed tasks hold windows in place of their files. MayStream says that the job could be asked to do that.
	Streamed, MayStream bool
	// StreamsLarge streams only the tasks that could not fit otherwise.
	StreamsLarge bool

	Weight int
	// Scratch is the least that is reserved for what each running task writes.
	Scratch model.Bytes
	Epochs  int
	// Ordered tasks start in order of position, not as their files arrive.
	Ordered   bool
	Retries   int
	KeepGoing bool
	// HasSucceeded says that some task succeeded in an earlier run.
	HasSucceeded bool
}

// JobFor returns the rules for a job whose tasks take the site's slots. The caller adds its datasets.
func JobFor(j model.Job) Job {
	return Job{
		ID:        j.ID,
		Account:   j.Owner,
		Slots:     j.Slots,
		Pooled:    true,
		Streamed:  j.Stream,
		MayStream: j.CanStream(),
		Weight:    j.Weight,
		Scratch:   j.Scratch,
		Epochs:    j.Epochs,
		Ordered:   j.Shuffle != nil || j.Epochs > 1,
		Retries:   j.Retries,
		KeepGoing: j.KeepGoing,
	}
}

type job struct {
	Job
	added    uint64 // its place in the sequence of events, which decides ties
	account  *account
	datasets []*jobDataset
	shared   []model.File // that every task needs
	changed  bool         // it is on the agenda

	queue     taskQueue // not admitted
	unstarted taskQueue // admitted
	ready     taskQueue // those of unstarted that have their files
	started   taskQueue // running, or lingering after it
	parking   parking
	window    recallWindow
	loaded    int // tasks in any phase
	allLoaded bool
	// admittedFiles is the sum of the unstarted tasks' memoryCost.
	admittedFiles int

	running, offered int
	claimed          model.Bytes // its tasks' files and scratch
	scratch          jobScratch
	nextRank         uint64
	failures         failureCount

	paused, stopped bool
	diskFull        bool // the disk of its outputs has no room

	accruedAt     time.Time
	runningAtStep int     // running, as of the last step that looked at it
	served        float64 // the slot seconds that it has had, for its weight
	starving      int     // its slots that stood idle for want of data, as of that step
	starved       time.Duration
	lastStart     time.Time
	listingWait   time.Duration // how long a slot has waited for the first task to be listed
	firstWait     time.Duration // how long it has waited for that task to start, as far as distance explains it
	waits         Reason        // why its next task was not admitted
}

// AddJob introduces a job on datasets that the site knows.
func (s *Site) AddJob(spec Job) {
	spec.Weight = max(1, spec.Weight)
	spec.Scratch = spec.Scratch.RoundUp(s.block)
	j := &job{Job: spec, added: s.nextSequence(), account: s.account(spec.Account)}
	for _, id := range spec.Datasets {
		use := &jobDataset{job: j, dataset: s.dataset(id)}
		j.datasets = append(j.datasets, use)
		use.dataset.users = append(use.dataset.users, use)
	}
	s.jobs = append(s.jobs, j)
	s.jobByID[j.ID] = j
	j.account.jobs = append(j.account.jobs, j)
	s.reweigh(j.account)
	s.touch(j)
}

// Share names files of the job's resident datasets that each task needs, from the next one that it is given.
func (s *Site) Share(id model.JobID, files []model.File) { s.job(id).shared = files }

// accrue accounts for the time since the job was last looked at.
func (j *job) accrue(now time.Time) {
	if !j.accruedAt.IsZero() && now.After(j.accruedAt) {
		elapsed := now.Sub(j.accruedAt)
		j.starved += elapsed * time.Duration(j.starving)
		if j.starving > 0 && j.lastStart.IsZero() {
			j.waitForFirstTask(elapsed)
		}
		slotSeconds := elapsed.Seconds() * float64(j.runningAtStep)
		j.served += slotSeconds / float64(j.Weight)
		if j.Pooled {
			j.account.served += slotSeconds / float64(max(1, j.account.weight))
		}
	}
	j.accruedAt = now
}

// rejoin keeps a job or an account that wanted no slots from making up for the time that it did not use.
// A job is charged a second in advance, so that the heavier of two newcomers goes first.
func (s *Site) rejoin(j *job) {
	a := j.account
	j.served = max(j.served, a.jobServed+1/float64(j.Weight))
	if a.running == 0 && a.readyJobs == 0 {
		a.served = max(a.served, s.served)
	}
}

// Offer sets how many tasks of an OnDemand job may be running.
func (s *Site) Offer(id model.JobID, slots int) {
	j := s.job(id)
	j.offered = slots
	s.touch(j)
}

// Pause holds or releases a job. What it had staged stays until someone needs the space.
func (s *Site) Pause(id model.JobID, paused bool) {
	j := s.job(id)
	if j.paused && !paused {
		s.rejoin(j)
	}
	j.paused = paused
	s.reweigh(j.account)
	for paused && len(j.unstarted) > 0 {
		s.requeue(j.unstarted[0])
	}
	s.touch(j)
}

// SetDiskFull starts no task of a job while the disk that takes its outputs is full.
func (s *Site) SetDiskFull(id model.JobID, full bool) {
	j := s.job(id)
	j.diskFull = full
	s.touch(j)
}

// Stop forgets a job's tasks that have not started. Those that have must still be finished.
func (s *Site) Stop(id model.JobID) { s.stop(s.job(id)) }

func (s *Site) stop(j *job) {
	j.stopped = true
	s.reweigh(j.account)
	s.clearParking(j)
	s.closeWindow(j)
	for len(j.unstarted) > 0 {
		s.forget(j.unstarted[0])
	}
	for len(j.queue) > 0 {
		s.forget(j.queue[0])
	}
	s.setAllLoaded(j, true)
	s.touch(j)
}

// Idle says whether the site holds no task of the job, so that it can be removed.
func (s *Site) Idle(id model.JobID) bool { return s.job(id).loaded == 0 }

// RemoveJob forgets an idle job, and discards what was kept for it alone.
func (s *Site) RemoveJob(id model.JobID) {
	j := s.job(id)
	j.account.jobs = without(j.account.jobs, j)
	s.reweigh(j.account)
	s.clearParking(j)
	s.closeWindow(j)
	delete(s.jobByID, id)
	s.jobs = without(s.jobs, j)
	s.agenda.changed = without(s.agenda.changed, j)
	for _, use := range j.datasets {
		use.dataset.users = without(use.dataset.users, use)
		s.dropUnwanted(use.dataset)
	}
}

// Wants says how many more tasks the job should be given now.
func (s *Site) Wants(id model.JobID) int {
	j := s.job(id)
	if j.stopped || !s.mayLookPastParked(j) || !s.mayLookPastTape(j) {
		return 0
	}
	batch := min(256, max(16, s.bounds.queuedTasks/len(s.jobs)/2))
	depth := batch
	if j.parking.searching {
		depth = s.perJob(s.bounds.queuedTasks)
	}
	if j.window.open { // Its queue also has the part of the window that is online.
		depth = max(depth, batch+s.windowSize(j))
	}
	// Tasks of many files wait in smaller numbers.
	if len(j.queue) >= depth || len(j.queue) > 1 && j.queue.cost() >= 8*depth {
		return 0
	}
	return batch
}

// AllLoaded says whether the job has been given every task that it will have.
func (s *Site) AllLoaded(id model.JobID, all bool) { s.setAllLoaded(s.job(id), all) }

func (s *Site) setAllLoaded(j *job, all bool) {
	if j.allLoaded == all {
		return
	}
	j.allLoaded = all
	s.touch(j)
	if all {
		for _, use := range j.datasets {
			s.dropUnwanted(use.dataset)
		}
	}
}

func (s *Site) job(id model.JobID) *job { return s.jobByID[id] }

func (j *job) admitted() int { return len(j.unstarted) + len(j.started) }

func (j *job) useOf(id model.DatasetID) *jobDataset {
	return j.datasets[slices.IndexFunc(j.datasets, func(use *jobDataset) bool { return use.dataset.ID == id })]
}

// front is the job's oldest task that could be next to start, if it has one.
func (j *job) front() *task {
	queued, admitted := j.queue.first(), j.unstarted.first()
	if queued != nil && (admitted == nil || queued.Position < admitted.Position) {
		return queued
	}
	return admitted
}

// share is the space that the job would hold with extra bytes more, for its weight.
func (j *job) share(extra model.Bytes) model.Bytes {
	return (j.claimed + extra) / model.Bytes(j.Weight)
}

// waitForFirstTask counts time in which no task has started yet. A wait that is long
// beside the listing's comes of a slow link, where more orders would only swell the stock.
func (j *job) waitForFirstTask(elapsed time.Duration) {
	const alwaysCounted, listingsCounted = 400 * time.Millisecond, 5
	if j.nextRank == 0 {
		j.listingWait += elapsed
	}
	j.firstWait = min(j.firstWait+elapsed, max(alwaysCounted, listingsCounted*j.listingWait))
}
