package tune

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
	"github.com/sluice/sluice/store"
)

const mostPoints = 10000

// saved returns the store, with all that has been sampled in it if it can be written.
func (t *Tuner) saved(ctx context.Context) *store.Store {
	_ = t.recorder.flush(ctx) // Status reports a failure, and what was saved can still be read
	return t.Store
}

// Series lists what has been measured.
func (t *Tuner) Series(ctx context.Context) ([]model.Series, error) { return t.saved(ctx).Series(ctx) }

// LimitChanges returns a dataset's last changes of limits since a time, at most that many, oldest first.
func (t *Tuner) LimitChanges(ctx context.Context, id model.DatasetID, since time.Time, most int) ([]model.LimitChange, error) {
	return t.saved(ctx).LimitChanges(ctx, id, since, most)
}

// History returns the latest part of a series.
func (t *Tuner) History(ctx context.Context, q model.HistoryQuery) (model.History, error) {
	span, points := cmp.Or(q.Span, model.Duration(5*time.Minute)), cmp.Or(q.Points, 300)
	h := model.History{Series: q.Describe()}
	switch {
	case h.Title == "":
		return h, model.Invalidf("%q is not a metric: see the list of series", q.Metric)
	case span < 0 || span > model.LongestHistory:
		return h, model.Invalidf("a span of %v is not kept: ask for up to 366d", span)
	case points < 0 || points > mostPoints:
		return h, model.Invalidf("%d points cannot be returned: ask for 1 to %d", points, mostPoints)
	}
	step := t.Store.StepFor(span.Std(), points)
	shown, earlier := int((span.Std()+step-1)/step), 0
	if q.Forecast {
		earlier = predictor.Warmup
	}
	now := time.Now()
	all, err := t.saved(ctx).Points(ctx, q.SeriesID, now, step, shown+earlier)
	if err != nil {
		return h, err
	}
	first, _ := slices.BinarySearchFunc(all, now.Add(-time.Duration(shown)*step), func(p model.Point, at time.Time) int { return p.Time.Compare(at) })
	h.Step, h.Points = model.Duration(step), append([]model.Point{}, all[first:]...)
	if q.Forecast && len(h.Points) > 0 {
		forecast(&h, all)
	}
	return h, nil
}

// forecast fills in a history's forecasts from its points and those before them.
func forecast(h *model.History, all []model.Point) {
	ceiling := math.Inf(1)
	if h.Unit == model.UnitPercent {
		ceiling = 100
	}
	at := func(when time.Time, f predictor.Forecast) model.Point {
		return model.Point{Time: when, Mean: min(ceiling, f.Mean), Low: min(ceiling, f.Low), High: min(ceiling, f.High)}
	}
	means, next := make([]float64, len(all)), predictor.New(1)
	for i, p := range all {
		if i > 0 && i >= len(all)-len(h.Points) {
			h.Past = append(h.Past, at(p.Time, next.Forecast()))
		}
		means[i] = p.Mean
		next.Observe(p.Mean)
	}
	h.Hurst, _ = predictor.Hurst(means)

	// Only a few of the steps to come get a forecaster, and the rest lie on lines between.
	last, near := all[len(all)-1].Time, next.Forecast()
	h.Future = []model.Point{at(last.Add(h.Step.Std()), near)}
	for _, ahead := range []int{4, 12, horizon} {
		forecaster, from := predictor.NewAhead(ahead), len(h.Future)
		for _, x := range means[max(0, len(means)-keptHistory):] {
			forecaster.Observe(x)
		}
		far := forecaster.Forecast()
		for step := from + 1; step <= ahead; step++ {
			between := func(a, b float64) float64 { return a + (b-a)*float64(step-from)/float64(ahead-from) }
			f := predictor.Forecast{Mean: between(near.Mean, far.Mean), Low: between(near.Low, far.Low), High: between(near.High, far.High)}
			h.Future = append(h.Future, at(last.Add(time.Duration(step)*h.Step.Std()), f))
		}
		near = far
	}
}
