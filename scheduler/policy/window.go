package policy

import (
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// Until a recall and a task have both been timed, a window has this many tasks for each slot.
	coldWindowPerSlot = 200
	// After that it has windowMargin times the tasks that the job runs during one recall.
	windowMargin = 2
	// The least window keeps the stock full, however quick the recalls are.
	minWindowPerSlot, minWindow = 4, 16
	// A window is topped up once a quarter of it is free, or this many tasks, so that requests are large.
	bulk = 200
)

// A recallWindow is to tape what the stock is to the network. It has the tasks whose
// files have been asked for from tape, until they are admitted. It holds no disk.
type recallWindow struct {
	// A task whose phase is onTape is in one of these.
	locating, offline, recalling taskQueue

	open    bool // the job has met tape
	tasks   int  // in the window: recalling, or online and not admitted yet
	files   int  // of those tasks
	filling bool
	reached int64 // the furthest position that has been in the window

	recallTime, taskTime movingMean

	// skipped says that offline tasks were forgotten in a search for online ones, and must be loaded again.
	skipped bool
	// searched says that such a search has reached the job's last task.
	searched bool
}

// taskTape is a task's place in its job's window.
type taskTape struct {
	waitsIn  *taskQueue
	inWindow bool
	askedAt  time.Time
}

// A movingMean follows the latest few dozen samples.
type movingMean struct {
	mean  time.Duration
	count int64
}

func (m *movingMean) add(sample time.Duration) {
	m.count++
	m.mean += (sample - m.mean) / time.Duration(min(m.count, 32))
}

// waiting counts the tasks that cannot be admitted yet.
func (w *recallWindow) waiting() int { return len(w.locating) + len(w.offline) + len(w.recalling) }

// waitsBefore says whether one of those comes before t.
func (w *recallWindow) waitsBefore(t *task) bool {
	return slices.ContainsFunc([]taskQueue{w.locating, w.offline, w.recalling}, func(q taskQueue) bool {
		return len(q) > 0 && q[0].Position < t.Position
	})
}

// joinWindow puts a task among those that wait for the same thing.
func (s *Site) joinWindow(t *task, waitsFor locality) {
	w := &t.job.window
	if !w.open {
		w.open = true
		s.tape.jobs++
	}
	switch waitsFor {
	case locating:
		t.tape.waitsIn = &w.locating
	case offline:
		t.tape.waitsIn = &w.offline
		// Only tasks that need no more room may hold any, or they could wait for each other.
		t.leaveWindow()
	default:
		t.tape.waitsIn = &w.recalling
		s.enterWindow(t)
	}
	t.tape.waitsIn.add(t)
}

func (s *Site) enterWindow(t *task) {
	if t.tape.inWindow {
		return
	}
	w := &t.job.window
	t.tape.inWindow = true
	t.tape.askedAt = s.now
	w.tasks++
	w.files += t.memoryCost()
	w.reached = max(w.reached, t.Position)
}

func (t *task) leaveWindow() {
	if t.tape.inWindow {
		t.tape.inWindow = false
		t.job.window.tasks--
		t.job.window.files -= t.memoryCost()
	}
}

// closeWindow forgets the tasks of a job that wait for tape.
func (s *Site) closeWindow(j *job) {
	w := &j.window
	for _, t := range slices.Concat(w.locating, w.offline, w.recalling) {
		s.forget(t)
	}
	w.skipped = false
	if w.open {
		w.open = false
		s.tape.jobs--
	}
}

// windowSize is how many tasks a job should have in its window.
func (s *Site) windowSize(j *job) int {
	w := &j.window
	slots := float64(max(1, s.width(j)))
	recallTime := w.recallTime.mean
	if len(w.recalling) > 0 {
		// The quick recalls end first, so those still under way count too. One that is stuck does not move the median.
		recallTime = max(recallTime, s.now.Sub(w.recalling[len(w.recalling)/2].tape.askedAt))
	}
	perSlot := float64(minWindowPerSlot)
	if w.taskTime.count > 0 {
		perSlot = max(perSlot, windowMargin*float64(recallTime)/float64(max(1, w.taskTime.mean)))
	}
	if w.taskTime.count == 0 || w.recallTime.count == 0 {
		perSlot = max(perSlot, coldWindowPerSlot)
	}
	return int(min(max(minWindow, perSlot*slots), float64(s.maxWindowFiles())))
}

