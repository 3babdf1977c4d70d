package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// An errand is a request that is not a fetch. It goes ahead of fetches, on the
// same connections, so that it counts toward a server's limit on logins.
type errand func(ctx context.Context, conn remote.Conn, w *watchdog) error

// An ownError comes from our side of a transfer, so trying again is no cure.
type ownError struct{ error }

func (e ownError) Unwrap() error { return e.error }

func own(err error) error {
	if err == nil {
		return nil
	}
	return ownError{err}
}

func isOwn(err error) bool {
	_, ok := errors.AsType[ownError](err)
	return ok
}

func spends(err error) bool {
	_, refused := errors.AsType[*remote.Error](err)
	return err != nil && !refused
}

// borrow waits for a connection and runs an errand for u once.
func (h *host) borrow(ctx context.Context, u *url.URL, run errand) error {
	p := h.pool
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	conn, err := h.acquire(ctx)
	if err != nil {
		return own(err)
	}
	watched, w := newWatchdog(ctx, p.Stall)
	err = causeOf(watched, run(watched, conn, w))
	w.stop()

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err == nil:
		h.answered(u, false)
	case ctx.Err() != nil:
		err = own(err)
	case !isOwn(err):
		h.failed(err)
	}
	h.release(conn, spends(err))
	return err
}

func (h *host) acquire(ctx context.Context) (remote.Conn, error) {
	p, granted := h.pool, make(chan lease, 1)
	p.mu.Lock()
	if err := h.health.refusal(); err != nil {
		p.mu.Unlock()
		return nil, err
	}
	h.errands = append(h.errands, granted)
	h.dispatch()
	p.mu.Unlock()
	select {
	case l := <-granted:
		return l.conn, l.err
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(h.errands, granted); i >= 0 {
		h.errands = slices.Delete(h.errands, i, i+1)
	} else if l := <-granted; l.conn != nil {
		h.release(l.conn, false)
	}
	return nil, context.Cause(ctx)
}

// persist runs an errand until it succeeds or is past hope.
func (h *host) persist(ctx context.Context, u *url.URL, tries *patience, run errand) error {
	for {
		err := h.borrow(ctx, u, run)
		if err == nil || isOwn(err) {
			return err
		}
		if err := tries.judge(ctx, h, err); err != nil {
			return err
		}
	}
}

// A Browser looks at remote files as one account, with the pool's retries and timeouts.
type Browser struct {
	pool    *Pool
	account string
}

// Browser returns a Browser for an account.
func (p *Pool) Browser(account string) Browser { return Browser{p, account} }

func (b Browser) route(location model.URL) (*host, *url.URL, error) {
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	return b.pool.route(b.account, location)
}

// Stat describes a file or directory.
func (b Browser) Stat(ctx context.Context, location model.URL) (entry remote.Entry, err error) {
	h, u, err := b.route(location)
	if err != nil {
		return entry, err
	}
	err = h.persist(ctx, u, &patience{}, func(ctx context.Context, conn remote.Conn, _ *watchdog) error {
		entry, err = conn.Stat(ctx, u)
		return err
	})
	return entry, about(location, err)
}

// about names the location that a server has refused, which its own words seldom do.
func about(location model.URL, err error) error {
	if _, refused := errors.AsType[*remote.Error](err); refused {
		return fmt.Errorf("%s: %w", location, err)
	}
	return err
}

// List calls each for the children of a directory. After a retry, some may be repeated.
func (b Browser) List(ctx context.Context, dir model.URL, each func(remote.Entry) error) error {
	h, u, err := b.route(dir)
	if err != nil {
		return err
	}
	h.warmUp()
	err = h.persist(ctx, u, &patience{}, func(ctx context.Context, conn remote.Conn, w *watchdog) error {
		return conn.List(ctx, u, func(entry remote.Entry) error {
			return own(w.excuse(func() error { return each(entry) }))
		})
	})
	return about(dir, err)
}

// warmUp has connections opened during a host's first listing, for the files that it will name.
func (h *host) warmUp() {
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	if !h.health.goodFile && h.requests <= 1 && h.health.refusal() == nil { // a Stat may have come first
		h.ahead = max(0, h.control.Limit()-h.busy-len(h.idle)-h.dialing)
	}
}

// Read streams a file that is not to be staged, such as a list. The caller closes it.
func (b Browser) Read(ctx context.Context, location model.URL) (io.ReadCloser, error) {
	h, u, err := b.route(location)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	r := &relay{url: u, to: writer}
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	b.pool.spawn(func() {
		defer context.AfterFunc(b.pool.ctx, func() { writer.CloseWithError(context.Canceled) })()
		writer.CloseWithError(h.persist(ctx, u, &r.tries, r.copy))
	})
	return relayReader{reader, cancel}, nil
}

type relayReader struct {
	*io.PipeReader
	cancel context.CancelFunc
}

func (r relayReader) Close() error {
	r.cancel()
	return r.PipeReader.Close()
}

// A relay passes a file to a pipe, and after a failure carries on from where it was.
type relay struct {
	url     *url.URL
	to      io.Writer
	sent    model.Bytes
	version string
	tries   patience
}

func (r *relay) copy(ctx context.Context, conn remote.Conn, w *watchdog) error {
	body, err := conn.Open(ctx, remote.Request{URL: r.url, Offset: r.sent})
	if err != nil {
		return err
	}
	defer body.Close()
	switch location := model.URL(r.url.String()); {
	case r.sent > 0 && (r.version == "" || body.Version != r.version):
		return own(fmt.Errorf("%s was cut off, and may have changed since: try again", location))
	case body.Offset > r.sent:
		return own(fmt.Errorf("%s was asked for from byte %d, and the server began at %d: try again", location, r.sent, body.Offset))
	}
	r.version = body.Version
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	for at := body.Offset; ; {
		n, err := body.Read(buffer[:])
		w.received(n)
		if at += model.Bytes(n); at > r.sent {
			fresh := buffer[n-int(at-r.sent) : n]
			if err := w.excuse(func() error { _, err := r.to.Write(fresh); return err }); err != nil {
				return own(err)
			}
			r.sent, r.tries = at, patience{}
		}
		switch {
		case errors.Is(err, io.EOF) && at < body.Size:
			return io.ErrUnexpectedEOF
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}
