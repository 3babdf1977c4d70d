package batch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/delay"
)

// A poller lists the queue once for all who wait on it, and removes the jobs
// that are no longer wanted. With no one waiting it runs no command.
type poller struct {
	system system
	tag    string
	wake   chan struct{}
	stop   func()

	mu          sync.Mutex
	latest      *listing
	subscribers int
	unwanted    map[string]int // how many callers wait for each token to leave
}

// allJobs stands for all tokens.
const allJobs = ""

// A listing is one answer from the batch system. It never changes.
type listing struct {
	asked time.Time // nothing that was submitted before this is missing
	jobs  map[string]queueEntry
	err   error
	stale chan struct{} // closed when there is a newer one
}

func (l *listing) holds(token string) bool {
	if token != allJobs {
		return l.jobs[token].phase.inQueue()
	}
	for _, job := range l.jobs {
		if job.phase.inQueue() {
			return true
		}
	}
	return false
}

func startPoller(s system, tag string) *poller {
	p := &poller{
		system:   s,
		tag:      tag,
		wake:     make(chan struct{}, 1),
		latest:   &listing{stale: make(chan struct{})},
		unwanted: map[string]int{},
	}
	ctx, cancel := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	polling.Go(func() { p.loop(ctx) })
	p.stop = func() {
		cancel()
		polling.Wait()
	}
	return p
}

func (p *poller) loop(ctx context.Context) {
	began := time.Now()
	pause := minPause
	for {
		idleSince := time.Now()
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		case <-time.After(min(max(time.Since(began)/3, minPollInterval), maxPollInterval)):
			if !p.hasSubscribers() {
				continue
			}
		}
		if time.Since(idleSince) >= minPollInterval {
			pause = minPause
		}
		asked := time.Now()
		p.poll(ctx)
		// A busy batch system answers slowly, and is then asked less.
		delay.For(ctx, min(max(4*time.Since(asked), pause), maxPause))
		pause = min(2*pause, maxPause)
	}
}

func (p *poller) poll(ctx context.Context) {
	l := &listing{asked: time.Now(), stale: make(chan struct{})}
	l.jobs, l.err = p.system.list(ctx, p.tag)

	var toRemove []string
	p.mu.Lock()
	for token, job := range l.jobs {
		if job.phase.inQueue() && job.phase != leaving && p.unwanted[token]+p.unwanted[allJobs] > 0 {
			toRemove = append(toRemove, job.id)
		}
	}
	close(p.latest.stale)
	p.latest = l
	p.mu.Unlock()
	if len(toRemove) > 0 {
		// This fails for a job that has just ended. The next listing shows whether any is left.
		_ = p.system.remove(ctx, toRemove)
	}
}

// subscribe keeps listings coming until done is called.
func (p *poller) subscribe() (done func()) {
	change := func(by int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.subscribers += by
	}
	change(1)
	return func() { change(-1) }
}

func (p *poller) hasSubscribers() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.subscribers > 0
}

func (p *poller) current() *listing {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest
}

func (p *poller) pollSoon() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// fresh waits for a listing that was asked for after the call. It fails only if ctx ends.
func (p *poller) fresh(ctx context.Context) (*listing, error) {
	called := time.Now()
	for {
		l := p.current()
		if l.asked.After(called) {
			return l, nil
		}
		p.pollSoon()
		select {
		case <-l.stale:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// awaitExit returns once a job has left the queue. It also returns the jobs of its first listing.
func (p *poller) awaitExit(ctx context.Context, token string) (first map[string]queueEntry, err error) {
	lastErr := errors.New("they have not left the queue")
	for {
		l, err := p.fresh(ctx)
		if err != nil {
			return first, lastErr
		}
		if l.err != nil {
			lastErr = l.err
			continue
		}
		if first == nil {
			first = l.jobs
		}
		if !l.holds(token) {
			return first, nil
		}
	}
}

// remove takes a job out of the queue, and waits up to removeTimeout for it to go.
// It returns the jobs that were listed before, so that the caller can tell whether this one was.
func (p *poller) remove(token string) (listed map[string]queueEntry, err error) {
	p.addUnwanted(token, 1)
	defer p.addUnwanted(token, -1)
	ctx, cancel := context.WithTimeout(context.Background(), removeTimeout)
	defer cancel()
	listed, err = p.awaitExit(ctx, token)
	if err != nil {
		err = fmt.Errorf("jobs may remain in %s, with names that begin %s: %w; remove them by hand", p.system, p.tag, err)
	}
	return listed, err
}

func (p *poller) addUnwanted(token string, change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unwanted[token] += change
	if p.unwanted[token] == 0 {
		delete(p.unwanted, token)
	}
}

// A batch system's controller serves every user of the cluster, so it is asked seldom.
const (
	// The time between routine listings is a third of the queue's age, within these bounds.
	minPollInterval = 2 * time.Second
	maxPollInterval = 30 * time.Second
	// The pause after a listing doubles, within these bounds, while callers keep asking for more.
	minPause = 200 * time.Millisecond
	maxPause = 5 * time.Second

	// removeTimeout bounds the wait for a removed job to leave the queue.
	removeTimeout = 45 * time.Second
)