func (s *Site) maxWindowFiles() int {
	return max(s.bounds.windowFiles/max(1, s.tape.jobs), s.bounds.minPerJob)
}

// recall tops up the windows.
func (s *Site) recall() {
	for _, j := range s.jobsToVisit() {
		if !j.window.open {
			continue
		}
		if !j.paused && !s.draining {
			s.fillWindow(j)
		}
		s.boundOffline(j)
	}
	s.followTape()
}

// fillWindow asks for the files of whole tasks, oldest first.
func (s *Site) fillWindow(j *job) {
	w := &j.window
	size := s.windowSize(j)
	maxFiles := s.maxWindowFiles()
	free := min(size-w.tasks, maxFiles-w.files)
	w.filling = w.filling || free >= min(size/4, bulk)
	for len(w.offline) > 0 {
		t := w.offline[0]
		w.filling = w.filling && w.tasks < size && w.files < maxFiles
		// Later tasks of an ordered job cannot leave the window until this one has been through it.
		overtaken := j.Ordered && t.Position < w.reached
		if !w.filling && !overtaken {
			return
		}
		for _, f := range t.files {
			if f.mustBeOrdered() && f.tape.locality == offline {
				f.tape.askedBy = j
				s.setLocality(f, recalling)
				s.decide(Decision{Action: Recall, File: f.spec, Why: WindowOpen})
			}
		}
		s.awaitTape(t)
	}
}

// searchesPastTape says whether a job has idle slots, and may have online files beyond the tasks that memory can hold.
func (j *job) searchesPastTape() bool { return !j.Ordered && !j.window.searched && j.starving > 0 }

// boundOffline forgets the youngest offline tasks during a search, and has them loaded again when their turn comes.
func (s *Site) boundOffline(j *job) {
	w := &j.window
	w.searched = w.searched || j.allLoaded
	for j.searchesPastTape() && len(w.offline) > 1 && w.offline.cost() > s.perJob(s.bounds.parkedFiles) {
		last := w.offline[len(w.offline)-1]
		if last.tries > 0 || last.scratch.peak > 0 {
			break // The site knows more of it than the journal does.
		}
		w.skipped = true
		s.forget(last)
	}
	if w.skipped && len(w.offline) == 0 {
		w.skipped = false
		s.setAllLoaded(j, false)
		s.decide(Decision{Action: Reload, Job: j.ID, Why: WindowOpen})
	}
}

// cost is about how many files the tasks have.
func (q taskQueue) cost() int {
	if len(q) == 0 {
		return 0
	}
	return len(q) * q[0].memoryCost()
}

// mayLookPastTape says whether a job should be given more tasks, for all those that wait for tape.
func (s *Site) mayLookPastTape(j *job) bool {
	w := &j.window
	if w.waiting() == 0 {
		return true
	}
	bound := s.perJob(s.bounds.parkedFiles)
	return 4*w.locating.cost() < bound && (w.offline.cost() < bound || j.searchesPastTape())
}

// ViewRecall returns a job's recall window. It looks at every task there.
func (s *Site) ViewRecall(id model.JobID) (view model.RecallStatus) {
	j := s.job(id)
	w := &j.window
	if !w.open {
		return view
	}
	view.Window = s.windowSize(j)
	if w.tasks > 0 {
		view.Window = min(view.Window*w.files/w.tasks, s.maxWindowFiles())
	}
	view.Recalled = w.recallTime.count
	view.RecallTime = model.Duration(w.recallTime.mean.Round(time.Millisecond))
	counted := map[*file]bool{}
	for _, t := range slices.Concat(w.recalling, j.queue, j.unstarted) {
		for _, f := range t.files {
			switch {
			case counted[f]:
			case f.tape.locality == recalling:
				view.Recalling++
				view.RecallingBytes += f.size
			case f.tape.locality == recalled:
				view.Online++
				view.OnlineBytes += f.size
			}
			counted[f] = true
		}
	}
	return view
}
