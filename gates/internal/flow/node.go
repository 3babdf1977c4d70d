// Package flow runs the part of an application that one process holds: its
// stages, the bounded queues between them, and their streams to other processes.
package flow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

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
	// Fail is told of each error. The node's other stages wait until its context is done.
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
	// Silent is how long the call in progress has gone without emitting or showing
	// anything. Waits for room downstream do not count.
	Silent time.Duration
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
	ctx    context.Context
	cancel context.CancelFunc
	// producing ends when the sources are to stop.
	producing context.Context
	stop      context.CancelFunc
	runners   []*runner
	byIndex   map[int]*runner
	links     []func() // each moves one stream's messages over a link
	running   sync.WaitGroup
}

// New makes a node's stages, which last until ctx is done or the node is closed.
func New(ctx context.Context, c Config) (*Node, error) {
	n := &Node{Config: c, byIndex: map[int]*runner{}}
	n.ctx, n.cancel = context.WithCancel(ctx)
	n.producing, n.stop = context.WithCancel(n.ctx)
	routes := countRoutes(c.Graph)
	for i, instance := range c.Graph.Instances {
		if instance.Node == c.Node {
			r := &runner{Instance: instance, index: i, inbox: make(chan message, maxMessages), routes: routes[i]}
			r.totals.Index = i
			r.totals.Weighted = make([]float64, len(instance.Stage.Parameters))
			n.runners = append(n.runners, r)
			n.byIndex[i] = r
		}
	}
	for _, r := range n.runners {
		if err := n.setUp(r); err != nil {
			n.Close()
			return nil, &StageError{r.index, err}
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

// setUp gives a runner its streams and its stage.
func (n *Node) setUp(r *runner) error {
	r.env = &gates.Env{
		Copy: r.Copy, Settings: r.Stage.Settings, Show: r.show,
		Parameters: map[string]*gates.Parameter{}, Outputs: map[string]*gates.Output{},
	}
	for i, value := range r.StartValues() {
		p := &gates.Parameter{Adaptive: r.Adapts(r.Stage.Parameters[i])}
		p.Suggest(value)
		r.parameters = append(r.parameters, p)
		r.env.Parameters[r.Stage.Parameters[i].Name] = p
	}
	for output, fanOuts := range n.connect(r) {
		r.env.Outputs[output] = gates.NewOutput(func(b gates.Batch) int { return r.send(n.ctx, n.producing, fanOuts, b) })
	}
	if r.index == n.Graph.Result() {
		r.handled = n.Handled
	}
	if r.Stage.Dataset != nil {
		r.stage = &datasetReader{runner: r, files: n.Files, records: records.Reader{Size: r.Stage.Dataset.RecordSize}}
		return nil
	}
	stage, err := n.Make(n.ctx, r.index, r.env)
	if err == nil {
		r.stage = stage
	}
	return err
}

// Start sets the stages going. The channel is closed once all of them have ended or failed.
func (n *Node) Start() <-chan struct{} {
	var working sync.WaitGroup
	for _, link := range n.links {
		n.running.Go(link)
	}
	for _, r := range n.runners {
		working.Go(func() {
			if err := r.run(n.ctx, n.producing); err != nil && n.ctx.Err() == nil {
				n.Fail(&StageError{r.index, err})
			}
		})
	}
	ended := make(chan struct{})
	n.running.Go(func() {
		working.Wait()
		close(ended)
	})
	return ended
}

// StopSources ends the streams where they stand. What they have sent is still handled.
func (n *Node) StopSources() { n.stop() }

// Close ends whatever still runs, and waits for it.
func (n *Node) Close() {
	n.cancel()
	n.running.Wait()
	for _, r := range n.runners {
		if closer, ok := r.stage.(io.Closer); ok {
			_ = closer.Close() // Its results are out, or are no longer wanted.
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
	var report Report
	for _, r := range n.runners {
		r.addTo(&report)
	}
	return report
}

// Saves reports whether every stage can be part of a checkpoint. The only source
// that can is a dataset, because checkpoints are taken between its files.
func (n *Node) Saves() bool {
	for _, r := range n.runners {
		if _, saves := r.stage.(gates.Saver); r.Stage.Dataset == nil && (!saves || r.isSource()) {
			return false
		}
	}
	return true
}

// Save calls done with the state of each instance, by name. No task may be in flight.
// It works in the background, so that a stage that hangs in Save can still be reported.
func (n *Node) Save(done func(states map[string][]byte, err error)) {
	n.running.Go(func() { done(n.save()) })
}

func (n *Node) save() (map[string][]byte, error) {
	states := map[string][]byte{}
	for _, r := range n.runners {
		saver, ok := r.stage.(gates.Saver)
		if !ok {
			continue
		}
		err := r.call(func() (err error) {
			states[r.Name], err = saver.Save()
			return err
		})
		if err != nil {
			return nil, &StageError{r.index, fmt.Errorf("save its state: %w", err)}
		}
	}
	return states, nil
}

// Restore gives each instance its saved state, before Start.
func (n *Node) Restore(states map[string][]byte) error {
	for _, r := range n.runners {
		if state, saved := states[r.Name]; saved {
			err := errors.New("it no longer saves its state")
			if saver, ok := r.stage.(gates.Saver); ok {
				err = saver.Restore(state)
			}
			if err != nil {
				return &StageError{r.index, fmt.Errorf("resume from the checkpoint: %w; `fresh` starts again", err)}
			}
		}
	}
	return nil
}
