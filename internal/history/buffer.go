package history

import (
	"context"
	"sync"
)

// maxUnsaved bounds a buffer's memory while the store cannot be written.
const maxUnsaved = 100_000

// A buffer holds records until they are saved. When it is full it drops the oldest.
type buffer[T any] struct {
	flushing sync.Mutex // keeps batches in order

	mu      sync.Mutex
	records []T
}

func (b *buffer[T]) add(records []T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.records = append(b.records, records...)
	b.records = b.records[max(0, len(b.records)-maxUnsaved):]
}

func (b *buffer[T]) empty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.records) == 0
}

// flush writes the records while others may add more, and puts them back if the write fails.
func (b *buffer[T]) flush(ctx context.Context, write func(context.Context, []T) error) error {
	b.flushing.Lock()
	defer b.flushing.Unlock()
	b.mu.Lock()
	batch := b.records
	b.records = nil
	b.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := write(ctx, batch)
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.records = append(batch, b.records...)
	}
	return err
}
