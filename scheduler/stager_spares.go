package scheduler

import "github.com/sluice/sluice/model"

// The folder of a small file is recycled, which saves most of what it costs to stage the next one.
// The policy sets a block aside for each spare folder, and gets those back as soon as it has a better use for them.

// Spare folders take no more than 1/spareShare of the budget, and there are at most maxSpareFolders.
const spareShare, maxSpareFolders = 32, 256

// spareFolders is the stager's record of the staging area's spares.
type spareFolders struct {
	count    int  // that the policy has set space aside for
	used     bool // one has been made since the last tick
	removing bool
}

// spareLimit is how many spare folders there may be once a copy has been deleted, or zero if its own is not to be kept.
func (s *stager) spareLimit(f *stagedFile) int {
	if f.lentOut || f.window != nil || f.size > smallCopy || s.policy.LacksSpace() {
		return 0
	}
	s.spares.used = true
	return int(min(maxSpareFolders, s.policy.View().Budget/s.block/spareShare))
}

func (s *stager) countSpares(count int) {
	s.spares.count = count
	s.policy.SetAside(model.Bytes(count) * s.block)
}

// removeSpares follows the deletions that are queued.
func (s *stager) removeSpares() {
	s.spares.removing = true
	s.toDelete.put(func() {
		s.area.RemoveSpareFolders()
		s.post(func() {
			s.spares.removing = false
			s.countSpares(0)
		})
	})
}

// removeSparesIf is removeSpares for a caller that asks again and again.
func (s *stager) removeSparesIf(unwanted bool) {
	if unwanted && s.spares.count > 0 && !s.spares.removing {
		s.removeSpares()
	}
}

// expireSpares is called once a second, so that a site with no more small files does not keep their folders.
func (s *stager) expireSpares() {
	s.removeSparesIf(!s.spares.used)
	s.spares.used = false
}
