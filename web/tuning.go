package web

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *Server) addTuning() {
	register(s, operation{id: "listSeries", route: "GET /series", summary: "List what is measured", roles: readers}, s.listSeries)
	register(s, operation{id: "getHistory", route: "GET /history", summary: "Read a series, with its forecasts", roles: readers}, s.getHistory)
	register(s, operation{id: "getTuner", route: "GET /tuner", summary: "Show the tuner's last search", roles: readers}, s.getTuner)
	register(s, operation{id: "listLimitChanges", route: "GET /datasets/{name}/limit-changes", summary: "List the latest changes of limits, oldest first", roles: readers}, s.listLimitChanges)
}

func (s *Server) seesSeries(key access.Key, id model.SeriesID) bool {
	return id.Scope == model.OfSite || sees(key, id.Owner) || id.Scope == model.OfDataset && s.seesDataset(key, id.Subject, id.Owner)
}

func (s *Server) listSeries(ctx context.Context, key access.Key, _ *nothing) (*reply[api.Page[model.Series]], error) {
	series, err := s.Engine.Tuner().Series(ctx)
	return list(slices.DeleteFunc(series, func(one model.Series) bool { return !s.seesSeries(key, one.SeriesID) }), err)
}

type historyQuery struct {
	Scope    model.Scope  `query:"scope" required:"true" enum:"site,host,dataset,job"`
	Subject  string       `query:"subject"`
	Owner    string       `query:"owner"`
	Metric   model.Metric `query:"metric" required:"true"`
	Span     string       `query:"span" default:"5m"`
	Points   int          `query:"points" minimum:"1" maximum:"5000" default:"300"`
	Forecast bool         `query:"forecast"`
}

func (s *Server) getHistory(ctx context.Context, key access.Key, in *historyQuery) (*reply[model.History], error) {
	q := model.HistoryQuery{
		SeriesID: model.SeriesID{Scope: in.Scope, Subject: in.Subject, Owner: in.Owner, Metric: in.Metric},
		Points:   in.Points, Forecast: in.Forecast,
	}
	if err := q.Span.UnmarshalText([]byte(in.Span)); err != nil {
		return nil, model.Invalidf("span: %w", err)
	}
	if !s.seesSeries(key, q.SeriesID) {
		return nil, access.Denyf("that series is not %s's", key.Account)
	}
	return answer(s.Engine.Tuner().History(ctx, q))
}

func (s *Server) getTuner(context.Context, access.Key, *nothing) (*reply[model.TunerStatus], error) {
	return answer(s.Engine.Tuner().Status(), nil)
}

type limitChangesQuery struct {
	Named
	Since time.Time `query:"since"`
	Limit int       `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

func (s *Server) listLimitChanges(ctx context.Context, key access.Key, in *limitChangesQuery) (*reply[api.Page[model.LimitChange]], error) {
	d, err := s.readableDataset(key, in.Name)
	if err != nil {
		return nil, err
	}
	return list(s.Engine.Tuner().LimitChanges(ctx, d.ID, in.Since, in.Limit))
}
