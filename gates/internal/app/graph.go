package app

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/gates"
)

// Launcher names the node that is the launcher's own process.
const Launcher = "launcher"

// A Graph is an application as it runs, with each copy of each stage spelt out.
type Graph struct {
	// Instances come after all that they read. The last is the launcher's own,
	// which receives the result. Every other instance has a path to it.
	Instances []Instance
	Streams   []Stream
	// Nodes begins with the launcher.
	Nodes []gates.Node
}

// An Instance is one copy of a stage.
type Instance struct {
	Name  string // "count", or "count.2" for one of several copies
	Stage *Stage
	Copy  int // from 1
	Node  int // an index of Nodes
	Depth int // the number of instances on the longest path to this one
	// In and Out are indexes of Streams.
	In, Out []int
	// Live and Due say that its records come from a live source, or from a dataset with a deadline.
	Live, Due bool
}

// A Stream carries records from one instance to another.
type Stream struct {
	From, To int // indexes of Instances
	Output   string
	Link     float64
}

// Graph expands a. Stages with equally many copies are joined copy to copy,
// and any others all to all.
func (a *App) Graph() *Graph {
	g := &Graph{Nodes: []gates.Node{{Name: Launcher}}}
	first := map[string]int{}
	unread := map[string]bool{}
	for _, s := range a.Stages {
		first[s.Name], unread[s.Name] = len(g.Instances), true
		for n := 1; n <= s.Copies; n++ {
			g.Instances = append(g.Instances, Instance{
				Name: numbered(s.Name, n, s.Copies), Stage: s, Copy: n, Node: g.place(a, s, n),
				Live: s.Rate > 0, Due: s.Dataset != nil && s.Dataset.Deadline > 0,
			})
			for _, in := range s.Inputs {
				unread[in.From] = unread[in.From] && in.Output != ""
				copies := g.Instances[first[in.From]].Stage.Copies
				for i := range copies {
					if copies != s.Copies || i+1 == n {
						g.join(Stream{From: first[in.From] + i, To: len(g.Instances) - 1, Output: in.Output, Link: in.Link})
					}
				}
			}
		}
	}
	g.Instances = append(g.Instances, Instance{Name: "(result)", Stage: &Stage{Copies: 1}, Copy: 1})
	for i, instance := range g.Instances {
		if unread[instance.Stage.Name] {
			g.join(Stream{From: i, To: g.Result()})
		}
	}
	return g
}

func numbered(name string, n, of int) string {
	if of == 1 {
		return name
	}
	return fmt.Sprintf("%s.%d", name, n)
}

// place returns the node for copy n of s. Copies with the same number share a node.
func (g *Graph) place(a *App, s *Stage, n int) int {
	spec, declared := a.Nodes[s.Node]
	if !declared {
		return 0
	}
	maxCopies := 1
	for _, other := range a.Stages {
		if other.Node == s.Node {
			maxCopies = max(maxCopies, other.Copies)
		}
	}
	node := gates.Node{Name: numbered(s.Node, n, maxCopies), Needs: spec.Needs}
	if len(spec.Hosts) > 0 {
		node.Host = spec.Hosts[min(n, len(spec.Hosts))-1]
	}
	if i := slices.IndexFunc(g.Nodes, func(other gates.Node) bool { return other.Name == node.Name }); i >= 0 {
		return i
	}
	g.Nodes = append(g.Nodes, node)
	return len(g.Nodes) - 1
}

func (g *Graph) join(s Stream) {
	from, to := &g.Instances[s.From], &g.Instances[s.To]
	from.Out, to.In = append(from.Out, len(g.Streams)), append(to.In, len(g.Streams))
	to.Depth, to.Live, to.Due = max(to.Depth, from.Depth+1), to.Live || from.Live, to.Due || from.Due
	g.Streams = append(g.Streams, s)
}

// Result is the index of the instance that receives the application's result.
func (g *Graph) Result() int { return len(g.Instances) - 1 }

// Ends returns the nodes between which a stream runs.
func (g *Graph) Ends(stream int) (from, to int) {
	s := g.Streams[stream]
	return g.Instances[s.From].Node, g.Instances[s.To].Node
}

// Adapts says whether the runtime may move p, which is one of i's parameters.
// Only a live source or a deadline is a reason to give up accuracy.
func (i Instance) Adapts(p Parameter) bool { return !p.Pinned && (i.Live || i.Due) }

// StartValues returns the first value of each of i's parameters.
func (i Instance) StartValues() []float64 {
	values := make([]float64, len(i.Stage.Parameters))
	for n, p := range i.Stage.Parameters {
		values[n] = p.Best()
		if p.Pinned || i.Adapts(p) {
			values[n] = p.Initial
		}
	}
	return values
}
