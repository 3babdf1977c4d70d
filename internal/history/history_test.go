package history

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

var bandwidth = model.SeriesID{Scope: model.OfHost, Subject: "ftp://a", Metric: model.MetricBandwidth}

func open(t *testing.T) *History {
	t.Helper()
	s, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "sluice.db"), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	h := New(s)
	t.Cleanup(func() {
		_ = h.Close()
		s.Close()
	})
	return h
}

func (h *History) recordBandwidth(t *testing.T, value float64) {
	now := time.Now()
	h.Record(t.Context(), now, Batch{Samples: []model.Sample{{SeriesID: bandwidth, Time: now, Value: value}}})
}

func TestAQueryReturnsWhatWasJustRecordedWithItsForecasts(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		h := open(t)
		query := model.HistoryQuery{SeriesID: bandwidth, Span: model.Duration(time.Minute), Forecast: true}
		h.recordBandwidth(t, 100)
		var readers sync.WaitGroup
		readers.Go(func() {
			for range 20 {
				if _, err := h.Query(t.Context(), query); err != nil {
					t.Errorf("a query beside the recording failed: %v", err)
				}
				time.Sleep(time.Second)
			}
		})
		var latest float64
		for i := range 190 {
			time.Sleep(time.Second)
			latest = 100 + 10*math.Sin(float64(i)/4)
			h.recordBandwidth(t, latest)
		}
		readers.Wait()

		got, err := h.Query(t.Context(), query)
		if err != nil || len(got.Points) != 61 || len(got.Past) != 61 || len(got.Future) != 30 || got.Hurst == 0 {
			t.Fatalf("got %d points, %d and %d forecasts, and H = %v: %v",
				len(got.Points), len(got.Past), len(got.Future), got.Hurst, err)
		}
		point, forecast := got.Points[60], got.Past[60]
		if point.Mean != latest || forecast.Time != point.Time || math.Abs(forecast.Mean-latest) > 3 {
			t.Errorf("the last sample was %v, its point is %+v and its forecast %+v", latest, point, forecast)
		}
		if series, err := h.Series(t.Context()); err != nil || !slices.Contains(series, query.Describe()) {
			t.Errorf("the series are %v: %v", series, err)
		}
	})
}

func TestAWrongQueryIsRefused(t *testing.T) {
	h := open(t)
	for query, want := range map[model.HistoryQuery]error{
		{SeriesID: bandwidth}:                                   model.ErrNotFound,
		{SeriesID: model.SeriesID{Metric: "mood"}}:              model.ErrInvalid,
		{SeriesID: bandwidth, Points: maxPoints + 1}:            model.ErrInvalid,
		{SeriesID: bandwidth, Span: model.LongestHistory + 1e9}: model.ErrInvalid,
	} {
		if _, err := h.Query(t.Context(), query); !errors.Is(err, want) {
			t.Errorf("%+v: got %v, want %v", query, err, want)
		}
	}
}

func TestAFailingStoreIsReportedAndFailsNoRun(t *testing.T) {
	h := open(t)
	h.store.Close()
	h.recordBandwidth(t, 100)
	if err := h.Close(); err != nil || h.Failure() == nil {
		t.Errorf("Close returned %v, and the failure is %v", err, h.Failure())
	}
}
