package policy

import (
	"fmt"
	"path"

	"github.com/sluice/sluice/model"
)

// Footprint is the disk that a file takes: its blocks, the folder that holds
// it, and the index of its extents, which only large files need.
func Footprint(size, block model.Bytes) model.Bytes {
	index := size / (1 << 20) * 256
	return size.RoundUp(block) + block + index.RoundUp(block)
}

// Footprint is that of a file on the site's disk.
func (s *Site) Footprint(size model.Bytes) model.Bytes { return Footprint(size, s.block) }

// folderFootprint is the disk taken by the directories in which a task sees its files together.
func folderFootprint(files []model.File, block model.Bytes) model.Bytes {
	if !model.NeedFolder(files) {
		return 0
	}
	return treeFootprint(files, block)
}

// treeFootprint is the same for a task that has such directories whatever its files are, as a streamed one does.
func treeFootprint(files []model.File, block model.Bytes) model.Bytes {
	const entryOverhead = 12 // in a directory, besides the name
	directories := 1
	var entries model.Bytes
	seen := make(map[string]bool, len(files))
	for _, f := range files {
		if f.Path == "" {
			continue
		}
		// Files with one path cannot share a tree, so each further one has directories of its own.
		apart := seen[f.Path]
		if apart {
			directories++
		}
		seen[f.Path] = true
		entries += model.Bytes(len(f.Name()) + entryOverhead)
		for dir := path.Dir(f.Path); dir != "." && dir != "/" && (apart || !seen[dir]); dir = path.Dir(dir) {
			seen[dir] = true
			directories++
		}
	}
	// A large directory is a tree whose blocks may be only half full.
	return model.Bytes(directories)*block + 2*(entries/block)*block
}

// TaskFootprint is the least space in which a task could run, with files of its own, shared ones and that much scratch.
func TaskFootprint(own, shared []model.File, scratch, block model.Bytes) model.Bytes {
	total := scratch.RoundUp(block) + folderFootprint(own, block)
	counted := make(map[model.FileID]bool, len(own)+len(shared))
	for _, files := range [][]model.File{own, shared} {
		for _, f := range files {
			if !counted[f.ID] {
				counted[f.ID] = true
				total += Footprint(max(0, f.Size), block)
			}
		}
	}
	return total
}

// A TooLargeError says that a task could not run even if it had the site to itself.
type TooLargeError struct {
	Need, Limit model.Bytes
	// Written is the part of Need that the task was seen to write.
	Written model.Bytes
	// Quota says that Limit is the cap on its owner's space, and not the budget.
	Quota bool
	// CanStream says that the task would fit if its files were streamed.
	CanStream bool
}

func (e *TooLargeError) Error() string {
	limit := "the budget"
	if e.Quota {
		limit = "its owner's cap on space"
	}
	message := fmt.Sprintf("the task needs at least %v of disk (%d bytes), and %s is %v (%d bytes): raise it",
		e.Need, e.Need, limit, e.Limit, e.Limit)
	if e.CanStream {
		message += ", or use `stream` if the command can read its input from a pipe"
	}
	if e.Written > 0 {
		message += fmt.Sprintf(", or have the task write elsewhere the %v that it put under {scratch} or beside its inputs",
			e.Written)
	}
	return message
}

// CheckFit returns a *TooLargeError if a task that needs that much can never run within a budget.
func CheckFit(need, budget model.Bytes) error {
	if need <= budget {
		return nil
	}
	return &TooLargeError{Need: need, Limit: budget}
}

// limitFor is the most that a job's task could have if it ran alone.
func (s *Site) limitFor(j *job) model.Bytes { return min(s.budget, j.account.cap) }

// roomFor is the same, but less while the disk is full.
func (s *Site) roomFor(j *job) model.Bytes { return min(s.disk.cap, j.account.cap) }

// minFileSpace is what a task's files take, as far as their sizes are known.
func (s *Site) minFileSpace(t *task) model.Bytes {
	total := t.folder
	for _, f := range t.files {
		total += s.Footprint(f.size)
		if f.dataset.Resident { // what is left beside other files can be moved out of the way
			total += f.outputs
		}
	}
	return total
}

// minSpace is the least that must be reserved for a task.
func (s *Site) minSpace(t *task) model.Bytes { return s.minFileSpace(t) + t.job.Scratch }

// likelySpace is minSpace with a guess for each file whose size is not known.
func (s *Site) likelySpace(t *task) model.Bytes {
	total := s.minSpace(t)
	for _, f := range t.files {
		total += s.Footprint(f.likelySize()) - s.Footprint(f.size)
	}
	return total
}

// tooLarge returns nil unless the task is known not to fit, whatever else is stopped.
func (s *Site) tooLarge(t *task) *TooLargeError {
	j := t.job
	need := s.minFileSpace(t) + max(j.Scratch, t.scratch.peak)
	if need <= s.limitFor(j) {
		return nil
	}
	return &TooLargeError{Need: need, Limit: s.limitFor(j), Written: t.scratch.peak, Quota: j.account.cap < s.budget}
}

func (s *Site) failIfTooLarge(t *task) bool {
	err := s.tooLarge(t)
	if err == nil {
		return false
	}
	wouldFit := s.wouldFitStreamed(t, err)
	if wouldFit && t.job.StreamsLarge {
		s.streamInstead(t)
		return s.failIfTooLarge(t)
	}
	err.CanStream = wouldFit && t.job.MayStream
	s.end(t, err.Error())
	s.plan[len(s.plan)-1].TooLarge = true
	if err.Written > 0 { // it had to be fetched and run to find that out, and so might all the others
		s.countFailure(t)
	}
	return true
}
