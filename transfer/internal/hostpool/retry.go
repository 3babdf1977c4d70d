package hostpool

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

const (
	// A request may fail this often before anyone asks whose fault it is.
	freeAttempts = 3
	// It is given up after this many more failures, between each two of which its host was seen to work.
	maxConfirmed = 3
	// A server that says that it is busy is believed for longer.
	maxConfirmedBusy = 6

	minRetryDelay, maxRetryDelay = 50 * time.Millisecond, 5 * time.Second
)

// errInterrupted ends a request that the pool wants made again, through no fault of the file.
var errInterrupted = errors.New("the request was interrupted")

// A retrier is the one place that decides whether a claim's failed request is made again.
type retrier struct {
	attempts  int // that have failed since the last progress
	confirmed int // of those, the ones that were not the host's fault
	firstAt   time.Time
	lastAt    time.Time
	// These are the host's counters at the last failure.
	successes, refusals int
	timer               *time.Timer // set during the wait before the next attempt
}

func (r *retrier) waiting() bool { return r.timer != nil }

func (r *retrier) stop() {
	if r.timer != nil {
		r.timer.Stop()
	}
}

// Progressed says that the claim's work has moved on, so that its earlier failures no longer count.
func (l *Lease) Progressed() {
	p := l.claim.host.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	l.claim.retrier = retrier{timer: l.claim.retrier.timer}
}

// Fail says that the call has ended in err. It returns nil if the call should
// be made again, and then the claim gets no connection until it is time for that.
func (l *Lease) Fail(err error) error {
	c, h := l.claim, l.claim.host
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	now := time.Now()
	l.failed = true
	switch {
	case c.ctx.Err() != nil || h.stopped():
		return Local(err)
	case IsOutOfDescriptors(err):
		h.pool.capacity.exhausted(now)
		c.delay(descriptorWait)
		return nil
	case IsLocal(err):
		return err
	case errors.Is(err, errInterrupted):
		return nil
	case l.gotSomewhere(err):
		c.retrier = retrier{timer: c.retrier.timer}
		return nil
	}

	if !h.requestFailed(l, err, now) {
		return err
	}
	if l.began.Before(c.retrier.lastAt) { // Requests that fail together have failed once.
		return nil
	}
	wait, err := c.retrier.judge(h, err, now)
	if err == nil {
		c.delay(wait)
	}
	return err
}

// gotSomewhere says whether a call that ended in err has left bytes that the next can build on.
func (l *Lease) gotSomewhere(err error) bool {
	bytes := l.bytes.Load()
	if errors.Is(err, errStalled) && bytes < leastProgress(l.claim.host.pool.config.Stall) {
		return false
	}
	return l.lag.download.Resumable && bytes > 0
}

// judge returns how long to wait before the next attempt, or an error if there should be none.
func (r *retrier) judge(h *host, err error, now time.Time) (time.Duration, error) {
	health := &h.health
	if fatal := health.fatalError(now); fatal != nil {
		return 0, fatal
	}
	hostWorks := health.successes > r.successes
	othersRefused := health.refusals > r.refusals
	r.successes, r.refusals = health.successes, health.refusals
	r.lastAt = now
	if r.attempts == 0 {
		r.firstAt = now
	}
	r.attempts++
	wait := min(maxRetryDelay, minRetryDelay<<min(r.attempts, 7))

	refusal, answered := errors.AsType[*remote.Error](err)
	limit := maxConfirmed
	switch {
	case answered && refusal.Kind == remote.NotReady:
		if giveUp := h.pool.config.GiveUp; giveUp > 0 && now.Sub(r.firstAt) >= giveUp {
			return 0, fmt.Errorf("%w (waited %v)", err, giveUp)
		}
		return max(wait, min(refusal.RetryAfter, maxPause)), nil
	case answered && asksToWait(refusal):
		// A server under load refuses at random. The file is to blame only if no other is refused.
		limit = maxConfirmedBusy
		hostWorks = hostWorks && !othersRefused && health.lastGood.isFile
	case answered && refusal.Kind == remote.Unauthorized:
		if r.attempts > 1 && hostWorks { // The password is good for other files.
			return 0, err
		}
		return wait, nil
	case !health.worked:
		hostWorks = true // Nothing could show otherwise.
	}

	switch {
	case r.attempts <= freeAttempts:
	case !hostWorks:
		r.confirmed = 0
	default:
		r.confirmed++
	}
	if r.confirmed >= limit {
		return 0, fmt.Errorf("%w (tried %d times)", err, r.attempts)
	}
	return wait, nil
}

// delay keeps the claim out of its host's queue for a while.
func (c *Claim) delay(wait time.Duration) {
	if c.retrier.waiting() {
		return
	}
	h := c.host
	c.retrier.timer = time.AfterFunc(wait, func() {
		h.pool.mu.Lock()
		defer h.pool.mu.Unlock()
		c.retrier.timer = nil
		c.requeue()
		h.dispatch()
	})
	c.requeue()
}
