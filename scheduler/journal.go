package scheduler

import (
	"context"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/store"
)

const (
	// Commits that no attempt waits for are this far apart, so that a busy site makes few and large ones.
	commitGap = 8 * time.Millisecond
	// They are further apart for tasks so brief that commits would rival their cost, while plenty are staged.
	lazyGap, briefTask, plentyStaged = 40 * time.Millisecond, 5 * time.Millisecond, 100
	// A journal that has no space gets this long to find some once the engine is closing.
	closingPatience = 5 * time.Second
)

// An entry is one commit, and what waits for it.
type entry struct {
	store.Batch
	tasks   []*model.Task // of Ends
	lazy    int           // how many of those can wait
	waiters []chan<- error
	trim    []model.JobID
}

// A ledger gathers the next commit while the last is being written.
type ledger struct {
	next    *entry
	writing bool
	origins map[string]bool // known to have been saved

	opened  time.Time
	horizon horizon
	unsafe  time.Time // as last sent to the journal
}

func newLedger(site store.Site) ledger {
	l := ledger{next: &entry{}, origins: map[string]bool{}, opened: time.Now(), unsafe: site.Unsafe}
	if !l.unsafe.IsZero() { // the last process may have ended a moment ago
		l.horizon.note(0, l.unsafe)
	}
	return l
}

// moveHorizon has the next commit say which tasks are not safe from a power cut, if that has changed.
func (l *ledger) moveHorizon() {
	if since := l.horizon.since(time.Since(l.opened)); !since.Equal(l.unsafe) {
		l.unsafe, l.next.Unsafe = since, &since
	}
}

func (l *ledger) idle() bool { return !l.writing && l.next.Empty() }

func (e *Engine) flush() {
	if l := &e.ledger; !l.writing && !l.next.Empty() {
		if l.next.Time = time.Now(); len(l.next.Ends) > 0 {
			l.horizon.note(time.Since(l.opened), l.next.Time)
			l.moveHorizon()
		}
		e.batches <- l.next
		l.next, l.writing = &entry{}, true
	} else if len(l.next.waiters) > 0 {
		nudge(e.hurry)
	}
}

func (e *Engine) writeJournal() {
	var last time.Time
	for batch := range e.batches {
		gap := commitGap
		if batch.lazy > 0 && batch.lazy == len(batch.Ends) {
			gap = lazyGap
		}
		if len(batch.waiters) == 0 {
			select {
			case <-time.After(gap - time.Since(last)):
			case <-e.hurry:
			}
		}
		last = time.Now()
		err := e.record(func(ctx context.Context) error { return e.store.Commit(ctx, &batch.Batch) })
		e.post(func() { e.committed(batch, err) })
		for _, id := range batch.trim {
			_ = e.store.TrimLogs(e.ctx, id) // the next trim makes up for this one
		}
	}
}

// record makes a write that must be tried even while the engine is closing.
func (e *Engine) record(write func(context.Context) error) error {
	err := write(e.ctx)
	if err != nil && e.ctx.Err() != nil {
		ctx, cancel := context.WithTimeout(context.Background(), closingPatience)
		defer cancel()
		return write(ctx)
	}
	return err
}

func (e *Engine) commit(d policy.Decision) {
	next := e.ledger.next
	next.Ends = append(next.Ends, store.TaskEnd{TaskID: d.Task.TaskID, Cause: d.Cause, Tries: d.Tries})
	next.tasks = append(next.tasks, d.Task)
	w := e.active[d.Task.Job]
	if w.brief && !w.traits.Durable && e.policy.ViewJob(w.ID).Ready >= plentyStaged {
		next.lazy++
	}
	if d.Cause != "" && d.Cause != w.lastFailure.Cause {
		w.lastFailure = Failure{Cause: d.Cause}
	}
}

func (e *Engine) committed(batch *entry, err error) {
	e.ledger.writing = false
	for _, waiter := range batch.waiters {
		waiter <- err
	}
	if err != nil {
		e.fail(err) // and the tasks keep their files
		return
	}
	for i, end := range batch.Ends {
		w := e.active[end.Job]
		if w == nil {
			continue // it was suspended after an earlier commit had failed
		}
		e.policy.Committed(end.TaskID)
		w.feeder.noteEnded(end.Number)
		kind, count := TaskDone, model.TaskCounts{Done: 1}
		if end.Cause != "" {
			kind, count = TaskFailed, model.TaskCounts{Failed: 1}
		}
		if end.Counted {
			w.Tasks = w.Tasks.Plus(count)
		}
		task := w.withoutRefs(*batch.tasks[i])
		e.announce(Event{Kind: kind, Owner: w.Owner, Name: w.Name, Task: &task, Cause: end.Cause})
	}
}

func (e *Engine) keepLog(w *work, log store.TaskLog) {
	next := e.ledger.next
	next.Logs = append(next.Logs, log)
	if w.logs++; w.logs%(store.MaxLogs/10) == 0 {
		next.trim = append(next.trim, w.ID)
	}
}

// noteOrigins saves the servers that have begun to work.
func (e *Engine) noteOrigins() {
	if !e.config.Unattended {
		return
	}
	for _, host := range e.pool.Hosts() {
		if host.Received > 0 && !e.ledger.origins[host.Origin] {
			e.ledger.origins[host.Origin] = true
			e.ledger.next.Origins = append(e.ledger.next.Origins, host.Origin)
		}
	}
}
