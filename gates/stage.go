// Package gates is the API for writing the stages of an adaptive stream
// pipeline, after the GATES system of Chen, Reddy and Agrawal (HPDC 2004).
//
// A [Stage] receives records in batches and emits records to its outputs. The
// runtime owns the bounded queues between stages and the network between
// machines. When a live source or a deadline leaves too little time for full
// accuracy, it moves each [Parameter] to the best value that keeps up.
//
// A program becomes a stage by calling [Main]. To run whole applications inside
// your own program, see package [github.com/sluice/sluice/gates/launch].
package gates

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
)

// A Stage is one step of a pipeline. Its methods are called one at a time, and
// an error from any of them fails the whole pipeline. If it is an [io.Closer],
// it is closed when the pipeline ends, whether or not that succeeds.
type Stage interface {
	// Process handles a batch, whose memory is reused once it returns.
	//
	// A stage with no inputs is a source. It is called with an empty batch
	// again and again, until it returns [io.EOF] or ctx is done.
	Process(ctx context.Context, in Batch) error
}

// A Func is a Stage made of its Process method alone.
type Func func(ctx context.Context, in Batch) error

// Process calls f.
func (f Func) Process(ctx context.Context, in Batch) error { return f(ctx, in) }

// A Finisher is a Stage that has more to emit once all its inputs have ended.
type Finisher interface {
	Finish() error
}

// A Saver is a Stage that can be part of a checkpoint. A pipeline resumes
// after a crash only if all its stages are Savers.
type Saver interface {
	// Save returns all that the stage remembers. It must emit nothing.
	Save() ([]byte, error)
	// Restore is called before any Process, with what Save once returned.
	Restore(state []byte) error
}

// Stateless is a Func that remembers nothing between batches, and so is a Saver.
type Stateless Func

// Process calls f.
func (f Stateless) Process(ctx context.Context, in Batch) error { return f(ctx, in) }

// Save returns nothing.
func (Stateless) Save() ([]byte, error) { return nil, nil }

// Restore does nothing.
func (Stateless) Restore([]byte) error { return nil }

// A Maker makes one copy of a stage. The context lasts as long as the pipeline.
type Maker func(ctx context.Context, env *Env) (Stage, error)

// An Env is a stage's view of the application around it.
type Env struct {
	// Copy tells this copy of the stage from the others. It counts from 1.
	Copy int
	// Settings holds the stage's <set> elements, except those that are empty.
	Settings map[string]string
	// Parameters holds its <parameter> elements.
	Parameters map[string]*Parameter
	// Outputs holds each output that another stage reads by name, and the main
	// one under "". If no stage reads that, it is the application's result.
	Outputs map[string]*Output

	// Show publishes the stage's result so far, for people to watch.
	Show func(View)
}

// A View is what a stage shows of its work.
type View struct {
	Lines []string `json:"lines,omitempty"`
	// Omitted counts the lines of a long result that are left out after Lines.
	Omitted int `json:"omitted,omitempty"`
	// Note says how far to trust the result, and is printed along with it.
	Note string `json:"note,omitempty"`
}

// Out returns the stage's main output.
func (e *Env) Out() *Output { return e.Outputs[""] }

// Output returns a named output, or an error if no stage reads it.
func (e *Env) Output(name string) (*Output, error) {
	if out := e.Outputs[name]; out != nil {
		return out, nil
	}
	return nil, fmt.Errorf("no stage reads its output %q: give one an <input> with output=%[1]q", name)
}

// Parameter returns an adjustment parameter, or an error if it is not declared.
func (e *Env) Parameter(name string) (*Parameter, error) {
	if p := e.Parameters[name]; p != nil {
		return p, nil
	}
	return nil, fmt.Errorf(`it needs a <parameter name=%q min="…" max="…"/>`, name)
}

// A Parameter trades accuracy for speed. The application declares its initial
// value, range and direction, and the runtime suggests values as the load changes.
type Parameter struct {
	// Adaptive is false if the value will never move.
	Adaptive bool
	// Enough is the value beyond which more accuracy causes no more work for now,
	// as a summary cannot be longer than the table that it is taken from. A stage
	// sets it so that the runtime does not conclude that accuracy is free.
	// Zero means that there is no such value.
	Enough float64

	bits atomic.Uint64
}

// Value returns the value suggested now. It is cheap enough to call for every record.
func (p *Parameter) Value() float64 { return math.Float64frombits(p.bits.Load()) }

// Suggest changes the value. It is for the runtime, and for a stage's tests.
func (p *Parameter) Suggest(value float64) { p.bits.Store(math.Float64bits(value)) }
