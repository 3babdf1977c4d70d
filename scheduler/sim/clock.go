package sim

import (
	"container/heap"
	"time"
)

// A queue gives up its items in order of key, and then of arrival.
type queue[T any] struct {
	entries entries[T]
	arrived uint64
}

type entry[T any] struct {
	key   float64
	order uint64
	item  T
}

func (q *queue[T]) len() int         { return len(q.entries) }
func (q *queue[T]) nextKey() float64 { return q.entries[0].key }

func (q *queue[T]) add(key float64, item T) {
	q.arrived++
	q.entries = append(q.entries, entry[T]{key, q.arrived, item})
	heap.Fix(&q.entries, len(q.entries)-1) // as Push would, but with no allocation
}

func (q *queue[T]) take() T {
	first := q.entries[0].item
	heap.Pop(&q.entries)
	return first
}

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

// A clock jumps from each event to the next. Its times are seconds from the start.
type clock struct {
	now    float64
	events queue[func()]
}

func (c *clock) after(seconds float64, event func()) { c.events.add(c.now+seconds, event) }

// advance fires all the events of the next moment that has any.
func (c *clock) advance() {
	for c.now = c.events.nextKey(); c.events.len() > 0 && c.events.nextKey() == c.now; {
		c.events.take()()
	}
}

func (c *clock) time() time.Time { return time.Unix(0, 0).Add(duration(c.now)) }

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
