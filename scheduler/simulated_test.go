package scheduler_test

import (
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/sim"
)

func TestTheSimulatorIsWithinATenthOfTheEngine(t *testing.T) {
	const files, size, slots, slotRate, rtt = 200, 200e3, 4, 250e3, 40 * time.Millisecond
	for name, c := range map[string]struct {
		budget   model.Bytes
		linkRate model.Rate
		outage   time.Duration
	}{
		"the jobs set the pace":      {8e6, 20e6, 0},
		"the link sets the pace":     {8e6, 600e3, 0},
		"the budget sets the pace":   {700e3, 20e6, 0},
		"an outage outlasts a stock": {4e6, 20e6, 15 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			const cutAt, streamRate = 15 * time.Second, 2e6
			host := sim.Host{Bandwidth: model.WrittenRate(c.linkRate), Stream: streamRate, Latency: model.Duration(rtt)}
			if c.outage > 0 {
				host.Outages = []sim.Outage{{At: model.Duration(cutAt), For: model.Duration(c.outage)}}
			}
			said, err := sim.Run(t.Context(), sim.Scenario{
				Budget: c.budget, Slots: slots, Hosts: []sim.Host{host},
				Datasets: []sim.Dataset{{Files: files, Size: size}}, Jobs: []sim.Job{{Rate: slotRate}},
			})
			must(t, err)
			synctest.Test(t, func(t *testing.T) {
				n := &network{rtt: rtt, linkRate: c.linkRate, streamRate: streamRate, sizes: slices.Repeat([]model.Bytes{size}, files)}
				s, began := openSite(t, t.TempDir(), scheduler.Capacity{Budget: c.budget, Slots: slots}, n, &sleeper{rate: slotRate}), time.Now()
				s.addDataset("d")
				s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
				time.Sleep(cutAt)
				n.cut(c.outage, false)
				s.finish("j", model.JobDone)
				took, peak := time.Since(began).Seconds(), s.Status().Peak
				t.Logf("simulated %.1f s and %v; the engine took %.1f s and %v", said.Seconds, said.Peak, took, peak)
				if math.Abs(said.Seconds/took-1) > 0.1 || math.Abs(float64(said.Peak)/float64(peak)-1) > 0.1 {
					t.Fail()
				}
			})
		})
	}
}
