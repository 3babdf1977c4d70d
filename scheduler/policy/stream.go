package policy

import (
	"slices"

	"github.com/sluice/sluice/model"
)

// A streamed task holds a window in place of each of its files. To the rest of the policy a window is a file that
// no other task needs: it is reserved, ordered, parked, evicted and discarded like any. It counts as fetched once
// there is something to read. Reading uses it up, so each attempt needs a new one.

// firstWindow is the most that a window is given before its task has shown how fast it reads.
const firstWindow = 16 << 20

// IsWindow says whether a decision's file stands for a window. Its other fields are those of the file that is streamed.
func IsWindow(id model.FileID) bool { return id < 0 }

// windowIDStep is above any file's ID, so that a window's ID says which file it is of.
// The journal has recalls from tape under those IDs, and the next process must take them for the same files.
const windowIDStep = 1 << 40

// FileOf returns the ID of the file that a window is of. Any other ID it returns as it is.
func FileOf(id model.FileID) model.FileID {
	if IsWindow(id) {
		return -id % windowIDStep
	}
	return id
}

func (f *file) isWindow() bool { return IsWindow(f.spec.ID) }

// withWindows returns a task's files, with a new window in place of each that is streamed.
func (s *Site) withWindows(files []model.File) []model.File {
	files = slices.Clone(files)
	for i := range files {
		if !files[i].IsStreamable() {
			continue
		}
		id := -files[i].ID
		for s.files[id] != nil { // Another task streams the same file.
			id -= windowIDStep
		}
		files[i].ID = id
	}
	return files
}

// windowShare is what each of a task's windows could add to its least size, if the job's running tasks had all the room.
func (s *Site) windowShare(t *task) model.Bytes {
	if t.windows == nil {
		return 0
	}
	j := t.job
	tasks := s.slotCap(j)
	if j.allLoaded {
		tasks = min(tasks, j.loaded)
	}
	spare := s.roomFor(j) - s.minFileSpace(t) - max(j.Scratch, t.scratch.peak)
	return max(0, spare) / model.Bytes(max(1, tasks)*len(t.Files))
}

// fitWindow rounds a size down to whole blocks, and leaves out what the file could never fill.
func (s *Site) fitWindow(f *file, size model.Bytes) model.Bytes {
	if f.spec.Declared || f.spec.Listed {
		size = min(size, f.spec.Size.RoundUp(s.block))
	}
	return max(s.block, size-size%s.block)
}

// openingWindow is the size with which a window is ordered, given its task's windowShare.
// It takes half of that, so that the next tasks' windows can fill while these are read.
func (s *Site) openingWindow(f *file, share model.Bytes) model.Bytes {
	return s.fitWindow(f, min(firstWindow, share/2))
}

// windowsBeyondLeast is how much more than their least size a task's windows take, or will when they are ordered.
func (s *Site) windowsBeyondLeast(t *task) (total model.Bytes) {
	share := s.windowShare(t)
	for _, f := range t.files {
		switch {
		case !f.isWindow():
		case f.mustBeOrdered():
			total += s.Footprint(s.openingWindow(f, share)) - s.Footprint(f.size)
		default:
			total += max(0, f.held-s.Footprint(f.size))
		}
	}
	return total
}

// Widen says that a running task's cover calls for a window of some size. If there is free space for
// more than it has, the answer is a Grant. Nothing is evicted for it, since a window never shrinks.
func (s *Site) Widen(id model.FileID, wanted model.Bytes) {
	f := s.files[id]
	if f == nil || f.state != present || f.inUse == 0 || s.blocker != nil {
		return
	}
	t := f.claimants[0]
	free := min(s.disk.free(), t.job.account.free())
	if d := f.dataset; d.pinned.Upper > 0 {
		free = min(free, d.pinned.Upper-d.held)
	}
	// A quarter is left for what tasks write, for the next tasks, and for jobs that have yet to come.
	fair := s.windowShare(t) / model.Bytes(len(s.jobs)) * 3 / 4
	size := s.fitWindow(f, min(wanted, fair, f.allowed+free*3/4))
	if size <= f.allowed || s.Footprint(size)-f.held > free {
		return
	}
	s.reserve(f, present, size)
	s.decide(Decision{Action: Grant, File: f.spec, Bytes: size, Why: Covering})
}

// spoilWindows follows an attempt after which its task will run again.
func (s *Site) spoilWindows(t *task) {
	for _, f := range t.files {
		if f.isWindow() {
			s.spoil(f)
		}
	}
}

// StreamedFootprint is TaskFootprint for a streamed task, with no shared files.
func StreamedFootprint(files []model.File, scratch, block model.Bytes) model.Bytes {
	files = slices.Clone(files)
	for i := range files {
		if files[i].IsStreamable() {
			files[i].Size = block
		}
	}
	return TaskFootprint(files, nil, scratch, block) - folderFootprint(files, block) + treeFootprint(files, block)
}

// wouldFitStreamed says whether streaming would help a task that is too large.
func (s *Site) wouldFitStreamed(t *task, err *TooLargeError) bool {
	if t.windows != nil || slices.ContainsFunc(t.Files, func(f model.File) bool { return f.Dir != "" }) {
		return false
	}
	need := err.Need
	for _, f := range t.files {
		if !f.dataset.Resident && f.spec.IsStreamable() {
			need -= s.Footprint(f.size) - s.Footprint(s.block)
		}
	}
	return need <= err.Limit
}

// streamInstead gives a queued task windows in place of its files.
func (s *Site) streamInstead(t *task) {
	t.leaveWindow() // That is its job's window of recalls from tape.
	staged := t.files
	for _, f := range staged {
		f.markedBy = nil
	}
	s.addFiles(t, true)
	s.dropFiles(staged)
}
