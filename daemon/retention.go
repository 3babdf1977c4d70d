package daemon

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/model"
)

// unusedListLifetime is how long a list that was sent waits for a dataset to name it.
const unusedListLifetime = time.Hour

// A retainer removes the jobs, logs and events that have outlived their retention, unused lists and expired tokens.
// It has a goroutine of its own, so that removing a large job does not keep signals waiting.
type retainer struct {
	endpoint *Endpoint
	log      *slog.Logger
	updates  chan configs.Retention
}

func newRetainer(endpoint *Endpoint, log *slog.Logger) *retainer {
	return &retainer{endpoint: endpoint, log: log, updates: make(chan configs.Retention, 1)}
}

// update makes run apply new periods at once. Only one goroutine may call it.
func (r *retainer) update(keep configs.Retention) {
	select {
	case <-r.updates: // The new periods replace those that have not been applied yet.
	default:
	}
	r.updates <- keep
}

func (r *retainer) run(ctx context.Context, keep configs.Retention) {
	clock := clockJumpDetector{lastCheck: time.Now()}
	for {
		// The first pass waits too, because a machine may start with its clock wrong.
		interval := max(time.Second, min(keep.Jobs, keep.Logs, keep.Events).Std()/100)
		select {
		case <-time.After(interval):
		case keep = <-r.updates:
		case <-ctx.Done():
			return
		}
		if !clock.trusted(time.Now()) {
			r.log.Warn("the clock has jumped, so old records are kept for a day: check it")
			continue
		}
		if err := r.removeExpired(ctx, keep); err != nil && ctx.Err() == nil {
			r.log.Error("old records could not be removed", "error", err)
		}
	}
}

func (r *retainer) removeExpired(ctx context.Context, keep configs.Retention) error {
	now, engine := time.Now(), r.endpoint.site.Engine()
	r.endpoint.feed.Expire(now.Add(-keep.Events.Std()))
	for _, job := range engine.Status().Jobs {
		if !job.State.Ended() || now.Sub(job.Finished) < keep.Jobs.Std() {
			continue
		}
		err := engine.Jobs().Remove(ctx, job.Name)
		if errors.Is(err, model.ErrConflict) || errors.Is(err, model.ErrNotFound) {
			continue // Someone has just retried or removed it.
		}
		if err != nil {
			return err
		}
		r.log.Info("a job has outlived its retention", "job", job.Name)
	}
	if err := engine.Records().ExpireLogs(ctx, now.Add(-keep.Logs.Std())); err != nil {
		return err
	}
	if err := engine.Records().ExpireLists(ctx, now.Add(-unusedListLifetime)); err != nil {
		return err
	}
	return r.endpoint.keys.Prune(ctx)
}
