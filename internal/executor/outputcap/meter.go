package outputcap

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/model"
)

const (
	// The meter looks more often the less room there is, within these bounds.
	minInterval, maxInterval = 10 * time.Millisecond, 250 * time.Millisecond
	// fastestWriter is the rate, in bytes a second, at which tasks are feared to use up the room.
	fastestWriter = 2e9
	// If tasks pass the cap although less than one part in worthDeleting of it was taken, no wait would help them.
	worthDeleting = 10
	// Jobs go on once one part in worthResuming of the cap has been freed. The
	// default cap moves with the disk's free space, and must not restart them each time.
	worthResuming = 100
)

// A meter watches one account's folder, on a goroutine of its own.
type meter struct {
	gauge gauge // belongs to that goroutine
	// ready is closed after the first measurement. Wake says that an attempt has begun.
	ready, wake chan struct{}
	stop        func()

	mu      sync.Mutex
	jobs    map[*Executor]bool
	running map[*run]bool
	// heldFor is why the jobs wait, or "" if they do not.
	heldFor string
}

// A run is an attempt that is under way.
type run struct {
	stop func()
	// overrun is set if the attempt was running when the cap was passed.
	overrun *overrun
}

// An overrun is one passing of the cap.
type overrun struct {
	// stopped counts the attempts that have yet to end.
	stopped sync.WaitGroup
	// judged is closed once they all have, and failure has been set if they are to fail.
	judged  chan struct{}
	failure string
}

func startMeter(folder string, maxOutput func() model.Bytes) *meter {
	m := &meter{
		gauge:   gauge{folder: folder, maxOutput: maxOutput},
		ready:   make(chan struct{}),
		wake:    make(chan struct{}, 1),
		jobs:    map[*Executor]bool{},
		running: map[*run]bool{},
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { m.watch(ctx) })
	m.stop = func() {
		cancel()
		watching.Wait()
	}
	return m
}

// addJob waits for the first measurement, so that an account which is over its cap cannot go on by starting new jobs.
func (m *meter) addJob(x *Executor) {
	<-m.ready
	m.mu.Lock()
	defer m.mu.Unlock()
	m.jobs[x] = true
	x.hold(m.heldFor)
}

func (m *meter) removeJob(x *Executor) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.jobs, x)
}

// begin stops the attempt at once if the jobs are held, as the scheduler may have started it just before it heard of that.
func (m *meter) begin(r *run) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.heldFor != "" {
		r.stop()
		return
	}
	m.running[r] = true
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// end returns the overrun for which the attempt was stopped, or nil.
func (m *meter) end(r *run) *overrun {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.running, r)
	if r.overrun != nil {
		r.overrun.stopped.Done()
	}
	return r.overrun
}

func (m *meter) isIdle() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.running) == 0
}

func (m *meter) hold(reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if reason == m.heldFor {
		return
	}
	m.heldFor = reason
	for x := range m.jobs {
		x.hold(reason)
	}
}

func (m *meter) watch(ctx context.Context) {
	now := m.gauge.measure()
	if now.room() < 0 {
		m.hold(now.waitReason())
	}
	close(m.ready)
	for ctx.Err() == nil {
		if now.room() < 0 {
			m.handleOverrun(ctx, now)
		}
		if m.isIdle() {
			select {
			case <-m.wake:
			case <-ctx.Done():
			}
		}
		interval := time.Duration(min(1, float64(now.room())/fastestWriter) * float64(time.Second))
		if delay.For(ctx, min(max(interval, minInterval), maxInterval)) {
			now = m.gauge.look()
		}
	}
}

// handleOverrun stops the running attempts, and returns when the jobs may go on.
func (m *meter) handleOverrun(ctx context.Context, over reading) {
	m.hold(over.waitReason())
	o := &overrun{judged: make(chan struct{})}
	m.mu.Lock()
	for r := range m.running {
		r.overrun = o
		o.stopped.Add(1)
		r.stop()
	}
	m.mu.Unlock()
	o.stopped.Wait()

	// The attempts' unfinished outputs are gone by now.
	stopped := m.gauge.measure()
	if stopped.used < stopped.limit/worthDeleting {
		o.failure = fmt.Sprintf("the running tasks wrote more than the account's outputs may take (%v): "+
			"write less, or ask an admin to raise `max_output`", stopped.limit)
	}
	close(o.judged)
	if o.failure == "" {
		m.awaitRoom(ctx, stopped)
	}
	m.hold("")
}

// awaitRoom returns once there is more room than there was when the attempts had been stopped.
func (m *meter) awaitRoom(ctx context.Context, stopped reading) {
	for now := stopped; now.room() <= max(0, stopped.room())+now.limit/worthResuming; now = m.gauge.look() {
		m.hold(now.waitReason())
		if !delay.For(ctx, maxInterval) {
			return
		}
	}
}
