package tune

import (
	"context"
	"time"

	"github.com/sluice/sluice/model"
)

// Series forwards to the history.
func (t *Tuner) Series(ctx context.Context) ([]model.Series, error) {
	return t.Options.History.Series(ctx)
}

// LimitChanges forwards to the history.
func (t *Tuner) LimitChanges(ctx context.Context, id model.DatasetID, since time.Time, n int) ([]model.LimitChange, error) {
	return t.Options.History.LimitChanges(ctx, id, since, n)
}

// History forwards to the history.
func (t *Tuner) History(ctx context.Context, q model.HistoryQuery) (model.History, error) {
	return t.Options.History.Query(ctx, q)
}

// TimeLeft forwards to the estimator.
func (t *Tuner) TimeLeft(id model.JobID) (model.TimeLeft, bool) { return t.eta.TimeLeft(id) }
