package sim

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune"
)

func seconds(s float64) model.Duration { return model.Duration(duration(s)) }

// steadySite would take 1000 s on local files: 4 slots, each at 5 MB/s, on 20 GB.
func steadySite() Scenario {
	return Scenario{
		Slots:    4,
		Hosts:    []Host{{Bandwidth: 100e6, Stream: 10e6, Latency: seconds(0.05)}},
		Datasets: []Dataset{{Files: 2000, Size: 10e6, Spread: 0.3}},
		Jobs:     []Job{{Rate: 5e6}},
	}
}

func run(t testing.TB, s Scenario) Outcome {
	t.Helper()
	o, err := Run(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestTheSlowestPartSetsTheTime(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*Scenario)
		want   float64
	}{
		"the jobs":       {func(*Scenario) {}, 1000},
		"a fixed time":   {func(s *Scenario) { s.Jobs[0].Time = seconds(1) }, 1500},
		"the link":       {func(s *Scenario) { s.Hosts[0].Bandwidth = 10e6 }, 2000},
		"the streams":    {func(s *Scenario) { s.Hosts[0].Streams, s.Hosts[0].Stream = 5, 1e6 }, 4100},
		"the latency":    {func(s *Scenario) { s.Hosts[0].Streams, s.Hosts[0].Latency = 1, seconds(2) }, 6000},
		"a second epoch": {func(s *Scenario) { s.Jobs[0].Epochs = 2 }, 2000},
		"a long outage":  {func(s *Scenario) { s.Hosts[0].Outages = []Outage{{For: seconds(500)}} }, 1500},
		"a profile":      {func(s *Scenario) { s.Hosts[0].Profile = []float64{0.15, 0.05} }, 2000},
		"room for one file": {func(s *Scenario) {
			s.Budget = 15e6
			s.Datasets[0].Spread = 0
			s.Hosts[0].Stream = 0
		}, 2000 * (0.05 + 0.1 + 2)},
	} {
		s := steadySite()
		tc.change(&s)
		if got := run(t, s); math.Abs(got.Seconds/tc.want-1) > 0.02 || got.Failed() > 0 {
			t.Errorf("%s: took %.0f s with %d failures, want %.0f", name, got.Seconds, got.Failed(), tc.want)
		}
	}
}

func TestTheSameScenarioGivesTheSameOutcome(t *testing.T) {
	if a, b := run(t, steadySite()), run(t, steadySite()); !reflect.DeepEqual(a, b) {
		t.Errorf("%+v\n%+v", a, b)
	}
}

func TestJobsThatShareADatasetFetchItOnce(t *testing.T) {
	s := steadySite()
	alone := run(t, s)
	s.Jobs = append(s.Jobs, Job{Rate: 20e6, Group: 2})
	if both := run(t, s); both.Fetched != alone.Fetched || both.Jobs[1].Tasks.Done != 1000 {
		t.Errorf("two jobs fetched %v, and one %v: %+v", both.Fetched, alone.Fetched, both.Jobs)
	}
}

func TestAHeavyJobOfShortTasksGetsItsShareOfSlotTime(t *testing.T) {
	s := steadySite()
	s.Tuner, s.Hosts[0].Latency = tune.Formula, 0
	s.Datasets = []Dataset{{Name: "tiny", Files: 2000, Size: 1000}, {Name: "other", Files: 20, Size: 1000}}
	s.Jobs = []Job{{Datasets: []string{"tiny"}, Time: seconds(0.01), Slots: 1, Weight: 20}}
	for range 20 {
		s.Jobs = append(s.Jobs, Job{Datasets: []string{"other"}, Time: seconds(2), Slots: 1})
	}
	if got := run(t, s).Jobs[0].Seconds; got > 25 {
		t.Errorf("20 s of work, with half the weight on four slots, took %.0f s", got)
	}
}

// randomSite has a link that is ample, and tasks from half a second to ten minutes.
func randomSite(seed uint64) (s Scenario, need float64) {
	random := rand.New(rand.NewPCG(seed, 0))
	between := func(least, most float64) float64 { return least * math.Pow(most/least, random.Float64()) }
	slots := 1 + random.IntN(8)
	size := between(1e6, 1e9)
	task := between(0.5, 600)
	demand := float64(slots) * size / task
	return Scenario{
		Slots: slots, Seed: seed, Tuner: []tune.Method{tune.GA, tune.Formula}[seed%2],
		Hosts:    []Host{{Bandwidth: model.WrittenRate(max(between(2, 10)*demand, size)), Latency: seconds(0.05)}},
		Datasets: []Dataset{{Files: slots * int(12+600/task), Size: model.Bytes(size), Spread: 0.1}},
		Jobs:     []Job{{Time: seconds(task)}},
	}, float64(slots)*size + 60*demand
}

