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
	// ErrClosed says that the desk has no more tasks to give.
	ErrClosed = errors.New("the job is ending")
	// ErrLost says that a lease is not, or is no longer, the caller's.
	ErrLost = errors.New("the lease has ended")
)

// resumeTime is how long the scheduler may take to hand a new desk the leases of an earlier process.
const resumeTime = 3 * time.Second

// Take waits for an attempt, whose Token names a lease that lasts for term
// from each renewal. It fails with ErrClosed, or with the context's error.
func (d *Desk) Take(ctx context.Context, term time.Duration) (executor.Attempt, error) {
	w := &worker{term: term, got: make(chan *lease, 1)}
	if err := d.enqueue(w); err != nil {
		return executor.Attempt{}, err
	}
	var err error
	select {
	case l := <-w.got:
		return l.Attempt, nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-d.closed:
		err = ErrClosed
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.Index(d.workers, w)
	if i < 0 {
		return (<-w.got).Attempt, nil
	}
	d.workers = slices.Delete(d.workers, i, i+1)
	d.offer()
	return executor.Attempt{}, err
}

func (d *Desk) enqueue(w *worker) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.longest.raise(w.term); err != nil {
		return err
	}
	if len(d.spares) == 0 {
		d.workers = append(d.workers, w)
	} else {
		l := d.spares[0]
		d.spares = d.spares[1:]
		d.grant(l, w.term)
		w.got <- l
	}
	d.offer()
	return nil
}

// Renew starts a lease's term again, or fails with ErrLost.
func (d *Desk) Renew(token string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	l, err := d.find(token)
	if err == nil {
		l.extend()
	}
	return err
}

// Report ends a lease, or fails with ErrLost. The same result twice is harmless.
func (d *Desk) Report(token string, outcome executor.Outcome) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	l, err := d.find(token)
	if err == nil {
		d.end(l, outcome)
		d.ended.add(token, ending{reported: outcome.Result, cause: "it has been reported already"})
	} else if e, _ := d.ended.get(token); e.reported == outcome.Result {
		return nil
	}
	return err
}

// find may let go of the lock for a while.
func (d *Desk) find(token string) (*lease, error) {
	for {
		if l := d.leases[token]; l != nil {
			return l, nil
		}
		e, known := d.ended.get(token)
		if known {
			return nil, model.Mark(ErrLost, fmt.Errorf("lease %q has ended, as %s; drop its work and ask for another task", token, e.cause))
		}
		if time.Since(d.opened) > resumeTime {
			return nil, Unknown(token)
		}
		d.mu.Unlock()
		time.Sleep(resumeTime / 100)
		d.mu.Lock()
	}
}

// Unknown is the error for a lease of which there is no trace.
func Unknown(token string) error {
	return model.Mark(ErrLost, fmt.Errorf("lease %q has ended, or was never given; drop its work and ask for another task", token))
}
