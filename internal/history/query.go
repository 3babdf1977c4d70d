package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
	"github.com/sluice/sluice/store"
)

const (
	defaultSpan   = model.Duration(5 * time.Minute)
	defaultPoints = 300
	maxPoints     = 10000
)

// flushed returns the store after saving what is queued. If that fails, Failure
// reports it, and what was saved earlier can still be read.
func (h *History) flushed(ctx context.Context) *store.Store {
	_ = h.flush(ctx)
	return h.store
}

// Series lists what has been measured.
func (h *History) Series(ctx context.Context) ([]model.Series, error) {
	return h.flushed(ctx).Series(ctx)
}

// Forget deletes the series of one subject, with any samples that are queued.
func (h *History) Forget(ctx context.Context, scope model.Scope, subject, owner string) error {
	return h.flushed(ctx).DeleteSeries(ctx, scope, subject, owner)
}

// LimitChanges returns a dataset's last n changes of limits since a time, oldest first.
func (h *History) LimitChanges(
	ctx context.Context, id model.DatasetID, since time.Time, n int,
) ([]model.LimitChange, error) {
	return h.flushed(ctx).LimitChanges(ctx, id, since, n)
}

// LatestSamples returns the last n saved samples of a series, oldest first. It never waits for a write.
func (h *History) LatestSamples(ctx context.Context, id model.SeriesID, now time.Time, n int) ([]float64, error) {
	return h.store.LatestSamples(ctx, id, now, n)
}

// Dips returns the saved dips of a host, as one account has seen them. It never waits for a write.
func (h *History) Dips(ctx context.Context, origin, owner string) (model.DipHistory, error) {
	return h.store.HostDips(ctx, origin, owner)
}

// Query returns the latest part of a series.
func (h *History) Query(ctx context.Context, q model.HistoryQuery) (model.History, error) {
	span := cmp.Or(q.Span, defaultSpan)
	points := cmp.Or(q.Points, defaultPoints)
	result := model.History{Series: q.Describe()}
	switch {
	case result.Title == "":
		return result, model.FieldErrorf("metric", "%q is not a metric: see the list of series", q.Metric)
	case span < 0 || span > model.LongestHistory:
		return result, model.FieldErrorf("span", "a span of %v is not kept: ask for up to 366d", span)
	case points < 0 || points > maxPoints:
		return result, model.FieldErrorf("points", "%d points cannot be returned: ask for 1 to %d", points, maxPoints)
	}

	step := h.store.StepFor(span.Std(), points)
	shown := int((span.Std() + step - 1) / step)
	loaded := shown
	if q.Forecast {
		loaded += predictor.Warmup
	}
	now := time.Now()
	all, err := h.flushed(ctx).Points(ctx, q.SeriesID, now, step, loaded)
	if err != nil {
		return result, err
	}
	start := now.Add(-time.Duration(shown) * step)
	first, _ := slices.BinarySearchFunc(all, start, func(p model.Point, at time.Time) int { return p.Time.Compare(at) })
	result.Step = model.Duration(step)
	result.Points = append([]model.Point{}, all[first:]...) // not nil, which JSON would show as null
	if q.Forecast && len(result.Points) > 0 {
		addForecasts(&result, all)
	}
	return result, nil
}
