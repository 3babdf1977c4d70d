package policy

import (
	"fmt"

	"github.com/sluice/sluice/model"
)

// A space is an amount of disk that bytes are charged to: the site's, an account's or a dataset's.
type space struct {
	cap     model.Bytes // a dataset has its pinned upper limit instead
	held    model.Bytes
	freeing model.Bytes // of held, what is being deleted
	inUse   model.Bytes // of held, the files of started tasks
}

// Footprint is the disk that a file takes: its blocks, the folder that holds
// it, and the index of its extents, which only large files need.
func Footprint(size, block model.Bytes) model.Bytes {
	index := size / (1 << 20) * 256
	return size.RoundUp(block) + block + index.RoundUp(block)
}

// Footprint is that of a file on the site's disk.
func (s *Site) Footprint(size model.Bytes) model.Bytes { return Footprint(size, s.block) }

func (s *Site) reserve(f *file, state fileState, size model.Bytes) {
	s.alter(f, func() { f.state, f.allowed, f.held = state, size, s.Footprint(size) })
}

// alter changes a file and keeps every total that it counts toward in step.
func (s *Site) alter(f *file, change func()) {
	s.charge(f, -f.held)
	change()
	s.charge(f, f.held)
	switch spare := f.isSpare(); {
	case spare && f.spare == nil:
		f.spare = f.dataset.spares.PushBack(f)
		s.spares++
	case !spare && f.spare != nil:
		f.dataset.spares.Remove(f.spare)
		f.spare = nil
		s.spares--
	}
}

func (f *file) isSpare() bool {
	return len(f.claimants) == 0 && f.state != absent && f.state != leaving
}

func (s *Site) charge(f *file, bytes model.Bytes) {
	d := f.dataset
	for _, sp := range [...]*space{&s.disk, d.account, &d.space} {
		sp.held += bytes
		if f.state == leaving {
			sp.freeing += bytes
		} else if f.inUse > 0 {
			sp.inUse += bytes
		}
	}
	if f.state == present && f.inUse == 0 && len(f.claimants) > 0 {
		d.waiting += bytes
	}
	for _, c := range f.claims {
		c.feed.claimed += bytes
		c.feed.job.claimed += bytes
	}
	s.peak = max(s.peak, s.disk.held)
}

// scratchFor is what the job holds with that many more tasks admitted. Tasks
// that wait their turn share the scratch of those that run before them.
func (j *job) scratchFor(more int) model.Bytes {
	return j.Scratch * model.Bytes(min(j.pads, j.admitted()+more))
}

// rescratch changes which of a job's tasks are admitted, and its scratch to match.
func (s *Site) rescratch(j *job, change func()) {
	before := j.scratchFor(0)
	change()
	more := j.scratchFor(0) - before
	s.disk.held += more
	j.account.held += more
	j.claimed += more
	s.peak = max(s.peak, s.disk.held)
}

// least is the smallest space in which a task could run.
func (s *Site) least(t *task) model.Bytes {
	total := t.job.Scratch
	for _, f := range t.files {
		total += s.Footprint(f.size)
	}
	return total
}

// TaskFootprint is the least space in which a task with these files and that much scratch could run.
func TaskFootprint(files []model.File, scratch, block model.Bytes) model.Bytes {
	total := scratch.RoundUp(block)
	counted := make(map[model.FileID]bool, len(files))
	for _, f := range files {
		if !counted[f.ID] {
			counted[f.ID] = true
			total += Footprint(max(0, f.Size), block)
		}
	}
	return total
}

// A TooLargeError says that a task could not run even if it had the site to itself.
type TooLargeError struct {
	Need, Limit model.Bytes
	// Quota says that Limit is the cap on its owner's space, and not the budget.
	Quota bool
}

func (e *TooLargeError) Error() string {
	limit := "the budget"
	if e.Quota {
		limit = "its owner's cap on space"
	}
	return fmt.Sprintf("the task needs at least %v of disk (%d bytes), and %s is %v (%d bytes): raise it",
		e.Need, e.Need, limit, e.Limit, e.Limit)
}

// CheckFit returns a *TooLargeError if a task that needs that much can never run within a budget.
func CheckFit(need, budget model.Bytes) error { return checkFit(need, budget, unlimited) }

func checkFit(need, budget, quota model.Bytes) error {
	if need <= min(budget, quota) {
		return nil
	}
	return &TooLargeError{Need: need, Limit: min(budget, quota), Quota: quota < budget}
}

func (s *Site) failIfTooLarge(t *task) bool {
	err := checkFit(s.least(t), s.budget, t.job.account.cap)
	if err != nil {
		s.end(t, err.Error())
	}
	return err != nil
}
