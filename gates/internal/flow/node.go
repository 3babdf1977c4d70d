// Package flow runs the part of an application that one process holds: its
// stages, the bounded queues between them, and their streams to other processes.
package flow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/internal/adapt"
	"github.com/sluice/sluice/gates/internal/app"
	"github.com/sluice/sluice/gates/internal/records"
)

// A Config says what a node runs, and connects it to the rest.
type Config struct {
	Graph *app.Graph
	Node  int
	// Make makes any instance but a dataset's reader.
	Make  func(ctx context.Context, instance int, env *gates.Env) (gates.Stage, error)
	Files Files
	// Connect returns this end of a stream that has its other end on another
	// node. Reads and writes must fail once ctx is done.
	Connect func(ctx context.Context, stream int) (io.ReadWriter, error)
	// Handled is called on the launcher's node once every stage has handled all the records of a task.
	Handled func(task int64)
	// Fail is told of each fault. The node's other stages wait until its context is done.
	Fail func(error)
}

// A Report holds the totals of a node's instances, and of the streams that leave them.
type Report struct {
	Stages  []StageReport
	Streams []StreamReport
}

// A StageReport is the state of the instance at Index.
type StageReport struct {
	Index int
	adapt.Stage
	In, Out int64 // records
	View    gates.View
}

// A StreamReport is the state of the stream at Index.
type StreamReport struct {
	Index int
	adapt.Stream
	Waiting int64 // records
}

// A StageError is the failure of one instance.
type StageError struct {
	Instance int
	Err      error
}

func (e *StageError) Error() string { return e.Err.Error() }
func (e *StageError) Unwrap() error { return e.Err }

// A Node is the instances of one process.
type Node struct {
	Config
	ctx, producing context.Context
	cancel, stop   context.CancelFunc
	runners        []*runner
	byIndex        map[int]*runner
	links          []func() // each moves one stream's parcels over a link
	running        sync.WaitGroup
}

// New makes a node's stages, which last until ctx is done or the node is closed.
func New(ctx context.Context, c Config) (*Node, error) {
	n := &Node{Config: c, byIndex: map[int]*runner{}}
	n.ctx, n.cancel = context.WithCancel(ctx)
	n.producing, n.stop = context.WithCancel(n.ctx)
	routes := countRoutes(c.Graph)
	for i, instance := range c.Graph.Instances {
		if instance.Node == c.Node {
			w := &runner{Instance: instance, index: i, inbox: make(chan message, maxMessages), routes: routes[i]}
			w.totals = StageReport{Index: i, Stage: adapt.Stage{Weighted: make([]float64, len(instance.Stage.Parameters))}}
			n.runners, n.byIndex[i] = append(n.runners, w), w
		}
	}
	for _, w := range n.runners {
		if err := n.setUp(w); err != nil {
			n.Close()
			return nil, &StageError{w.index, err}
		}
	}
	return n, nil
}

// countRoutes finds, for each instance, how many of its inputs descend from each reader of the dataset.
func countRoutes(g *app.Graph) []map[int]int {
	routes := make([]map[int]int, len(g.Instances))
	for i, instance := range g.Instances {
		routes[i] = map[int]int{}
		if instance.Stage.Dataset != nil {
			routes[i][i] = 1
		}
		for _, s := range instance.In {
			for source := range routes[g.Streams[s].From] {
				routes[i][source]++
			}
		}
	}
	return routes
}

// setUp gives a worker its streams and its stage.
func (n *Node) setUp(w *runner) error {
	w.env = &gates.Env{
		Copy: w.Copy, Settings: w.Stage.Settings, Show: w.show,
		Parameters: map[string]*gates.Parameter{}, Outputs: map[string]*gates.Output{},
	}
	for i, value := range w.StartValues() {
		p := &gates.Parameter{Adaptive: w.Adapts(w.Stage.Parameters[i])}
		p.Suggest(value)
		w.parameters, w.env.Parameters[w.Stage.Parameters[i].Name] = append(w.parameters, p), p
	}
	for output, fanOuts := range n.connect(w) {
		w.env.Outputs[output] = gates.NewOutput(func(b gates.Batch) int { return w.send(n.ctx, n.producing, fanOuts, b) })
	}
	if w.index == n.Graph.Result() {
		w.handled = n.Handled
	}
	if w.Stage.Dataset != nil {
		w.stage = &datasetReader{runner: w, files: n.Files, records: records.Reader{Size: w.Stage.Dataset.RecordSize}}
		return nil
	}
	stage, err := n.Make(n.ctx, w.index, w.env)
	if err == nil {
		w.stage = stage
	}
	return err
}

// Start sets the stages going. The channel is closed once all of them have ended or failed.
func (n *Node) Start() <-chan struct{} {
	var working sync.WaitGroup
	for _, addLink := range n.links {
		n.running.Go(addLink)
	}
	for _, w := range n.runners {
		working.Go(func() {
			if err := w.run(n.ctx, n.producing); err != nil && n.ctx.Err() == nil {
				n.Fail(&StageError{w.index, err})
			}
		})
	}
	ended := make(chan struct{})
	n.running.Go(func() { working.Wait(); close(ended) })
	return ended
}

// StopSources ends the streams where they stand. What they have sent is still handled.
func (n *Node) StopSources() { n.stop() }

// Close ends whatever still runs, and waits for it.
func (n *Node) Close() {
	n.cancel()
	n.running.Wait()
	for _, w := range n.runners {
		if closer, ok := w.stage.(io.Closer); ok {
			_ = closer.Close() // its results are out, or are no longer wanted
		}
	}
}

// Suggest sets parameters from values, which is indexed by instance.
func (n *Node) Suggest(values map[int][]float64) {
	for i, values := range values {
		for p, value := range values {
			n.byIndex[i].parameters[p].Suggest(value)
		}
	}
}

// Report may be called at any time.
func (n *Node) Report() Report {
	var r Report
	for _, w := range n.runners {
		w.addTo(&r)
	}
	return r
}

// Saves says whether every stage can be part of a checkpoint. Of sources only
// a dataset can, since no other has a boundary at which to stand still.
func (n *Node) Saves() bool {
	for _, w := range n.runners {
		if _, saves := w.stage.(gates.Saver); w.Stage.Dataset == nil && (!saves || w.isSource()) {
			return false
		}
	}
	return true
}

// Save returns the state of each instance by name. No task may be under way.
func (n *Node) Save() (map[string][]byte, error) {
	states := map[string][]byte{}
	for _, w := range n.runners {
		if saver, ok := w.stage.(gates.Saver); ok {
			w.calling.Lock()
			state, err := saver.Save()
			w.calling.Unlock()
			if err != nil {
				return nil, &StageError{w.index, fmt.Errorf("save its state: %w", err)}
			}
			states[w.Name] = state
		}
	}
	return states, nil
}

// Restore gives each instance its saved state, before Start.
func (n *Node) Restore(states map[string][]byte) error {
	for _, w := range n.runners {
		if state, saved := states[w.Name]; saved {
			err := errors.New("it no longer saves its state")
			if saver, ok := w.stage.(gates.Saver); ok {
				err = saver.Restore(state)
			}
			if err != nil {
				return &StageError{w.index, fmt.Errorf("resume from the checkpoint: %w; --fresh starts again", err)}
			}
		}
	}
	return nil
}
