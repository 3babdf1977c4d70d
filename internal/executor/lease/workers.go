package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

var (
	// ErrClosed says that the broker has no more tasks to give.
	ErrClosed = errors.New("the job is ending")
	// ErrLost says that a lease is not, or is no longer, the caller's.
	ErrLost = errors.New("the lease has ended")
)

// resumeTime is how long the scheduler may take to hand a new broker the leases of an earlier process.
const resumeTime = 3 * time.Second

// Take waits for an attempt, whose Token names a lease that lasts for ttl
// from each renewal. It fails with ErrClosed, or with the context's error.
func (b *Broker) Take(ctx context.Context, ttl time.Duration) (executor.Attempt, error) {
	w := &waiter{ttl: ttl, granted: make(chan *lease, 1)}
	if err := b.enqueue(w); err != nil {
		return executor.Attempt{}, err
	}
	var err error
	select {
	case l := <-w.granted:
		return l.Attempt, nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-b.open.Done():
		err = ErrClosed
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.waiting, w)
	if i < 0 {
		// It was granted a lease just as it gave up.
		return (<-w.granted).Attempt, nil
	}
	b.waiting = slices.Delete(b.waiting, i, i+1)
	b.offerSlotsLocked()
	return executor.Attempt{}, err
}

func (b *Broker) enqueue(w *waiter) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.longestTTL.raise(w.ttl); err != nil {
		return err
	}
	if len(b.unclaimed) == 0 {
		b.waiting = append(b.waiting, w)
	} else {
		l := b.unclaimed[0]
		b.unclaimed = b.unclaimed[1:]
		b.grantLocked(l, w.ttl)
		w.granted <- l
	}
	b.offerSlotsLocked()
	return nil
}

// Renew starts a lease's time again, or fails with ErrLost.
func (b *Broker) Renew(token string) error {
	b.awaitResumed(token)
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.leases[token]
	if l == nil {
		return b.lostLocked(token)
	}
	l.renew()
	return nil
}

// Report ends a lease, or fails with ErrLost. Reporting the same result twice is harmless.
func (b *Broker) Report(token string, outcome executor.Outcome) error {
	b.awaitResumed(token)
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.leases[token]
	if l == nil {
		if how, _ := b.ended.get(token); how.reported == outcome.Result {
			return nil
		}
		return b.lostLocked(token)
	}
	b.endLocked(l, outcome)
	b.ended.add(token, ending{reported: outcome.Result, cause: "it has been reported already"})
	return nil
}

// awaitResumed waits while an unknown token may still turn out to be a lease from before a restart.
func (b *Broker) awaitResumed(token string) {
	for time.Since(b.created) <= resumeTime && !b.knows(token) {
		time.Sleep(resumeTime / 100)
	}
}

func (b *Broker) knows(token string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, ended := b.ended.get(token)
	return ended || b.leases[token] != nil
}

// lostLocked returns the error for a token that names no current lease.
func (b *Broker) lostLocked(token string) error {
	how, known := b.ended.get(token)
	if !known {
		return Unknown(token)
	}
	return model.Mark(ErrLost,
		fmt.Errorf("lease %q has ended, as %s; drop its work and ask for another task", token, how.cause))
}

// Unknown returns the error for a lease of which there is no trace.
func Unknown(token string) error {
	return model.Mark(ErrLost,
		fmt.Errorf("lease %q has ended, or was never given; drop its work and ask for another task", token))
}
