package tune_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/sim"
	"github.com/sluice/sluice/scheduler/tune/inventory"
)

const (
	slots, fileSize = 2, 4e6
	bandwidth       = 120e6
	period          = 100 // seconds from one outage to the next
)

var demands = []float64{32e6, 8e6, 4e6, 2e6}

// flakySite has 1000 s of work for each dataset, behind a link that is down for part of every period.
func flakySite(budget model.Bytes, down int, limits []model.Limits) sim.Scenario {
	second := model.Duration(time.Second)
	s := sim.Scenario{Budget: budget, Slots: slots * len(demands), Hosts: []sim.Host{{
		Bandwidth: bandwidth, Latency: second / 20,
		Outages: []sim.Outage{{At: model.Duration(period-down) * second, For: model.Duration(down) * second, Every: period * second}},
	}}}
	for i, demand := range demands {
		name := fmt.Sprint(i)
		s.Datasets = append(s.Datasets, sim.Dataset{Name: name, Files: int(1000 * demand / fileSize), Size: fileSize, Spread: 0.2, Cover: new(model.Duration(down) * second)})
		s.Jobs = append(s.Jobs, sim.Job{Datasets: []string{name}, Rate: model.WrittenRate(demand / slots), Slots: slots})
		if limits != nil {
			s.Datasets[i].Limits = limits[i]
		}
	}
	return s
}

func idle(t *testing.T, s sim.Scenario) (mean float64) {
	t.Helper()
	o, err := sim.Run(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	for _, j := range o.Jobs {
		mean += j.Idle / float64(len(o.Jobs))
	}
	return mean
}

func TestTheFluidModelAgreesWithTheSimulator(t *testing.T) {
	const down = 40
	link := make([]float64, period)
	for i := range period - down {
		link[i] = 1
	}
	p := inventory.Problem{Space: 1e12, Links: []inventory.Signal{{Level: bandwidth * (period - down) / period, Shape: inventory.ShapeOf(link)}}}
	for _, demand := range demands {
		p.Needs = append(p.Needs, inventory.Need{Demand: inventory.Signal{Level: demand}, Slots: slots, Task: fileSize, Lead: 0.2})
	}
	trials := inventory.Solve(p).Trials(24, 1)
	for _, held := range [][4]struct{ lower, upper float64 }{ // in seconds of demand
		{{10, 10}, {10, 10}, {10, 10}, {10, 10}},
		{{5, 5}, {20, 20}, {35, 35}, {60, 60}},
		{{15, 28}, {15, 32}, {20, 37}, {25, 44}},
		{{50, 70}, {50, 70}, {50, 70}, {55, 70}},
	} {
		var limits []model.Limits
		for i, h := range held {
			limits = append(limits, model.Limits{Lower: model.Bytes(h.lower * demands[i]), Upper: model.Bytes(h.upper * demands[i])})
		}
		fluid, simulated := trials.Cost(limits).Idle, idle(t, flakySite(0, down, limits))
		t.Logf("%v: idle %.3f in the fluid model and %.3f in the simulator", held, fluid, simulated)
		if math.Abs(fluid-simulated) > 0.02+simulated/10 {
			t.Fail()
		}
	}
}

func TestTunedLimitsIdleUnderHalfAsMuchAsAnEqualSplit(t *testing.T) {
	const budget, down = 1.6e9, 30
	share := model.Limits{Lower: budget / 4, Upper: budget / 4}
	tuned, equal := idle(t, flakySite(budget, down, nil)), idle(t, flakySite(budget, down, []model.Limits{share, share, share, share}))
	if t.Logf("idle %.4f tuned and %.4f split equally", tuned, equal); tuned > equal/2 {
		t.Fail()
	}
}
