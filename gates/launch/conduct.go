package launch

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/gates/adapt"
)

// reasonTime is how long the launcher waits to hear from the placer why a node was lost.
const reasonTime = time.Second

// A conductor is the one goroutine that gives the nodes their orders.
type conductor struct {
	*Run
	nodes *deployment
}

func (r *Run) conduct(ctx context.Context) error {
	nodes, err := r.deploy(ctx)
	if err != nil {
		return err
	}
	c := conductor{r, nodes}
	hellos, err := c.gather(ctx, joined, "a machine for ")
	defer nodes.close(err == nil)
	if err != nil {
		return err
	}
	for i := range r.graph.Nodes {
		nodes.orders[i] <- order{Kind: prepare, Assignment: r.assignment(i, hellos)}
	}
	readies, err := c.gather(ctx, ready, "the stages to start on ")
	if err != nil {
		return err
	}
	resumable := r.options.Save != nil
	for _, n := range readies {
		resumable = resumable && n.Saves
	}
	nodes.tellAll(begin)
	r.monitor.begin()
	close(r.started)
	return c.steer(ctx, newDealer(r, nodes, resumable))
}

// gather waits for a notice of one kind from each node.
func (c conductor) gather(ctx context.Context, kind noticeKind, waitingFor string) ([]notice, error) {
	heard := make([]notice, len(c.graph.Nodes))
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
		case n := <-c.nodes.notices:
			if n.Kind != kind {
				return nil, c.explain(n, true)
			}
			heard[n.Node] = n
		}
	}
}

func (r *Run) assignment(node int, hellos []notice) *assignment {
	a := &assignment{Graph: r.graph, Code: map[string][]byte{}, States: map[string][]byte{}}
	for _, hello := range hellos {
		a.Addresses = append(a.Addresses, hello.Address)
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

// steer deals out tasks and adapts parameters until every node has ended.
func (c conductor) steer(ctx context.Context, tasks *dealer) error {
	steps := time.Tick(adapt.Period)
	filesEnded, stop, suspend := c.filesEnded.c, c.stop.c, c.suspend.c
	for running := len(c.graph.Nodes); running > 0; {
		var err error
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case o := <-tasks.wanted():
			err = tasks.accept(o)
		case <-filesEnded:
			filesEnded, tasks.filesEnded = nil, true
		case <-stop:
			stop, tasks.stopped = nil, true
			c.nodes.tellAll(stopSources)
		case <-suspend:
			suspend, tasks.suspended = nil, true
		case <-steps:
			err = c.adapt()
		case n := <-c.nodes.notices:
			c.monitor.absorb(n.Report)
			switch n.Kind {
			case progress:
			case ended:
				running--
			case idle, handled, saved:
				err = tasks.hear(n)
			default:
				err = c.explain(n, false)
			}
		}
		if err != nil {
			return err
		}
		if tasks.advance(); tasks.suspended && tasks.awaited == 0 {
			return ErrStopped
		}
	}
	return nil
}

func (c conductor) adapt() error {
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
		if orders := c.nodes.orders[node]; values != nil && len(orders) < 2 { // a node that lags gets the next ones
			orders <- order{Kind: suggest, Values: values}
		}
	}
	return err
}

// explain turns a notice of failure into the run's error.
func (c conductor) explain(n notice, starting bool) error {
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
	for timeout := time.After(reasonTime); n.Kind == nodeLost && timeout != nil; {
		select {
		case later := <-c.nodes.notices:
			if later.Kind == nodeExited {
				n = later
			}
		case <-timeout:
			timeout = nil
		}
	}
	return fmt.Errorf("node %s failed: %s", c.graph.Nodes[n.Node].Name, n.Error)
}
