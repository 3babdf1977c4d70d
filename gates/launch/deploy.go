package launch

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/gates/internal/wire"
)

// exitGrace is how long dismissed nodes have to exit before their placer ends them.
const exitGrace = 3 * time.Second

// A deployment is the nodes of one run, as the launcher reaches them.
type deployment struct {
	// commands has a queue for each node, with room for all that can be outstanding.
	commands []chan command
	events   chan event
	staged   stagedFiles

	peers           *peers
	server          *wire.Server
	claimed         []atomic.Bool // by node, because a ticket is good only once
	ctx             context.Context
	cancel          context.CancelFunc
	cancelPlacement context.CancelFunc
	local           sync.WaitGroup
	placed          sync.WaitGroup
}

// deploy starts the launcher's own node and asks for the others.
func (r *Run) deploy(ctx context.Context) (*deployment, error) {
	g := r.graph
	d := &deployment{
		events:  make(chan event, 4*len(g.Nodes)),
		claimed: make([]atomic.Bool, len(g.Nodes)),
	}
	for range g.Nodes {
		d.commands = append(d.commands, make(chan command, len(g.Instances)+8))
	}
	credentials, err := wire.NewCredentials()
	if err != nil {
		return nil, err
	}
	d.peers = newPeers(credentials)
	// The nodes outlast ctx by the time that it takes to dismiss them.
	d.ctx, d.cancel = context.WithCancel(context.WithoutCancel(ctx))
	placing, cancelPlacement := context.WithCancel(context.WithoutCancel(ctx))
	d.cancelPlacement = cancelPlacement
	joinEvent := event{Kind: joined}
	if len(g.Nodes) > 1 {
		if d.server, err = wire.Listen(r.options.Placer.Host(), credentials, d.serve); err != nil {
			d.close(false)
			return nil, fmt.Errorf("listen for nodes: %w", err)
		}
		joinEvent.Address = d.server.Address
	}
	for i, request := range g.Nodes[1:] {
		request.Ticket, _ = json.Marshal(ticket{d.server.Address, i + 1, listens(g, i+1), credentials})
		d.placed.Go(func() {
			err := r.options.Placer.Run(placing, request)
			if err == nil {
				err = errors.New("it exited early")
			}
			d.notify(event{Kind: nodeExited, Node: i + 1, Error: err.Error()})
		})
	}
	own := &node{
		makers: r.application.library.makers(), programs: r.options.Programs, result: resultStage(r.options.Result),
		peers: d.peers, commands: d.commands[0], notify: d.notify, openStaged: d.staged.open,
	}
	d.notify(joinEvent)
	d.local.Go(func() { own.serve(d.ctx) })
	return d, nil
}

func (d *deployment) notify(e event) {
	select {
	case d.events <- e:
	case <-d.ctx.Done():
	}
}

func (d *deployment) broadcast(kind commandKind) {
	for _, commands := range d.commands {
		commands <- command{Kind: kind}
	}
}

// serve answers a stream that a node has opened.
func (d *deployment) serve(ctx context.Context, topic string, conn io.ReadWriter) error {
	switch kind, argument, _ := strings.Cut(topic, "/"); kind {
	case recordsTopic:
		return d.peers.accept(ctx, topic, conn)
	case fileTopic:
		return d.sendFile(argument, conn)
	case controlTopic:
		index, err := strconv.Atoi(argument)
		if err != nil || index < 1 || index >= len(d.claimed) || d.claimed[index].Swap(true) {
			return errors.New("this ticket has been used")
		}
		return d.control(ctx, index, conn)
	}
	return errors.New("the launcher runs another version of Sluice")
}

func (d *deployment) sendFile(path string, to io.Writer) error {
	file, err := d.staged.open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}

// control carries one node's commands and events, until it leaves.
func (d *deployment) control(ctx context.Context, index int, conn io.ReadWriter) error {
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		commands := gob.NewEncoder(conn)
		for {
			select {
			case c := <-d.commands[index]:
				_ = commands.Encode(c) // Reading the next event meets the same error.
			case <-d.ctx.Done():
				_ = commands.Encode(command{Kind: leave})
				return
			case <-ctx.Done():
				return
			}
		}
	})
	events := gob.NewDecoder(conn)
	for {
		var e event
		if err := events.Decode(&e); err != nil {
			d.notify(event{Kind: nodeLost, Node: index, Error: "its connection to the launcher broke"})
			return err
		}
		if e.Kind != nodeLost {
			e.Node = index
		}
		d.notify(e)
	}
}

// close ends every node and waits for it. If all have joined, they get time to leave by themselves.
func (d *deployment) close(allJoined bool) {
	d.cancel()
	if !allJoined {
		d.cancelPlacement()
	}
	defer time.AfterFunc(exitGrace, d.cancelPlacement).Stop()
	d.placed.Wait()
	d.cancelPlacement()
	if d.server != nil {
		d.server.Close()
	}
	d.local.Wait()
}
