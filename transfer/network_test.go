package transfer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

const rtt = 50 * time.Millisecond

// A server is a host in memory, for tests on a virtual clock. Every file on it has the same content.
type server struct {
	content []byte
	// streamRate and linkRate are the most that one stream, and all of them, carry. Zero means no limit.
	streamRate, linkRate float64
	// greet runs once a dial has connected, and serve before each answer. They may wait, or return an error.
	greet func(ctx context.Context, u *url.URL) error
	serve func(ctx context.Context, r remote.Request) error
	// alter may change an answer.
	alter func(r remote.Request, b *remote.Body)
	// listed is what a listing gives.
	listed []remote.Entry

	mu        sync.Mutex
	counters  counters
	cut       bool
	outages   int
	linkFreed time.Time
}

type counters struct {
	dials, requests, listings int
	open, mostOpen            int
	sent                      int
}

func (s *server) count(change func(*counters)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.counters)
}

func (s *server) counts() counters {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counters
}

// setCut begins or ends an outage. As with TCP at its worst, whatever was under way when it began stays silent for good.
func (s *server) setCut(cut bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cut = cut
	if cut {
		s.outages++
	}
}

// cross takes as long as something on the path does.
func (s *server) cross(ctx context.Context, d time.Duration) error {
	s.mu.Lock()
	lost, outages := s.cut, s.outages
	s.mu.Unlock()
	delay.For(ctx, d)
	s.mu.Lock()
	lost = lost || outages != s.outages
	s.mu.Unlock()
	if lost {
		<-ctx.Done()
	}
	return ctx.Err()
}

// A network finds servers by their host names.
type network map[string]*server

func (n network) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	s := n[u.Hostname()]
	s.count(func(c *counters) { c.dials++ })
	if err := s.cross(ctx, rtt); err != nil {
		return nil, err
	}
	remote.ReportConnected(ctx, rtt)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if s.greet != nil {
		if err := s.greet(ctx, u); err != nil {
			return nil, err
		}
	}
	s.count(func(c *counters) {
		c.open++
		c.mostOpen = max(c.mostOpen, c.open)
	})
	return serverConn{s}, nil
}

type serverConn struct{ *server }

func (c serverConn) Close() error {
	c.count(func(c *counters) { c.open-- })
	return nil
}

func (c serverConn) ask(ctx context.Context, r remote.Request) error {
	c.count(func(c *counters) { c.requests++ })
	if err := c.cross(ctx, rtt); err != nil || c.serve == nil {
		return err
	}
	return c.serve(ctx, r)
}

func (c serverConn) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	entry := remote.Entry{Name: path.Base(u.Path), Size: model.Bytes(len(c.content))}
	return entry, c.ask(ctx, remote.Request{URL: u})
}

func (c serverConn) List(ctx context.Context, u *url.URL, each func(remote.Entry) error) error {
	c.count(func(c *counters) { c.listings++ })
	err := c.ask(ctx, remote.Request{URL: u})
	for i := 0; i < len(c.listed) && err == nil; i++ {
		err = each(c.listed[i])
	}
	return err
}

func (c serverConn) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	if err := c.ask(ctx, r); err != nil {
		return nil, err
	}
	body, err := answer(c.content, "1", r)
	if err != nil {
		return nil, err
	}
	body.ReadCloser = &pacedBody{ReadCloser: body.ReadCloser, ctx: ctx, server: c.server, rate: c.streamRate}
	if c.alter != nil {
		c.alter(r, body)
	}
	return body, nil
}

// A pacedBody arrives at a rate, a fiftieth of a second's worth at a time.
type pacedBody struct {
	io.ReadCloser
	ctx    context.Context
	server *server
	rate   float64
	// lull is a silence before each read.
	lull time.Duration
}

func (b *pacedBody) Read(p []byte) (int, error) {
	s := b.server
	if b.rate > 0 {
		p = p[:min(len(p), int(b.rate/50))]
	}
	n, err := b.ReadCloser.Read(p)
	if n == 0 {
		return 0, err
	}
	wait := max(b.lull, timeFor(n, b.rate))
	s.mu.Lock()
	s.counters.sent += n
	queued := max(0, time.Until(s.linkFreed)) + timeFor(n, s.linkRate)
	s.linkFreed = time.Now().Add(queued)
	s.mu.Unlock()
	if err := s.cross(b.ctx, max(wait, queued)); err != nil {
		return 0, err
	}
	return n, err
}

