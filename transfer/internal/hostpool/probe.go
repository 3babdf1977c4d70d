package hostpool

import (
	"errors"
	"net/url"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// A failing host is probed at a quarter of the time for which it has been failing, within these bounds.
const minProbeDelay, maxProbeDelay = 100 * time.Millisecond, 5 * time.Second

// A probeTarget is something to ask a host for, to see whether it works.
type probeTarget struct {
	url    *url.URL
	isFile bool
}

// probeState is how the probing of a failing host stands. It goes on whether or not any client is asking.
type probeState struct {
	running *probe
	next    time.Time
	count   int
}

// A probe is one request that the host makes for itself.
type probe struct {
	probeTarget
	host  *host
	claim *Claim
	began time.Time
}

func (h *host) watchProbe(now time.Time) {
	s := &h.health
	if running := s.probe.running; running != nil {
		switch {
		case running.claim.held > 0:
			if now.Sub(running.began) > max(downAfter, 8*h.controller.Latency()) {
				s.confirmed = s.failures > 0
			}
		case s.failures == 0: // Another request has shown that the host works.
			running.claim.setWant(0, 0)
			s.probe.running = nil
		default:
			running.began = now
		}
		return
	}
	if s.failures == 0 || now.Before(s.probe.next) {
		return
	}
	p := &probe{probeTarget: s.nextProbeTarget(), host: h, began: now}
	if p.url == nil {
		p.url = h.target.URL
	}
	target := h.target
	target.URL = p.url
	p.claim = h.newClaim(h.pool.ctx, Request{Target: target}, p)
	p.claim.isProbe = true
	p.claim.setWant(1, 0)
	s.probe.running = p
}

// nextProbeTarget is what has worked before. That may have gone bad itself, so
// once the host seems down, every other probe asks for what is wanted now.
func (s *health) nextProbeTarget() probeTarget {
	s.probe.count++
	if s.lastGood.url == nil || s.confirmed && s.probe.count%2 == 0 && s.lastBad.url != nil {
		return s.lastBad
	}
	return s.lastGood
}

// Serve implements Handler.
func (p *probe) Serve(l *Lease) {
	reusable, err := p.ask(l)
	defer l.Release(reusable)

	h, s := p.host, &p.host.health
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	now := time.Now()
	p.claim.setWant(0, 0)
	s.probe.running = nil
	s.probe.next = now.Add(min(maxProbeDelay, max(minProbeDelay, now.Sub(s.failingSince)/4)))
	switch {
	case h.stopped() || errors.Is(err, errInterrupted) || IsOutOfDescriptors(err):
	case err == nil:
		h.succeeded(p.probeTarget)
	case h.requestFailed(l, err, now):
		s.confirmed = s.failures > 0
	default:
		// An answer such as "no such file" shows that the server is in order.
		s.successes++
		s.clearFailures()
	}
	h.watchDown(now)
}

// ask reads a file's first byte, since a server may well describe files that it cannot send.
func (p *probe) ask(l *Lease) (reusable bool, err error) {
	if !p.isFile {
		_, err := l.Conn.Stat(l.ctx, p.url)
		return !BreaksConn(err), CauseOf(l.ctx, err)
	}
	// A server in good order may refuse a file that is on tape, for as long as nobody recalls it.
	if recaller, ok := l.Conn.(remote.Recaller); ok && recaller.Tape().Presence != remote.TapeAbsent {
		states, err := recaller.Locate(l.ctx, []*url.URL{p.url})
		if BreaksConn(err) {
			return false, CauseOf(l.ctx, err)
		}
		if err == nil && states[0].Locality == remote.OnTape {
			return true, nil
		}
	}
	body, err := l.Conn.Open(l.ctx, remote.Request{URL: p.url, Length: 1})
	if remote.Is(err, remote.NotReady) {
		return true, nil
	}
	if err != nil {
		return !BreaksConn(err), CauseOf(l.ctx, err)
	}
	_, _ = body.Read(make([]byte, 1)) // The answer is what counts. Reading it only saves the connection.
	return body.Close() == nil, nil
}

// Abort implements Handler. It is called only when the host is shut down.
func (*probe) Abort(error) {}
