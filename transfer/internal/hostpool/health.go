package hostpool

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

var (
	// ErrUnreached marks a failure on a host that has never answered, or has been given up.
	ErrUnreached = errors.New("cannot reach")
	// ErrHostDown sends away a claim whose host is in trouble, and is being waited for.
	ErrHostDown = errors.New("the host is down")
)

const (
	// A host that has never worked is given up after this many failures over this long.
	unreachedFailures, unreachedAfter = 3, 1500 * time.Millisecond
	// It is not tried again for this long, so that a long list fails quickly.
	fatalFor = 30 * time.Second
	// Any other host is down once it has been failing for this long, or has asked for a longer pause.
	downAfter = 4 * time.Second
	// A server that names no time is left alone for minPause at first, and then for twice as long each time.
	minPause, maxOwnPause = 100 * time.Millisecond, 10 * time.Second
	// maxPause bounds a time that the server names.
	maxPause = 24 * time.Hour
)

// health is what recent answers, and the lack of them, say about a host.
type health struct {
	worked bool
	// These two only rise. Refusals counts first attempts that met a busy server.
	successes, refusals int
	// The probe asks for these, to tell a bad file from a bad host.
	lastGood, lastBad probeTarget

	failures     int // since the last success
	failingSince time.Time
	failedAt     time.Time
	lastError    error
	// confirmed says that a dial or a probe has failed, which no one file can be blamed for.
	confirmed bool
	// loginRefused says that a password that used to work has been refused.
	loginRefused bool
	nextDial     time.Time
	probe        probeState

	pausedUntil time.Time
	pause       time.Duration // the last that we chose ourselves

	// fatal is the error with which work ends at once, until fatalUntil or, if that is zero, a success.
	fatal      error
	fatalUntil time.Time

	down     bool
	downtime downtime
	awaited  []string // the keys to pass to Config.Reachable
}

func (s *health) needsWatching() bool { return s.down || s.failures > 0 && s.fatalUntil.IsZero() }

// mayDial paces the dials to a failing host, at an eighth of the time for which it has been failing.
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

func (s *health) fatalError(now time.Time) error {
	if !s.fatalUntil.IsZero() && now.After(s.fatalUntil) {
		s.forgive()
	}
	return s.fatal
}

// forgive lets a host that has been given up be tried afresh.
func (s *health) forgive() {
	if s.fatal != nil {
		s.clearFailures()
	}
	s.probe.next = time.Time{}
}

func (s *health) clearFailures() {
	s.failures = 0
	s.confirmed = false
	s.loginRefused = false
	s.fatal = nil
	s.fatalUntil = time.Time{}
}

// turnsAway returns the error with which waiting claims end, if there is one.
func (s *health) turnsAway(now time.Time) error {
	if err := s.fatalError(now); err != nil {
		return err
	}
	if s.down {
		return ErrHostDown
	}
	return nil
}

func (s *health) seemsUnreachable(now time.Time) bool {
	return s.failures >= unreachedFailures && now.Sub(s.failingSince) >= unreachedAfter
}

// asksToWait says whether an answer asks for the whole host to be left alone for a while.
func asksToWait(e *remote.Error) bool {
	return e.Kind == remote.Busy || e.Kind == remote.Expired || e.RetryAfter > 0 && e.Kind != remote.NotReady
}

// succeeded notes that a request has been answered as it should be.
func (h *host) succeeded(t probeTarget) {
	s := &h.health
	if t.isFile || !s.lastGood.isFile {
		s.lastGood = t
	}
	s.worked = true
	s.successes++
	s.pause = 0
	s.clearFailures()
	if s.down {
		h.watchDown(time.Now())
	}
}

// requestFailed notes what a failure says of the host, and whether the request might yet succeed.
func (h *host) requestFailed(l *Lease, err error, now time.Time) (mayRecover bool) {
	s := &h.health
	refusal, answered := errors.AsType[*remote.Error](err)
	fresh := l.claim.retrier.attempts == 0
	others := len(h.leases) - 1
	if answered {
		h.path.heardAt = now
	}
	switch {
	case !answered:
		h.failed(err, l.heardAt, now)
		if !s.worked && s.seemsUnreachable(now) {
			h.giveUpUnreached(err, now)
		}
	case refusal.Kind == remote.NotReady:
		return true
	case asksToWait(refusal), refusal.Kind == remote.Forbidden && s.worked:
		// A 403 from a host that was working often means "slow down". One file
		// that is refused again and again is no reason to slow down again.
		if fresh || refusal.RetryAfter > 0 {
			h.slowDown(refusal, others, now)
		}
		if fresh {
			s.refusals++
		}
		h.failed(err, l.began, now)
	case refusal.Kind == remote.Unauthorized && h.loginHasLapsed():
		h.loginFailed(err, now)
	case refusal.Kind != remote.Faulty:
		if !s.worked { // It is there, at any rate.
			s.failures = 0
		}
		return false
	case s.worked:
		h.failed(err, l.began, now)
	}
	if !l.claim.request.Upload && !l.claim.isProbe {
		s.lastBad = probeTarget{url: l.claim.request.URL, isFile: l.claim.request.Staged}
	}
	return true
}

