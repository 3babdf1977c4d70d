package adapt

import (
	"math"
	"slices"

	"github.com/sluice/sluice/gates/internal/app"
)

// The constants of the paper's section 4.2, for which it gives no values.
// Lengths are shares of the queue's capacity, C.
const (
	expected     = 0.25          // D
	tolerance    = 0.5           // a queue is over- or under-loaded beyond D ± 50%
	window       = 8             // W
	p1, p2, p3   = 0.1, 0.1, 0.8 // the weights of the three load factors
	learningRate = 0.2           // α
	threshold    = 0.08          // LT1 and LT2

	// The gains of equation 4: on the queue factor, on its change, and on exceptions.
	levelGain     = 0.08
	changeGain    = 2
	exceptionGain = 0.005
	// forget is the factor by which counts decay at each step. The paper counts from the start,
	// which makes recovery take longer the longer a pipeline has run.
	forget = 0.95
)

// A queueController is the paper's algorithm, with three repairs: counts fade,
// values move by ratios, and the change in the queue factor keeps its sign, which damps the loop.
type queueController struct {
	graph  *app.Graph
	stages []queueState
	// late is the queue that a deadline implies: the work by which reading is behind schedule.
	late float64
	read int64
}

type queueState struct {
	load loadMonitor
	// downstream is the highest queue factor after the stage.
	downstream float64
	// pressure is the highest queue factor at the stage or after it.
	pressure float64
	// exceptions counts those that came from downstream: T1 and T2.
	exceptions loadCounts
}

func newQueueController(g *app.Graph) *queueController {
	return &queueController{graph: g, stages: make([]queueState, len(g.Instances))}
}

func (c *queueController) Step(r Reading, values [][]float64) {
	c.followSchedule(r)
	pressed := underPressure(c.graph, r)
	for i, instance := range slices.Backward(c.graph.Instances) {
		state, before := &c.stages[i], c.stages[i]
		state.downstream = -1
		for _, s := range instance.Out {
			state.downstream = max(state.downstream, c.stages[c.graph.Streams[s].To].pressure)
		}
		state.exceptions.add(classifyLoad(state.downstream, -threshold, threshold))
		state.pressure = max(state.load.observe(c.length(i, r)), state.downstream)
		if pressed[i] {
			downstream := state.update(before.downstream, state.downstream)
			all := state.update(before.pressure, state.pressure)
			scale(instance, values[i], downstream, all)
		}
	}
}

// update is equation 4: the factor by which to move a parameter, given the queue factor that it can relieve.
func (s *queueState) update(before, now float64) float64 {
	return math.Exp(-levelGain*now - changeGain*(now-before) - exceptionGain*s.exceptions.balance())
}

// length is d: how full the fullest of an instance's queues is, links included.
func (c *queueController) length(i int, r Reading) float64 {
	if !c.graph.Instances[i].Live {
		return c.late
	}
	d := r.Stages[i].Lag.Seconds() / Capacity.Seconds()
	for _, s := range c.graph.Instances[i].In {
		d = max(d, float64(r.Streams[s].Queued)/float64(max(r.Streams[s].Room, 1)))
	}
	return min(d, 1)
}

func (c *queueController) followSchedule(r Reading) {
	var read int64
	for _, s := range r.Stages {
		read += s.Read
	}
	if pace := r.pace(); pace > 0 {
		c.late = clamp(c.late+(Period.Seconds()-float64(read-c.read)/pace)/Capacity.Seconds(), 0, 1)
	}
	c.read = read
}

// A loadMonitor turns the lengths of one queue into its long-term queue factor.
type loadMonitor struct {
	times  loadCounts // t1 and t2
	recent []int      // the last W results of classifyLoad, whose sum is w
	mean   float64    // of d
	factor float64    // from -1, idle, to 1, full
}

func (m *loadMonitor) observe(d float64) float64 {
	loadSign := classifyLoad(d, expected*(1-tolerance), expected*(1+tolerance))
	m.times.add(loadSign)
	m.recent = append(m.recent[max(len(m.recent)+1-window, 0):], loadSign)
	m.mean = (m.mean + d) / 2
	m.factor = learningRate*m.factor + (1-learningRate)*(p1*m.times.balance()+p2*m.recentLoad()+p3*m.meanLoad())
	return m.factor
}

// recentLoad is φ2.
func (m *loadMonitor) recentLoad() float64 {
	w := 0.0
	for _, loadSign := range m.recent {
		w += float64(loadSign)
	}
	if w == 0 {
		return 0
	}
	return math.Copysign(math.Exp(math.Abs(w)-window), w)
}

// meanLoad is φ3.
func (m *loadMonitor) meanLoad() float64 {
	if m.mean < expected {
		return (m.mean - expected) / expected
	}
	return (m.mean - expected) / (1 - expected)
}

// classifyLoad returns 1 for over-load, -1 for under-load and 0 for neither.
func classifyLoad(x, low, high float64) int {
	switch {
	case x > high:
		return 1
	case x < low:
		return -1
	}
	return 0
}

// loadCounts holds decaying counts of over- and under-load.
type loadCounts struct{ over, under float64 }

func (t *loadCounts) add(loadSign int) {
	t.over = t.over*forget + float64(max(loadSign, 0))
	t.under = t.under*forget + float64(max(-loadSign, 0))
}

// balance is φ1.
func (t loadCounts) balance() float64 { return (t.over - t.under) / max(t.over+t.under, 1) }
