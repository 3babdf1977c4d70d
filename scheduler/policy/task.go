package policy

import (
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

type phase int

const (
	queued    phase = iota // known, and holding nothing
	parked                 // the same, while a host is down
	admitted               // holding space for all its files
	ready                  // and they have all arrived
	running                // holding a slot and scratch too
	lingering              // holding scratch but no slot
	settling               // ended, and holding its files until that is committed
)

type task struct {
	model.Task
	job    *job
	files  []*file // without repeats
	phase  phase
	claims bool // on its files

	// Tickets order events across jobs: when it came to the head of its queue,
	// when it first blocked for space, and when it started.
	ticket, blockedAt, startedAt uint64

	rank      uint64 // of its fetches, once it has had any
	early     bool   // among the first of its job to start
	tries     int
	notBefore time.Time
}

// Enqueue gives the site a task of a job that it knows. One that it has already is ignored.
func (s *Site) Enqueue(spec model.Task) {
	j := s.job(spec.Job)
	if j.stopped || s.tasks[spec.TaskID] != nil {
		return
	}
	t := s.load(j, spec)
	j.queue.add(t)
	s.failIfTooLarge(t)
}

// Resume records that a task is running already. Adopt its files first.
func (s *Site) Resume(spec model.Task) {
	t := s.load(s.job(spec.Job), spec)
	t.ticket = s.ticket()
	s.rescratch(t.job, func() { t.job.pads = max(s.padsFor(t), len(t.job.started)+1) })
	s.claim(t)
	s.occupy(t)
}

func (s *Site) load(j *job, spec model.Task) *task {
	t := &task{Task: spec, job: j, files: make([]*file, 0, len(spec.Files))}
	for i := range spec.Files {
		feed := j.feed(spec.Files[i].Dataset)
		feed.reached = max(feed.reached, spec.Files[i].Position)
		f := s.know(&spec.Files[i], feed.dataset)
		if f.lastUser != t {
			f.lastUser = t
			f.users++
			f.again = spec.Epoch < j.Epochs-1
			t.files = append(t.files, f)
		}
	}
	s.tasks[spec.TaskID] = t
	if j.loaded++; j.loaded == 1 {
		s.rejoin(j)
	}
	return t
}

// claim admits a task whose files have their space.
func (s *Site) claim(t *task) {
	j := t.job
	j.queue.remove(t)
	s.rescratch(j, func() { j.unstarted.add(t) })
	j.inHand += len(t.files)
	t.phase, t.claims = admitted, true
	for _, f := range t.files {
		s.alter(f, func() { f.addClaim(t) })
	}
}

func (s *Site) checkReady(t *task) {
	if t.phase == admitted && t.notBefore.IsZero() &&
		!slices.ContainsFunc(t.files, func(f *file) bool { return f.state != present }) {
		t.phase = ready
		t.job.ready.add(t)
	}
}

// leaveLine takes a task that has not started out of its job's lines.
func (s *Site) leaveLine(t *task) {
	j := t.job
	switch t.phase {
	case queued:
		j.queue.remove(t)
	case admitted, ready:
		j.ready.remove(t)
		s.rescratch(j, func() { j.unstarted.remove(t) })
		j.inHand -= len(t.files)
	default:
	}
}

// unclaim lets go of a task's files, which become spare if they are still wanted.
func (s *Site) unclaim(t *task) {
	if t.claims {
		t.claims = false
		for _, f := range t.files {
			s.alter(f, func() { f.dropClaim(t) })
		}
	}
}

// requeue takes back the admission of a task that has not started.
func (s *Site) requeue(t *task) {
	s.leaveLine(t)
	s.unclaim(t)
	t.phase = queued
	t.job.queue.add(t)
	for _, f := range t.files {
		s.review(f)
	}
}

// forget drops a task that is not running.
func (s *Site) forget(t *task) {
	s.leaveLine(t)
	s.unclaim(t)
	t.phase = settling // so that the end of a rest does not revive it
	delete(s.tasks, t.TaskID)
	t.job.loaded--
	for _, f := range t.files {
		f.users--
		f.lastUser = nil
		s.review(f)
	}
}
