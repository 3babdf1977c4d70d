package sim

import (
	"math"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune"
)

func TestNodesGoAtThePaceOfTheirTightestLimit(t *testing.T) {
	const files, size = 20_000, 1e9
	for name, c := range map[string]struct {
		nodes int
		host  Host
		// rate is what all the nodes should reach together.
		rate float64
	}{
		"their own links":    {10, Host{Bandwidth: 100e9}, 10 * 100e6},
		"the host's link":    {100, Host{Bandwidth: 2e9}, 2e9},
		"the host's streams": {200, Host{Bandwidth: 100e9, Stream: 50e6}, 64 * 50e6},
	} {
		outcome, err := Run(t.Context(), Scenario{
			Slots: 4, Tuner: tune.Formula, Nodes: c.nodes, NodeBandwidth: 100e6,
			Hosts:    []Host{c.host},
			Datasets: []Dataset{{Files: files, Size: size}},
			Jobs:     []Job{{Time: model.Duration(time.Second)}},
		})
		if err != nil {
			t.Fatal(err)
		}
		if floor := files * size / c.rate; math.Abs(outcome.Seconds/floor-1) > 0.02 {
			t.Errorf("with %s as the limit it takes %.0f s, want %.0f", name, outcome.Seconds, floor)
		}
		if done := outcome.Jobs[0].Tasks.Done; done != files || outcome.Fetched != files*size {
			t.Errorf("with %s as the limit, %d tasks fetch %v", name, done, outcome.Fetched)
		}
	}
}
