// Package lease hands a job's tasks to workers that come and ask for them.
// The scheduler calls [Broker.Run], workers call [Broker.Take], and the broker
// pairs the two in order of arrival.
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
	// unclaimedTimeout is how long an attempt waits for the next worker, if the one that it was started for has left.
	unclaimedTimeout = 2 * time.Second
)

// A Source is an executor whose tasks workers lease: a Broker, or an executor that embeds one.
type Source interface{ Leases() *Broker }

// A Broker is the executor of one job. It is safe for concurrent use.
type Broker struct {
	job     model.Job
	site    executor.Site
	created time.Time
	open    context.Context // is done once Close has been called
	close   context.CancelFunc

	mu         sync.Mutex
	waiting    []*waiter         // workers that wait for an attempt
	unclaimed  []*lease          // attempts that wait for a worker
	leases     map[string]*lease // attempts that workers hold, by token
	ended      recentEndings
	expiries   map[int64]int // by task number
	longestTTL longestTTL
}

// A waiter is a worker's call of Take.
type waiter struct {
	ttl     time.Duration
	granted chan *lease
}

type lease struct {
	executor.Attempt
	outcome chan executor.Outcome
	// timer fires when the attempt may have waited too long, for a worker or for a renewal.
	timer *time.Timer

	// The rest is set when a worker takes the attempt.
	ttl         time.Duration
	deadline    time.Time // the earlier of the end of ttl and jobDeadline
	jobDeadline time.Time // when the job's timeout passes, if it has one
}

// New returns a broker with no attempts and no workers.
func New(job model.Job, site executor.Site) *Broker {
	b := &Broker{
		job:        job,
		site:       site,
		created:    time.Now(),
		leases:     map[string]*lease{},
		expiries:   map[int64]int{},
		longestTTL: loadLongestTTL(site.Dir),
	}
	b.open, b.close = context.WithCancel(context.Background())
	return b
}

// Leases makes b a Source.
func (b *Broker) Leases() *Broker { return b }

// Job returns the job whose tasks b gives out.
func (b *Broker) Job() model.Job { return b.job }

// Shared returns the files of the job's With, by placeholder.
func (b *Broker) Shared() map[string][]model.File {
	files, _ := b.site.Shared() // They are listed before any attempt starts.
	return files
}

// IsOpen is true until Close is called.
func (b *Broker) IsOpen() bool { return b.open.Err() == nil }

// AfterClose arranges for f to run, on its own goroutine, once b is closed.
func (b *Broker) AfterClose(f func()) { context.AfterFunc(b.open, f) }

// Traits says that attempts are durable, because a worker goes on reading its files while Sluice restarts.
func (b *Broker) Traits() executor.Traits {
	return executor.Traits{OwnSlots: cmp.Or(b.job.Slots, DefaultSlots), OnDemand: true, Durable: true}
}

// Run waits for a worker to take the attempt and report on it.
func (b *Broker) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	l := &lease{Attempt: a, outcome: make(chan executor.Outcome, 1), timer: time.NewTimer(unclaimedTimeout)}
	defer l.timer.Stop()
	disableScratch := l.guardScratch()
	defer disableScratch()

	b.add(l)
	for {
		select {
		case outcome := <-l.outcome:
			return outcome
		case <-l.timer.C:
			b.expireIfDue(l)
		case <-ctx.Done():
			b.mu.Lock()
			b.endLocked(l, executor.Outcome{Result: executor.Returned, Cause: "the task was stopped"})
			b.mu.Unlock()
		}
	}
}

// guardScratch returns a function after which l.Scratch fails. Otherwise a slow request could
// create the scratch directory after the attempt has ended, and nothing would remove it.
func (l *lease) guardScratch() (disable func()) {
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
func (b *Broker) Close(context.Context, bool) error {
	b.close()
	return nil
}

// add gives a new attempt to the first waiting worker, or keeps it for the next one.
func (b *Broker) add(l *lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case l.Resumed:
		// A worker took it from an earlier process, and may still be at work.
		b.grantLocked(l, b.longestTTL.ttl)
		b.offerSlotsLocked()
	case len(b.waiting) > 0:
		w := b.waiting[0]
		b.waiting = b.waiting[1:]
		b.grantLocked(l, w.ttl)
		w.granted <- l
	default:
		b.unclaimed = append(b.unclaimed, l)
	}
}

func (b *Broker) grantLocked(l *lease, ttl time.Duration) {
	l.ttl = ttl
	if b.job.Timeout > 0 {
		l.jobDeadline = time.Now().Add(b.job.Timeout.Std())
	}
	b.leases[l.Token] = l
	l.renew()
}

func (l *lease) renew() {
	l.deadline = time.Now().Add(l.ttl)
	if !l.jobDeadline.IsZero() && l.jobDeadline.Before(l.deadline) {
		l.deadline = l.jobDeadline
	}
	l.timer.Reset(time.Until(l.deadline))
}

// expireIfDue ends an attempt whose timer has fired, unless it was taken or renewed just in time.
func (b *Broker) expireIfDue(l *lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	outcome := executor.Outcome{Result: executor.Returned}
	switch {
	case b.leases[l.Token] != l:
		outcome.Cause = "no worker took it"
	case time.Now().Before(l.deadline):
		return
	case l.deadline.Equal(l.jobDeadline):
		outcome.Result = executor.Failed
		outcome.Cause = fmt.Sprintf("timed out after %v", b.job.Timeout)
	case b.expiries[l.Task.Number]+1 == maxExpiries:
		outcome.Result = executor.Failed
		outcome.Cause = fmt.Sprintf(
			"its lease ran out %d times: renew it sooner, or see whether the task kills its worker", maxExpiries)
	default:
		b.expiries[l.Task.Number]++
		outcome.Cause = fmt.Sprintf("it was not renewed within %v", l.ttl)
	}
	b.endLocked(l, outcome)
}

// endLocked gives an attempt its outcome, unless it has one already.
func (b *Broker) endLocked(l *lease, outcome executor.Outcome) {
	i := slices.Index(b.unclaimed, l)
	switch {
	case i >= 0:
		b.unclaimed = slices.Delete(b.unclaimed, i, i+1)
	case b.leases[l.Token] == l:
		delete(b.leases, l.Token)
		b.ended.add(l.Token, ending{cause: outcome.Cause})
		b.offerSlotsLocked()
	default:
		return
	}
	if outcome.Result != executor.Returned {
		delete(b.expiries, l.Task.Number)
	}
	l.outcome <- outcome
}

// offerSlotsLocked tells the scheduler how many attempts there are workers for.
func (b *Broker) offerSlotsLocked() { b.site.Offer(len(b.leases) + len(b.waiting)) }
