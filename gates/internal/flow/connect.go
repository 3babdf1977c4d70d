package flow

import (
	"fmt"
	"io"

	"github.com/sluice/sluice/gates/internal/adapt"
)

// A LinkError is the loss of a connection to the node at index Peer.
type LinkError struct {
	Peer int
	Err  error
}

func (e *LinkError) Error() string { return e.Err.Error() }
func (e *LinkError) Unwrap() error { return e.Err }

// connect sets up the streams that leave r, and those that reach it from other nodes.
// It returns the outgoing streams by the name of their output.
func (n *Node) connect(r *runner) map[string][]*fanOut {
	g := n.Graph
	for _, index := range r.In {
		if from, _ := g.Ends(index); from != n.Node {
			n.addLink(index, from, func(conn io.ReadWriter) error { return receive(n.ctx, conn, n.label(index), r.inbox) })
		}
	}
	type destination struct{ output, stage string }
	fanOuts := map[destination]*fanOut{}
	outputs := map[string][]*fanOut{}
	for _, index := range r.Out {
		spec := g.Streams[index]
		to := destination{spec.Output, g.Instances[spec.To].Stage.Name}
		if fanOuts[to] == nil {
			fanOuts[to] = &fanOut{}
			outputs[spec.Output] = append(outputs[spec.Output], fanOuts[to])
		}
		s := n.newStream(index)
		fanOuts[to].streams = append(fanOuts[to].streams, s)
		r.streams = append(r.streams, s)
	}
	return outputs
}

func (n *Node) label(index int) string {
	spec := n.Graph.Streams[index]
	name := n.Graph.Instances[spec.From].Stage.Name
	if spec.Output != "" {
		name += "/" + spec.Output
	}
	return name
}

func (n *Node) newStream(index int) *stream {
	spec := n.Graph.Streams[index]
	s := &stream{index: index, label: n.label(index), link: spec.Link, depth: queueTime, freed: make(chan struct{}, 1)}
	if n.Graph.Instances[spec.From].Live {
		s.depth = adapt.Capacity
	}
	if _, to := n.Graph.Ends(index); to == n.Node {
		s.next = n.byIndex[spec.To].inbox
	} else {
		outbox := make(chan message, maxMessages)
		inTransit := make(chan sentBatch, maxMessages)
		s.next = outbox
		n.addLink(index, to, func(conn io.ReadWriter) error {
			n.running.Go(func() { n.failLink(to, readReplies(conn, s, inTransit)) })
			return transmit(n.ctx, outbox, conn, inTransit)
		})
	}
	if spec.Link > 0 {
		entrance := make(chan message, maxMessages)
		exit := s.next
		s.next = entrance
		n.links = append(n.links, func() { throttle(n.ctx, entrance, exit, spec.Link) })
	}
	return s
}

// addLink registers a function that is run with a stream's connection to peer, once the node starts.
func (n *Node) addLink(index, peer int, use func(io.ReadWriter) error) {
	n.links = append(n.links, func() {
		conn, err := n.Connect(n.ctx, index)
		if err == nil {
			err = use(conn)
		}
		n.failLink(peer, err)
	})
}

func (n *Node) failLink(peer int, err error) {
	if err != nil && n.ctx.Err() == nil {
		nodes := n.Graph.Nodes
		err = fmt.Errorf("%s lost its connection to node %s: %w", nodes[n.Node].Name, nodes[peer].Name, err)
		n.Fail(&LinkError{peer, err})
	}
}
