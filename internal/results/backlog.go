package results

import (
	"context"
	"sync"

	"github.com/sluice/sluice/model"
)

// maxBacklog is how much output may be held back before new tasks wait for it to be printed.
const maxBacklog = 1_000_000_000

// A backlog bounds the output that is held back to keep the order. It is safe for concurrent use.
//
// While it is over its limit, an attempt waits for as long as something else can shrink it: a task
// that is running, or the printer. With neither, the attempt goes ahead, as it may be the one whose turn it is.
type backlog struct {
	limit model.Bytes

	mu       sync.Mutex
	held     map[int64]model.Bytes // by task
	total    model.Bytes
	running  int
	printing bool
	// changed is closed, and replaced, whenever a waiting attempt may be able to go ahead.
	changed chan struct{}
}

func newBacklog(limit model.Bytes) *backlog {
	return &backlog{limit: limit, held: map[int64]model.Bytes{}, changed: make(chan struct{})}
}

// admit returns once an attempt may start, which must then call finish. It tells waiting why it waits.
func (b *backlog) admit(ctx context.Context, waiting func(reason string)) error {
	for first := true; ; first = false {
		b.mu.Lock()
		full := b.total > b.limit && (b.running > 0 || b.printing)
		changed := b.changed
		if !full {
			b.running++
		}
		b.mu.Unlock()
		if !full {
			return nil
		}
		if first {
			waiting("waiting for earlier tasks' output to be printed, to keep the order")
			defer waiting("")
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// finish notes that an admitted attempt has ended, and has left output of that size.
func (b *backlog) finish(task int64, size model.Bytes) {
	b.update(func() {
		b.running--
		if size > 0 {
			b.held[task] = size
			b.total += size
		}
	})
}

// remove notes that a task's output is held no longer.
func (b *backlog) remove(task int64) {
	b.update(func() {
		b.total -= b.held[task]
		delete(b.held, task)
	})
}

func (b *backlog) setPrinting(printing bool) { b.update(func() { b.printing = printing }) }

func (b *backlog) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	close(b.changed)
	b.changed = make(chan struct{})
}
