package tune

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/sensors"
	"github.com/sluice/sluice/store"
)

// A stage plays a site to a tuner, a second at a time, up to about the present. Tests run it on a
// virtual clock, so that a busy machine cannot time out a sensor or a write.
type stage struct {
	*Tuner
	t               testing.TB
	site            model.SiteStatus
	bandwidth, free float64
	reasons         []string
}

func openStore(t testing.TB) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "sluice.db"), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func newStage(t testing.TB, o Options, demands ...model.Rate) *stage {
	s := &stage{Tuner: New(o), t: t, bandwidth: 100e6, free: 1e12}
	s.machine = sensors.NewMachine([]sensors.Sensor{{Name: "disk space", Read: func(time.Time) (sensors.Readings, error) {
		if s.free < 0 {
			return nil, errors.New("unplugged")
		}
		return sensors.Readings{model.MetricDiskFree: s.free}, nil
	}}})
	s.site = model.SiteStatus{Time: time.Now().Add(-200 * time.Second), Budget: 100e9, Hosts: []model.HostStatus{{Origin: "ftp://a"}}}
	for _, demand := range demands {
		s.add(demand)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func (s *stage) add(demand model.Rate) {
	n := len(s.site.Datasets)
	s.site.Datasets = append(s.site.Datasets, model.DatasetStatus{
		ID: model.DatasetID(n), Name: string(rune('a' + n)), Demand: demand, Slots: 2, TaskSize: 4e6,
		Lead: model.Duration(time.Second / 2), Cover: model.DefaultCover, Hosts: []string{"ftp://a"},
	})
}

// play returns the first dataset's limits after that many seconds.
func (s *stage) play(seconds int) model.Limits {
	for range seconds {
		s.site.Time = s.site.Time.Add(time.Second)
		s.site.Hosts[0].Received += model.Bytes(s.bandwidth / 4) // idle for the rest of each second
		s.site.Hosts[0].BusySeconds += 0.25
		snapshot := s.site
		snapshot.Hosts, snapshot.Datasets, snapshot.Jobs = slices.Clone(s.site.Hosts), slices.Clone(s.site.Datasets), slices.Clone(s.site.Jobs)
		for _, p := range s.Steer(s.t.Context(), snapshot) {
			s.site.Datasets[p.Dataset].Limits, s.reasons = p.Limits, append(s.reasons, p.Reason)
		}
	}
	return s.site.Datasets[0].Limits
}

func TestCoverThatDoesNotFitTakesTheWholeBudgetAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Options{}, 80e6)
		for _, budget := range []model.Bytes{280e6, 290e6, 5e6} {
			s.site.Budget = budget
			if got := s.play(1); got != (model.Limits{Lower: budget, Upper: budget}) {
				t.Errorf("the limits are %v on a budget of %v", got, budget)
			}
		}
		if s.play(30); len(s.reasons) != 3 || !strings.Contains(s.reasons[0], "does not fit") || s.Status().Search != nil {
			t.Errorf("the reasons are %q, and the status %+v", s.reasons, s.Status())
		}
	})
}

func TestEachForecastAloneMovesTheLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, method := range []Method{GA, Formula} {
			for name, tc := range map[string]struct {
				change func(*stage)
				higher bool
			}{
				"demand rises":    {func(s *stage) { s.site.Datasets[0].Demand *= 2 }, true},
				"demand falls":    {func(s *stage) { s.site.Datasets[0].Demand /= 2 }, false},
				"bandwidth falls": {func(s *stage) { s.bandwidth = 17e6 }, true},
				"free space goes": {func(s *stage) { s.free = 500e6 }, false},
			} {
				s := newStage(t, Options{Method: method, Virtual: true}, 10e6, 5e6)
				before := s.play(40)
				if steady := s.play(20); steady != before {
					t.Errorf("%s: the limits went from %v to %v with nothing changed", method, before, steady)
				}
				tc.change(s)
				after := s.play(60)
				if ratio := float64(after.Upper) / float64(before.Upper); math.Abs(ratio-1) < 0.1 || ratio > 1 != tc.higher {
					t.Errorf("%s, %s: the limits went from %v to %v", method, name, before, after)
				}
				if total := after.Upper + s.site.Datasets[1].Upper; float64(total) > s.free+2 {
					t.Errorf("%s, %s: the limits come to %v, and %v is free", method, name, total, s.free)
				}
			}
		}
	})
}

func TestTheSearchRunsAgainWhenJobsChangeAndTheClosedFormFillsIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Options{Virtual: true}, 40e6, 5e6)
		s.site.Budget = 1e9
		last := func() string { return s.reasons[len(s.reasons)-1] }
		if s.play(7); !strings.Contains(last(), "genetic search") {
			t.Errorf("at first: %s", last())
		}
		s.add(10e6)
		if s.play(1); !strings.HasSuffix(last(), "(closed form)") {
			t.Errorf("as a job arrives: %s", last())
		}
		if s.play(15); !strings.Contains(last(), "genetic search") || s.Status().Search.Datasets != 3 {
			t.Errorf("soon after: %s; %+v", last(), s.Status().Search)
		}
	})
}

func TestPinnedLimitsAreLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Options{Virtual: true}, 10e6, 10e6, 10e6, 10e6)
		s.site.Budget = 4e9
		d := s.site.Datasets
		d[0].Pinned, d[1].Pinned.Lower, d[2].Pinned.Upper = model.Limits{Lower: 1e6, Upper: 1e9}, 50e6, 2.5e9
		s.play(30)
		if d[0].Upper != 0 || d[1].Lower != 50e6 || d[2].Upper != 2.5e9 || d[2].Lower < 600e6 || d[1].Upper+d[3].Upper > 500e6+2 {
			t.Errorf("proposed %v, %v, %v and %v", d[0].Limits, d[1].Limits, d[2].Limits, d[3].Limits)
		}
	})
}

