// Package lease hands a job's tasks to workers that come and ask for them.
// The scheduler calls [Desk.Run], workers call [Desk.Take], and the desk pairs
// the two in order of arrival.
package lease

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

const (
	// DefaultSlots caps the leases of a job that sets no cap itself.
	DefaultSlots = 1024
	// maxExpiries keeps a task that kills its workers from doing so for ever.
	maxExpiries = 5
	// spareTime is how long an attempt is kept for the next worker, after the one that it was started for has left.
	spareTime = 2 * time.Second
)

// A Desk is the executor of one job. It is safe for concurrent use.
type Desk struct {
	job    model.Job
	site   executor.Site
	opened time.Time
	closed chan struct{}

	mu       sync.Mutex
	workers  []*worker // waiting for an attempt
	spares   []*lease  // waiting for a worker
	leases   map[string]*lease
	ended    endings
	expiries map[int64]int // by task number
	longest  longestTerm
}

type worker struct {
	term time.Duration
	got  chan *lease
}

type lease struct {
	executor.Attempt
	outcome chan executor.Outcome
	// These two are set when a worker takes it.
	term     time.Duration
	deadline time.Time
	// alarm rings when there may be something to give up on.
	alarm    *time.Timer
	overtime time.Time // when the job's timeout passes, if it has one
}

// New returns an empty desk.
func New(job model.Job, site executor.Site) *Desk {
	return &Desk{
		job: job, site: site, opened: time.Now(), closed: make(chan struct{}),
		leases: map[string]*lease{}, expiries: map[int64]int{}, longest: loadLongestTerm(site.Dir),
	}
}

// Leases lets the API find the desk inside an executor that embeds it.
func (d *Desk) Leases() *Desk { return d }

// Job says whose tasks it gives.
func (d *Desk) Job() model.JobID { return d.job.ID }

// Open is true until Close.
func (d *Desk) Open() bool {
	select {
	case <-d.closed:
		return false
	default:
		return true
	}
}

// Traits are durable, because a worker goes on reading its files while Sluice restarts.
func (d *Desk) Traits() executor.Traits {
	return executor.Traits{OwnSlots: cmp.Or(d.job.Slots, DefaultSlots), OnDemand: true, Durable: true}
}

// Run waits for a worker to take the attempt and report on it.
func (d *Desk) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	l := &lease{Attempt: a, outcome: make(chan executor.Outcome, 1), alarm: time.NewTimer(spareTime)}
	defer l.alarm.Stop()
	defer l.guardScratch()()
	d.receive(l)
	for {
		select {
		case outcome := <-l.outcome:
			return outcome
		case <-l.alarm.C:
			d.review(l)
		case <-ctx.Done():
			d.mu.Lock()
			d.end(l, executor.Outcome{Result: executor.Returned, Cause: "the task was stopped"})
			d.mu.Unlock()
		}
	}
}

// guardScratch keeps a worker's request from creating the scratch after end, when nothing would remove it.
func (l *lease) guardScratch() (end func()) {
	var mu sync.Mutex
	create := l.Scratch
	l.Scratch = func() (string, error) {
		mu.Lock()
		defer mu.Unlock()
		return create()
	}
	return func() {
		mu.Lock()
		defer mu.Unlock()
		create = func() (string, error) { return "", Unknown(l.Token) }
	}
}

// Close sends away the workers that are waiting.
func (d *Desk) Close(context.Context, bool) error {
	close(d.closed)
	return nil
}

func (d *Desk) receive(l *lease) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case l.Resumed:
		d.grant(l, d.longest.term)
		d.offer()
	case len(d.workers) > 0:
		w := d.workers[0]
		d.workers = d.workers[1:]
		d.grant(l, w.term)
		w.got <- l
	default:
		d.spares = append(d.spares, l)
	}
}

func (d *Desk) grant(l *lease, term time.Duration) {
	l.term = term
	if d.job.Timeout > 0 {
		l.overtime = time.Now().Add(d.job.Timeout.Std())
	}
	d.leases[l.Token] = l
	l.extend()
}

func (l *lease) extend() {
	l.deadline = time.Now().Add(l.term)
	if !l.overtime.IsZero() && l.overtime.Before(l.deadline) {
		l.deadline = l.overtime
	}
	l.alarm.Reset(time.Until(l.deadline))
}

// review ends an attempt whose alarm has rung, unless it was taken or renewed just in time.
func (d *Desk) review(l *lease) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.leases[l.Token] != l:
		d.end(l, executor.Outcome{Result: executor.Returned, Cause: "no worker took it"})
	case time.Now().Before(l.deadline):
	case l.deadline.Equal(l.overtime):
		d.end(l, executor.Outcome{Result: executor.Failed, Cause: fmt.Sprintf("timed out after %v", d.job.Timeout)})
	case d.expiries[l.Task.Number]+1 == maxExpiries:
		d.end(l, executor.Outcome{Result: executor.Failed,
			Cause: fmt.Sprintf("its lease ran out %d times: renew it sooner, or see whether the task kills its worker", maxExpiries)})
	default:
		d.expiries[l.Task.Number]++
		d.end(l, executor.Outcome{Result: executor.Returned, Cause: fmt.Sprintf("it was not renewed within %v", l.term)})
	}
}

// end gives an attempt its outcome, unless it has one.
func (d *Desk) end(l *lease, outcome executor.Outcome) {
	if i := slices.Index(d.spares, l); i >= 0 {
		d.spares = slices.Delete(d.spares, i, i+1)
	} else if d.leases[l.Token] == l {
		delete(d.leases, l.Token)
		d.ended.add(l.Token, ending{cause: outcome.Cause})
		d.offer()
	} else {
		return
	}
	if outcome.Result != executor.Returned {
		delete(d.expiries, l.Task.Number)
	}
	l.outcome <- outcome
}

func (d *Desk) offer() { d.site.Offer(len(d.leases) + len(d.workers)) }
