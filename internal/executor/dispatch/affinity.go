package dispatch

import (
	"slices"

	"github.com/sluice/sluice/model"
)

// rememberedFiles is the least number of files for which the node that last had them is known.
const rememberedFiles = 1 << 15

// affinity sends tasks that share a file to the node that has it.
type affinity struct {
	// pooled has the tasks in the pool, by each of their files.
	pooled map[model.FileID][]*task
	// These two have the node that each file last went to, in two generations.
	newer, older map[model.FileID]*node
}

func newAffinity() affinity {
	return affinity{pooled: map[model.FileID][]*task{}, newer: map[model.FileID]*node{}}
}

func (t *task) hasHome() bool { return t.home != nil && !t.home.gone }

func (t *task) setHome(n *node) {
	if n != nil && !n.gone && !t.hasHome() {
		t.home = n
		n.near = append(n.near, t)
	}
}

// add notes a task that has joined the pool.
func (a *affinity) add(t *task) {
	for _, f := range t.files {
		a.pooled[f.ID] = append(a.pooled[f.ID], t)
		t.setHome(a.newer[f.ID])
		t.setHome(a.older[f.ID])
	}
}

func (a *affinity) remove(t *task) {
	t.home = nil
	for _, f := range t.files {
		others := slices.DeleteFunc(a.pooled[f.ID], func(other *task) bool { return other == t })
		if len(others) == 0 {
			delete(a.pooled, f.ID)
		} else {
			a.pooled[f.ID] = others
		}
	}
}

// assign makes a node the home of the later tasks that share a file with one that it is given.
// Earlier ones are left for the node that is working its way toward them.
func (a *affinity) assign(t *task, n *node) {
	for _, f := range t.files {
		if len(a.newer) >= rememberedFiles {
			a.older = a.newer
			a.newer = map[model.FileID]*node{}
		}
		a.newer[f.ID] = n
		for _, other := range a.pooled[f.ID] {
			if other.position > t.position {
				other.setHome(n)
			}
		}
	}
}

// choose returns the task that a node should have next, from a pool that is not empty.
func (a *affinity) choose(n *node, pool []*task) *task {
	for len(n.near) > 0 {
		t := n.near[0]
		n.near = n.near[1:]
		if t.home == n {
			return t
		}
	}
	i := slices.IndexFunc(pool, func(t *task) bool { return !t.hasHome() })
	switch {
	case i < 0:
		return pool[0]
	case i > 0 && shareAFile(pool[i-1], pool[i]):
		// This is a chain, such as a sliding window, and another node is about to get here.
		return middleOfLongestGap(pool)
	default:
		return pool[i]
	}
}

func shareAFile(a, b *task) bool {
	ids := make(map[model.FileID]bool, len(a.files))
	for _, f := range a.files {
		ids[f.ID] = true
	}
	return slices.ContainsFunc(b.files, func(f model.File) bool { return ids[f.ID] })
}

// middleOfLongestGap returns the task from which a node can go furthest before it meets another's.
func middleOfLongestGap(pool []*task) *task {
	var longest, middle, length int
	for i, t := range pool {
		length++
		if t.hasHome() || i > 0 && t.position > pool[i-1].position+1 {
			length = 0
		}
		if length > longest {
			longest = length
			middle = i - length/2
		}
	}
	return pool[middle]
}
