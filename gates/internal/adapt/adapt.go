// Package adapt chooses the values of adjustment parameters, so that a pipeline
// is as accurate as it can be while it keeps up with a live source or a deadline.
//
// It is pure: readings go in and values come out, with no clock and no I/O.
package adapt

import (
	"time"

	"github.com/sluice/sluice/gates/internal/app"
)

const (
	// Period is the time from one step of a controller to the next.
	Period = 250 * time.Millisecond
	// Capacity is how much work a queue holds behind a live source.
	Capacity = 20 * Period
)

// A Reading is the state of a whole pipeline, indexed as its graph is.
type Reading struct {
	Stages  []Stage
	Streams []Stream
	// Left is how many bytes of the dataset's files are still to be read, and
	// Time how long there is for that. Both are zero without a deadline.
	Left float64
	Time time.Duration
}

// Stage holds the running totals of one copy of a stage.
type Stage struct {
	Bytes int64         // handled, or for a source, produced
	Busy  time.Duration // spent on them, not counting waits for room downstream
	// Weighted holds, for each parameter, the sum of its value over those bytes.
	Weighted []float64
	Read     int64         // of a dataset's files, as they are stored
	Lag      time.Duration // how far a live source is behind its rate now
	Ended    bool
}

// Stream holds the running totals of one stream, and the state of its queue.
type Stream struct {
	// Bytes and Records were sent while the sender handled its Stage.Bytes.
	Bytes, Records int64
	// Carried is the bytes that have crossed the network, and Transit the time that took, less latency.
	Carried int64
	Transit time.Duration
	// Queued bytes are sent and not yet handled. The sender waits once they reach Room.
	Queued, Room int64
}

// A Controller adapts the parameters of one run of a graph.
type Controller interface {
	// Step is called once a Period. It moves values, which holds each parameter of each instance.
	Step(r Reading, values [][]float64)
}

// New returns a controller that has seen nothing yet.
func New(algorithm app.Algorithm, g *app.Graph) Controller {
	if algorithm == app.ByQueues {
		return newQueueController(g)
	}
	return newModelController(g)
}

// effort converts a parameter's value to a number to which the stage's work is assumed to be
// proportional. If it is not, the controllers reach the same value in more steps.
func effort(p app.Parameter, value float64) float64 {
	value += offset(p)
	if p.Faster {
		return 1 / value
	}
	return value
}

// offset shifts a range that includes zero to above zero, so that values can be multiplied.
func offset(p app.Parameter) float64 {
	if p.Min > 0 {
		return 0
	}
	return (p.Max-p.Min)/100 - p.Min
}

// scale multiplies the effort of each adaptive parameter, as far as its range allows.
// The factor is downstream for a parameter that relieves only later stages, and all for any other.
func scale(instance app.Instance, values []float64, downstream, all float64) {
	for n, p := range instance.Stage.Parameters {
		if !instance.Adapts(p) {
			continue
		}
		value := effort(p, values[n]) * all
		if p.Downstream {
			value = effort(p, values[n]) * downstream
		}
		if p.Faster {
			value = 1 / value
		}
		values[n] = clamp(value-offset(p), p.Min, p.Max)
	}
}

// A level is the product of the efforts of some adaptive parameters, and their number.
type level struct {
	effort     float64
	parameters int
}

// levels returns the level that sets an instance's own cost, and the one that sets its output.
func levels(instance app.Instance, values []float64) (own, output level) {
	own.effort, output.effort = 1, 1
	for n, p := range instance.Stage.Parameters {
		if instance.Adapts(p) {
			e := effort(p, clamp(values[n], p.Min, p.Max))
			// A source's rate is that of its output, whatever its parameters are.
			if len(instance.In) > 0 {
				output = level{output.effort * e, output.parameters + 1}
			}
			if !p.Downstream {
				own = level{own.effort * e, own.parameters + 1}
			}
		}
	}
	return own, output
}

func clamp(x, low, high float64) float64 { return min(max(x, low), high) }

// pace is the speed at which the files must be read from now on, in bytes a second.
func (r Reading) pace() float64 { return r.Left / max(r.Time, Period).Seconds() }

// underPressure reports, for each instance, whether a live source or a dataset with a deadline
// still feeds it. After that its parameters must not rise, or the queued work would miss the deadline.
func underPressure(g *app.Graph, r Reading) []bool {
	pressed := make([]bool, len(g.Instances))
	for i, instance := range g.Instances {
		pressed[i] = len(instance.In) == 0 && (instance.Live || instance.HasDeadline) && !r.Stages[i].Ended
		for _, s := range instance.In {
			pressed[i] = pressed[i] || pressed[g.Streams[s].From]
		}
	}
	return pressed
}
