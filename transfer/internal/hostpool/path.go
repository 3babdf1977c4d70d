package hostpool

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

const (
	// A host is tested once all its streams have been silent for a few round trips, and at least this long.
	minSilence = 400 * time.Millisecond
	// A server that has proved to be merely slow is allowed longer silences, up to this.
	maxSilence = 4 * time.Second
	// Test dials come this far apart, and further as the outage goes on.
	minTestInterval, maxTestInterval = 250 * time.Millisecond, 5 * time.Second
	// A test dial gives up before the kernel would repeat its first packet, a second after it.
	testTimeout = 900 * time.Millisecond
	// But one in so many waits longer, in case connecting has become slow.
	patientEvery = 32

	// A request that cannot be resumed is begun again only after a long outage, and if it had not got far.
	longOutage, notFar = 5 * time.Second, 8 << 20
)

var errPathDead = errors.New("the network does not reach it")

// path watches for the silence of an outage.
//
// A sender whose packets are lost waits twice as long before each retry, so after
// an outage an old connection may stay silent for as long again. Only a new one
// finds out promptly that the path is back. So when all of a host's streams fall
// silent, the host makes test dials, which go no further than a TCP connection.
//
// If the first connect at once, the server is slow, and is left alone. If they do
// not, the path is dead. When one connects at last, the silent requests are made
// again on new connections. The old ones are not closed until then, so that the
// server hears of it, and stops counting them against its limit on logins.
type path struct {
	heardAt time.Time // when anything last came from the server
	// connectTime is how long a connection has lately taken to make, with any look-up of the name.
	connectTime time.Duration
	// tolerated is the longest silence that has proved harmless.
	tolerated time.Duration
	// cleared is how long the present silence had lasted when the path was last found alive.
	cleared time.Duration

	// The rest is set while test dials are being made.
	testing     context.Context
	stopTesting context.CancelFunc
	testedSince time.Time
	nextTest    time.Time
	tests       int
	dead        bool
}

func (p *path) noteConnected(took time.Duration) {
	if p.connectTime > 0 { // One that had to repeat its first packet must not count in full.
		took = min(took, 2*p.connectTime)
	}
	p.connectTime = took
}

func (p *path) endTests() {
	if p.testing != nil {
		p.stopTesting()
		p.testing = nil
	}
	p.dead = false
}

// silence is how long the host has sent nothing, though it owed us something.
func (h *host) silence(now time.Time) time.Duration {
	owedSince := now
	for _, l := range h.leases {
		if !l.paused() && !l.fedAt.After(now) && l.began.Before(owedSince) {
			owedSince = l.began
		}
	}
	for _, d := range h.dials {
		if len(h.queue) > 0 && d.began.Before(owedSince) {
			owedSince = d.began
		}
	}
	return now.Sub(later(owedSince, h.path.heardAt))
}

func (h *host) watchPath(now time.Time) {
	p := &h.path
	latency := max(h.controller.Latency(), p.connectTime)
	if p.testing == nil {
		silence := h.silence(now)
		if silence < p.cleared {
			p.cleared = 0
		}
		allowed := max(minSilence, 4*latency, p.tolerated, 4*p.cleared)
		if !h.health.worked || silence < allowed {
			return
		}
		p.testing, p.stopTesting = context.WithCancel(h.pool.ctx)
		p.testedSince = now
		p.nextTest = now
	}

	tested := now.Sub(p.testedSince)
	if p.heardAt.After(p.testedSince) {
		h.pathAnswered(now)
		return
	}
	if !p.dead && tested > 2*minTestInterval+4*latency {
		p.dead = true
		for _, d := range h.dials {
			d.cancel(errAbandoned)
		}
		h.failed(errPathDead, p.testedSince.Add(-h.silence(p.testedSince)), now)
		h.health.confirmed = true
	}
	if !now.Before(p.nextTest) {
		p.nextTest = now.Add(min(maxTestInterval, max(minTestInterval, latency, tested/32)))
		p.tests++
		timeout := max(testTimeout, 4*latency)
		if p.tests%patientEvery == 0 {
			timeout = h.pool.config.Stall
		}
		h.testPath(p.testing, timeout)
	}
}

// testPath makes a TCP connection to the server, and drops it at once.
func (h *host) testPath(testing context.Context, timeout time.Duration) {
	p := h.pool
	hooks := *h.hooks
	p.spawn(func() {
		ctx, cancel := context.WithTimeout(testing, timeout)
		defer cancel()
		connected := make(chan struct{}, 1)
		// It ends before any password is sent, and waiting behind a login that hangs would make the path seem dead.
		hooks.Login = nil
		hooks.Connected = func(time.Duration) {
			cancel()
			select {
			case connected <- struct{}{}:
			default:
			}
		}
		conn, err := p.config.Dialer(h.key.account).Dial(remote.WithHooks(ctx, &hooks), h.target.URL)
		if err == nil {
			_ = conn.Close() // It has served its purpose.
		}
		reached := len(connected) > 0 || err == nil || remote.IsError(err) ||
			errors.Is(err, syscall.ECONNREFUSED) || IsOutOfDescriptors(err)

		p.mu.Lock()
		defer p.mu.Unlock()
		if reached && testing.Err() == nil {
			h.pathAnswered(time.Now())
			h.dispatch()
		}
	})
}

// pathAnswered ends the tests, because something has come from the server.
func (h *host) pathAnswered(now time.Time) {
	p, s := &h.path, &h.health
	wasDead := p.dead
	p.endTests()
	if !wasDead {
		p.cleared = h.silence(now)
		p.tolerated = min(maxSilence, max(p.tolerated, 2*p.cleared))
		return
	}

	p.heardAt = now
	outage := now.Sub(p.testedSince)
	for _, l := range h.leases {
		cheap := l.lag.download.Resumable || l.seenBytes == 0 || outage > longOutage && l.seenBytes < notFar
		// This includes requests that were made after the silence began, while the path was still being tested.
		silent := now.Sub(l.heardAt) >= minSilence && !l.fedAt.After(now)
		if cheap && silent {
			l.cancel(fmt.Errorf("%w by an outage", errInterrupted))
		}
	}
	if errors.Is(s.lastError, errPathDead) || errors.Is(s.lastError, errStalled) {
		s.clearFailures()
		h.watchDown(now)
	}
}
