package launch

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/gates/internal/adapt"
)

// exitReasonWait is how long the launcher waits to hear from the placer why a node was lost.
const exitReasonWait = time.Second

// A coordinator is the one goroutine that sends commands to the nodes.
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
	for _, e := range readies {
		resumable = resumable && e.Saves
	}
	nodes.broadcast(begin)
	r.monitor.begin()
	close(r.started)
	return c.loop(ctx, newDispatcher(r, nodes, resumable))
}

// awaitAll waits for an event of one kind from each node.
func (c coordinator) awaitAll(ctx context.Context, kind eventKind, waitingFor string) ([]event, error) {
	received := make([]event, len(c.graph.Nodes))
	for {
		var missing []string
		for i, node := range c.graph.Nodes {
			if received[i].Kind != kind {
				missing = append(missing, node.Name)
			}
		}
		if len(missing) == 0 {
			return received, nil
		}
		c.monitor.wait(waitingFor + strings.Join(missing, ", "))
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-c.stop.c:
			return nil, fmt.Errorf("%w before it began", ErrStopped)
		case <-c.suspend.c:
			return nil, ErrStopped
		case e := <-c.nodes.events:
			if e.Kind != kind {
				return nil, c.errorFrom(e, true)
			}
			received[e.Node] = e
		}
	}
}

func (r *Run) assignment(node int, joins []event) *assignment {
	a := &assignment{Graph: r.graph, Code: map[string]stageCode{}, States: map[string][]byte{}}
	for _, joinEvent := range joins {
		a.Addresses = append(a.Addresses, joinEvent.Address)
	}
	for _, instance := range r.graph.Instances {
		if instance.Node != node {
			continue
		}
		if code, shipped := r.application.code[instance.Stage.Name]; shipped {
			a.Code[instance.Stage.Name] = code
		}
		if state, saved := r.options.Resume.States[instance.Name]; saved {
			a.States[instance.Name] = state
		}
	}
	return a
}

// loop dispatches tasks and adapts parameters until every node has ended.
func (c coordinator) loop(ctx context.Context, tasks *dispatcher) error {
	steps := time.Tick(adapt.Period)
	// Each of these is set to nil once it has fired.
	filesEnded := c.filesEnded.c
	stop := c.stop.c
	suspend := c.suspend.c
	for running := len(c.graph.Nodes); running > 0; {
		var err error
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case task := <-tasks.incoming():
			err = tasks.accept(task)
		case <-filesEnded:
			filesEnded = nil
			tasks.filesEnded = true
		case <-stop:
			stop = nil
			tasks.stopped = true
			c.nodes.broadcast(stopSources)
		case <-suspend:
			suspend = nil
			tasks.suspended = true
		case <-steps:
			err = cmp.Or(c.adapt(), c.monitor.checkSilentStages())
		case e := <-c.nodes.events:
			c.monitor.record(e.Report)
			switch e.Kind {
			case progress:
			case ended:
				running--
			case idle, handled, saved:
				err = tasks.handle(e)
			default:
				err = c.errorFrom(e, false)
			}
		}
		if err != nil {
			return err
		}
		tasks.advance()
		if tasks.suspended && tasks.awaitedSaves == 0 {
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
		// A node that is behind with its commands skips these values, and gets later ones.
		if commands := c.nodes.commands[node]; values != nil && len(commands) < 2 {
			commands <- command{Kind: suggest, Values: values}
		}
	}
	return err
}

// errorFrom turns an event that reports a failure into the run's error.
func (c coordinator) errorFrom(e event, starting bool) error {
	if e.Kind == stageFailed {
		switch instance := c.graph.Instances[e.Instance]; {
		case e.Instance == c.graph.Result():
			return fmt.Errorf("write the result: %s", e.Error)
		case starting:
			return c.application.app.Errorf(instance.Stage.Line, "stage %s cannot start: %s", instance.Name, e.Error)
		default:
			return fmt.Errorf("stage %s failed: %s", instance.Name, e.Error)
		}
	}
	// The placer may know more than that the connection broke, such as the node's exit status.
	timeout := time.After(exitReasonWait)
	for e.Kind == nodeLost && timeout != nil {
		select {
		case later := <-c.nodes.events:
			if later.Kind == nodeExited {
				e = later
			}
		case <-timeout:
			timeout = nil
		}
	}
	return fmt.Errorf("node %s failed: %s", c.graph.Nodes[e.Node].Name, e.Error)
}
