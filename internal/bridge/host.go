package bridge

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
)

// ServeLoop serves a loop of Python's on the site in dir. Errors go to Python. It closes the socket.
//
// Only one process can have a site open, and its budget covers all the loops on it. So the
// first loop's process becomes the directory's host. Later ones hand their sockets to the
// host and return at once. The host returns when its last loop has ended, or ctx has.
func ServeLoop(ctx context.Context, socket *net.UnixConn, dir string) {
	defer socket.Close()
	c := newConn(socket)
	unlock, err := lockHosting(dir)
	if err != nil {
		c.finish(nil, err)
		return
	}
	if handOver(socket, dir) {
		unlock()
		return
	}
	h := &host{dir: dir, changed: make(chan struct{}, 1), loops: map[*conn]chan string{}}
	request, err := readRequest[loopRequest](c)
	if err == nil {
		err = h.open(ctx, request.siteSettings)
	}
	unlock()
	if err != nil {
		c.finish(nil, err)
		return
	}
	h.serve(ctx, c, request)
}

// A host has a site open for all the loops that use its directory.
type host struct {
	dir      string
	settings siteSettings
	site     *sluice.Site
	// listener is nil on a filesystem that cannot hold a socket. Other loops then find the site locked.
	listener *net.UnixListener
	changed  chan struct{} // signalled when a loop ends
	working  sync.WaitGroup

	mu sync.Mutex
	// loops holds a queue of warnings for each loop that is running.
	loops map[*conn]chan string
	// last is the loop that ended last, whose socket stays open until the site is closed.
	last *conn
}

func (h *host) open(ctx context.Context, settings siteSettings) (err error) {
	withoutTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
			return slog.Attr{}
		}
		return a
	}
	h.settings = settings
	h.site, err = sluice.Open(ctx, sluice.Options{
		Dir:        h.dir,
		Budget:     settings.Budget,
		MaxStreams: settings.MaxStreams,
		MaxRate:    model.Rate(settings.MaxRate),
		Stall:      settings.Stall.Std(),
		Stdin:      strings.NewReader(""),
		Log:        slog.New(slog.NewTextHandler(h, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: withoutTime})),
	})
	if err != nil {
		return err
	}
	h.listener, _ = listen(h.dir)
	return nil
}

// Write takes a line of the site's log, and queues it for every loop that has room.
func (h *host) Write(line []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, warnings := range h.loops {
		select {
		case warnings <- strings.TrimSpace(string(line)):
		default:
		}
	}
	return len(line), nil
}

// serve runs the first loop and any that join it, and then closes the site.
func (h *host) serve(ctx context.Context, first *conn, request loopRequest) {
	h.start(ctx, first, func() (loopRequest, error) { return request, nil })
	if h.listener != nil {
		h.working.Go(func() {
			acceptHandovers(h.listener, func(socket io.ReadWriteCloser) {
				c := newConn(socket)
				h.start(ctx, c, func() (loopRequest, error) { return readRequest[loopRequest](c) })
			})
		})
	}
	unlock := h.awaitIdle()
	defer unlock()
	if h.listener != nil {
		_ = errors.Join(h.listener.Close(), os.Remove(socketPath(h.dir))) // The next host replaces a socket that is left.
	}
	h.working.Wait()
	if err := h.site.Close(); err != nil {
		h.last.send(message{Warning: "close the site: " + err.Error()})
	}
	_ = h.last.socket.Close()
}

// awaitIdle returns once no loop is left. It then holds the hosting lock, so that no other can join.
func (h *host) awaitIdle() (unlock func()) {
	for {
		<-h.changed
		if !h.idle() {
			continue
		}
		unlock, err := lockHosting(h.dir)
		if err != nil {
			// The directory has been removed, so no other loop can join anyway.
			return func() {}
		}
		if h.idle() {
			return unlock
		}
		unlock()
	}
}

func (h *host) idle() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.loops) == 0
}

// start counts a loop in at once, and serves it in the background.
func (h *host) start(ctx context.Context, c *conn, getRequest func() (loopRequest, error)) {
	const maxQueuedWarnings = 64
	warnings := make(chan string, maxQueuedWarnings)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.loops[c] = warnings
	if h.last != nil {
		_ = h.last.socket.Close()
		h.last = nil
	}
	h.working.Go(func() {
		defer h.end(c)
		request, err := getRequest()
		if err == nil {
			err = h.checkSettings(request.siteSettings)
		}
		if err == nil {
			l := &loop{conn: c, request: request, warnings: warnings}
			err = c.serve(ctx, func(ctx context.Context) error { return l.serve(ctx, h.site) })
		}
		if err != nil && ctx.Err() != nil {
			err = errors.New("the loop's sluice process was told to stop")
		}
		c.finish(nil, err)
	})
}

func (h *host) end(c *conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.loops, c)
	if len(h.loops) > 0 {
		_ = c.socket.Close()
		return
	}
	h.last = c
	select {
	case h.changed <- struct{}{}:
	default:
	}
}

// checkSettings refuses a loop that asks for other limits than the site was opened with.
func (h *host) checkSettings(asked siteSettings) error {
	var key string
	switch {
	case asked.Budget != 0 && asked.Budget != h.settings.Budget:
		key = "budget"
	case asked.MaxStreams != 0 && asked.MaxStreams != h.settings.MaxStreams:
		key = "max_streams"
	case asked.MaxRate != 0 && asked.MaxRate != h.settings.MaxRate:
		key = "max_rate"
	case asked.Stall != 0 && asked.Stall != h.settings.Stall:
		key = "stall"
	default:
		return nil
	}
	return model.FieldErrorf(key, "a loop with another `%s` is running in %q, and loops in one directory share it: "+
		"give the same, leave it out, or choose another `dir`", key, h.dir)
}
