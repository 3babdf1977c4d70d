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
	// Live says that some of its records come from a live source.
	Live bool
	// HasDeadline says that some of its records come from a dataset with a deadline.
	HasDeadline bool
}

// A Stream carries records from one instance to another.
type Stream struct {
	From, To int // indexes of Instances
	Output   string
	Link     float64
}

// Graph expands each stage into its copies, and connects them.
func (a *App) Graph() *Graph {
	g := &Graph{Nodes: []gates.Node{{Name: Launcher}}}
	firstCopy := map[string]int{}
	mainOutputRead := map[string]bool{}
	for _, s := range a.Stages {
		firstCopy[s.Name] = len(g.Instances)
		for n := 1; n <= s.Copies; n++ {
			g.Instances = append(g.Instances, Instance{
				Name: numbered(s.Name, n, s.Copies), Stage: s, Copy: n, Node: g.place(a, s, n),
				Live: s.Rate > 0, HasDeadline: s.Dataset != nil && s.Dataset.Deadline > 0,
			})
			for _, in := range s.Inputs {
				g.connectInput(firstCopy[in.From], len(g.Instances)-1, in)
				if in.Output == "" {
					mainOutputRead[in.From] = true
				}
			}
		}
	}
	g.Instances = append(g.Instances, Instance{Name: "(result)", Stage: &Stage{Copies: 1}, Copy: 1})
	for i, instance := range g.Instances[:g.Result()] {
		if !mainOutputRead[instance.Stage.Name] {
			g.addStream(Stream{From: i, To: g.Result()})
		}
	}
	return g
}

// connectInput connects an instance to the copies of a stage, which begin at firstCopy.
// Stages with equally many copies are connected copy to copy, and any others all to all.
func (g *Graph) connectInput(firstCopy, to int, in Input) {
	copies := g.Instances[firstCopy].Stage.Copies
	for i := range copies {
		if copies != g.Instances[to].Stage.Copies || i+1 == g.Instances[to].Copy {
			g.addStream(Stream{From: firstCopy + i, To: to, Output: in.Output, Link: in.Link})
		}
	}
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

func (g *Graph) addStream(s Stream) {
	from, to := &g.Instances[s.From], &g.Instances[s.To]
	from.Out = append(from.Out, len(g.Streams))
	to.In = append(to.In, len(g.Streams))
	to.Depth = max(to.Depth, from.Depth+1)
	to.Live = to.Live || from.Live
	to.HasDeadline = to.HasDeadline || from.HasDeadline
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
func (i Instance) Adapts(p Parameter) bool { return !p.Pinned && (i.Live || i.HasDeadline) }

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
