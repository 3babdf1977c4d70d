package tune_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
	"github.com/sluice/sluice/scheduler/sim"
	"github.com/sluice/sluice/scheduler/tune"
	"github.com/sluice/sluice/scheduler/tune/inventory"
)

const (
	second = model.Duration(time.Second)

	slots     = 2
	fileSize  = 10e6
	demand    = 10e6 // of each dataset
	bandwidth = 40e6 // of each host
	outage    = 30   // seconds
	period    = 160  // seconds from one outage to the next
)

// unsteadySite has 1200 s of work for each of three datasets. The hosts of the first two take turns to go down.
func unsteadySite(budget model.Bytes, method tune.Method) sim.Scenario {
	s := sim.Scenario{Budget: budget, Slots: 3 * slots, Tuner: method}
	for i := range 3 {
		name := fmt.Sprint(i)
		host := sim.Host{Name: name, Bandwidth: bandwidth, Latency: second / 20}
		if i < 2 {
			host.Outages = []sim.Outage{{At: model.Duration(50+i*period/2) * second, For: outage * second, Every: period * second}}
		}
		s.Hosts = append(s.Hosts, host)
		s.Datasets = append(s.Datasets, sim.Dataset{Name: name, Host: name, Files: 1200, Size: fileSize, Spread: 0.2})
		s.Jobs = append(s.Jobs, sim.Job{Datasets: []string{name}, Rate: demand / slots, Slots: slots})
	}
	return s
}

func pinned(s sim.Scenario, bytes model.Bytes) sim.Scenario {
	for i := range s.Datasets {
		s.Datasets[i].Limits = model.Limits{Lower: bytes, Upper: bytes}
	}
	return s
}

func simulate(t *testing.T, s sim.Scenario) sim.Outcome {
	t.Helper()
	o, err := sim.Run(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestTheSearchBeatsTheClosedFormWhichBeatsAnEqualSplit(t *testing.T) {
	const budget = 510e6
	equal := simulate(t, pinned(unsteadySite(budget, tune.Formula), budget/3))
	formula := simulate(t, unsteadySite(budget, tune.Formula))
	searched := simulate(t, unsteadySite(budget, tune.GA))
	if formula.Idle > 0.8*equal.Idle || searched.Idle > 0.8*formula.Idle {
		t.Errorf("slots idle %.4f with an equal split, %.4f with the closed form and %.4f with the search",
			equal.Idle, formula.Idle, searched.Idle)
	}
	if formula.Fetched != equal.Fetched || searched.Fetched != equal.Fetched {
		t.Errorf("moving the limits threw bytes away: %d and %d were fetched, not %d",
			formula.Fetched, searched.Fetched, equal.Fetched)
	}
}

func TestAJoinHoldsTheCoverThatItsUnsteadyHostNeeds(t *testing.T) {
	s := unsteadySite(900e6, tune.GA)
	s.Hosts[1].Outages = nil
	s.Slots = 2 * slots
	s.Jobs = []sim.Job{{Datasets: []string{"0", "1"}, Rate: demand, Slots: slots}, s.Jobs[2]}
	// Only the first outage, which nothing foretold, may idle its slots.
	if got := simulate(t, s); got.Jobs[0].Idle*got.Jobs[0].Seconds > outage {
		t.Errorf("the join idles %.4f of the time: %+v", got.Jobs[0].Idle, got.Datasets)
	}
}

func TestTheFluidModelAgreesWithTheSimulator(t *testing.T) {
	var history model.DipHistory
	for range 60 {
		history.Dips = append(history.Dips, model.Dip{Start: history.Watched, Length: outage, Shortfall: outage})
		history.Watched += period
	}
	dips := predictor.NewDipTracker(history).Forecast()
	dips.Schedule = predictor.Schedule{Confidence: 1, Period: period, Next: 50}

	for _, space := range []model.Bytes{60e6, 150e6, 250e6, 400e6} {
		f := inventory.Solve(inventory.Problem{
			Space: float64(space),
			Links: []inventory.Link{{Bandwidth: inventory.Signal{Level: bandwidth}, Capacity: bandwidth, Dips: dips}},
			Datasets: []inventory.Dataset{
				{Demand: inventory.Signal{Level: demand}, Slots: slots, TaskSize: fileSize, Lead: 0.3, Cover: 60, Staged: float64(space)},
			},
		})
		const step = period / 24.0 // so that a trial lasts one period
		fluid := stat.Mean(f.Trials(24, step, rand.New(rand.NewPCG(1, 0))).Idle(f.Limits(nil)), nil)
		simulated := simulate(t, pinned(unsteadySite(0, tune.Formula), space)).Jobs[0].Idle
		if math.Abs(fluid-simulated) > 0.005+simulated/10 {
			t.Errorf("on %v, slots idle %.3f in the fluid model and %.3f in the simulator", space, fluid, simulated)
		}
	}
}

func TestTheCoverHoldsForJobsThatTakeThousandsOfFilesASecond(t *testing.T) {
	t.Parallel()
	// A minute of cover is 60,000 files, which is more than a job would otherwise keep in memory.
	host := sim.Host{Name: "h", Bandwidth: 100e6, Latency: second / 200}
	host.Outages = []sim.Outage{{At: 30 * second, For: 50 * second}}
	o := simulate(t, sim.Scenario{
		Slots:    10,
		Hosts:    []sim.Host{host},
		Datasets: []sim.Dataset{{Name: "d", Files: 100_000, Size: 4096}},
		Jobs:     []sim.Job{{Group: 100, Time: second}},
	})
	if o.Idle > 0.02 {
		t.Errorf("the slots idled %.1f%% of the time", 100*o.Idle)
	}
}
