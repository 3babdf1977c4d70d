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
	// Each save writes a few pages for every series, however few samples it has. Queries save what is queued first.
	saveEvery = 20 * time.Second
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
	trimmedAt  time.Time // belongs to the background save, of which there is one at a time

	mu      sync.Mutex
	saving  bool
	savedAt time.Time
	failure *model.SensorFailure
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
// saved at once, and the rest within saveEvery.
func (h *History) Record(ctx context.Context, now time.Time, b Batch) {
	h.samples.add(b.Samples)
	h.changes.add(b.LimitChanges)
	h.dips.add(b.Dips)

	h.mu.Lock()
	defer h.mu.Unlock()
	all := now.Sub(h.savedAt) >= saveEvery
	if h.saving || !all && h.changes.empty() {
		return
	}
	h.saving = true
	if all {
		h.savedAt = now
	}
	h.background.Go(func() {
		if all {
			h.saved(ctx, now, h.flushAndTrim(ctx, now))
		} else {
			h.saved(ctx, now, h.changes.flush(ctx, h.store.AddLimitChanges))
		}
	})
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

func (h *History) flushAndTrim(ctx context.Context, now time.Time) error {
	if err := h.flush(ctx); err != nil || now.Sub(h.trimmedAt) < trimEvery {
		return err
	}
	h.trimmedAt = now
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return h.store.TrimHistory(ctx, now)
}

// saved notes how a background save ended.
func (h *History) saved(ctx context.Context, now time.Time, err error) {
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
	return cmp.Or(
		h.changes.flush(ctx, h.store.AddLimitChanges),
		h.samples.flush(ctx, h.store.AddSamples),
		h.dips.flush(ctx, h.store.SaveHostDips),
	)
}
