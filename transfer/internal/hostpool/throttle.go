package hostpool

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/model"
)

// A throttle caps the rate of all transfers together, in both directions. It needs no lock.
type throttle struct {
	limit   atomic.Int64 // bytes a second, or zero for none
	limiter *rate.Limiter
	// waits counts the times that it has held a stream back.
	waits atomic.Int64
}

func newThrottle() *throttle { return &throttle{limiter: rate.NewLimiter(rate.Inf, 1)} }

// SetMaxRate caps the rate of all transfers together. Zero lifts the cap.
func (p *Pool) SetMaxRate(limit model.Rate) {
	t := p.throttle
	if limit > 0 {
		const burstsPerSecond = 20
		t.limiter.SetLimit(rate.Limit(limit))
		t.limiter.SetBurst(int(max(1, limit/burstsPerSecond)))
	}
	t.limit.Store(int64(limit))

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.hosts {
		h.controller.SetMaxRate(limit)
	}
}

// MaxRead is the most that a stream should read at once, and whether the rate is capped.
func (p *Pool) MaxRead(buffer int) (n int, capped bool) {
	if p.throttle.limit.Load() == 0 {
		return buffer, false
	}
	return min(buffer, p.throttle.limiter.Burst()), true
}

// wait returns once n bytes that a lease has moved are within the cap.
func (t *throttle) wait(l *Lease, n int) error {
	if t.limit.Load() == 0 {
		return nil
	}
	for n > 0 {
		step := min(n, t.limiter.Burst())
		n -= step
		reservation := t.limiter.ReserveN(time.Now(), step)
		wait := reservation.Delay()
		if wait == 0 || !reservation.OK() { // It is not OK if the cap has just been lowered.
			continue
		}
		t.waits.Add(1)
		err := l.Pause(func() error {
			delay.For(l.ctx, wait)
			return context.Cause(l.ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
