package scheduler

import (
	"context"
	"slices"
	"sync"
)

// reservations make the requests about one job or dataset take turns, so that
// each can look at the state, write to the journal and then change the state.
// Requests about other names go on meanwhile.
type reservations struct {
	mu      sync.Mutex
	held    map[reservedName]chan struct{} // each channel is closed when its name is released
	closed  bool
	holders sync.WaitGroup
}

type reservedName struct{ kind, name string }

func jobName(name string) reservedName     { return reservedName{"job", name} }
func datasetName(name string) reservedName { return reservedName{"dataset", name} }

func newReservations() *reservations {
	return &reservations{held: map[reservedName]chan struct{}{}}
}

// reserve waits until all the names are free, and takes them together, so that requests cannot deadlock.
func (r *reservations) reserve(ctx context.Context, names ...reservedName) (release func(), err error) {
	for {
		released := make(chan struct{})
		busy, err := r.tryReserve(names, released)
		if err != nil {
			return nil, err
		}
		if busy == nil {
			return func() { r.release(names, released) }, nil
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// reserveIfFree is reserve for a request that holds other names already, and so must not wait.
func (r *reservations) reserveIfFree(names ...reservedName) (release func(), reserved bool) {
	released := make(chan struct{})
	if busy, err := r.tryReserve(names, released); busy != nil || err != nil {
		return nil, false
	}
	return func() { r.release(names, released) }, true
}

// tryReserve takes the names, or else returns a channel that is closed when it is worth trying again.
func (r *reservations) tryReserve(names []reservedName, released chan struct{}) (busy <-chan struct{}, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, ErrClosed
	}
	if i := slices.IndexFunc(names, func(name reservedName) bool { return r.held[name] != nil }); i >= 0 {
		return r.held[names[i]], nil
	}
	for _, name := range names {
		r.held[name] = released
	}
	r.holders.Add(1)
	return nil, nil
}

func (r *reservations) release(names []reservedName, released chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		delete(r.held, name)
	}
	close(released)
	r.holders.Done()
}

// close refuses new reservations, and waits for those that are held.
func (r *reservations) close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.holders.Wait()
}
