package tune

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/history"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/sensors"
	"github.com/sluice/sluice/store"
)

// A fakeSite shows itself to a tuner a second at a time. Each of its datasets has a host of its own.
// Tests run it on a virtual clock, so that a busy machine cannot time out a sensor or a write.
type fakeSite struct {
	model.SiteStatus
	t         testing.TB
	tuner     *Tuner
	bandwidth []float64 // of each host
	freeDisk  float64   // negative if its sensor fails
	proposals []model.Proposal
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

func newFakeSite(t testing.TB, o Options, demands ...model.Rate) *fakeSite {
	s := &fakeSite{SiteStatus: model.SiteStatus{Time: time.Now(), Budget: 100e9}, t: t, tuner: New(o), freeDisk: 1e12}
	readDisk := func(time.Time) (sensors.Readings, error) {
		if s.freeDisk < 0 {
			return nil, errors.New("unplugged")
		}
		return sensors.Readings{model.MetricDiskFree: s.freeDisk}, nil
	}
	s.tuner.machine = sensors.NewMachine([]sensors.Sensor{{Name: "disk space", Read: readDisk}})
	for _, demand := range demands {
		s.addDataset(demand)
	}
	t.Cleanup(s.close)
	return s
}

func (s *fakeSite) close() {
	s.tuner.Close()
	if h := s.tuner.options.History; h != nil {
		if err := h.Close(); err != nil {
			s.t.Error(err)
		}
	}
}

func (s *fakeSite) addDataset(demand model.Rate) {
	name := string(rune('a' + len(s.Datasets)))
	s.Datasets = append(s.Datasets, model.DatasetStatus{
		ID:       model.DatasetID(len(s.Datasets)),
		Name:     name,
		Demand:   demand,
		Slots:    2,
		TaskSize: 4e6,
		Lead:     model.Duration(time.Second / 2),
		Cover:    model.DefaultCover,
		Hosts:    []string{"ftp://" + name},
	})
	s.Hosts = append(s.Hosts, model.HostStatus{Origin: "ftp://" + name})
	s.bandwidth = append(s.bandwidth, 100e6)
}

// play returns the first dataset's limits after that many seconds.
func (s *fakeSite) play(seconds int) model.Limits {
	for range seconds {
		s.Time = s.Time.Add(time.Second)
		for i := range s.Hosts {
			d, host := &s.Datasets[i], &s.Hosts[i]
			if host.Trouble == "" {
				busy := min(1, max(1, float64(d.Demand))/s.bandwidth[i])
				host.BusySeconds += busy
				host.Received += model.Bytes(busy * s.bandwidth[i])
			}
		}
		snapshot := s.SiteStatus
		snapshot.Hosts = slices.Clone(s.Hosts)
		snapshot.Datasets = slices.Clone(s.Datasets)
		snapshot.Jobs = slices.Clone(s.Jobs)
		for _, p := range s.tuner.Steer(s.t.Context(), snapshot) {
			s.Datasets[p.Dataset].Limits = p.Limits
			s.Datasets[p.Dataset].LimitsReason = p.Reason
			s.proposals = append(s.proposals, p)
		}
	}
	return s.Datasets[0].Limits
}

// outage silences the first host for that long, and then gives it 20 s to recover.
func (s *fakeSite) outage(seconds int) {
	usual := s.bandwidth[0]
	s.bandwidth[0] = 0
	s.play(seconds)
	s.bandwidth[0] = usual
	s.play(20)
}

func TestCoverThatDoesNotFitTakesTheWholeBudgetAtOnce(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		s := newFakeSite(t, Options{}, 80e6)
		for _, budget := range []model.Bytes{280e6, 290e6, 5e6} {
			s.Budget = budget
			if got := s.play(1); got != (model.Limits{Lower: budget, Upper: budget}) {
				t.Errorf("the limits are %v on a budget of %v", got, budget)
			}
		}
		s.play(30)
		if len(s.proposals) != 3 || !strings.Contains(s.proposals[0].Reason, "all the space") || s.tuner.Status().Search != nil {
			t.Errorf("the proposals are %v, and the status is %+v", s.proposals, s.tuner.Status())
		}
	})
}

