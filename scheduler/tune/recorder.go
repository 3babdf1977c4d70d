package tune

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

const (
	saveEvery = 5 * time.Second
	trimEvery = 5 * time.Minute
	// fullDiskWait is how long a write waits for space, as the store's otherwise do for ever.
	fullDiskWait = 100 * time.Millisecond
	// mostUnsaved bounds memory while the store cannot be written.
	mostUnsaved = 100_000
)

// A recorder saves samples and changes of limits in batches. It is safe for concurrent use.
type recorder struct {
	store *store.Store

	mu               sync.Mutex
	samples          []model.Sample
	changes          []model.LimitChange
	savedAt, trimmed time.Time
	failure          []model.SensorFailure
}

func (r *recorder) addChanges(now time.Time, proposals []model.Proposal) {
	if r.store == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range proposals {
		r.changes = append(r.changes, model.LimitChange{Time: now, Dataset: p.Dataset, Limits: p.Limits, Reason: p.Reason})
	}
	r.changes = r.changes[max(0, len(r.changes)-mostUnsaved):]
}

// addSamples saves a batch if one is due, and says whether the store is failing.
func (r *recorder) addSamples(ctx context.Context, now time.Time, samples []model.Sample) []model.SensorFailure {
	if r.store == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.samples = append(r.samples[max(0, len(r.samples)-mostUnsaved):], samples...)
	if r.trimmed.IsZero() {
		r.trimmed = now.Add(saveEvery - trimEvery) // late enough for the forecasts to have warmed up on old samples
	}
	if now.Sub(r.savedAt).Abs() < saveEvery && len(r.changes) == 0 {
		return r.failure
	}
	r.savedAt = now
	err := r.save(ctx)
	if err == nil && now.Sub(r.trimmed).Abs() >= trimEvery {
		r.trimmed = now
		err = briefly(ctx, func(ctx context.Context) error { return r.store.TrimHistory(ctx, now) })
	}
	switch {
	case err == nil || ctx.Err() != nil:
		r.failure = nil
	case r.failure == nil:
		r.failure = []model.SensorFailure{{Sensor: "history", Cause: err.Error(), Since: now}}
	}
	return r.failure
}

func (r *recorder) flush(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.save(ctx)
}

func (r *recorder) save(ctx context.Context) error {
	if len(r.changes) > 0 {
		if err := briefly(ctx, func(ctx context.Context) error { return r.store.AddLimitChanges(ctx, r.changes) }); err != nil {
			return err
		}
		r.changes = nil
	}
	if len(r.samples) > 0 {
		if err := briefly(ctx, func(ctx context.Context) error { return r.store.AddSamples(ctx, r.samples) }); err != nil {
			return err
		}
		r.samples = r.samples[:0]
	}
	return nil
}

func briefly(ctx context.Context, write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, fullDiskWait)
	defer cancel()
	return write(ctx)
}
