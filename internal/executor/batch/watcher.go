package batch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/delay"
)

// A watcher lists the queue once for all who wait on it, and removes the jobs
// that are no longer wanted. With no one waiting it runs no command.
type watcher struct {
	system system
	tag    string
	began  time.Time
	hurry  chan struct{}
	stop   func()

	mu       sync.Mutex
	latest   *listing
	users    int
	unwanted map[string]int // how many callers wait for a token to leave
}

// everyJob stands for all tokens.
const everyJob = ""

// A listing is one look at the queue. It never changes.
type listing struct {
	asked time.Time // nothing that was submitted before this is missing
	jobs  map[string]entry
	err   error
	stale chan struct{} // closed when there is a newer one
}

func (l *listing) holds(token string) bool {
	if token != everyJob {
		return l.jobs[token].phase.inQueue()
	}
	for _, job := range l.jobs {
		if job.phase.inQueue() {
			return true
		}
	}
	return false
}

func startWatcher(s system, tag string) *watcher {
	ctx, cancel := context.WithCancel(context.Background())
	var looking sync.WaitGroup
	w := &watcher{
		system: s, tag: tag, began: time.Now(), hurry: make(chan struct{}, 1), stop: func() { cancel(); looking.Wait() },
		latest: &listing{stale: make(chan struct{})}, unwanted: map[string]int{},
	}
	looking.Go(func() { w.keepLooking(ctx) })
	return w
}

func (w *watcher) keepLooking(ctx context.Context) {
	for ctx.Err() == nil {
		// Mistakes show early, and a long run should be light on the batch system.
		due := time.After(min(max(time.Since(w.began)/20, time.Second), 30*time.Second))
		select {
		case <-ctx.Done():
			return
		case <-w.hurry:
		case <-due:
			if !w.inUse() {
				continue
			}
		}
		asked := time.Now()
		w.look(ctx)
		// A busy batch system answers slowly, and is then asked less.
		delay.For(ctx, min(max(4*time.Since(asked), 100*time.Millisecond), 5*time.Second))
	}
}

func (w *watcher) look(ctx context.Context) {
	l := &listing{asked: time.Now(), stale: make(chan struct{})}
	l.jobs, l.err = w.system.list(ctx, w.tag)

	var doomed []string
	w.mu.Lock()
	for token, job := range l.jobs {
		if job.phase.inQueue() && job.phase != leaving && w.unwanted[token]+w.unwanted[everyJob] > 0 {
			doomed = append(doomed, job.id)
		}
	}
	close(w.latest.stale)
	w.latest = l
	w.mu.Unlock()
	if len(doomed) > 0 {
		_ = w.system.remove(ctx, doomed) // it fails for a job that has just ended; the next listing is the judge
	}
}

// use keeps listings coming until done is called.
func (w *watcher) use() (done func()) {
	change := func(by int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.users += by
	}
	change(1)
	return func() { change(-1) }
}

func (w *watcher) inUse() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.users > 0
}

func (w *watcher) current() *listing {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.latest
}

func (w *watcher) lookSoon() {
	select {
	case w.hurry <- struct{}{}:
	default:
	}
}

// fresh waits for a listing that was asked for after the call. It fails only if ctx ends.
func (w *watcher) fresh(ctx context.Context) (*listing, error) {
	for called := time.Now(); ; {
		l := w.current()
		if l.asked.After(called) {
			return l, nil
		}
		w.lookSoon()
		select {
		case <-l.stale:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// awaitExit returns once a job has left the queue.
func (w *watcher) awaitExit(ctx context.Context, token string) error {
	trouble := errors.New("they have not left the queue")
	for {
		l, err := w.fresh(ctx)
		if err != nil {
			return trouble
		}
		if l.err != nil {
			trouble = l.err
		} else if !l.holds(token) {
			return nil
		}
	}
}

// withdraw removes a job and waits until it has gone, or for as long as it may.
func (w *watcher) withdraw(token string, patience time.Duration) error {
	change := func(by int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.unwanted[token] += by; w.unwanted[token] == 0 {
			delete(w.unwanted, token)
		}
	}
	change(1)
	defer change(-1)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := w.awaitExit(ctx, token); err != nil {
		return fmt.Errorf("jobs may remain in %s, with names that begin %s: %w; remove them by hand", w.system, w.tag, err)
	}
	return nil
}
