package transfer

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/transfer/remote"
)

// ErrUnreached marks a failure to get any answer from a host that has never worked.
var ErrUnreached = errors.New("cannot reach")

// ErrHostDown ends a fetch whose host has worked, and is now being waited for.
// It is no failure of the file: order it again after Config.Reachable.
var ErrHostDown = errors.New("the host is down")

const (
	// A host that has never worked is given up after this many failures over this long.
	unreachedFailures, unreachedAfter = 3, 1500 * time.Millisecond
	// It is not tried again for this long, so that a long list fails quickly.
	fatalFor = 30 * time.Second
	// A host that has worked is down after failing for this long.
	downAfter    = 4 * time.Second
	longestPause = 15 * time.Minute
	// Files that wait for a host are ordered again this often, so that the watch ends if none is left.
	watchFor = time.Minute
)

// health is what recent answers, and the lack of them, say about a host.
type health struct {
	worked   bool
	lastGood *url.URL // asked for again, to tell a bad file from a bad host
	goodFile bool     // lastGood was fetched, not just listed

	failures     int // since the last answer
	forbidden    int // likewise
	failingSince time.Time
	failedAt     time.Time // of the last that was counted
	lastError    error
	nextDial     time.Time

	pausedUntil time.Time
	pause       time.Duration

	fatal      error
	fatalUntil time.Time

	down     bool
	watching bool
	awaited  []string // origins to pass to Reachable
}

// mayDial paces dials to a failing host, at an eighth of the time that it has been failing.
func (s *health) mayDial(now time.Time) bool {
	if s.failures == 0 {
		return true
	}
	if now.Before(s.nextDial) {
		return false
	}
	s.nextDial = now.Add(min(5*time.Second, max(20*time.Millisecond, now.Sub(s.failingSince)/8)))
	return true
}

func (s *health) trouble(now time.Time) string {
	if s.fatal == nil && (now.Before(s.pausedUntil) || s.worked && s.failures > 0 && now.Sub(s.failingSince) > time.Second) {
		return s.lastError.Error()
	}
	return ""
}

// refusal is the error with which new work ends at once, if there is one.
func (s *health) refusal() error {
	if s.fatal != nil && time.Now().After(s.fatalUntil) {
		s.fatal, s.failures = nil, 0
	}
	return s.fatal
}

// answered notes that a request for u succeeded.
func (h *host) answered(u *url.URL, fetched bool) {
	s := &h.health
	if fetched || !s.goodFile {
		s.lastGood, s.goodFile = u, fetched
	}
	s.worked, s.failures, s.forbidden, s.pause, s.down = true, 0, 0, 0, false
}

// failed notes a request that ended in err, while its connection still counts as busy.
func (h *host) failed(err error) {
	refusal, refused := errors.AsType[*remote.Error](err)
	switch {
	case !refused:
		h.silent(time.Now(), err)
	case refusal.Kind == remote.Busy, refusal.Kind == remote.Expired:
		h.throttle(refusal, h.busy-1)
	default:
		h.health.failures = 0
	}
}

func (h *host) dialFailed(began time.Time, err error) {
	refusal, refused := errors.AsType[*remote.Error](err)
	others := h.busy + len(h.idle) + h.dialing
	switch {
	case h.pool.ctx.Err() != nil:
	case !refused || refusal.Kind == remote.Faulty:
		h.silent(began, err)
		if !h.health.worked && !h.connected && time.Since(began) >= firstContact {
			h.giveUp(err)
		}
		h.considerDown()
	case refusal.Kind == remote.Busy, refusal.Kind == remote.Expired:
		h.throttle(refusal, others)
	case others > 0 && (h.connected || refusal.Kind == remote.Unauthorized):
		// Some servers say "login incorrect" when they mean "too many".
		h.throttle(refusal, others)
	default:
		h.die(err)
	}
}

// silent notes a failure in which the server said nothing to what was tried at that time.
func (h *host) silent(at time.Time, err error) {
	s := &h.health
	if s.failures == 0 {
		s.failingSince = at
	}
	if s.failures == 0 || !at.Before(s.failedAt) { // dials that fail together have failed once
		s.failures, s.failedAt = s.failures+1, time.Now()
	}
	s.lastError = err
	if !s.worked && s.failures >= unreachedFailures && time.Since(s.failingSince) >= unreachedAfter {
		h.giveUp(err)
	}
}

func (h *host) giveUp(err error) {
	h.die(fmt.Errorf("%w %s (%w): check the address, the network and any proxy", ErrUnreached, h.origin, err))
}

func (h *host) die(err error) {
	h.health.fatal, h.health.fatalUntil = err, time.Now().Add(fatalFor)
	h.abandon(err)
}

// throttle does as a server asks when it has had enough, with others of our streams still on it.
func (h *host) throttle(refusal *remote.Error, others int) {
	s, now := &h.health, time.Now()
	s.lastError = refusal
	if refusal.Kind != remote.Expired {
		h.control.Refused(now, others)
	}
	wait := refusal.RetryAfter
	if others == 0 || refusal.Kind == remote.Expired {
		if now.After(s.pausedUntil) {
			s.pause = min(10*time.Second, max(100*time.Millisecond, 2*s.pause))
		}
		wait = max(wait, s.pause)
	}
	if until := now.Add(min(wait, longestPause)); until.After(s.pausedUntil) {
		s.pausedUntil = until
	}
}

// considerDown is called when a dial or a probe has failed, which no one file can be blamed for.
func (h *host) considerDown() {
	s := &h.health
	if !s.worked || s.failures == 0 || time.Since(s.failingSince) < downAfter {
		return
	}
	s.down = true
	for _, f := range slices.Backward(slices.Clone(h.queue)) {
		if h.shouldLeave(f) {
			f.interrupt(ErrHostDown)
		}
	}
}

// shouldLeave says whether a fetch should give up its place on a host that is down.
// One that has begun keeps its bytes, unless a mirror or another host could use the time.
func (h *host) shouldLeave(f *Fetch) bool {
	return h.health.down && (len(f.have) == 0 || f.untried > 0 ||
		len(h.pool.hosts) > 1 && time.Since(h.health.failingSince) > h.pool.Stall)
}

// await has Reachable called with origin once the host answers again.
func (h *host) await(origin string) {
	s, p := &h.health, h.pool
	if !slices.Contains(s.awaited, origin) {
		s.awaited = append(s.awaited, origin)
	}
	if s.watching {
		return
	}
	s.watching = true
	p.workers.Go(func() {
		ctx, cancel := context.WithTimeout(p.ctx, watchFor)
		defer cancel()
		for !h.probe(ctx) && delay.For(ctx, time.Second/4) {
			continue
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, origin := range s.awaited {
			if p.Reachable != nil {
				p.Reachable(origin)
			}
		}
		s.awaited, s.watching = nil, false
	})
}
