package policy

import (
	"time"

	"github.com/sluice/sluice/model"
)

type phase int

const (
	queued    phase = iota // known, and holding nothing
	parked                 // the same, and set aside because of a host
	onTape                 // the same, and set aside until its files are online
	admitted               // holding space for all its files
	ready                  // and they have all arrived
	running                // holding a slot and scratch too
	lingering              // holding scratch but no slot
	settling               // ended, and holding its files until that is committed
)

// sharedFilesPerOwn is how many of a job's shared files cost a task as much memory as one file of its own.
const sharedFilesPerOwn = 64

type task struct {
	model.Task
	// Position is its place in the job's order. It hides Task.Position, from which it differs only after goLast.
	Position int64

	job   *job
	files []*file // its own and then the job's shared ones, without repeats
	// windows is its own files with a window in place of each that is streamed. It is nil unless the task is streamed.
	windows []model.File
	// folder is the space of the directories that show its files together.
	folder model.Bytes
	phase  phase

	claims  bool        // it has a claim on each of its files
	missing int         // how many of the files that it claims have not arrived
	size    model.Bytes // of its files and folder, as reserved when it was admitted
	scratch taskScratch
	tape    taskTape

	// These are places in the site's sequence of events: when it came to the head
	// of its queue, when it was first blocked for space, and when it started.
	queuedAt, blockedAt, startedAt uint64

	rank       uint64 // of its fetches, once it has had any
	early      bool   // it is among the first of its job to start
	reclaimed  bool   // its attempt is being stopped, so that another account can have the slot
	evictions  int    // how often other tasks have been evicted for it
	admittedAt time.Time
	tries      int
	notBefore  time.Time
	began      time.Time // its latest attempt
}

// Enqueue gives the site a task of a job that it knows. One that it has already is ignored.
func (s *Site) Enqueue(spec model.Task) {
	j := s.job(spec.Job)
	if j.stopped || s.tasks[spec.TaskID] != nil {
		return
	}
	t := s.load(j, spec)
	s.goLast(t)
	j.queue.add(t)
	if !s.failIfTooLarge(t) {
		s.awaitTape(t)
	}
}

// Resume records that a task is running already. Adopt its files first.
func (s *Site) Resume(spec model.Task) {
	j := s.job(spec.Job)
	t := s.load(j, spec)
	t.queuedAt = s.nextSequence()
	s.setSize(t, s.minFileSpace(t))
	j.scratch.slots = max(s.scratchSlotsFor(t), len(j.started)+1)
	s.claim(t)
	s.occupy(t)
}

func (s *Site) load(j *job, spec model.Task) *task {
	t := &task{Task: spec, Position: spec.Position, job: j}
	if !j.Unstaged {
		s.addFiles(t, j.Streamed)
	}
	s.tasks[spec.TaskID] = t
	j.loaded++
	if j.loaded == 1 {
		s.rejoin(j)
	}
	s.touch(j)
	return t
}

func (s *Site) addFiles(t *task, streamed bool) {
	own, shared := t.Files, t.job.shared
	t.files = make([]*file, 0, len(own)+len(shared))
	t.folder = folderFootprint(own, s.block)
	if streamed {
		t.windows = s.withWindows(own)
		t.folder = treeFootprint(own, s.block)
		own = t.windows
	}
	for i := range own {
		s.addFile(t, &own[i])
	}
	for i := range shared {
		s.addFile(t, &shared[i])
	}
}

// dropFiles undoes the adding of some files to a task that has no claim on them.
func (s *Site) dropFiles(files []*file) {
	for _, f := range files {
		f.users--
		f.markedBy = nil
		s.review(f)
	}
}

func (s *Site) addFile(t *task, spec *model.File) {
	use := t.job.useOf(spec.Dataset)
	use.reached = max(use.reached, spec.Position)
	f := s.know(spec, use.dataset)
	if f.markedBy == t {
		return
	}
	f.markedBy = t
	f.users++
	f.neededAgain = t.Epoch < t.job.Epochs-1
	t.files = append(t.files, f)
}

// memoryCost counts a task's files toward the bounds on memory. Shared files are held once, so they count for little.
func (t *task) memoryCost() int {
	return len(t.Files) + max(0, len(t.files)-len(t.Files))/sharedFilesPerOwn
}

// claim admits a task whose files have their space.
func (s *Site) claim(t *task) {
	j := t.job
	j.queue.remove(t)
	t.leaveWindow()
	j.unstarted.add(t)
	j.admittedFiles += t.memoryCost()
	j.scratch.folders += t.folder
	t.phase = admitted
	t.admittedAt = s.now
	t.claims = true
	t.missing = 0
	for _, f := range t.files {
		s.addClaim(f, t)
	}
	s.updateScratch(j)
}

func (s *Site) checkReady(t *task) {
	if t.phase != admitted || t.missing > 0 || !t.notBefore.IsZero() {
		return
	}
	j := t.job
	t.phase = ready
	j.ready.add(t)
	if j.Pooled && len(j.ready) == 1 {
		s.readyJobs = append(s.readyJobs, j)
		j.account.readyJobs++
	}
	s.touch(j)
}

// leaveUnstarted takes an admitted task out of the queues of those that wait to start.
func (s *Site) leaveUnstarted(t *task) {
	j := t.job
	j.unstarted.remove(t)
	j.admittedFiles -= t.memoryCost()
	if t.phase != ready {
		return
	}
	j.ready.remove(t)
	if j.Pooled && len(j.ready) == 0 {
		s.readyJobs = without(s.readyJobs, j)
		j.account.readyJobs--
	}
}

// withdraw takes a task that is not running out of its job's queues, and lets go of its files.
// Those that are still wanted become spare.
func (s *Site) withdraw(t *task) {
	j := t.job
	t.leaveWindow()
	switch t.phase {
	case queued:
		j.queue.remove(t)
	case onTape:
		t.tape.waitsIn.remove(t)
	case admitted, ready:
		s.leaveUnstarted(t)
		j.scratch.folders -= t.folder
		s.updateScratch(j)
	case parked, running, lingering, settling:
	}
	if t.claims {
		t.claims = false
		for _, f := range t.files {
			s.dropClaim(f, t)
		}
	}
	s.touch(j)
}

// requeue takes back the admission of a task that has not started.
func (s *Site) requeue(t *task) {
	s.withdraw(t)
	t.phase = queued
	t.job.queue.add(t)
	for _, f := range t.files {
		s.review(f)
	}
}

// forget drops a task that is not running.
func (s *Site) forget(t *task) {
	s.withdraw(t)
	t.phase = settling // so that the end of a rest does not revive it
	delete(s.tasks, t.TaskID)
	s.dropFiles(t.files)
	j := t.job
	j.loaded--
	if j.loaded == 0 {
		s.reloadSkipped(j)
	}
}

// markFiles lets needs answer at once, until another task's files are marked.
func (t *task) markFiles() {
	if t != nil {
		for _, f := range t.files {
			f.markedBy = t
		}
	}
}

func (t *task) needs(f *file) bool { return t != nil && f.markedBy == t }
