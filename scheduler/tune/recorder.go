package tune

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
	// fullDiskWait is how long a write waits for space, as the store's otherwise do for ever.
	fullDiskWait = 100 * time.Millisecond
	// mostUnsaved bounds memory while the store cannot be written.
	mostUnsaved = 100_000
)

// A recorder saves samples and changes of limits in batches, in the background,
// so that a busy journal does not hold up the limits. It is safe for concurrent use.
type recorder struct {
	store      *store.Store
	background sync.WaitGroup
	writing    sync.Mutex // keeps batches in order

	mu               sync.Mutex
	samples          []model.Sample
	changes          []model.LimitChange
	saving           bool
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
	if !r.saving && (now.Sub(r.savedAt) >= saveEvery || len(r.changes) > 0) {
		trim := now.Sub(r.trimmed) >= trimEvery
		if r.saving, r.savedAt = true, now; trim {
			r.trimmed = now
		}
		r.background.Go(func() { r.save(ctx, now, trim) })
	}
	return r.failure
}

func (r *recorder) save(ctx context.Context, now time.Time, trim bool) {
	err := r.flush(ctx)
	if err == nil && trim {
		err = briefly(ctx, func(ctx context.Context) error { return r.store.TrimHistory(ctx, now) })
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch r.saving = false; {
	case err == nil || ctx.Err() != nil:
		r.failure = nil
	case r.failure == nil:
		r.failure = []model.SensorFailure{{Sensor: "history", Cause: err.Error(), Since: now}}
	}
}

// flush saves all that has been added.
func (r *recorder) flush(ctx context.Context) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	return cmp.Or(drain(ctx, &r.mu, &r.changes, r.store.AddLimitChanges), drain(ctx, &r.mu, &r.samples, r.store.AddSamples))
}

// drain writes what is unsaved without holding its lock, and puts it back if that fails.
func drain[T any](ctx context.Context, mu *sync.Mutex, unsaved *[]T, write func(context.Context, []T) error) error {
	mu.Lock()
	batch := *unsaved
	*unsaved = nil
	mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	err := briefly(ctx, func(ctx context.Context) error { return write(ctx, batch) })
	if err != nil {
		mu.Lock()
		defer mu.Unlock()
		*unsaved = append(batch, *unsaved...)
	}
	return err
}

func briefly(ctx context.Context, write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, fullDiskWait)
	defer cancel()
	return write(ctx)
}
