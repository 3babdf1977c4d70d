package scheduler

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
)

const (
	// An attempt is measured no more often than every minLookInterval, so one that is shorter costs nothing.
	// Unless that is costly, it is measured at least every maxLookInterval.
	minLookInterval, maxLookInterval = 10 * time.Millisecond, 250 * time.Millisecond
	// fastestWriter is the rate, in bytes a second, at which tasks are feared to use up the free part of the budget.
	fastestWriter = 2e9
	// The meter rests for restFactor times as long as it works.
	restFactor = 25
	// minLookCost is about what it takes to list a small directory.
	minLookCost = 20 * time.Microsecond
	// maxRoundCost bounds the work that it rests for, so that a crowd of attempts is still measured now and then.
	maxRoundCost = 200 * time.Millisecond
)

// A writeMeter measures what running attempts write in the staging area, on a goroutine of its own.
// It looks more often the less of the budget is free, and less often at what is costly to look at.
type writeMeter struct {
	area  *cleanup.Area
	post  func(func())
	wake  chan struct{}
	slack atomic.Int64 // the bytes of the budget that are not reserved

	mu       sync.Mutex
	attempts map[*attempt]bool
	wakeAt   time.Time // zero while there is no attempt to wait for
}

// A look is when something is next measured, and what was found last time. It belongs to the meter's goroutine.
type look struct {
	dueAt time.Time
	cost  time.Duration
	bytes model.Bytes
}

func newWriteMeter(area *cleanup.Area, post func(func())) *writeMeter {
	return &writeMeter{area: area, post: post, wake: make(chan struct{}, 1), attempts: map[*attempt]bool{}}
}

// add has an attempt measured until it is removed.
func (m *writeMeter) add(a *attempt) {
	dueAt := time.Now().Add(minLookInterval)
	a.look.dueAt = dueAt
	m.mu.Lock()
	defer m.mu.Unlock()
	m.attempts[a] = true
	if m.wakeAt.IsZero() || dueAt.Before(m.wakeAt) {
		m.wakeAt = dueAt
		signal(m.wake)
	}
}

func (m *writeMeter) remove(a *attempt) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.attempts, a)
}

func (m *writeMeter) run(ctx context.Context) {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.wake:
		case <-timer.C:
			m.measureDue()
		}
		if at := m.schedule(); at.IsZero() {
			timer.Stop()
		} else {
			timer.Reset(time.Until(at))
		}
	}
}

// schedule returns when the next look is due, or zero if there is nothing to look at.
func (m *writeMeter) schedule() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wakeAt = time.Time{}
	for a := range m.attempts {
		if m.wakeAt.IsZero() || a.look.dueAt.Before(m.wakeAt) {
			m.wakeAt = a.look.dueAt
		}
	}
	return m.wakeAt
}

func (m *writeMeter) measureDue() {
	m.mu.Lock()
	attempts := maps.Clone(m.attempts)
	m.mu.Unlock()
	// Looks that are nearly due are taken now, so that many attempts cost one wake-up.
	soon := time.Now().Add(minLookInterval / 2)
	for a := range attempts {
		if a.look.dueAt.After(soon) {
			continue
		}
		interval := m.interval(a)
		if a.look.take(interval, len(attempts), a.workspace.Measure) {
			written := a.look.bytes
			a.run.writes.Store(true)
			m.post(func() { a.wrote(written) })
		}
		for _, d := range a.run.shared.datasets {
			m.measureShared(a.run, d, interval, soon)
		}
	}
}

// measureShared looks at the folder of files that all of a job's tasks are given, where one may build an index.
func (m *writeMeter) measureShared(r *jobRun, d *dataset, interval time.Duration, soon time.Time) {
	measure := func() model.Bytes { return m.area.MeasureShared(d.ID) }
	if !d.look.dueAt.After(soon) && d.look.take(interval, 1, measure) {
		written := d.look.bytes
		m.post(func() { r.wroteAmongShared(d, written) })
	}
}

// interval is how long an attempt may go unmeasured.
func (m *writeMeter) interval(a *attempt) time.Duration {
	interval := time.Duration(min(1, float64(m.slack.Load())/fastestWriter) * float64(time.Second))
	if !a.run.writes.Load() && !a.workspace.UsedScratch() {
		interval = max(interval, time.Since(a.began)/4) // it has shown no sign of writing
	}
	return min(max(interval, minLookInterval), maxLookInterval)
}

// take measures one of that many things, sets when that is next due, and says whether the result has changed.
func (l *look) take(interval time.Duration, count int, measure func() model.Bytes) (changed bool) {
	began := time.Now()
	bytes := measure()
	// The cost rises only step by step, since a few slow looks may say no more than that the machine was busy.
	l.cost = min(time.Since(began), max(minLookCost, 3*l.cost))
	rest := restFactor * max(l.cost, min(l.cost*time.Duration(count), maxRoundCost))
	l.dueAt = began.Add(max(interval, rest))
	changed = bytes != l.bytes
	l.bytes = bytes
	return changed
}
