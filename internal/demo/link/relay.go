package link

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	segment       = 1460
	initialWindow = 10 * segment
	largestWindow = 16 << 20
	burstSize     = 64 << 10
	// Timers fire late, so the bottleneck may make up for this much time that it stood idle.
	timerSlack = 2 * time.Millisecond
)

var buffers = sync.Pool{New: func() any { return new([burstSize]byte) }}

// A burst is data on its way, or with err set, the end of it.
type burst struct {
	buffer  *[burstSize]byte
	size    int
	arrives time.Time
	err     error
}

// A bottleneck is one direction of the link's narrowest part.
type bottleneck struct {
	rate    model.Rate
	carried atomic.Int64

	mu        sync.Mutex
	busyUntil time.Time
}

// book returns when size bytes may set out. As under fair queueing, a lone packet waits for no bulk.
func (b *bottleneck) book(size int) time.Time {
	b.carried.Add(int64(size))
	now := time.Now()
	if b.rate == 0 {
		return now
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if idle := now.Add(-timerSlack); b.busyUntil.Before(idle) {
		b.busyUntil = idle
	}
	b.busyUntil = b.busyUntil.Add(time.Duration(float64(size) / float64(b.rate) * float64(time.Second)))
	if size <= segment && b.busyUntil.Sub(now) < time.Second || b.busyUntil.Before(now) {
		return now
	}
	return b.busyUntil
}

// A window is a sender's congestion window, which grows by each byte acknowledged.
type window struct {
	size, most, inFlight int
	unacknowledged       []acknowledgement
}

type acknowledgement struct {
	size int
	due  time.Time
}

// room waits until something may be sent, and says how much.
func (w *window) room(ctx context.Context) int {
	for len(w.unacknowledged) > 0 {
		next := w.unacknowledged[0]
		if w.inFlight < w.size && time.Now().Before(next.due) {
			break
		}
		sleepUntil(ctx, next.due)
		w.size = min(w.most, w.size+next.size)
		w.inFlight -= next.size
		w.unacknowledged = w.unacknowledged[1:]
	}
	return w.size - w.inFlight
}

func (w *window) sent(size int, acknowledged time.Time) {
	w.inFlight += size
	w.unacknowledged = append(w.unacknowledged, acknowledgement{size, acknowledged})
}

func (l *Link) relay(era context.Context, client *net.TCPConn, r route) {
	ctx, cancel := context.WithCancel(era)
	defer cancel()
	defer resetWith(ctx, client)()
	// The client's connect has returned at once. A real server would see the handshake end only now.
	sleepUntil(ctx, time.Now().Add(l.shape.RTT*3/2))
	l.awaitRestored(ctx)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.target)
	if err != nil {
		_ = client.SetLinger(0)
		return
	}
	server := conn.(*net.TCPConn)
	defer resetWith(ctx, server)()
	// Small buffers keep a sender from seeming to finish long before its data has crossed.
	_, _ = client.SetReadBuffer(4*burstSize), server.SetReadBuffer(4*burstSize)
	var requests, replies io.Reader = client, server
	if r.ftp {
		replies = l.rewritePorts(ctx, server)
	} else if r.data {
		requests, replies = spoiler{client, l}, spoiler{server, l}
	}
	var both sync.WaitGroup
	both.Go(func() { l.carry(ctx, cancel, server, requests, &l.up, true) })
	l.carry(ctx, cancel, client, replies, &l.down, false)
	both.Wait()
}

type spoiler struct {
	io.Reader
	link *Link
}

func (s spoiler) Read(into []byte) (int, error) {
	n, err := s.Reader.Read(into)
	if n > 0 && s.link.spoils.CompareAndSwap(true, false) {
		into[0] ^= 1
	}
	return n, err
}

// resetWith breaks conn if ctx ends. The returned function closes it in the usual way.
func resetWith(ctx context.Context, conn *net.TCPConn) (closeConn func()) {
	reset := func() { _, _ = conn.SetLinger(0), conn.Close() }
	stop := context.AfterFunc(ctx, reset)
	return func() {
		if stop(); ctx.Err() != nil {
			reset()
		}
		_ = conn.Close()
	}
}

// carry moves one direction of a connection, and calls fail when a failure has crossed the link.
func (l *Link) carry(ctx context.Context, fail func(), to *net.TCPConn, from io.Reader, b *bottleneck, queued bool) {
	inFlight := make(chan burst, largestWindow/burstSize)
	l.workers.Go(func() { l.launch(ctx, inFlight, from, b, queued) })
	var broken error
	for next := range inFlight {
		sleepUntil(ctx, next.arrives)
		l.awaitRestored(ctx)
		if broken == nil && next.size > 0 && ctx.Err() == nil {
			_, broken = to.Write(next.buffer[:next.size])
			if broken != nil {
				time.AfterFunc(l.shape.RTT/2+timerSlack, fail) // what the other direction holds still arrives
			}
		}
		buffers.Put(next.buffer)
		if errors.Is(next.err, io.EOF) {
			_ = to.CloseWrite()
		} else if next.err != nil {
			fail()
		}
	}
}

// launch reads as the window and the bottleneck allow. Queued says that the first
// bytes, written while the connection was being made, have had their delay already.
func (l *Link) launch(ctx context.Context, inFlight chan<- burst, from io.Reader, b *bottleneck, queued bool) {
	defer close(inFlight)
	most := cmp.Or(int(l.shape.Window), largestWindow)
	w, connected := window{size: min(most, initialWindow), most: most}, time.Now()
	for ctx.Err() == nil {
		next := burst{buffer: buffers.Get().(*[burstSize]byte)}
		next.size, next.err = from.Read(next.buffer[:min(burstSize, w.room(ctx))])
		l.awaitRestored(ctx)
		leaves := b.book(next.size)
		sleepUntil(ctx, leaves)
		next.arrives = leaves.Add(l.shape.RTT / 2)
		if queued && time.Since(connected) < timerSlack {
			next.arrives = leaves
		}
		w.sent(next.size, next.arrives.Add(l.shape.RTT/2))
		inFlight <- next
		if next.err != nil {
			return
		}
	}
}

func (l *Link) awaitRestored(ctx context.Context) {
	if restored := l.restored.Load(); restored != nil {
		select {
		case <-*restored:
		case <-ctx.Done():
		}
	}
}

func sleepUntil(ctx context.Context, t time.Time) {
	if wait := time.Until(t); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