func TestStockStaysWithinTwiceTheNeedAndOutlastsAnOutage(t *testing.T) {
	for seed := range uint64(16) {
		s, need := randomSite(seed)
		calm := run(t, s)
		if limit := 2 * need * (1 + s.Datasets[0].Spread); float64(calm.Peak) > limit {
			t.Errorf("seed %d: stock reached %v, and the need is %v: %+v", seed, calm.Peak, model.Bytes(need), s)
		}
		for _, at := range []float64{0.4, 0.55} {
			s.Hosts[0].Outages = []Outage{{At: seconds(at * calm.Seconds), For: seconds(59)}}
			if cut := run(t, s); cut.Seconds > calm.Seconds+0.01 || cut.Idle > calm.Idle+1e-5 {
				t.Errorf("seed %d: an outage made it take %.2f s, not %.2f: %+v", seed, cut.Seconds, calm.Seconds, s)
			}
		}
	}
}

func TestAdviceIsTheLeastBudgetThatKeepsThePace(t *testing.T) {
	s := steadySite()
	s.Hosts[0].Outages = []Outage{{At: seconds(100), For: seconds(30), Every: seconds(100)}}
	a, err := Advise(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	for budget, slower := range map[model.Bytes]bool{a.Enough: false, a.Enough * 8 / 10: true} {
		s.Budget = budget
		if got := run(t, s).Seconds; got > (1+Tolerance)*a.Ample.Seconds != slower {
			t.Errorf("%v is advised; %v takes %.0f s, and ample disk %.0f", a.Enough, budget, got, a.Ample.Seconds)
		}
	}
}

func TestAWrongScenarioIsRefusedWithTheCause(t *testing.T) {
	for want, change := range map[string]func(*Scenario){
		"slots is 0":             func(s *Scenario) { s.Slots = 0 },
		"it has 0 hosts":         func(s *Scenario) { s.Hosts = nil },
		"give its bandwidth":     func(s *Scenario) { s.Hosts[0].Bandwidth = 0 },
		"must leave a gap":       func(s *Scenario) { s.Hosts[0].Outages = []Outage{{For: 2, Every: 1}} },
		`no host is named "x"`:   func(s *Scenario) { s.Datasets[0].Host = "x" },
		"spread is NaN":          func(s *Scenario) { s.Datasets[0].Spread = math.NaN() },
		`no dataset is named "x`: func(s *Scenario) { s.Jobs[0].Datasets = []string{"x"} },
		"two jobs are named":     func(s *Scenario) { s.Jobs = []Job{{Name: "a", Rate: 1}, {Name: "a", Rate: 1}} },
		"give the rate":          func(s *Scenario) { s.Jobs[0].Rate = 0 },
		"at most 2000000":        func(s *Scenario) { s.Datasets[0].Files = MaxReads + 1 },
		"more than ten years":    func(s *Scenario) { s.Jobs[0].Time = model.Duration(1000 * time.Hour) },
	} {
		s := steadySite()
		change(&s)
		if _, err := Run(t.Context(), s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRatesAreInBytesAndNeverInBits(t *testing.T) {
	for text, want := range map[string]model.WrittenRate{
		"80MB/s": 80e6, "80 mb": 80e6, "1GiB/s": 1 << 30, "100Mb/s": 0, "1Gbit/s": 0, "1Gbps": 0,
	} {
		var got model.WrittenRate
		if err := got.UnmarshalText([]byte(text)); got != want || (err == nil) != (want > 0) {
			t.Errorf("the rate %q: got %d, %v", text, got, err)
		}
	}
}

func TestARunCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, steadySite()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkHundredThousandFiles(b *testing.B) {
	s := steadySite()
	s.Slots = 64
	s.Hosts[0].Bandwidth = 1e9
	s.Datasets[0].Files = 100_000
	for b.Loop() {
		run(b, s)
	}
}
