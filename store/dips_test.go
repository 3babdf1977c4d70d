package store

import (
	"errors"
	"reflect"
	"testing"

	"github.com/sluice/sluice/model"
)

func TestAHostsDipsAreKeptForItsAccountWhileItHasSamples(t *testing.T) {
	s := openForSamples(t)
	bandwidth := model.SeriesID{Scope: model.OfHost, Subject: "ftp://a", Owner: "ann", Metric: model.MetricBandwidth}
	latest := model.DipHistory{Watched: 90, Dips: []model.Dip{{Start: 10, Length: 40, Shortfall: 35.5}}}
	err := errors.Join(
		s.AddSamples(t.Context(), []model.Sample{{SeriesID: bandwidth, Time: midnight}}),
		s.SaveHostDips(t.Context(), []model.HostDips{
			{Origin: "ftp://a", Owner: "ann", DipHistory: model.DipHistory{Watched: 30}},
			{Origin: "ftp://a", Owner: "ann", DipHistory: latest},
		}),
	)
	if err != nil {
		t.Fatal(err)
	}
	expect := func(owner string, want model.DipHistory) {
		t.Helper()
		if got, err := s.HostDips(t.Context(), "ftp://a", owner); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s has %+v, want %+v: %v", owner, got, want, err)
		}
	}
	runUntil(t, s, midnight.AddDate(0, 0, 1))
	expect("ann", latest)
	expect("bob", model.DipHistory{})
	runUntil(t, s, midnight.AddDate(0, 0, 368))
	expect("ann", model.DipHistory{})
}
