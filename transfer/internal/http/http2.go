package http

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// A stream of small files spends its time waiting on round trips, and leaves its
// connection nearly idle. Over HTTP/2, several such streams can share one, which
// saves the server connections and saves us their handshakes.

const (
	// sharedWindow is the most that the streams on one connection should have in flight together.
	// Beyond it, the connection's congestion window would hold them back.
	sharedWindow      = 256 << 10
	maxStreamsPerConn = 32
	// minSamples is how many files must have been seen before their sizes are believed.
	minSamples = 4
	// A connection takes no new streams if it has been silent for this long, since its path may be dead.
	maxSilence = 200 * time.Millisecond
	// After so many failures in a row, a server's HTTP/2 is left alone.
	maxHTTP2Failures = 3
)

// An http2Group is the HTTP/2 connections to one server.
type http2Group struct {
	mu sync.Mutex
	// asked says that some dial has offered HTTP/2, and offered that the server has taken it.
	asked, offered bool
	failures       int
	meanSize       float64 // of recent files
	samples        int
	conns          []*http2Conn // those that may take more streams
}

// An http2Conn is one shared connection. Its group's lock guards streams and heardAt.
type http2Conn struct {
	ready chan struct{} // closed once the dial has ended
	// client is nil if the dial did not end in HTTP/2.
	client  *http.ClientConn
	tcp     net.Conn
	streams int
	heardAt time.Time // zero while it is being dialled
}

// observe learns the size of a file from a request that has moved one.
func (g *http2Group) observe(request *http.Request, response *http.Response) {
	size := response.ContentLength
	if request.Method == http.MethodPut {
		size = request.ContentLength
	} else if request.Method != http.MethodGet {
		return
	}
	if size < 0 || response.StatusCode >= http.StatusMultipleChoices {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.samples++
	g.meanSize += (float64(size) - g.meanSize) / float64(min(g.samples, 32))
}

func (g *http2Group) streamsPerConn() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.streamsPerConnLocked()
}

func (g *http2Group) streamsPerConnLocked() int {
	if !g.offered || g.failures >= maxHTTP2Failures || g.samples < minSamples {
		return 1
	}
	return int(max(1, min(maxStreamsPerConn, sharedWindow/(g.meanSize+1))))
}

// join gives a stream a place on a connection, which it must dial if mustDial is set.
// It returns nil if the stream is better off with HTTP/1.1.
func (g *http2Group) join() (c *http2Conn, mustDial bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	room := g.streamsPerConnLocked()
	if room == 1 && g.asked { // The very first dial finds out what the server offers.
		return nil, false
	}
	g.asked = true
	for _, c := range g.conns {
		if c.streams < room && (c.heardAt.IsZero() || time.Since(c.heardAt) < maxSilence) {
			c.streams++
			return c, false
		}
	}
	c = &http2Conn{ready: make(chan struct{}), streams: 1}
	g.conns = append(g.conns, c)
	return c, true
}

// heard notes that c has worked.
func (g *http2Group) heard(c *http2Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	c.heardAt = time.Now()
	g.offered = true
}

// retire keeps new streams off c.
func (g *http2Group) retire(c *http2Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.conns = slices.DeleteFunc(g.conns, func(other *http2Conn) bool { return other == c })
}

// countOutcome keeps the count of failures in a row. The streams that fail with one connection count once.
func (g *http2Group) countOutcome(c *http2Conn, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if errors.Is(err, io.EOF) {
		g.failures = 0
	} else if slices.Contains(g.conns, c) {
		g.failures++
	}
}

// leave gives up a stream's place on c. The last to leave closes it.
func (g *http2Group) leave(c *http2Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	c.streams--
	if c.streams > 0 {
		return
	}
	g.conns = slices.DeleteFunc(g.conns, func(other *http2Conn) bool { return other == c })
	if c.client != nil {
		c.tcp.Close() // This ends the client, which might otherwise wait to say goodbye.
	}
}

// share puts the stream on an HTTP/2 connection to u's server, if that would pay.
func (t *Transport) share(ctx context.Context, u *url.URL) error {
	c, mustDial := t.group.join()
	if c == nil {
		return nil
	}
	var err error
	if mustDial {
		err = t.dialShared(ctx, u, c)
		if c.client == nil {
			t.group.retire(c)
		}
		close(c.ready)
	}
	select {
	case <-c.ready:
		if c.client != nil {
			t.shared = c
			return nil
		}
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	t.group.leave(c)
	return err
}

// dialShared connects c. If the server chooses HTTP/1.1, the connection becomes the stream's own.
func (t *Transport) dialShared(ctx context.Context, u *url.URL, c *http2Conn) error {
	s, err := t.open(ctx, u, true)
	if err != nil {
		return err
	}
	if !s.choseHTTP2() {
		t.sockets = append(t.sockets, s)
		return nil
	}
	standard := &http.Transport{
		DialTLSContext:     func(context.Context, string, string) (net.Conn, error) { return s.conn, nil },
		ForceAttemptHTTP2:  true,
		DisableCompression: true,
	}
	client, err := standard.NewClientConn(ctx, "https", remote.Address(u))
	if err != nil {
		s.close()
		return err
	}
	c.client, c.tcp = client, s.tcp
	t.group.heard(c)
	return nil
}

func (t *Transport) stopSharing() {
	if t.shared != nil {
		t.group.leave(t.shared)
		t.shared = nil
	}
}

// attemptShared is attempt over HTTP/2.
func (t *Transport) attemptShared(request *http.Request) (response *http.Response, stale bool, err error) {
	c := t.shared
	if c.client.Reserve() != nil {
		// The connection is full, or has ended, as servers end one after so many requests.
		t.group.retire(c)
		t.stopSharing()
		if err := t.share(request.Context(), request.URL); err != nil {
			return nil, false, err
		}
		c = t.shared
		if c == nil || c.client.Reserve() != nil {
			t.stopSharing()
			return t.attempt(request)
		}
	}
	response, err = c.client.RoundTrip(request)
	if err != nil {
		t.sharedFailed(request.Context(), c, err)
		return nil, true, err
	}
	t.group.heard(c)
	response.Body = &http2Body{ReadCloser: response.Body, ctx: request.Context(), transport: t, conn: c}
	return response, false, nil
}

// sharedFailed moves the stream to HTTP/1.1, and keeps others off a connection that may be dead.
func (t *Transport) sharedFailed(ctx context.Context, c *http2Conn, err error) {
	if ctx.Err() == nil {
		t.group.countOutcome(c, err)
	}
	t.group.retire(c)
	t.stopSharing()
}

type http2Body struct {
	io.ReadCloser
	ctx       context.Context
	transport *Transport
	conn      *http2Conn
}

func (b *http2Body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.transport.group.countOutcome(b.conn, err)
	} else if err != nil {
		b.transport.sharedFailed(b.ctx, b.conn, err)
	}
	return n, err
}
