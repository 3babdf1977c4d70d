package sim

import "container/heap"

// A priorityQueue gives up its items in order of key, and then of arrival.
type priorityQueue[T any] struct {
	entries entries[T]
	pushed  uint64
}

type entry[T any] struct {
	key   float64
	order uint64
	item  T
}

func (q *priorityQueue[T]) len() int        { return len(q.entries) }
func (q *priorityQueue[T]) minKey() float64 { return q.entries[0].key }

func (q *priorityQueue[T]) push(key float64, item T) {
	q.pushed++
	q.entries = append(q.entries, entry[T]{key: key, order: q.pushed, item: item})
	heap.Fix(&q.entries, len(q.entries)-1) // heap.Push would allocate.
}

func (q *priorityQueue[T]) pop() T {
	first := q.entries[0].item
	heap.Pop(&q.entries)
	return first
}

// entries implements heap.Interface.
type entries[T any] []entry[T]

func (e *entries[T]) Len() int      { return len(*e) }
func (e *entries[T]) Swap(i, j int) { (*e)[i], (*e)[j] = (*e)[j], (*e)[i] }
func (e *entries[T]) Push(x any)    { *e = append(*e, x.(entry[T])) }

func (e *entries[T]) Pop() any {
	*e = (*e)[:len(*e)-1]
	return nil
}

func (e *entries[T]) Less(i, j int) bool {
	a, b := &(*e)[i], &(*e)[j]
	return a.key < b.key || a.key == b.key && a.order < b.order
}
