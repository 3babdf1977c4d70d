package hostpool

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/model"
)

const (
	burstsPerSecond = 20
	// turnsPerBurst sets how much an account with a share of 1 is given in one turn at the pool's throttle.
	turnsPerBurst = 10
	// maxTurnShare keeps one account's turn from lasting more than about a second.
	maxTurnShare = burstsPerSecond * turnsPerBurst
)

// A throttle caps the rate of some transfers together, in both directions. It needs no lock.
type throttle struct {
	limit   atomic.Int64 // bytes a second, or zero for none
	limiter *rate.Limiter
	// waits counts the times that it has held a stream back.
	waits atomic.Int64
}

func newThrottle() *throttle { return &throttle{limiter: rate.NewLimiter(rate.Inf, 1)} }

func (t *throttle) set(limit model.Rate) {
	if limit > 0 {
		t.limiter.SetLimit(rate.Limit(limit))
		t.limiter.SetBurst(int(max(1, limit/burstsPerSecond)))
	}
	t.limit.Store(int64(limit))
}

func (t *throttle) isCapped() bool { return t.limit.Load() > 0 }

// wait returns once n bytes that a lease has moved are within the cap.
func (t *throttle) wait(l *Lease, n int) error {
	if !t.isCapped() {
		return nil
	}
	var wait time.Duration
	for n > 0 {
		step := min(n, t.limiter.Burst())
		n -= step
		if reservation := t.limiter.ReserveN(time.Now(), step); reservation.OK() { // It is not OK if the cap has just been lowered.
			wait = reservation.Delay()
		}
	}
	if wait == 0 {
		return nil
	}
	t.waits.Add(1)
	return l.Pause(func() error {
		delay.For(l.ctx, wait)
		return context.Cause(l.ctx)
	})
}

// An accountRate is one account's own cap, and its place in the queue for the pool's.
type accountRate struct {
	*throttle
	share atomic.Int64
	// turn is held by the one stream of the account that may wait at the pool's throttle.
	// Accounts thus take turns there, however many streams each of them has.
	turn chan struct{}
	// credit is what is left of the bytes that the account was given in its last turn. The holder of turn owns it.
	credit int
}

func (p *Pool) rateOf(account string) *accountRate {
	if p.accountRates[account] == nil {
		p.accountRates[account] = &accountRate{throttle: newThrottle(), turn: make(chan struct{}, 1)}
	}
	return p.accountRates[account]
}

// SetMaxRate caps the rate of all transfers together. Zero lifts the cap.
func (p *Pool) SetMaxRate(limit model.Rate) {
	p.throttle.set(limit)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.announceRates()
}

// SetAccountRate caps the rate of one account's transfers, and sets its share of the pool's cap.
// A limit of zero lifts the cap, and a share of zero is 1.
func (p *Pool) SetAccountRate(account string, limit model.Rate, share int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.rateOf(account)
	a.set(limit)
	a.share.Store(int64(min(share, maxTurnShare)))
	p.announceRates()
}

func (p *Pool) announceRates() {
	for _, h := range p.hosts {
		h.controller.SetMaxRate(h.maxRate())
	}
}

// maxRate is the lower of the caps that apply to a host, or zero if there is none. It needs no lock.
func (h *host) maxRate() model.Rate {
	all, own := h.pool.throttle.limit.Load(), h.accountRate.limit.Load()
	if all == 0 || own == 0 {
		return model.Rate(max(all, own))
	}
	return model.Rate(min(all, own))
}

// MaxRead is the most that a stream should read at once, and whether its rate is capped.
func (l *Lease) MaxRead(buffer int) (n int, capped bool) {
	limit := l.claim.host.maxRate()
	if limit == 0 {
		return buffer, false
	}
	return min(buffer, int(max(1, limit/burstsPerSecond))), true
}

// pace returns once n bytes that the lease has moved are within its account's cap and the pool's. It needs no lock.
func (l *Lease) pace(n int) error {
	all, own := l.claim.host.pool.throttle, l.claim.host.accountRate
	if err := own.wait(l, n); err != nil || !all.isCapped() {
		return err
	}
	if err := own.takeTurn(l); err != nil {
		return err
	}
	defer func() { <-own.turn }()
	perTurn := max(1, all.limiter.Burst()/turnsPerBurst) * int(max(1, own.share.Load()))
	for own.credit < n {
		if err := all.wait(l, perTurn); err != nil {
			return err
		}
		own.credit += perTurn
	}
	own.credit -= n
	return nil
}

func (a *accountRate) takeTurn(l *Lease) error {
	select {
	case a.turn <- struct{}{}:
		return nil
	default:
	}
	return l.Pause(func() error {
		select {
		case a.turn <- struct{}{}:
			return nil
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		}
	})
}