// failed counts a failure of something that was begun, or was last heard from, at some time.
func (h *host) failed(err error, since, now time.Time) {
	s := &h.health
	if s.failures == 0 {
		s.failingSince = since
		s.probe.next = now.Add(minProbeDelay)
	}
	if s.failures == 0 || !since.Before(s.failedAt) { // Things that fail together have failed once.
		s.failures++
		s.failedAt = now
	}
	s.lastError = err
}

// slowDown does as a server asks when it has had enough, with others of our streams still on it.
func (h *host) slowDown(refusal *remote.Error, others int, now time.Time) {
	s := &h.health
	s.lastError = refusal
	if refusal.Kind != remote.Expired {
		h.controller.Refused(now, others)
		h.pushback.note(refusal.RetryAfter, now)
	}
	wait := min(refusal.RetryAfter, maxPause)
	if others == 0 || refusal.Kind == remote.Expired {
		if now.After(s.pausedUntil) {
			s.pause = min(maxOwnPause, max(minPause, 2*s.pause))
		}
		wait = max(wait, s.pause)
	}
	s.pausedUntil = later(s.pausedUntil, now.Add(wait))
}

func (h *host) giveUpUnreached(err error, now time.Time) {
	err = fmt.Errorf("%w %s (%w): check the address, the network and any proxy", ErrUnreached, h.key.origin, err)
	h.die(err, now.Add(fatalFor))
}

// die makes all work on the host end with err, that which has been sent away included.
func (h *host) die(err error, until time.Time) {
	h.health.fatal = err
	h.health.fatalUntil = until
	h.health.down = false
	h.callBack()
}

// watchHealth probes a failing host, and decides when it is down, back or to be given up.
func (h *host) watchHealth(now time.Time) {
	s := &h.health
	s.downtime.advance(now, s.failures > 0 && s.confirmed)
	if s.fatalError(now) != nil && !s.fatalUntil.IsZero() {
		return
	}
	if s.failures > 0 && !s.loginRefused && h.isReceiving(now) {
		// A host that is still sending is at its limit, and not down.
		s.failingSince = now
	}
	h.watchProbe(now)
	h.watchDown(now)

	giveUp := h.pool.config.GiveUp
	if giveUp > 0 && s.fatal == nil && s.failures > 0 && now.Sub(s.failingSince) >= giveUp {
		err := fmt.Errorf("%w %s: it has been failing for %v (%w), which is as long as `give_up` allows",
			ErrUnreached, h.key.origin, giveUp, s.lastError)
		h.pool.config.Log.Warn("gave up on a host", "origin", h.key.origin, "error", s.lastError)
		h.die(err, time.Time{})
	}
}

func (h *host) isReceiving(now time.Time) bool {
	return slices.ContainsFunc(h.leases, func(l *Lease) bool {
		return l.seenBytes > 0 && l.heardAt.Equal(now)
	})
}

// watchDown updates whether the host is down, and says so when that changes.
func (h *host) watchDown(now time.Time) {
	s := &h.health
	failing := s.failures > 0 && s.confirmed && now.Sub(s.failingSince) >= downAfter
	resumeAt := later(s.pausedUntil, h.quota.resumesAt(now))
	resting := resumeAt.Sub(now) > downAfter || s.down && resumeAt.After(now)
	down := s.fatal == nil && (failing || resting)
	if down == s.down {
		return
	}
	s.down = down
	if down {
		h.pool.config.Log.Warn("waiting for a host", "origin", h.key.origin, "trouble", h.trouble(now).cause)
		return
	}
	h.pool.config.Log.Info("a host is back", "origin", h.key.origin)
	h.callBack()
}

// Await has Config.Reachable called with key once the claim's host is worth trying again.
func (c *Claim) Await(key string) {
	h := c.host
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	if !slices.Contains(h.health.awaited, key) {
		h.health.awaited = append(h.health.awaited, key)
	}
	h.health.lastBad = probeTarget{url: c.request.URL, isFile: true}
	if !h.health.down {
		h.callBack()
	}
}

// callBack tells the clients that were sent away to try again.
func (h *host) callBack() {
	awaited := h.health.awaited
	if len(awaited) == 0 {
		return
	}
	h.health.awaited = nil
	h.pool.spawn(func() {
		for _, key := range awaited {
			h.pool.config.Reachable(key)
		}
	})
	h.pool.noteUse(h)
}

// A downtime is the share of the last minute or so in which a host was failing.
type downtime struct {
	down, all float64 // seconds, in which older ones count for less
	at        time.Time
}

func (d *downtime) advance(now time.Time, down bool) {
	const memorySeconds = 60
	if !d.at.IsZero() {
		elapsed := min(memorySeconds, now.Sub(d.at).Seconds())
		kept := 1 - elapsed/memorySeconds
		d.all = kept*d.all + elapsed
		d.down *= kept
		if down {
			d.down += elapsed
		}
	}
	d.at = now
}

func (d *downtime) share() float64 { return d.down / max(1, d.all) }