func timeFor(bytes int, rate float64) time.Duration {
	if rate == 0 {
		return 0
	}
	return time.Duration(float64(bytes) / rate * float64(time.Second))
}

// A site is a pool and one client of it. Like the engine, it orders a file again once its host is back.
type site struct {
	*transfer.Pool
	t      *testing.T
	client *transfer.Client

	mu     sync.Mutex
	back   chan struct{} // closed, and replaced, whenever a host is back
	orders int
}

func newSite(t *testing.T, dialer remote.Dialer, config transfer.Config) *site {
	t.Helper()
	s := &site{t: t, back: make(chan struct{})}
	config.Dialer = func(string) remote.Dialer { return dialer }
	config.Reachable = func(string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		close(s.back)
		s.back = make(chan struct{})
	}
	s.Pool = transfer.NewPool(config)
	t.Cleanup(s.Close)
	s.client = s.Client("")
	s.client.SetDemand(streams.Demand{Short: 1, Idle: 1})
	return s
}

// A download is one file on its way to a sink.
type download struct {
	sink
	fetch    *transfer.Fetch
	progress transfer.Progress
	ended    chan struct{}
	size     model.Bytes
	err      error
}

// order begins a download, or carries it on.
func (s *site) order(file model.File, d *download) *download {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.orders++
	file.ID = model.FileID(s.orders)
	d.t = s.t
	d.allowed = max(d.allowed, file.Size)
	d.ended = make(chan struct{})
	d.fetch = s.Start(transfer.Order{
		Client: s.client, File: file, Rank: uint64(s.orders), Sink: d, Allowed: d.allowed, Resume: d.progress,
		Done: func(size model.Bytes, err error) {
			d.size, d.err = size, err
			close(d.ended)
		},
	})[0]
	return d
}

func (d *download) wait() ([]byte, error) {
	<-d.ended
	if progress, news := d.fetch.Progress(); news {
		d.progress = progress
	}
	if d.err != nil {
		return nil, d.err
	}
	return d.data[:d.size], nil
}

// get fetches a file, however long its host is down.
func (s *site) get(file model.File) ([]byte, error) {
	d := &download{}
	for {
		s.mu.Lock()
		back := s.back
		s.mu.Unlock()
		content, err := s.order(file, d).wait()
		if !errors.Is(err, transfer.ErrHostDown) {
			return content, err
		}
		<-back
	}
}

// getAll fetches files together, and returns the errors of those that failed. The others must hold want.
func (s *site) getAll(files []model.File, want []byte) (errs []error) {
	var mu sync.Mutex
	var all sync.WaitGroup
	for _, file := range files {
		all.Go(func() {
			got, err := s.get(file)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				errs = append(errs, err)
			} else if !bytes.Equal(got, want) {
				s.t.Errorf("%s has %d bytes that are not the %d expected", file.URLs[0], len(got), len(want))
			}
		})
	}
	all.Wait()
	return errs
}

// mustGet is getAll for files that must all arrive. It returns how long they took.
func (s *site) mustGet(files []model.File, want []byte) time.Duration {
	s.t.Helper()
	began := time.Now()
	if errs := s.getAll(files, want); len(errs) > 0 {
		s.t.Errorf("%d of %d files failed, the first with: %v", len(errs), len(files), errs[0])
	}
	return time.Since(began)
}

// filesOn names some files, each of which is under every one of the roots.
func filesOn(count, size int, roots ...string) (files []model.File) {
	for i := range count {
		file := model.File{Path: fmt.Sprint("f", i), Size: model.Bytes(size)}
		for _, root := range roots {
			file.URLs = append(file.URLs, model.URL(root+"/"+file.Path))
		}
		files = append(files, file)
	}
	return files
}

func (s *site) trouble() (all string) {
	for _, host := range s.Hosts() {
		all += host.Trouble
	}
	return all
}
