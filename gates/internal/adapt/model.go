package adapt

import (
	"math"
	"slices"

	"github.com/sluice/sluice/gates/internal/app"
)

const (
	// wantedQueue is the seconds of work that keep the bottleneck busy through the source's jitter.
	wantedQueue = 0.5
	// horizon is the seconds over which a queue of any other length is corrected.
	horizon = 5.0
	// While it is corrected, the bottleneck runs between these shares of its capacity.
	minLoad = 0.5
	maxLoad = 1.01
	// maxGrowth bounds one step up, because nothing is known about values far above those tried.
	maxGrowth = 8.0
)

// A modelController learns what each stage and link costs per byte and how much
// each stage passes on. From these it predicts the load on each if the sources
// ran at the pace required, and scales each parameter to fit the worst load downstream.
type modelController struct {
	graph   *app.Graph
	last    Reading
	stages  []stageModel
	streams []streamModel
}

type stageModel struct {
	cost ratio // seconds per byte, at an effort of 1
	// growth caps the next step up. It stays at 1 until there is output at the present values.
	growth float64
	// bytes and read are fading sums, for sharing a deadline among a dataset's readers.
	bytes, read float64
}

type streamModel struct {
	yield   ratio // bytes sent per byte that the sender handles, at an effort of 1
	transit ratio // seconds per byte
}

func newModelController(g *app.Graph) *modelController {
	c := &modelController{
		graph:   g,
		last:    Reading{Stages: make([]Stage, len(g.Instances)), Streams: make([]Stream, len(g.Streams))},
		stages:  make([]stageModel, len(g.Instances)),
		streams: make([]streamModel, len(g.Streams)),
	}
	for i, instance := range g.Instances {
		c.last.Stages[i].Weighted = make([]float64, len(instance.Stage.Parameters))
	}
	return c
}

func (c *modelController) Step(r Reading, values [][]float64) {
	c.learn(r)
	headroom := c.predict(r, values)
	pressed := underPressure(c.graph, r)
	for i, instance := range slices.Backward(c.graph.Instances) {
		downstream := math.Inf(1)
		for _, s := range instance.Out {
			downstream = min(downstream, headroom.streams[s], headroom.stages[c.graph.Streams[s].To])
		}
		headroom.stages[i] = min(headroom.stages[i], downstream)
		if m := c.stages[i]; pressed[i] && m.cost.known() {
			scale(instance, values[i], min(downstream, m.growth), min(headroom.stages[i], m.growth))
		}
	}
}

func (c *modelController) learn(r Reading) {
	for i, instance := range c.graph.Instances {
		now, last := r.Stages[i], c.last.Stages[i]
		m := &c.stages[i]
		bytes := float64(now.Bytes - last.Bytes)
		means := slices.Clone(now.Weighted)
		for n := range means {
			means[n] = (means[n] - last.Weighted[n]) / max(bytes, 1)
		}
		own, output := levels(instance, means)
		m.growth = 1
		m.cost.add((now.Busy - last.Busy).Seconds(), bytes*own.effort, math.Inf(1))
		m.bytes = m.bytes*fade + bytes
		m.read = m.read*fade + float64(now.Read-last.Read)
		for _, s := range instance.Out {
			now, last := r.Streams[s], c.last.Streams[s]
			m := &c.streams[s]
			if m.yield.add(float64(now.Bytes-last.Bytes), bytes*output.effort, float64(now.Records-last.Records)) {
				c.stages[i].growth = maxGrowth
			}
			m.transit.add((now.Transit - last.Transit).Seconds(), float64(now.Carried-last.Carried), math.Inf(1))
		}
	}
	c.last = Reading{Stages: slices.Clone(r.Stages), Streams: slices.Clone(r.Streams)}
}

// headroom holds, for each stage and link, the factor by which the parameters before it should move to suit it.
type headroom struct{ stages, streams []float64 }

// A demand is what arrives at a stage or a link.
type demand struct {
	rate       float64 // in bytes a second
	behind     float64 // seconds of work waiting, here and upstream
	parameters int     // parameters in series that share the job of relieving it
}

func (c *modelController) predict(r Reading, values [][]float64) headroom {
	g := c.graph
	h := headroom{make([]float64, len(g.Instances)), make([]float64, len(g.Streams))}
	arriving := make([]demand, len(g.Streams))
	for i, instance := range g.Instances {
		own, output := levels(instance, values[i])
		cost := c.stages[i].cost.value() * own.effort
		d := demand{rate: c.required(i, r), behind: r.Stages[i].Lag.Seconds()}
		waiting := 0.0
		for _, s := range instance.In {
			d.rate += arriving[s].rate
			d.behind = max(d.behind, arriving[s].behind)
			d.parameters = max(d.parameters, arriving[s].parameters)
			waiting += float64(r.Streams[s].Queued) * cost
		}
		d.parameters += own.parameters
		h.stages[i], d = serve(d, cost, waiting, instance.Live)
		d.parameters += output.parameters - own.parameters
		for _, s := range instance.Out {
			out := d
			cost := c.streams[s].transit.value()
			if link := g.Streams[s].Link; link > 0 {
				cost = max(cost, 1/link)
			}
			out.rate *= c.streams[s].yield.value() * output.effort
			h.streams[s], arriving[s] = serve(out, cost, float64(r.Streams[s].Queued)*cost, instance.Live)
		}
	}
	return h
}

// required is the pace that an instance must keep if it is a source.
func (c *modelController) required(i int, r Reading) float64 {
	instance, m := c.graph.Instances[i], c.stages[i]
	switch {
	case len(instance.In) > 0 || r.Stages[i].Ended || !m.cost.known():
		return 0
	case instance.HasDeadline:
		read := 0.0
		for _, other := range c.stages {
			read += other.read
		}
		return r.pace() * m.bytes / max(read, 1)
	case math.IsInf(instance.Stage.Rate, 1):
		// A source that sets its own pace spends its time waiting for data, so its cost gives its rate.
		return 1 / max(m.cost.value(), 1e-12)
	}
	return instance.Stage.Rate
}

// serve offers a demand to a stage or link that takes cost seconds a byte and
// has some seconds of work waiting. It returns the headroom, and what gets through.
func serve(d demand, cost, waiting float64, live bool) (float64, demand) {
	load, target := d.rate*cost, 1.0
	d.behind += waiting
	// Under a deadline the source runs ahead, so full queues mean nothing.
	if live {
		target = clamp(1+(wantedQueue-d.behind)/horizon, minLoad, maxLoad)
	}
	d.rate /= max(load, 1)
	return math.Pow(target/load, 1/float64(max(d.parameters, 1))), d
}