func TestEachForecastAloneMovesTheLimits(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		for name, tc := range map[string]struct {
			change func(*fakeSite)
			higher bool
		}{
			"demand rises":    {func(s *fakeSite) { s.Datasets[0].Demand *= 2 }, true},
			"demand falls":    {func(s *fakeSite) { s.Datasets[0].Demand /= 2 }, false},
			"bandwidth falls": {func(s *fakeSite) { s.bandwidth[0] = 11e6 }, true},
			"the host fails":  {func(s *fakeSite) { s.outage(20) }, true},
			"free space goes": {func(s *fakeSite) { s.freeDisk = 500e6 }, false},
		} {
			s := newFakeSite(t, Options{Virtual: true}, 10e6, 5e6)
			before := s.play(40)
			if steady := s.play(20); steady != before {
				t.Errorf("the limits went from %v to %v with nothing changed", before, steady)
			}
			tc.change(s)
			after := s.play(60)
			if ratio := float64(after.Upper) / float64(before.Upper); math.Abs(ratio-1) < 0.1 || ratio > 1 != tc.higher {
				t.Errorf("%s: the limits went from %v to %v", name, before, after)
			}
			if total := after.Upper + s.Datasets[1].Upper; float64(total) > s.freeDisk+2 {
				t.Errorf("%s: the limits come to %v, and %v is free", name, total, s.freeDisk)
			}
		}
	})
}

func TestOutagesMoveShortSpaceAndTheReasonSaysSo(t *testing.T) {
	for name, outage := range map[string]func(*fakeSite){
		"silent": func(s *fakeSite) { s.outage(40) },
		"refusing": func(s *fakeSite) {
			s.Hosts[0].Trouble = "connection refused"
			s.play(40)
			s.Hosts[0].Trouble = ""
			s.play(20)
		},
	} {
		testbed.Bubble(t, func(t *testing.T) {
			s := newFakeSite(t, Options{Method: Formula}, 10e6, 10e6)
			s.Budget = 500e6
			s.play(100)
			outage(s)
			s.play(100)
			outage(s)
			s.Budget = 450e6 // so that the limits change, and the reasons are fresh
			s.play(1)
			unsteady, steady := s.Datasets[0], s.Datasets[1]
			const history = "ftp://a was down for up to 40 s twice in 5 minutes of use"
			if unsteady.Lower < 400e6 || !strings.HasSuffix(unsteady.LimitsReason, history) {
				t.Errorf("%s: the unsteady host gets %v, because %q", name, unsteady.Limits, unsteady.LimitsReason)
			}
			if !strings.HasSuffix(steady.LimitsReason, "ftp://b has no outage or dip on record") {
				t.Errorf("%s: the steady host gets %v, because %q", name, steady.Limits, steady.LimitsReason)
			}
		})
	}
}

func TestALimitRisesOnlyAsTheSpaceComesFree(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		s := newFakeSite(t, Options{Method: Formula}, 10e6, 10e6)
		s.Budget = 500e6
		s.play(30)
		gainer, loser := &s.Datasets[0], &s.Datasets[1]
		loser.Stock = loser.Upper
		loser.Waiting = loser.Upper
		s.outage(40)
		for second := 0; loser.Stock > loser.Upper; second++ {
			if gainer.Upper+loser.Stock > s.Budget {
				t.Fatalf("after %d s one may hold %v while the other holds %v", second, gainer.Upper, loser.Stock)
			}
			loser.Stock -= 10e6
			loser.Waiting -= 10e6
			s.play(1)
		}
		rising := func(p model.Proposal) bool { return strings.HasPrefix(p.Reason, "rising to") }
		if gainer.Upper < 400e6 || !slices.ContainsFunc(s.proposals, rising) || len(s.proposals) > 12 {
			t.Errorf("the limit rose to %v by way of %v", gainer.Upper, s.proposals)
		}
	})
}

