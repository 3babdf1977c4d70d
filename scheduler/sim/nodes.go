package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/model"
)

const maxNodes = 100_000

func (s Scenario) checkNodes() (key string, err error) {
	switch {
	case s.Nodes < 0 || s.Nodes > maxNodes:
		return "nodes", fmt.Errorf("nodes is %d: give a number from 1 to %d", s.Nodes, maxNodes)
	case s.Nodes == 0 && s.NodeBandwidth > 0:
		return "node_bandwidth", errors.New("node_bandwidth is the link of each node: say how many there are with nodes")
	}
	return "", nil
}

// oneNode returns the part of a complete scenario that falls to each of its nodes. The nodes are
// alike and the site keeps them level, so the one with the most files takes as long as the whole.
func (s Scenario) oneNode() Scenario {
	if s.Nodes == 0 {
		return s
	}
	s.Datasets = slices.Clone(s.Datasets)
	most := 1
	for i, d := range s.Datasets {
		most = max(most, d.Files)
		s.Datasets[i].Files = (d.Files + s.Nodes - 1) / s.Nodes
	}
	// A node that gets no file takes no share of a host.
	nodes := min(s.Nodes, most)
	s.Hosts = slices.Clone(s.Hosts)
	for i, h := range s.Hosts {
		// Nodes take turns when there are fewer streams than nodes, which comes to a lower rate for each.
		total := min(float64(h.Bandwidth), float64(h.Stream)*float64(h.Streams))
		share := model.WrittenRate(max(1, total/float64(nodes)))
		s.Hosts[i].Bandwidth = min(share, cmp.Or(s.NodeBandwidth, share))
		s.Hosts[i].Streams = (h.Streams + nodes - 1) / nodes
	}
	return s
}

// forAllNodes turns the outcome of oneNode into that of the scenario. The disk and the limits stay those of one node.
func (s Scenario) forAllNodes(o Outcome) Outcome {
	if s.Nodes == 0 {
		return o
	}
	node := s.oneNode()
	o.Fetched = 0
	for i, d := range s.Datasets {
		scale := float64(d.Files) / float64(node.Datasets[i].Files)
		o.Datasets[i].Fetched = model.Bytes(scale * float64(o.Datasets[i].Fetched))
		o.Fetched += o.Datasets[i].Fetched
	}
	for i, j := range s.Jobs {
		tasks := &o.Jobs[i].Tasks
		total := int64((s.filesOf(j) + j.Group - 1) / j.Group * j.Epochs)
		failed := (tasks.Failed*total + tasks.Total - 1) / tasks.Total
		*tasks = model.TaskCounts{Total: total, Done: total - failed, Failed: failed}
	}
	return o
}
