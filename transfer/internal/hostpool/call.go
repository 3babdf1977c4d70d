package hostpool

import (
	"context"
	"errors"

	"github.com/sluice/sluice/transfer/remote"
)

// Do makes a call on one of a host's connections, and repeats it until it
// succeeds or is past hope. The call uses the lease's context, and does not release it.
func (p *Pool) Do(ctx context.Context, r Request, call func(*Lease) error) error {
	w := waiter{leases: make(chan *Lease), aborted: make(chan error, 1), gone: make(chan struct{})}
	defer close(w.gone)
	claim := p.Claim(ctx, r, w)
	defer claim.Close()
	for {
		claim.Want(1, 0)
		select {
		case lease := <-w.leases:
			claim.Want(0, 0)
			if again, err := try(lease, call); !again {
				return err
			}
		case err := <-w.aborted:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// try makes a call once, and says whether to make it again.
func try(lease *Lease, call func(*Lease) error) (again bool, err error) {
	err = CauseOf(lease.ctx, call(lease))
	defer lease.Release(!BreaksConn(err))
	if err == nil {
		lease.Succeeded()
		return false, nil
	}
	err = lease.Fail(err)
	return err == nil, err
}

// A waiter passes a claim's events to the goroutine that runs Do.
type waiter struct {
	leases  chan *Lease
	aborted chan error
	gone    chan struct{}
}

func (w waiter) Serve(l *Lease) {
	select {
	case w.leases <- l:
	case <-w.gone:
		l.Release(true)
	}
}

func (w waiter) Abort(err error) { w.aborted <- err }

// A localError comes from our side of a transfer, so trying again is no cure.
type localError struct{ error }

func (e localError) Unwrap() error { return e.error }

// Local marks an error, if there is one, as no fault of the server or the network.
func Local(err error) error {
	if err == nil {
		return nil
	}
	return localError{err}
}

// IsLocal says whether err has been marked by Local.
func IsLocal(err error) bool {
	_, ok := errors.AsType[localError](err)
	return ok
}

// BreaksConn says whether a connection is unfit for use after a call on it has returned err.
func BreaksConn(err error) bool { return err != nil && !remote.IsError(err) }

// CauseOf replaces the error that a cancelled call ends with by the reason for cancelling it.
func CauseOf(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
