package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/sim"
)

// A siteFamily makes random sites of four datasets, each with a job that has slots of its own.
type siteFamily struct {
	// work is how long each job would take on local files.
	work time.Duration
	// space is the budget in seconds of the site's demand. If it is zero, each site draws one from 20 to 40.
	space float64
	// scale multiplies every size and rate.
	scale float64
	// irregular outages come at random times and differ in length. Otherwise each host keeps a schedule.
	irregular bool
	// traces, if there are any, replace the outages: all the datasets share one link, which follows one of them.
	traces [][]float64
}

const (
	datasetsPerSite = 4
	unsteadyHosts   = 2 // the first two
)

func seconds(s float64) model.Duration {
	return model.Duration(time.Duration(s * float64(time.Second)).Round(time.Millisecond))
}

// site returns the same site for the same seed. The outages are drawn last, so families differ only in those.
func (f siteFamily) site(seed uint64) sim.Scenario {
	random := rand.New(rand.NewPCG(seed, 0))
	between := func(low, high float64) float64 { return low + (high-low)*random.Float64() }

	s := sim.Scenario{Seed: seed}
	var totalDemand, totalBandwidth float64
	for i := range datasetsPerSite {
		name := fmt.Sprint("d", i+1)
		demand := f.scale * 2e6 * math.Pow(20, random.Float64())
		bandwidth := between(2, 4) * demand
		slots := 2 + random.IntN(3)
		taskSeconds := between(1, 4)
		s.Hosts = append(s.Hosts, sim.Host{
			Name:      name,
			Bandwidth: model.WrittenRate(bandwidth),
			Latency:   seconds(between(0.02, 0.15)),
		})
		s.Datasets = append(s.Datasets, sim.Dataset{
			Name:   name,
			Host:   name,
			Files:  int(f.work.Seconds() / taskSeconds * float64(slots)),
			Size:   model.Bytes(demand / float64(slots) * taskSeconds),
			Spread: 0.2,
		})
		s.Jobs = append(s.Jobs, sim.Job{
			Name:     name,
			Datasets: []string{name},
			Rate:     model.WrittenRate(demand / float64(slots)),
			Slots:    slots,
		})
		s.Slots += slots
		totalDemand += demand
		totalBandwidth += bandwidth
	}
	space := between(20, 40)
	if f.space > 0 {
		space = f.space
	}
	s.Budget = model.Bytes(space * totalDemand)

	if len(f.traces) > 0 {
		trace := f.traces[seed%uint64(len(f.traces))]
		s.Hosts = s.Hosts[:1]
		s.Hosts[0].Bandwidth = model.WrittenRate(totalBandwidth)
		s.Hosts[0].Profile = profileOf(trace, random.IntN(len(trace)))
		for i := range s.Datasets {
			s.Datasets[i].Host = s.Hosts[0].Name
		}
		return s
	}
	for i := range unsteadyHosts {
		every := between(120, 300)
		outage := sim.Outage{At: seconds(between(30, every)), For: seconds(between(15, 50)), Every: seconds(every)}
		s.Hosts[i].Outages = []sim.Outage{outage}
	}
	if f.irregular {
		for i := range unsteadyHosts {
			s.Hosts[i].Outages = f.scatter(s.Hosts[i].Outages[0], random)
		}
	}
	return s
}

// scatter replaces a schedule with outages of the same mean length and rate,
// with exponential gaps and with lengths that vary by half either way.
func (f siteFamily) scatter(schedule sim.Outage, random *rand.Rand) (outages []sim.Outage) {
	meanLength := schedule.For.Std().Seconds()
	meanGap := schedule.Every.Std().Seconds() - meanLength
	for at := schedule.At.Std().Seconds(); at < 1.5*f.work.Seconds(); {
		length := meanLength * (0.5 + random.Float64())
		outages = append(outages, sim.Outage{At: seconds(at), For: seconds(length)})
		at += length + meanGap*random.ExpFloat64()
	}
	return outages
}

// profileOf scales a trace to a mean of one, and rotates it to begin at start.
func profileOf(trace []float64, start int) []float64 {
	profile := append(append([]float64{}, trace[start:]...), trace[:start]...)
	floats.Scale(1/stat.Mean(trace, nil), profile)
	return profile
}
