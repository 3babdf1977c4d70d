package catalog

import (
	"context"
	"sync"

	"github.com/sluice/sluice/transfer/remote"
)

// An entryBuffer carries a directory's entries from its listing to the walk. Until
// the walk reaches it, it takes any number: a listing that had to wait might
// hold the only connection that the server allows.
type entryBuffer struct {
	ctx     context.Context // of the walk
	entries chan remote.Entry
	err     error // set before entries is closed

	mu sync.Mutex
	// early has the entries that came before the walk began draining.
	early    []remote.Entry
	draining bool
}

func newEntryBuffer(ctx context.Context) *entryBuffer {
	return &entryBuffer{ctx: ctx, entries: make(chan remote.Entry, 256)}
}

func (b *entryBuffer) put(e remote.Entry) error {
	b.mu.Lock()
	if !b.draining {
		b.early = append(b.early, e)
		b.mu.Unlock()
		return nil
	}
	b.mu.Unlock()
	select {
	case b.entries <- e:
		return nil
	case <-b.ctx.Done():
		return b.ctx.Err()
	}
}

func (b *entryBuffer) close(err error) {
	b.err = err
	close(b.entries)
}

// drain calls each for every entry, and returns the listing's error.
func (b *entryBuffer) drain(each func(remote.Entry) error) error {
	b.mu.Lock()
	early := b.early
	b.early, b.draining = nil, true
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
