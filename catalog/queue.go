package catalog

import (
	"context"
	"sync"
)

// A commit takes the rows that are waiting, up to a weight that doubles from
// the first of these to the last. So work starts at once, and the store's one
// writer is never kept for long.
const (
	firstCommit = 64
	maxCommit   = 4096
)

// A queue carries rows from one goroutine to another. It is bounded by weight,
// as a row may be one short name or megabytes of cells.
type queue struct {
	ctx context.Context

	mu            sync.Mutex
	changed       sync.Cond
	rows          []row
	weight, limit int
	closed        bool
}

func newQueue(ctx context.Context) *queue {
	q := &queue{ctx: ctx, limit: firstCommit}
	q.changed.L = &q.mu
	context.AfterFunc(ctx, q.close)
	return q
}

// weight counts a row's files, and each kilobyte of its text.
func (r row) weight() int {
	text := len(r.Problem)
	for _, f := range r.files {
		text += len(f.Path) + len(f.URLs)*len(f.URLs[0])
	}
	for name, cell := range r.Columns {
		text += len(name) + len(cell) + 32
	}
	return max(1, len(r.files)) + text>>10
}

func (q *queue) put(r row) error {
	weight := r.weight()
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.weight >= q.limit && !q.closed {
		q.changed.Wait()
	}
	if q.closed {
		return q.ctx.Err()
	}
	q.rows = append(q.rows, r)
	q.weight += weight
	q.changed.Broadcast()
	return nil
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Broadcast()
}

// batches yields all that is waiting, each time there is any. A batch is valid only until the next.
func (q *queue) batches(yield func([]row) bool) {
	var batch []row
	for {
		q.mu.Lock()
		for len(q.rows) == 0 && !q.closed {
			q.changed.Wait()
		}
		clear(batch)
		batch, q.rows = q.rows, batch[:0]
		q.weight = 0
		q.limit = max(q.limit, min(2*q.limit, maxCommit))
		q.changed.Broadcast()
		q.mu.Unlock()
		if len(batch) == 0 || !yield(batch) {
			return
		}
	}
}
