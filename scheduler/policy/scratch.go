package policy

import (
	"slices"

	"github.com/sluice/sluice/model"
)

// Scratch is all that a running task writes in the staging area, under {scratch} or beside its inputs.
//
// A job reserves scratch for its started tasks, and for as many of those next in line as can run
// beside them. The amount is what recent tasks have written, and at least what the job has declared.
// It can rise at any time and take the site over its budget, and shed then brings it back.

// minGeneration is the fewest attempts after which a job may begin to forget a large one.
const minGeneration = 8

type jobScratch struct {
	slots int // how many tasks may have scratch at once
	// maxStarted, unless it is zero, keeps a preempted task from starting again before another has finished.
	maxStarted int
	// crowdsOutStock stops refills until a task has finished, since a task that is still growing would evict them.
	crowdsOutStock bool

	expected          writeSize // of its next task
	current, previous writeSize // the most that attempts have written, in two generations
	generation        int       // attempts in the current one

	folders   model.Bytes // of its admitted tasks
	held      model.Bytes // those folders, and the scratch
	unwritten model.Bytes // of held
}

type taskScratch struct {
	limit     model.Bytes // what is left for it beside the task's files
	granted   model.Bytes // what was reserved when its attempt started
	written   model.Bytes // by that attempt, when it was last measured
	growth    model.Bytes // between its last two measurements
	peak      model.Bytes // of all its attempts
	retryWith model.Bytes // what to reserve, after it has been preempted while it ran alone
	preempted bool
}

// A writeSize is the most that some tasks have written, in all and for each byte of their inputs.
type writeSize struct {
	bytes   model.Bytes
	perByte float64
}

func (w writeSize) with(other writeSize) writeSize {
	return writeSize{max(w.bytes, other.bytes), max(w.perByte, other.perByte)}
}

// of estimates what a task will write. One with smaller inputs than those seen is taken to write less.
func (w writeSize) of(t *task) model.Bytes {
	return model.Bytes(min(float64(w.bytes), w.perByte*float64(t.size)+1))
}

func (t *task) writeSize() writeSize {
	return writeSize{t.scratch.peak, float64(t.scratch.peak) / float64(max(1, t.size))}
}

// Wrote says how much a started task has in the staging area just now, besides its inputs.
func (s *Site) Wrote(id model.TaskID, bytes model.Bytes) {
	t := s.tasks[id]
	if bytes == t.scratch.written {
		return
	}
	// A single leap says little about the next, so it counts for at most a quarter.
	t.scratch.growth = max(0, min(bytes-t.scratch.written, bytes/4))
	t.scratch.written = bytes
	t.scratch.peak = max(t.scratch.peak, bytes)
	s.estimateScratch(t)
}

// LeftBeside says how much tasks have left beside a staged file. That stays until the file is removed.
func (s *Site) LeftBeside(id model.FileID, bytes model.Bytes) {
	f := s.files[id]
	if f == nil || f.state != present && f.state != spoiled || bytes == f.outputs {
		return
	}
	if f.dataset.Resident && bytes > f.outputs {
		for _, c := range f.claims {
			for _, t := range c.use.job.started {
				t.scratch.granted = -1 // any of them may be the one that writes there
			}
			s.updateScratch(c.use.job)
		}
	}
	f.outputs = bytes
	s.reserve(f, f.state, f.allowed)
}

// learnScratch takes in what an attempt that has ended wrote. One that can never fit teaches nothing.
func (s *Site) learnScratch(t *task) {
	j := t.job
	t.scratch.written = 0
	t.scratch.growth = 0
	if t.scratch.peak == 0 && j.scratch.expected.bytes == 0 {
		s.updateScratch(j)
		return
	}
	if s.tooLarge(t) == nil {
		j.scratch.current = j.scratch.current.with(t.writeSize())
	}
	j.scratch.generation++
	if j.scratch.generation >= max(minGeneration, 2*s.slotCap(j)) {
		j.scratch.previous = j.scratch.current
		j.scratch.current = writeSize{}
		j.scratch.generation = 0
	}
	s.estimateScratch(t)
}

// estimateScratch works out again what the tasks of t's job will write, and how many can do so at once.
func (s *Site) estimateScratch(t *task) {
	j := t.job
	expected := j.scratch.current.with(j.scratch.previous)
	for _, other := range j.started {
		expected = expected.with(other.writeSize())
	}
	j.scratch.expected = expected
	if next := j.unstarted.first(); next != nil {
		t = next
	}
	j.scratch.slots = s.scratchSlotsFor(t)
	s.updateScratch(j)
}