func TestLimitsFollowAJobsWeight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Options{Virtual: true}, 10e6, 10e6)
		s.site.Budget = 500e6
		s.site.Jobs = []model.JobStatus{{Datasets: []string{"a"}, State: model.JobPaused, Weight: 3}}
		equal := s.play(20)
		s.site.Jobs[0].State = model.JobRunning
		if heavy := s.play(20); equal.Upper != 250e6 || heavy.Upper < 2*s.site.Datasets[1].Upper {
			t.Errorf("the limits are %v while the heavy job is paused, and %v once it runs", equal, heavy)
		}
	})
}

func TestAClockThatJumpsMovesNoForecast(t *testing.T) {
	const decade = 3650 * 24 * time.Hour
	type forecasts struct {
		limits model.Limits
		left   model.TimeLeft
	}
	after := func(jump time.Duration) (f forecasts) {
		s := newStage(t, Options{Method: Formula}, 10e6)
		s.machine = sensors.NewMachine(nil) // the clock is the real one here
		s.site.Jobs = []model.JobStatus{{State: model.JobRunning, Slots: 2, Running: 2, Tasks: model.TaskCounts{Total: 1000}}}
		for second := range 40 {
			if second == 35 {
				s.site.Time = testbed.Jumped(t, s.site.Time, jump)
			}
			j := &s.site.Jobs[0]
			j.Tasks.Done, j.BusySeconds, j.Running = j.Tasks.Done+1, j.BusySeconds+2, 1+second%2
			s.site.Datasets[0].Demand += 1e6
			f.limits = s.play(1)
		}
		f.left, _ = s.TimeLeft(0)
		return f
	}
	want := after(0)
	for _, jump := range []time.Duration{3 * time.Hour, -3 * time.Hour, decade, -decade} {
		if got := after(jump); got != want || want.left.Expected == 0 {
			t.Errorf("after a jump of %v the forecasts are %+v, want %+v", jump, got, want)
		}
	}
}

func TestAFailingSensorIsReportedAndStopsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Options{Method: Formula}, 10e6)
		s.free = -1
		if got, failing := s.play(3), s.Status().Failing; got.Lower < 600e6 || len(failing) != 1 || failing[0].Cause != "unplugged" {
			t.Errorf("the limits are %v, and the failures %v", got, failing)
		}
		s.free = 1e12
		if s.play(1); len(s.Status().Failing) > 0 {
			t.Errorf("still failing: %v", s.Status().Failing)
		}
	})
}

func TestAFailingStoreIsReportedAndStopsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Options{Method: Formula, Store: openStore(t)}, 10e6)
		s.Store.Close()
		s.play(2)
		synctest.Wait()
		if got, failing := s.play(3), s.Status().Failing; got.Lower < 600e6 || len(failing) != 1 || s.Close() != nil {
			t.Errorf("the limits are %v, and the failures %v", got, failing)
		}
	})
}

func TestARestartWarmsUpFromStoredSamples(t *testing.T) {
	for _, later := range []time.Duration{time.Minute, 3650 * 24 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			o := Options{Method: Formula, Store: openStore(t)}
			first := newStage(t, o, 10e6)
			want := first.play(50)
			if err := first.Close(); err != nil {
				t.Fatal(err)
			}
			time.Sleep(later)
			if got := newStage(t, o, 0).play(1); moved(got, want) {
				t.Errorf("%v later, before any task has ended, the limits are %v, and they were %v", later, got, want)
			}
		})
	}
}

func TestHistoryAndReasonsCanBeReadWhileSteering(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Options{Store: openStore(t)}, 10e6)
		s.play(2)
		query := model.HistoryQuery{SeriesID: sensors.OfHost("ftp://a", "", model.MetricBandwidth), Span: model.Duration(150 * time.Second), Forecast: true}
		var reading sync.WaitGroup
		reading.Go(func() {
			for range 20 {
				if _, err := s.History(t.Context(), query); err != nil || s.Status().Method != "ga" {
					t.Errorf("%v, %+v", err, s.Status())
				}
			}
		})
		for i := range 190 {
			s.bandwidth, s.site.Datasets[0].Demand = 100e6+10e6*math.Sin(float64(i)/4), model.Rate(10e6+1e5*i)
			s.play(1)
		}
		reading.Wait()

		query.Span = 0
		h, err := s.History(t.Context(), query)
		if err != nil || len(h.Points) < 50 || len(h.Past) < len(h.Points)-1 || len(h.Future) != horizon || h.Hurst == 0 {
			t.Fatalf("%d points, %d and %d forecasts, H %v: %v", len(h.Points), len(h.Past), len(h.Future), h.Hurst, err)
		}
		if last, said := h.Points[len(h.Points)-1], h.Past[len(h.Past)-1]; math.Abs(last.Mean-s.bandwidth) > 10 || said.Time != last.Time || math.Abs(said.Mean-last.Mean) > 3e6 {
			t.Errorf("the link ran at %v while it was busy; the point is %+v and its forecast %+v", s.bandwidth, last, said)
		}
		changes, err := s.LimitChanges(t.Context(), 0, time.Time{}, 1000)
		if err != nil || len(changes) < 5 || !slices.EqualFunc(changes, s.reasons, func(c model.LimitChange, reason string) bool { return c.Reason == reason }) {
			t.Errorf("stored %v for %q: %v", changes, s.reasons, err)
		}
		if series, err := s.Series(t.Context()); err != nil || !slices.Contains(series, query.Describe()) {
			t.Errorf("the series are %v: %v", series, err)
		}
	})
}
