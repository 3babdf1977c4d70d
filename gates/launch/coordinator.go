package launch

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/gates/internal/adapt"
)

// exitReasonWait is how long the launcher waits to hear from the placer why a node was lost.
const exitReasonWait = time.Second

// A coordinator is the one goroutine that gives the nodes their orders.
type coordinator struct {
	*Run
	nodes *deployment
}

func (r *Run) coordinate(ctx context.Context) error {
	nodes, err := r.deploy(ctx)
	if err != nil {
		return err
	}
	c := coordinator{r, nodes}
	joins, err := c.awaitAll(ctx, joined, "a machine for ")
	defer nodes.close(err == nil)
	if err != nil {
		return err
	}
	for i := range r.graph.Nodes {
		nodes.commands[i] <- command{Kind: prepare, Assignment: r.assignment(i, joins)}
	}
	readies, err := c.awaitAll(ctx, ready, "the stages to start on ")
	if err != nil {
		return err
	}
	resumable := r.options.Save != nil
	for _, n := range readies {
		resumable = resumable && n.Saves
	}
	nodes.broadcast(begin)
	r.monitor.begin()
	close(r.started)
	return c.loop(ctx, newDispatcher(r, nodes, resumable))
}

// awaitAll waits for a notice of one kind from each node.
func (c coordinator) awaitAll(ctx context.Context, kind eventKind, waitingFor string) ([]event, error) {
	heard := make([]event, len(c.graph.Nodes))
	for {
		var missing []string
		for i, node := range c.graph.Nodes {
			if heard[i].Kind != kind {
				missing = append(missing, node.Name)
			}
		}
		if len(missing) == 0 {
			return heard, nil
		}
		c.monitor.wait(waitingFor + strings.Join(missing, ", "))
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-c.stop.c:
			return nil, fmt.Errorf("%w before it began", ErrStopped)
		case <-c.suspend.c:
			return nil, ErrStopped
		case n := <-c.nodes.events:
			if n.Kind != kind {
				return nil, c.errorFrom(n, true)
			}
			heard[n.Node] = n
		}
	}
}

func (r *Run) assignment(node int, joins []event) *assignment {
	a := &assignment{Graph: r.graph, Code: map[string][]byte{}, States: map[string][]byte{}}
	for _, joinEvent := range joins {
		a.Addresses = append(a.Addresses, joinEvent.Address)
	}
	for _, instance := range r.graph.Instances {
		if instance.Node != node {
			continue
		}
		if code, shipped := r.app.code[instance.Stage.Name]; shipped {
			a.Code[instance.Stage.Name] = code
		}
		if state, saved := r.options.Resume.States[instance.Name]; saved {
			a.States[instance.Name] = state
		}
	}
	return a
}

// loop deals out tasks and adapts parameters until every node has ended.
func (c coordinator) loop(ctx context.Context, tasks *dispatcher) error {
	steps := time.Tick(adapt.Period)
	filesEnded, stop, suspend := c.filesEnded.c, c.stop.c, c.suspend.c
	for running := len(c.graph.Nodes); running > 0; {
		var err error
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case o := <-tasks.incoming():
			err = tasks.accept(o)
		case <-filesEnded:
			filesEnded, tasks.filesEnded = nil, true
		case <-stop:
			stop, tasks.stopped = nil, true
			c.nodes.broadcast(stopSources)
		case <-suspend:
			suspend, tasks.suspended = nil, true
		case <-steps:
			err = c.adapt()
		case n := <-c.nodes.events:
			c.monitor.record(n.Report)
			switch n.Kind {
			case progress:
			case ended:
				running--
			case idle, handled, saved:
				err = tasks.handle(n)
			default:
				err = c.errorFrom(n, false)
			}
		}
		if err != nil {
			return err
		}
		if tasks.advance(); tasks.suspended && tasks.awaitedSaves == 0 {
			return ErrStopped
		}
	}
	return nil
}

func (c coordinator) adapt() error {
	values, err := c.monitor.step()
	byNode := make([]map[int][]float64, len(c.graph.Nodes))
	for i, instance := range c.graph.Instances {
		if len(values[i]) > 0 {
			if byNode[instance.Node] == nil {
				byNode[instance.Node] = map[int][]float64{}
			}
			byNode[instance.Node][i] = values[i]
		}
	}
	for node, values := range byNode {
		if commands := c.nodes.commands[node]; values != nil && len(commands) < 2 { // a node that lags gets the next ones
			commands <- command{Kind: suggest, Values: values}
		}
	}
	return err
}

// errorFrom turns a notice of failure into the run's error.
func (c coordinator) errorFrom(n event, starting bool) error {
	if n.Kind == stageFailed {
		switch instance := c.graph.Instances[n.Instance]; {
		case n.Instance == c.graph.Result():
			return fmt.Errorf("write the result: %s", n.Error)
		case starting:
			return c.app.Errorf(instance.Stage.Line, "stage %s cannot start: %s", instance.Name, n.Error)
		default:
			return fmt.Errorf("stage %s failed: %s", instance.Name, n.Error)
		}
	}
	for timeout := time.After(exitReasonWait); n.Kind == nodeLost && timeout != nil; {
		select {
		case later := <-c.nodes.events:
			if later.Kind == nodeExited {
				n = later
			}
		case <-timeout:
			timeout = nil
		}
	}
	return fmt.Errorf("node %s failed: %s", c.graph.Nodes[n.Node].Name, n.Error)
}