func (j *job) writes() bool { return j.Scratch > 0 || j.scratch.expected.bytes > 0 }

// setSize records what a task's files are about to hold, and so what that leaves for its scratch.
func (s *Site) setSize(t *task, size model.Bytes) {
	t.size = size
	t.scratch.limit = s.roomFor(t.job) - size
}

// expectedScratch is what to reserve for a task. An estimate never keeps it from running alone.
func (s *Site) expectedScratch(t *task) model.Bytes {
	j := t.job
	estimate := max(j.scratch.expected.of(t), t.scratch.peak, t.scratch.retryWith).RoundUp(s.block)
	return max(j.Scratch, min(estimate, t.scratch.limit))
}

// scratchFor is what a job would reserve with those tasks waiting to start, and that many scratch slots.
// The tasks that are further back will use the scratch of those that run before them.
func (s *Site) scratchFor(j *job, waiting taskQueue, slots int) (total model.Bytes) {
	if !j.writes() {
		return 0
	}
	for _, t := range j.started {
		total += max(s.expectedScratch(t), t.scratch.written+t.headroom())
	}
	for _, t := range waiting[:min(len(waiting), max(0, slots-len(j.started)))] {
		total += s.expectedScratch(t)
	}
	return total
}

// overran says that a started task has written more than was reserved for it.
func (t *task) overran() bool { return t.scratch.written > t.scratch.granted }

// headroom is what a task that has overrun may add before it is next measured.
func (t *task) headroom() model.Bytes {
	if t.overran() {
		return t.scratch.growth
	}
	return 0
}

// updateScratch brings a job's reservation into line, after any change to its tasks.
func (s *Site) updateScratch(j *job) {
	scratch := s.scratchFor(j, j.unstarted, j.scratch.slots)
	unwritten := scratch
	if scratch > 0 {
		for _, t := range j.started {
			unwritten -= t.scratch.written
		}
	}
	s.unwritten += unwritten - j.scratch.unwritten
	j.scratch.unwritten = unwritten

	more := j.scratch.folders + scratch - j.scratch.held
	j.scratch.held += more
	j.claimed += more
	j.account.held += more
	j.account.claimed += more
	s.disk.held += more
	if more > 0 {
		s.checkQuota(&j.account.space)
	}
	s.notePeak()
	s.touch(j)
}

// scratchToAdmit is how much more a job would reserve with t admitted, and that many scratch slots.
func (s *Site) scratchToAdmit(t *task, slots int) model.Bytes {
	j := t.job
	if !j.writes() {
		return t.folder
	}
	waiting := slices.Clone(j.unstarted[:min(len(j.unstarted), slots)])
	waiting.add(t)
	return t.folder + j.scratch.folders + s.scratchFor(j, waiting, slots) - j.scratch.held
}

// hasScratchToStart says whether there is room for what a ready task is expected to write.
func (s *Site) hasScratchToStart(t *task) bool {
	j := t.job
	if j.scratch.expected.bytes == 0 {
		return true // what the job has declared is the same for every task, and is reserved already
	}
	var more model.Bytes
	reservedFor := j.scratch.slots - len(j.started)
	if ahead, _ := j.unstarted.find(t); ahead >= reservedFor {
		more = s.expectedScratch(t) - s.expectedScratch(j.unstarted[reservedFor-1])
	}
	return more <= min(s.disk.free(), j.account.free())
}

// nextScratchSlots is the job's scratch slots once t is admitted. They follow the size
// of its tasks, the budget and the slots, but cost at most one more scratch at a time.
func (s *Site) nextScratchSlots(t *task) int {
	j := t.job
	slots := s.scratchSlotsFor(t)
	if j.admitted() > j.scratch.slots {
		slots = min(slots, j.scratch.slots+1)
	}
	return max(slots, min(j.scratch.slots, j.admitted()))
}

// scratchSlotsFor is how many tasks like t can have their scratch at once.
func (s *Site) scratchSlotsFor(t *task) int {
	j := t.job
	if !j.writes() {
		return int(unlimited)
	}
	slots := s.slotCap(j)
	if j.Lingers {
		slots *= 2
	}
	if j.scratch.maxStarted > 0 {
		slots = min(slots, j.scratch.maxStarted)
	}
	return max(1, min(slots, int(s.limitFor(j)/(t.size+s.expectedScratch(t)))))
}
