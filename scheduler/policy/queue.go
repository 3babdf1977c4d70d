package policy

import (
	"cmp"
	"slices"
)

// A taskQueue holds tasks of one job, in order of position.
type taskQueue []*task

func byPosition(a, b *task) int {
	return cmp.Or(cmp.Compare(a.Position, b.Position), cmp.Compare(a.Number, b.Number))
}

func (q taskQueue) first() *task {
	if len(q) == 0 {
		return nil
	}
	return q[0]
}

// find returns how many tasks come before t, and whether t is in the queue.
func (q taskQueue) find(t *task) (int, bool) { return slices.BinarySearchFunc(q, t, byPosition) }

func (q *taskQueue) add(t *task) {
	i, _ := q.find(t)
	*q = slices.Insert(*q, i, t)
}

func (q *taskQueue) remove(t *task) {
	if i, found := q.find(t); found {
		*q = deleteAt(*q, i)
	}
}

// deleteAt is slices.Delete for long lists that are mostly taken from the front: it moves the shorter side.
func deleteAt[T any](list []*T, i int) []*T {
	if 2*i >= len(list)-1 {
		return slices.Delete(list, i, i+1)
	}
	copy(list[1:], list[:i])
	list[0] = nil
	return list[1:]
}

// without removes an element from a list, if it is there.
func without[T any](list []*T, element *T) []*T {
	if i := slices.Index(list, element); i >= 0 {
		return deleteAt(list, i)
	}
	return list
}
