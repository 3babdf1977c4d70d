// Package history records what a site's sensors measure and how its limits
// change, and answers queries about both.
package history

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

const (
	saveEvery = 5 * time.Second
	trimEvery = 5 * time.Minute
	// writeTimeout bounds the wait for disk space, which the store would otherwise wait for without end.
	writeTimeout = 100 * time.Millisecond
)

// A History saves records in batches and in the background, so that a busy
// journal does not hold up its callers. It is safe for concurrent use.
type History struct {
	store   *store.Store
	samples buffer[model.Sample]
	changes buffer[model.LimitChange]
	dips    buffer[model.HostDips]

	background sync.WaitGroup
	flushing   sync.Mutex // keeps batches in order

	mu        sync.Mutex
	saving    bool
	savedAt   time.Time
	trimmedAt time.Time
	failure   *model.SensorFailure
}

// New returns a History that keeps its records in s.
func New(s *store.Store) *History { return &History{store: s} }

// A Batch is what was measured and decided at one moment.
type Batch struct {
	Samples      []model.Sample
	LimitChanges []model.LimitChange
	// Dips replaces what is stored for each of these hosts.
	Dips []model.HostDips
}

// Record queues a batch without waiting for the store. Changes of limits are
// saved at once, and the rest within a few seconds.
func (h *History) Record(ctx context.Context, now time.Time, b Batch) {
	h.samples.add(b.Samples)
	h.changes.add(b.LimitChanges)
	h.dips.add(b.Dips)

	h.mu.Lock()
	defer h.mu.Unlock()
	due := now.Sub(h.savedAt) >= saveEvery || !h.changes.empty()
	if h.saving || !due {
		return
	}
	h.saving = true
	h.savedAt = now
	trim := now.Sub(h.trimmedAt) >= trimEvery
	if trim {
		h.trimmedAt = now
	}
	h.background.Go(func() { h.save(ctx, now, trim) })
}

// Failure says why records cannot be saved just now. It is nil if they can.
func (h *History) Failure() *model.SensorFailure {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failure
}

// Close saves the last records. No run should fail for the loss of those, so
// its only error is that the journal is damaged.
func (h *History) Close() error {
	h.background.Wait()
	if err := h.flush(context.Background()); store.Damaged(err) {
		return err
	}
	return nil
}

func (h *History) save(ctx context.Context, now time.Time, trim bool) {
	err := h.flush(ctx)
	if err == nil && trim {
		trimCtx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		err = h.store.TrimHistory(trimCtx, now)
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	h.saving = false
	switch {
	case err == nil || ctx.Err() != nil:
		h.failure = nil
	case h.failure == nil:
		h.failure = &model.SensorFailure{Sensor: "history", Cause: err.Error(), Since: now}
	}
}

// flush saves everything that has been queued.
func (h *History) flush(ctx context.Context) error {
	h.flushing.Lock()
	defer h.flushing.Unlock()
	return cmp.Or(
		h.changes.flush(ctx, h.store.AddLimitChanges),
		h.samples.flush(ctx, h.store.AddSamples),
		h.dips.flush(ctx, h.store.SaveHostDips),
	)
}
