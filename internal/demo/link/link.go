// Package link emulates a wide-area path in front of servers on loopback. It
// models the round trip, connecting, slow start, a window for each stream, a
// shared bottleneck and outages, but not the loss of packets.
package link

import (
	"context"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/model"
)

// A Shape describes a path, which is the same in both directions. Zero means no delay, or no limit.
type Shape struct {
	RTT time.Duration
	// Window is the most that one stream has in flight, so it moves at most Window/RTT.
	Window model.Bytes
	// Rate is shared by all streams.
	Rate model.Rate
}

// Counts say what has crossed a link.
type Counts struct {
	Down, Up model.Bytes // toward clients, and toward servers
	// These leave out FTP's data connections.
	Connections, Open, MostOpen int
}

// A Link carries connections until it is closed. It is safe for concurrent use.
type Link struct {
	shape    Shape
	down, up bottleneck
	ctx      context.Context
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	restored atomic.Pointer[chan struct{}] // during an outage, closed at its end
	spoils   atomic.Bool

	mu       sync.Mutex
	counts   Counts
	era      context.Context // of the connections since the last reset
	closeEra context.CancelFunc
}

// New returns a link that leads nowhere yet.
func New(shape Shape) *Link {
	l := &Link{shape: shape, down: bottleneck{rate: shape.Rate}, up: bottleneck{rate: shape.Rate}}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.era, l.closeEra = context.WithCancel(l.ctx)
	return l
}

// A route is where the connections to one listener go.
type route struct {
	target string
	ftp    bool // the server's replies name ports, which must be carried too
	data   bool
}

// Forward returns a "host:port" that leads to target over the link.
func (l *Link) Forward(target string) (string, error) {
	return l.listen(l.ctx, "127.0.0.1:0", route{target: target})
}

// ForwardFTP is Forward for an FTP server without TLS, and carries its passive data connections too.
func (l *Link) ForwardFTP(target string) (string, error) {
	return l.listen(l.ctx, "127.0.0.1:0", route{target: target, ftp: true})
}

// ForwardFrom is Forward, or ForwardFTP, at an address that the caller chooses.
func (l *Link) ForwardFrom(front, target string, ftp bool) error {
	_, err := l.listen(l.ctx, front, route{target: target, ftp: ftp})
	return err
}

// Mirror is for an FTP server whose replies are encrypted. It is Forward on
// another loopback address, which also carries a range of passive ports under their own numbers.
func (l *Link) Mirror(front, target string, firstPassive, lastPassive int) (string, error) {
	back, _, err := net.SplitHostPort(target)
	for p := firstPassive; p <= lastPassive && err == nil; p++ {
		port := strconv.Itoa(p)
		_, err = l.listen(l.ctx, net.JoinHostPort(front, port), route{target: net.JoinHostPort(back, port), data: true})
	}
	if err != nil {
		return "", err
	}
	return l.listen(l.ctx, net.JoinHostPort(front, "0"), route{target: target})
}

func (l *Link) listen(ctx context.Context, address string, r route) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	l.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			era, leave := l.enter(r)
			l.workers.Go(func() {
				defer leave()
				l.relay(era, client.(*net.TCPConn), r)
			})
		}
	})
	return listener.Addr().String(), nil
}

func (l *Link) enter(r route) (era context.Context, leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.data {
		return l.era, func() {}
	}
	l.counts.Connections++
	l.counts.Open++
	l.counts.MostOpen = max(l.counts.MostOpen, l.counts.Open)
	return l.era, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.counts.Open--
	}
}

// Cut starts an outage: connections stay open, and nothing crosses until Restore.
func (l *Link) Cut() { l.restored.CompareAndSwap(nil, new(make(chan struct{}))) }

// Restore ends an outage.
func (l *Link) Restore() {
	if restored := l.restored.Swap(nil); restored != nil {
		close(*restored)
	}
}

// Reset breaks every open connection.
func (l *Link) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeEra()
	l.era, l.closeEra = context.WithCancel(l.ctx)
}

// Spoil changes one bit of the next bytes that cross on an FTP data connection.
func (l *Link) Spoil() { l.spoils.Store(true) }

// Counts returns the totals so far.
func (l *Link) Counts() Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := l.counts
	counts.Down, counts.Up = model.Bytes(l.down.carried.Load()), model.Bytes(l.up.carried.Load())
	return counts
}

// Close breaks every connection and stops listening.
func (l *Link) Close() {
	l.cancel()
	l.workers.Wait()
}