func TestSpaceIsKeptAWhileForADatasetWithNoRateYet(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		s := newFakeSite(t, Options{}, 10e6, 0)
		s.Budget = 400e6
		if first, later := s.play(1), s.play(20); first.Upper != 200e6 || later.Upper != 400e6 {
			t.Errorf("the limits are %v at first, and %v later", first, later)
		}
	})
}

func TestAMirrorThatDeliversHidesAnOutage(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		s := newFakeSite(t, Options{}, 10e6, 10e6)
		s.Datasets[0].Hosts = []string{"ftp://a", "ftp://b"}
		s.Datasets[1].Slots = 0
		s.play(30)
		s.outage(100)
		if l := s.tuner.links.byHost[sensors.Host{Origin: "ftp://a"}]; l.Unsteady() {
			t.Errorf("the link has the dips %+v", l.History())
		}
	})
}

func TestTimeSpentSuspendedIsNoOutage(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		s := newFakeSite(t, Options{}, 10e6)
		s.play(30)
		s.Time = s.Time.Add(time.Hour)
		s.Hosts[0].BusySeconds += 3600
		s.Datasets[0].Stock = 600e6
		s.play(30)
		if l := s.tuner.links.byHost[sensors.Host{Origin: "ftp://a"}]; l.Unsteady() {
			t.Errorf("the link has the dips %+v", l.History())
		}
	})
}

func TestTheSearchsPrioritiesStandWhenJobsComeAndRatesChange(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		s := newFakeSite(t, Options{Virtual: true}, 10e6, 10e6)
		s.Budget = 500e6
		s.play(30)
		if status := s.tuner.Status(); status.Search != nil || status.Note == "" {
			t.Errorf("before any outage the status is %+v", status)
		}
		s.outage(10)
		if status := s.tuner.Status(); status.Search == nil || status.Note != "" {
			t.Fatalf("after an outage the status is %+v", status)
		}

		s.tuner.searcher.priorities = map[model.DatasetID]float64{1: 5}
		s.tuner.searcher.nextAt = s.Time.Add(5 * time.Second)
		s.addDataset(10e6)
		s.Datasets[1].Demand *= 1.5
		s.play(1)
		if d := s.Datasets[1]; d.Lower < 300e6 || !strings.Contains(d.LimitsReason, "the search moved space here") {
			t.Errorf("the favoured dataset gets %v, because %q", d.Limits, d.LimitsReason)
		}
		s.play(5)
		if search := s.tuner.Status().Search; search.Datasets != 3 || !search.Adopted {
			t.Errorf("the next search is %+v", search)
		}
	})
}

func TestPinnedLimitsAreLeftAlone(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		s := newFakeSite(t, Options{Virtual: true}, 10e6, 10e6, 10e6, 10e6)
		s.Budget = 4e9
		d := s.Datasets
		d[0].Pinned = model.Limits{Lower: 1e6, Upper: 1e9}
		d[1].Pinned.Lower = 50e6
		d[2].Pinned.Upper = 2.5e9
		s.play(30)
		if d[0].Upper != 0 || d[1].Lower != 50e6 || d[2].Upper != 2.5e9 || d[2].Lower < 600e6 || d[1].Upper+d[3].Upper > 500e6+2 {
			t.Errorf("proposed %v, %v, %v and %v", d[0].Limits, d[1].Limits, d[2].Limits, d[3].Limits)
		}
	})
}

