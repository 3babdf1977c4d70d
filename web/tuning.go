package web

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/model"
)

func (s *server) registerTuning() {
	register(s, s.listSeries, operation{
		id: "listSeries", route: "GET /series", roles: readers,
		summary: "List what is measured",
	})
	register(s, s.getHistory, operation{
		id: "getHistory", route: "GET /history", roles: readers,
		summary: "Read a series, with its forecasts",
	})
	register(s, s.getTuner, operation{
		id: "getTuner", route: "GET /tuner", roles: readers,
		summary: "Show the tuner's last search",
	})
	register(s, s.listLimitChanges, operation{
		id: "listLimitChanges", route: "GET /datasets/{name}/limit-changes", roles: readers,
		summary: "List the latest changes of limits, oldest first",
	})
}

func (s *server) canSeeSeries(key auth.Key, id model.SeriesID) bool {
	switch id.Scope {
	case model.OfSite:
		return true
	case model.OfDataset:
		return s.canSeeDataset(key, id.Owner, id.Subject)
	default:
		return canSee(key, id.Owner)
	}
}

func (s *server) listSeries(ctx context.Context, key auth.Key, _ *empty) (*pageReply[model.Series], error) {
	all, err := s.engine.Monitor().History().Series(ctx)
	visible := slices.DeleteFunc(all, func(series model.Series) bool { return !s.canSeeSeries(key, series.SeriesID) })
	for i, series := range visible {
		if kind, isNamed := seriesKinds[series.Scope]; isNamed {
			visible[i].Subject = s.shownName(key, kind, series.Subject)
		}
	}
	return wholeList(visible), err
}

// seriesKinds has the scopes whose subjects are names.
var seriesKinds = map[model.Scope]nameKind{model.OfDataset: datasetName, model.OfJob: jobName}

type historyParams struct {
	Scope    model.Scope  `query:"scope" required:"true" enum:"site,host,dataset,job" doc:"What kind of thing is measured."`
	Subject  string       `query:"subject" doc:"The host's origin, or the name of the dataset or job."`
	Owner    string       `query:"owner" doc:"The account that owns the subject."`
	Metric   model.Metric `query:"metric" required:"true" doc:"What is measured, as GET /series lists it."`
	Span     string       `query:"span" default:"5m" doc:"How far back to read."`
	Points   int          `query:"points" minimum:"1" maximum:"5000" default:"300" doc:"The most points to return."`
	Forecast bool         `query:"forecast" doc:"Whether to add past and future forecasts."`
}

func (s *server) getHistory(ctx context.Context, key auth.Key, in *historyParams) (*reply[model.History], error) {
	query := model.HistoryQuery{
		SeriesID: model.SeriesID{Scope: in.Scope, Subject: in.Subject, Owner: in.Owner, Metric: in.Metric},
		Points:   in.Points,
		Forecast: in.Forecast,
	}
	if err := query.Span.UnmarshalText([]byte(in.Span)); err != nil {
		return nil, model.FieldErrorf("span", "span: %w", err)
	}
	if _, isNamed := seriesKinds[in.Scope]; isNamed {
		query.Subject = model.FullName(in.Owner, model.ShortName(in.Subject))
	}
	if !s.canSeeSeries(key, query.SeriesID) {
		return nil, access.Denyf("that series is not %s's", key.Account)
	}
	history, err := s.engine.Monitor().History().Query(ctx, query)
	history.Subject = in.Subject
	if len(history.Future) > 0 && !s.isActive(query.SeriesID) {
		history.Future = nil
	}
	return replyWith(history, err)
}

// isActive is false for the series of a job or a dataset on which no task can run.
// Its past then says nothing of its future.
func (s *server) isActive(id model.SeriesID) bool {
	switch id.Scope {
	case model.OfJob:
		job, err := s.engine.Jobs().Status(id.Subject)
		return err == nil && job.State == model.JobRunning
	case model.OfDataset:
		dataset, err := s.engine.Datasets().Status(id.Subject)
		return err == nil && dataset.Slots > 0
	default:
		return true
	}
}

func (s *server) getTuner(context.Context, auth.Key, *empty) (*reply[model.TunerStatus], error) {
	return replyWith(s.engine.Monitor().TunerStatus(), nil)
}

type limitChangesParams struct {
	NameParam
	Since time.Time `query:"since" doc:"Only the changes from this time on."`
	Limit int       `query:"limit" minimum:"1" maximum:"1000" default:"100" doc:"The most items to return."`
}

func (s *server) listLimitChanges(
	ctx context.Context, key auth.Key, in *limitChangesParams,
) (*pageReply[model.LimitChange], error) {
	d, err := s.readableDataset(key, in.Name)
	if err != nil {
		return nil, err
	}
	changes, err := s.engine.Monitor().History().LimitChanges(ctx, d.ID, in.Since, in.Limit)
	return wholeList(changes), err
}
