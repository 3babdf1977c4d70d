package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// A network is a server and the path to it, in memory, for tests on a virtual clock.
type network struct {
	rtt                  time.Duration
	linkRate, streamRate model.Rate
	// likeFTP makes each request open a new data connection, and a range waste what is in flight past its end.
	likeFTP   bool
	maxLogins int
	sizes     []model.Bytes
	contents  [][]byte     // of the files, or nil for a test that is only about time and space
	tape      *tapeLibrary // nil if every file is on disk

	withdrawals atomic.Int32 // from the batch system beside it

	mu             sync.Mutex
	free           time.Time // when the bottleneck will have sent all that it has been given
	downUntil      time.Time
	refusing       bool // while it is down, and not just silent
	open, mostOpen int
	carried        model.Bytes
}

const firstWindow = 14600

var errRefused = errors.New("connection refused")

func (n *network) cut(length time.Duration, refusing bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.downUntil, n.refusing = time.Now().Add(length), refusing
}

func (n *network) counts() (open int, carried model.Bytes) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.open, n.carried
}

func pause(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// cross takes as long as something on the wire does, outages included.
func (n *network) cross(ctx context.Context, d time.Duration) error {
	n.mu.Lock()
	down, refusing := time.Until(n.downUntil), n.refusing
	n.mu.Unlock()
	if down > 0 && refusing {
		return errors.Join(errRefused, pause(ctx, n.rtt))
	}
	return pause(ctx, max(0, down)+d)
}

// send books the bottleneck, and returns how long until the bytes are through.
func (n *network) send(bytes model.Bytes) time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	if now := time.Now(); n.free.Before(now) {
		n.free = now
	}
	n.free = n.free.Add(timeFor(bytes, n.linkRate))
	n.carried += bytes
	return time.Until(n.free)
}

func timeFor(bytes model.Bytes, rate model.Rate) time.Duration {
	return time.Duration(float64(bytes) / float64(rate) * float64(time.Second))
}

func (n *network) Dial(ctx context.Context, _ *url.URL) (remote.Conn, error) {
	trips := 1
	if n.likeFTP {
		trips = 3
	}
	if err := n.cross(ctx, time.Duration(trips)*n.rtt); err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.maxLogins > 0 && n.open >= n.maxLogins {
		return nil, remote.Errorf(remote.Busy, "421 too many logins")
	}
	n.open++
	n.mostOpen = max(n.mostOpen, n.open)
	if n.tape != nil {
		return tapeConn{&conn{network: n}}, nil
	}
	if n.likeFTP {
		return ftpConn{&conn{network: n, idleSince: time.Now()}}, nil
	}
	return &conn{network: n}, nil
}

type ftpConn struct{ *conn }

func (ftpConn) Capabilities() remote.Capabilities { return remote.Capabilities{CostlyRanges: true} }

type conn struct {
	*network
	sent      model.Bytes // on the connection that carries data, which sets its window
	idleSince time.Time
}

func (c *conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open--
	return nil
}

func (c *conn) ask(ctx context.Context) error {
	if c.likeFTP {
		c.sent = 0
		return c.cross(ctx, c.rtt+max(0, c.rtt-time.Since(c.idleSince))) // the data connection is made ahead
	}
	return c.cross(ctx, c.rtt)
}

func fileName(i int) string { return fmt.Sprintf("f%06d", i) }

// find returns the number of a file.
func (c *conn) find(u *url.URL) (i int, err error) {
	if _, err := fmt.Sscanf(path.Base(u.Path), "f%d", &i); err != nil || i >= len(c.sizes) {
		return 0, remote.Errorf(remote.Missing, "no such file")
	}
	return i, nil
}

func (c *conn) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	if err := c.cross(ctx, c.rtt); err != nil || u.Path == "/" {
		return remote.Entry{Dir: true}, err
	}
	i, err := c.find(u)
	if err != nil {
		return remote.Entry{}, err
	}
	return remote.Entry{Name: path.Base(u.Path), Size: c.sizes[i]}, nil
}

func (c *conn) List(ctx context.Context, _ *url.URL, each func(remote.Entry) error) error {
	err := c.ask(ctx)
	for i := 0; i < len(c.sizes) && err == nil; i++ {
		err = each(remote.Entry{Name: fileName(i), Size: c.sizes[i]})
	}
	return err
}

func (c *conn) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	if err := c.ask(ctx); err != nil {
		return nil, err
	}
	i, err := c.find(r.URL)
	if err != nil {
		return nil, err
	}
	size := c.sizes[i]
	b := &body{conn: c, ctx: ctx, left: size - r.Offset}
	if c.contents != nil {
		b.unread = c.contents[i][r.Offset:]
	}
	if r.Length > 0 && !c.likeFTP {
		b.left = min(b.left, r.Length)
	}
	return &remote.Body{ReadCloser: b, Offset: r.Offset, Size: size, Version: "1", Ranges: true}, nil
}

type body struct {
	*conn
	ctx    context.Context
	left   model.Bytes
	unread []byte
	rate   model.Rate // of the last chunk
}

// Read leaves the buffer as it is if the network has no contents.
func (b *body) Read(buffer []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	window := firstWindow + b.sent
	n := min(model.Bytes(len(buffer)), b.left, window/2, 128<<10)
	took := max(timeFor(n, min(b.streamRate, model.Rate(float64(window)/b.rtt.Seconds()))), b.send(n))
	if err := b.cross(b.ctx, took); err != nil {
		return 0, err
	}
	b.unread = b.unread[copy(buffer[:n], b.unread):]
	b.left, b.sent, b.rate = b.left-n, b.sent+n, model.Rate(float64(n)/took.Seconds())
	return int(n), nil
}

func (b *body) Close() error {
	defer func() { b.idleSince = time.Now() }()
	if b.left > 0 && b.ctx.Err() == nil {
		b.send(min(b.left, model.Bytes(float64(b.rate)*b.rtt.Seconds())))
		return b.cross(b.ctx, b.rtt)
	}
	return nil
}