func TestEveryChangeOfLimitsIsStoredWithItsReason(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		h := history.New(openStore(t))
		s := newFakeSite(t, Options{History: h}, 10e6, 10e6)
		s.Datasets[1].Slots = 0 // No job reads it.
		s.play(3)
		for _, pins := range []model.Limits{{Lower: 1e6, Upper: 2e6}, {Upper: 5e6}, {}} {
			s.Datasets[0].Pinned = pins
			s.Datasets[1].Pinned = pins
			s.play(3)
		}
		const tuned = "60 s of cover at 10 MB/s: ftp://a has no outage or dip on record"
		for id, want := range [][]string{
			{tuned, "both limits are pinned", "the upper limit is pinned, and is too low for 60 s of cover at 10 MB/s", tuned},
			{"both limits are pinned", "the upper limit is pinned", "the pins were removed"},
		} {
			changes, err := h.LimitChanges(t.Context(), model.DatasetID(id), time.Time{}, 100)
			sameReason := func(c model.LimitChange, reason string) bool { return c.Reason == reason }
			if err != nil || !slices.EqualFunc(changes, want, sameReason) || changes[len(changes)-2].Upper != 5e6 {
				t.Errorf("stored %v, want the reasons %q: %v", changes, want, err)
			}
		}
	})
}

func TestLimitsFollowAJobsWeight(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		s := newFakeSite(t, Options{Virtual: true}, 10e6, 10e6)
		s.Budget = 500e6
		s.Jobs = []model.JobStatus{{Datasets: []string{"a"}, State: model.JobPaused, Weight: 3}}
		equal := s.play(20)
		s.Jobs[0].State = model.JobRunning
		if heavy := s.play(20); equal.Upper != 250e6 || heavy.Upper < 2*s.Datasets[1].Upper {
			t.Errorf("the limits are %v while the heavy job is paused, and %v once it runs", equal, heavy)
		}
	})
}

func TestAClockThatJumpsMovesNoLimit(t *testing.T) {
	const decade = 3650 * 24 * time.Hour
	limitsAfter := func(jump time.Duration) model.Limits {
		s := newFakeSite(t, Options{Method: Formula}, 10e6)
		s.tuner.machine = sensors.NewMachine(nil) // The clock is the real one here.
		for second := range 40 {
			if second == 35 {
				s.Time = testbed.Jumped(t, s.Time, jump)
			}
			s.Datasets[0].Demand += 1e6
			s.play(1)
		}
		return s.Datasets[0].Limits
	}
	want := limitsAfter(0)
	for _, jump := range []time.Duration{3 * time.Hour, -3 * time.Hour, decade, -decade} {
		if got := limitsAfter(jump); got != want {
			t.Errorf("after a jump of %v the limits are %v, want %v", jump, got, want)
		}
	}
}

func TestAFailingSensorIsReportedAndStopsNothing(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		s := newFakeSite(t, Options{Method: Formula}, 10e6)
		s.freeDisk = -1
		limits := s.play(3)
		if failing := s.tuner.Status().Failing; limits.Lower < 600e6 || len(failing) != 1 || failing[0].Cause != "unplugged" {
			t.Errorf("the limits are %v, and the failures %v", limits, failing)
		}
		s.freeDisk = 1e12
		s.play(1)
		if failing := s.tuner.Status().Failing; len(failing) > 0 {
			t.Errorf("still failing: %v", failing)
		}
	})
}

func TestAFailingStoreIsReportedAndStopsNothing(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		journal := openStore(t)
		s := newFakeSite(t, Options{Method: Formula, History: history.New(journal)}, 10e6)
		journal.Close()
		s.play(2)
		synctest.Wait()
		limits := s.play(3)
		if failing := s.tuner.Status().Failing; limits.Lower < 600e6 || len(failing) != 1 {
			t.Errorf("the limits are %v, and the failures %v", limits, failing)
		}
	})
}

func TestTheNextRunStartsFromStoredRatesAndOutages(t *testing.T) {
	for _, later := range []time.Duration{time.Hour, 3650 * 24 * time.Hour} {
		testbed.Bubble(t, func(t *testing.T) {
			journal := openStore(t)
			first := newFakeSite(t, Options{History: history.New(journal)}, 10e6)
			first.play(20)
			first.outage(45)
			want := first.play(100)
			first.close()
			time.Sleep(later)
			next := newFakeSite(t, Options{History: history.New(journal)}, 0)
			if got := next.play(1); moved(got, want) || got.Lower < 150*10e6 {
				t.Errorf("%v later, before any task has ended, the limits are %v, and they were %v", later, got, want)
			}
		})
	}
}
