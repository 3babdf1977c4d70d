package catalog

import (
	"context"
	"sync"

	"github.com/sluice/sluice/transfer/remote"
)

// An inbox carries a directory's entries from its listing to the walk. Until
// the walk reaches it, it takes any number: a listing that had to wait might
// hold the only connection that the server allows.
type inbox struct {
	ctx     context.Context // of the walk
	entries chan remote.Entry
	err     error // set before entries is closed

	mu      sync.Mutex
	early   []remote.Entry
	reached bool
}

func newInbox(ctx context.Context) *inbox {
	return &inbox{ctx: ctx, entries: make(chan remote.Entry, 256)}
}

func (b *inbox) put(e remote.Entry) error {
	b.mu.Lock()
	reached := b.reached
	if !reached {
		b.early = append(b.early, e)
	}
	b.mu.Unlock()
	if !reached {
		return nil
	}
	return send(b.ctx, b.entries, e)
}

func (b *inbox) close(err error) {
	b.err = err
	close(b.entries)
}

// drain calls each for every entry, and returns the listing's error.
func (b *inbox) drain(each func(remote.Entry) error) error {
	b.mu.Lock()
	early := b.early
	b.early, b.reached = nil, true
	b.mu.Unlock()
	for _, e := range early {
		if err := each(e); err != nil {
			return err
		}
	}
	for e := range b.entries {
		if err := each(e); err != nil {
			return err
		}
	}
	return b.err
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
