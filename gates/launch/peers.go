package launch

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/sluice/sluice/gates/internal/app"
	"github.com/sluice/sluice/gates/internal/wire"
)

// peers holds a node's connections to the others. Of any two nodes the later
// one dials, so nodes that talk only to the launcher need no open port.
type peers struct {
	credentials wire.Credentials

	mu       sync.Mutex
	clients  map[string]*wire.Client       // by address
	accepted map[string]chan io.ReadWriter // by topic
}

func newPeers(c wire.Credentials) *peers {
	return &peers{credentials: c, clients: map[string]*wire.Client{}, accepted: map[string]chan io.ReadWriter{}}
}

// listens says whether any other node will dial the one at index.
func listens(g *app.Graph, index int) bool {
	for stream := range g.Streams {
		if from, to := g.Ends(stream); from != to && min(from, to) == index {
			return true
		}
	}
	return false
}

// connect returns the end of a stream that belongs to the node self.
func (p *peers) connect(ctx context.Context, a *assignment, self, stream int) (io.ReadWriter, error) {
	topic := recordsTopic + "/" + strconv.Itoa(stream)
	if from, to := a.Graph.Ends(stream); min(from, to) != self {
		return p.open(ctx, a.Addresses[min(from, to)], topic)
	}
	select {
	case conn := <-p.rendezvous(topic):
		return conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// accept hands a stream that another node has opened to connect, and keeps it open.
func (p *peers) accept(ctx context.Context, topic string, conn io.ReadWriter) error {
	select {
	case p.rendezvous(topic) <- conn:
		<-ctx.Done()
	case <-ctx.Done():
	}
	return ctx.Err()
}

// rendezvous returns the channel on which accept and connect meet, whichever comes first.
func (p *peers) rendezvous(topic string) chan io.ReadWriter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.accepted[topic] == nil {
		p.accepted[topic] = make(chan io.ReadWriter)
	}
	return p.accepted[topic]
}

func (p *peers) open(ctx context.Context, address, topic string) (io.ReadWriter, error) {
	client, err := p.client(address)
	if err != nil {
		return nil, err
	}
	conn, err := client.Open(ctx, topic)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", address, err)
	}
	return conn, nil
}

func (p *peers) client(address string) (*wire.Client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clients[address] == nil {
		client, err := wire.NewClient(address, p.credentials)
		if err != nil {
			return nil, err
		}
		p.clients[address] = client
	}
	return p.clients[address], nil
}

func (p *peers) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, client := range p.clients {
		client.Close()
	}
}
