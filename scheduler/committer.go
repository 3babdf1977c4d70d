package scheduler

import (
	"context"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/internal/timing"
	"github.com/sluice/sluice/store"
)

const (
	// lazyCommitGap takes the place of timing.CommitGap when none of the tasks in a commit is in a hurry.
	lazyCommitGap = 40 * time.Millisecond
	// closingTimeout is how long a journal with no space has to find some, once the engine is closing.
	closingTimeout = 5 * time.Second
)

// A pendingCommit is one transaction, and what waits for it.
type pendingCommit struct {
	store.Batch
	tasks    []*model.Task // one for each of Ends
	jobs     map[*job]bool // those that the tasks belong to
	lazyEnds int           // how many of Ends are in no hurry
	waiters  []chan<- error
	trimLogs []model.JobID
}

func newPendingCommit() *pendingCommit { return &pendingCommit{jobs: map[*job]bool{}} }

func (p *pendingCommit) isNeeded() bool { return !p.Empty() || len(p.waiters) > 0 }

// A committer gathers the next commit on the loop while its own goroutine writes the last one.
type committer struct {
	ctx         context.Context
	store       *store.Store
	post        func(func())
	onCommitted func(*pendingCommit, error) // called on the loop
	commits     chan *pendingCommit
	hurry       chan struct{} // an attempt waits for the commit after the one that is due

	// The rest belongs to the loop.
	next        *pendingCommit
	writing     bool
	opened      time.Time
	window      durabilityWindow
	unsafeSince time.Time // as last sent to the journal
}

func newCommitter(
	ctx context.Context, journal *store.Store, unsafeSince time.Time,
	post func(func()), onCommitted func(*pendingCommit, error),
) *committer {
	c := &committer{
		ctx:         ctx,
		store:       journal,
		post:        post,
		onCommitted: onCommitted,
		commits:     make(chan *pendingCommit, 1),
		hurry:       make(chan struct{}, 1),
		next:        newPendingCommit(),
		opened:      time.Now(),
		unsafeSince: unsafeSince,
	}
	if !unsafeSince.IsZero() { // the last process may have ended only a moment ago
		c.window.add(0, unsafeSince)
	}
	return c
}

// endTask records a task's result. Lazy says that nothing is lost if that takes a little longer.
func (c *committer) endTask(task *model.Task, end store.TaskEnd, lazy bool, j *job) {
	c.next.jobs[j] = true
	c.next.Ends = append(c.next.Ends, end)
	c.next.tasks = append(c.next.tasks, task)
	if lazy {
		c.next.lazyEnds++
	}
}

// saveLog records a task's output. Trim has the job's oldest logs deleted afterwards.
func (c *committer) saveLog(log store.TaskLog, trim bool) {
	c.next.Logs = append(c.next.Logs, log)
	if trim {
		c.next.trimLogs = append(c.next.trimLogs, log.Task.Job)
	}
}

// beginAttempt records an attempt that will outlive the process. The channel gives the outcome of its commit.
func (c *committer) beginAttempt(attempt store.Attempt) <-chan error {
	c.next.Begun = append(c.next.Begun, attempt)
	return c.awaitAll()
}

// awaitAll returns a channel that gives the outcome of the next commit, after which the journal has all that is recorded so far.
func (c *committer) awaitAll() <-chan error {
	recorded := make(chan error, 1)
	c.next.waiters = append(c.next.waiters, recorded)
	return recorded
}

func (c *committer) endAttempt(token string) { c.next.Over = append(c.next.Over, token) }

func (c *committer) saveCopy(record store.Copy) { c.next.Copies = append(c.next.Copies, record) }

func (c *committer) forgetCopies(files ...model.FileID) { c.next.Gone = append(c.next.Gone, files...) }

// updateDurability has the next commit say which tasks a power cut could undo, if that has changed.
func (c *committer) updateDurability() {
	since := c.window.unsafeSince(time.Since(c.opened))
	if !since.Equal(c.unsafeSince) {
		c.unsafeSince = since
		c.next.Unsafe = &since
	}
}

// idle says whether the journal has everything.
func (c *committer) idle() bool { return !c.writing && !c.next.isNeeded() }

// flush hands the next commit to the writer, unless that is busy.
func (c *committer) flush() {
	if c.writing || !c.next.isNeeded() {
		if len(c.next.waiters) > 0 {
			signal(c.hurry)
		}
		return
	}
	// A job's totals are committed together with the ends that they count.
	for j := range c.next.jobs {
		j.saveTotals(c)
	}
	c.next.Time = time.Now()
	if len(c.next.Ends) > 0 {
		c.window.add(time.Since(c.opened), c.next.Time)
		c.updateDurability()
	}
	c.commits <- c.next
	c.next = newPendingCommit()
	c.writing = true
}

// writeUntil is the writer's goroutine. The loop closes quit only when the committer is idle.
func (c *committer) writeUntil(quit <-chan struct{}) {
	var last time.Time
	for {
		select {
		case commit := <-c.commits:
			c.awaitTurn(commit, last)
			last = time.Now()
			c.write(commit)
		case <-quit:
			return
		}
	}
}

func (c *committer) awaitTurn(commit *pendingCommit, last time.Time) {
	if len(commit.waiters) > 0 {
		return
	}
	gap := timing.CommitGap
	if commit.lazyEnds > 0 && commit.lazyEnds == len(commit.Ends) {
		gap = lazyCommitGap
	}
	select {
	case <-time.After(gap - time.Since(last)):
	case <-c.hurry:
	}
}

func (c *committer) write(commit *pendingCommit) {
	err := writeEvenIfClosing(c.ctx, func(ctx context.Context) error { return c.store.Commit(ctx, &commit.Batch) })
	c.post(func() {
		c.writing = false
		for _, waiter := range commit.waiters {
			waiter <- err
		}
		c.onCommitted(commit, err)
	})
	for _, id := range commit.trimLogs {
		_ = c.store.TrimLogs(c.ctx, id) // the next trim makes up for one that fails
	}
}

// writeEvenIfClosing gives a write a second, bounded try if the end of ctx has cut the first one short.
func writeEvenIfClosing(ctx context.Context, write func(context.Context) error) error {
	err := write(ctx)
	if err == nil || ctx.Err() == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closingTimeout)
	defer cancel()
	return write(ctx)
}
