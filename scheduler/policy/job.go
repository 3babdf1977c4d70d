package policy

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// Memory holds only the tasks near the front. These bounds are shared among the jobs.
const (
	maxQueued   = 8192 // tasks that wait to be admitted
	maxAdmitted = 8192 // files of tasks that are admitted; as many again may wait for a host
	maxSpares   = 20000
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
	Weight  int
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
	account *space
	feeds   []*feed

	queue     line             // not admitted
	parked    map[string]*line // not admitted, by the origin that they wait for
	unstarted line             // admitted
	ready     line             // those of unstarted that have their files
	started   line             // running, or lingering after it
	loaded    int              // tasks in any phase
	inHand    int              // files of unstarted tasks
	allLoaded bool

	running, offered int
	stepped          int     // running, as of the last Step
	served           float64 // the slot seconds that it has had, for its weight
	nextRank         uint64
	pads             int // scratch reservations that it holds when it has that many tasks admitted
	claimed          model.Bytes
	paused, stopped  bool
	failures         streak

	waits    Reason // why its next task was not admitted
	starving int
	starved  time.Duration
	setup    time.Duration // how long a slot waited for the first task to be listed
}

// AddJob introduces a job on datasets that the site knows.
func (s *Site) AddJob(spec Job) {
	spec.Weight = max(1, spec.Weight)
	spec.Scratch = spec.Scratch.RoundUp(s.block)
	j := &job{Job: spec, account: s.account(spec.Account), parked: map[string]*line{}}
	for _, id := range spec.Datasets {
		f := &feed{job: j, dataset: s.dataset(id)}
		j.feeds = append(j.feeds, f)
		f.dataset.feeds = append(f.dataset.feeds, f)
	}
	s.jobs, s.jobByID[j.ID] = append(s.jobs, j), j
	s.weights += j.pull()
}

// pull is the weight with which the job competes for the site's slots.
func (j *job) pull() int {
	if !j.Pooled || j.paused || j.stopped {
		return 0
	}
	return j.Weight
}

// rejoin keeps a job that wanted no slots from making up for the time that it did not use.
// It is charged a second in advance, so that the heavier of two newcomers goes first.
func (s *Site) rejoin(j *job) { j.served = max(j.served, s.served+1/float64(j.Weight)) }

// Offer sets how many tasks of an OnDemand job may be running.
func (s *Site) Offer(id model.JobID, slots int) { s.job(id).offered = slots }

// Pause holds or releases a job. What it had staged stays until someone needs the space.
func (s *Site) Pause(id model.JobID, paused bool) {
	j := s.job(id)
	s.weights -= j.pull()
	if j.paused && !paused {
		s.rejoin(j)
	}
	j.paused = paused
	s.weights += j.pull()
	for paused && len(j.unstarted) > 0 {
		s.requeue(j.unstarted[0])
	}
}

// Stop forgets a job's tasks that have not started. Those that have must still be finished.
func (s *Site) Stop(id model.JobID) { s.stop(s.job(id)) }

func (s *Site) stop(j *job) {
	s.weights -= j.pull()
	j.stopped = true
	for _, origin := range slices.Sorted(maps.Keys(j.parked)) {
		j.unpark(origin)
	}
	for _, tasks := range []*line{&j.unstarted, &j.queue} {
		for len(*tasks) > 0 {
			s.forget((*tasks)[0])
		}
	}
	s.setAllLoaded(j, true)
}

// Idle says whether the site holds no task of the job, so that it can be removed.
func (s *Site) Idle(id model.JobID) bool { return s.job(id).loaded == 0 }

// RemoveJob forgets an idle job, and discards what was kept for it alone.
func (s *Site) RemoveJob(id model.JobID) {
	j := s.job(id)
	s.weights -= j.pull()
	delete(s.jobByID, id)
	s.jobs = slices.DeleteFunc(s.jobs, func(other *job) bool { return other == j })
	for _, f := range j.feeds {
		f.dataset.feeds = slices.DeleteFunc(f.dataset.feeds, func(other *feed) bool { return other == f })
		s.dropUnwanted(f.dataset)
	}
}

// Wants says how many more tasks the job should be given now.
func (s *Site) Wants(id model.JobID) int {
	j := s.job(id)
	parked := 0
	for _, tasks := range j.parked {
		parked += len(*tasks)
	}
	batch := min(256, max(8, maxQueued/len(s.jobs)/2))
	if j.stopped || len(j.queue) >= batch || parked >= s.window() {
		return 0
	}
	// Tasks of many files wait in smaller numbers.
	if len(j.queue) > 1 && len(j.queue)*len(j.queue[0].files) >= 8*batch {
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
	for _, f := range j.feeds {
		s.dropUnwanted(f.dataset)
	}
}

func (s *Site) job(id model.JobID) *job { return s.jobByID[id] }

func (j *job) admitted() int { return len(j.unstarted) + len(j.started) }

func (s *Site) window() int { return max(maxAdmitted/len(s.jobs), 64) }

func (j *job) feed(id model.DatasetID) *feed {
	return j.feeds[slices.IndexFunc(j.feeds, func(f *feed) bool { return f.dataset.ID == id })]
}

func (j *job) unpark(origin string) {
	if tasks := j.parked[origin]; tasks != nil {
		delete(j.parked, origin)
		for _, t := range *tasks {
			t.phase = queued
			j.queue.add(t)
		}
	}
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

// A line is tasks of one job, in order of position.
type line []*task

func (l line) first() *task {
	if len(l) == 0 {
		return nil
	}
	return l[0]
}

func (l line) find(t *task) (int, bool) {
	return slices.BinarySearchFunc(l, t, func(a, b *task) int {
		return cmp.Or(cmp.Compare(a.Position, b.Position), cmp.Compare(a.Number, b.Number))
	})
}

func (l *line) add(t *task) {
	i, _ := l.find(t)
	*l = slices.Insert(*l, i, t)
}

func (l *line) remove(t *task) {
	switch i, found := l.find(t); {
	case !found:
	case i == 0: // the usual case, which must not move the rest
		(*l)[0] = nil
		*l = (*l)[1:]
	default:
		*l = slices.Delete(*l, i, i+1)
	}
}
