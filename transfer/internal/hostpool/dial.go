package hostpool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// errAbandoned ends a dial that is no longer wanted.
var errAbandoned = errors.New("the dial was abandoned")

// A timeoutError ends a dial that has had no answer for that long.
type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("no answer in %v", time.Duration(e)) }

// A dial is a connection that is being made and logged in.
type dial struct {
	began     time.Time
	connected bool // TCP has connected, so the server is there
	cancel    context.CancelCauseFunc
}

func (h *host) dial(now time.Time) {
	p := h.pool
	d := &dial{began: now}
	hooks := *h.hooks
	hooks.Connected = func(took time.Duration) { h.connected(d, took) }
	ctx, cancel := context.WithCancelCause(remote.WithHooks(p.ctx, &hooks))
	d.cancel = cancel
	h.dials = append(h.dials, d)
	h.dialled++
	p.capacity.open++
	generation := h.generation

	p.spawn(func() {
		defer cancel(nil)
		conn, err := p.config.Dialer(h.key.account).Dial(ctx, h.target.URL)
		err = CauseOf(ctx, err)

		p.mu.Lock()
		defer p.mu.Unlock()
		h.dials = slices.DeleteFunc(h.dials, func(other *dial) bool { return other == d })
		if err == nil {
			if !d.connected {
				h.path.noteConnected(time.Since(d.began))
			}
			h.noteCapabilities(conn)
			h.keep(&connection{conn: conn, host: h, generation: generation}, time.Now())
		} else {
			p.capacity.open--
			h.dialFailed(d, err)
		}
		h.dispatch()
	})
}

// connected notes that a dial has reached the server. It takes the pool's lock.
func (h *host) connected(d *dial, took time.Duration) {
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	d.connected = true
	h.path.noteConnected(took)
	h.controller.Waited(took)
	h.dispatch()
}

func (h *host) noteCapabilities(conn remote.Conn) {
	h.capabilities = remote.CapabilitiesOf(conn)
	maxStreams := h.pool.config.MaxStreams
	if h.capabilities.Multiplexed {
		maxStreams *= multiplexedFactor
	}
	h.controller.SetMax(maxStreams)
}

// watchDials ends the dials that have taken too long. A wrong address fails in
// seconds, but a server that is slow to greet gets as long as any other wait.
func (h *host) watchDials(now time.Time) {
	for _, d := range h.dials {
		if d.connected { // Behind a proxy, this is the first sight of the server's distance.
			h.controller.Waited(now.Sub(d.began))
		}
		timeout := h.pool.config.Stall
		if !d.connected && !h.health.worked {
			timeout = h.pool.config.ConnectTimeout
		}
		if now.Sub(d.began) >= timeout {
			d.cancel(timeoutError(timeout))
		}
	}
}

func (h *host) dialFailed(d *dial, err error) {
	now := time.Now()
	if h.stopped() || errors.Is(err, errAbandoned) {
		return
	}
	if IsOutOfDescriptors(err) {
		h.pool.capacity.exhausted(now)
		return
	}
	established := len(h.leases) + len(h.idle)
	others := established + len(h.dials)
	refusal, answered := errors.AsType[*remote.Error](err)
	_, timedOut := errors.AsType[timeoutError](err)
	switch {
	case answered && asksToWait(refusal):
		h.slowDown(refusal, others, now)
		if others == 0 {
			h.failed(err, d.began, now)
			h.health.confirmed = true
		}
	case !answered || refusal.Kind == remote.Faulty:
		if !timedOut && len(h.leases) > 0 && h.path.heardAt.After(d.began) {
			// The server drops connections beyond some number, while it serves the others.
			h.controller.Refused(now, others)
			h.pushback.note(0, now)
			return
		}
		h.failed(err, d.began, now)
		h.health.confirmed = true
		if !h.health.worked && (timedOut && established == 0 || h.health.seemsUnreachable(now)) {
			h.giveUpUnreached(err, now)
		}
	case established > 0 || others > 0 && refusal.Kind == remote.Unauthorized && !h.loginNeverWorked():
		// Some servers say "login incorrect" when they mean "too many".
		h.controller.Refused(now, others)
	case refusal.Kind == remote.Unauthorized && h.loginHasLapsed():
		h.loginFailed(err, now)
	default:
		h.die(err, now.Add(fatalFor))
	}
}
