package scheduler_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/sim"
)

// parityScenario has one job on one dataset, and 40 s of work.
func parityScenario() sim.Scenario {
	return sim.Scenario{
		Budget:   8e6,
		Slots:    4,
		Hosts:    []sim.Host{{Bandwidth: 20e6, Stream: 2e6, Latency: model.Duration(40 * time.Millisecond)}},
		Datasets: []sim.Dataset{{Name: "a", Files: 200, Size: 200e3}},
		Jobs:     []sim.Job{{Name: "first", Datasets: []string{"a"}, Rate: 250e3}},
	}
}

func TestTheSimulatorIsWithinATenthOfTheEngine(t *testing.T) {
	outage := []sim.Outage{{At: model.Duration(15 * time.Second), For: model.Duration(15 * time.Second)}}
	addDataset := func(s *sim.Scenario) {
		s.Datasets[0].Files = 100
		s.Datasets = append(s.Datasets, sim.Dataset{Name: "b", Files: 100, Size: 200e3})
	}
	for name, change := range map[string]func(*sim.Scenario){
		"the jobs set the pace":    func(*sim.Scenario) {},
		"the link sets the pace":   func(s *sim.Scenario) { s.Hosts[0].Bandwidth = 600e3 },
		"the budget sets the pace": func(s *sim.Scenario) { s.Budget = 700e3 },
		"an outage outlasts a stock": func(s *sim.Scenario) {
			s.Budget = 4e6
			s.Hosts[0].Outages = outage
		},
		"three epochs that do not fit": func(s *sim.Scenario) {
			s.Datasets[0].Files = 70
			s.Jobs[0].Epochs = 3
			s.Hosts[0].Bandwidth = 800e3
		},
		"three epochs that fit": func(s *sim.Scenario) {
			s.Budget = 20e6
			s.Datasets[0].Files = 70
			s.Jobs[0].Epochs = 3
		},
		"three jobs share a dataset and the slots": func(s *sim.Scenario) {
			s.Budget = 1e9
			s.Datasets[0].Cover = new(model.Duration(5 * time.Second))
			s.Datasets[0].Files = 100
			s.Jobs = append(s.Jobs,
				sim.Job{Name: "second", Datasets: []string{"a"}, Rate: 250e3},
				sim.Job{Name: "heavy", Datasets: []string{"a"}, Rate: 200e3, Weight: 2})
		},
		"two datasets share the budget through an outage": func(s *sim.Scenario) {
			addDataset(s)
			s.Hosts[0].Outages = outage
			s.Jobs[0].Slots = 2
			s.Jobs = append(s.Jobs, sim.Job{Name: "slow", Datasets: []string{"b"}, Rate: 150e3, Slots: 2})
		},
		"one job joins two datasets": func(s *sim.Scenario) {
			addDataset(s)
			s.Jobs[0].Datasets = []string{"a", "b"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario := parityScenario()
			change(&scenario)
			simulated, err := sim.Run(t.Context(), scenario)
			must(t, err)
			testbed.Bubble(t, func(t *testing.T) {
				engine := runOnEngine(t, scenario)
				compare := func(what string, simulated, engine float64) {
					t.Logf("%s: simulated %.4g, engine %.4g", what, simulated, engine)
					if math.Abs(simulated/engine-1) > 0.1 {
						t.Errorf("%s differs by more than a tenth", what)
					}
				}
				for i, j := range simulated.Jobs {
					compare("the time of "+j.Name, j.Seconds, engine.Jobs[i].Seconds)
				}
				compare("the peak", float64(simulated.Peak), float64(engine.Peak))
				compare("the bytes fetched", float64(simulated.Fetched), float64(engine.Fetched))
			})
		})
	}
}

// runOnEngine runs a scenario that has one host, at most one outage, and datasets that are all alike.
func runOnEngine(t *testing.T, scenario sim.Scenario) (o sim.Outcome) {
	host, files := scenario.Hosts[0], scenario.Datasets[0]
	n := &network{
		rtt:        host.Latency.Std(),
		linkRate:   model.Rate(host.Bandwidth),
		streamRate: model.Rate(host.Stream),
		sizes:      slices.Repeat([]model.Bytes{files.Size}, files.Files),
	}
	rates := map[string]model.Rate{}
	for _, j := range scenario.Jobs {
		rates[j.Name] = model.Rate(j.Rate)
	}
	capacity := scheduler.Capacity{Budget: scenario.Budget, Slots: scenario.Slots}
	s := openEmptySite(t, t.TempDir(), capacity, n, func(j model.Job) (executor.Executor, error) {
		return &sleeper{rate: rates[j.Name]}, nil
	})
	must(t, s.Restore(t.Context()))

	began := time.Now()
	for _, outage := range host.Outages {
		time.AfterFunc(outage.At.Std(), func() { n.cut(outage.For.Std(), false) })
	}
	for _, d := range scenario.Datasets {
		spec := model.DatasetSpec{Name: d.Name, Sources: []string{"ftp://server.test/"}, Cover: d.Cover}
		_, err := s.Datasets().Add(t.Context(), model.Dataset{DatasetSpec: spec})
		must(t, err)
	}
	for _, j := range scenario.Jobs {
		spec := model.JobSpec{Name: j.Name, Datasets: j.Datasets, Slots: j.Slots, Weight: j.Weight}
		spec.Epochs = j.Epochs
		if len(j.Datasets) > 1 { // The simulator pairs files by position.
			spec.Group = `f(\d+)`
		}
		s.submit(spec)
	}
	for _, j := range scenario.Jobs {
		o.Jobs = append(o.Jobs, sim.JobOutcome{Seconds: s.finish(j.Name, model.JobDone).Finished.Sub(began).Seconds()})
	}
	o.Peak = s.Status().Peak
	_, o.Fetched = n.counts()
	return o
}
