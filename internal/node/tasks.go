package node

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// A task is one that the node holds, from its arrival until the site says to forget it.
type task struct {
	protocol.Task
	// number is the engine's for it. The site's will not do, because a task may come again while its last attempt is ending.
	number int64
	// forgotten ends when the node no longer holds the task.
	forgotten context.Context
	forget    context.CancelFunc

	started bool
	// result is set once the task has ended, unless its result goes in a request of its own.
	result *protocol.Result
}

type taskTable struct {
	byToken    map[string]*task
	byNumber   map[int64]*task
	lastNumber int64
	// waiting counts those that have not started.
	waiting int
}

func newTaskTable() taskTable {
	return taskTable{byToken: map[string]*task{}, byNumber: map[int64]*task{}}
}

func (t *taskTable) inOrder() []*task {
	tasks := make([]*task, 0, len(t.byNumber))
	for _, number := range slices.Sorted(maps.Keys(t.byNumber)) {
		tasks = append(tasks, t.byNumber[number])
	}
	return tasks
}

func (t *taskTable) setStarted(task *task, started bool) {
	switch {
	case started && !task.started:
		t.waiting--
	case !started && task.started:
		t.waiting++
	}
	task.started = started
}

// addLocked gives a task from the site to the engine.
func (n *node) addLocked(given protocol.Task) {
	if n.leaving {
		n.unreported.Returned = append(n.unreported.Returned, given.Token)
		return
	}
	n.forgetLocked(n.tasks.byToken[given.Token])
	n.tasks.lastNumber++
	t := &task{Task: given, number: n.tasks.lastNumber}
	t.forgotten, t.forget = context.WithCancel(context.Background())
	n.tasks.byToken[t.Token] = t
	n.tasks.byNumber[t.number] = t
	n.tasks.waiting++

	own := model.Task{Position: t.number, Epoch: given.Task.Epoch, Files: n.filesToFetch(given.Task.Files)}
	own.Number = t.number
	n.supply.Tasks = append(n.supply.Tasks, own)
	signal(n.supplied)
}

// forgetLocked lets go of a task, which may be nil, and stops it if it runs.
func (n *node) forgetLocked(t *task) {
	if t == nil {
		return
	}
	if !t.started {
		n.tasks.waiting--
		n.supply.TakenBack = append(n.supply.TakenBack, t.number)
		signal(n.supplied)
	}
	delete(n.tasks.byToken, t.Token)
	delete(n.tasks.byNumber, t.number)
	t.forget()
}

// giveBackLocked returns a task, which may be nil, to the site unless it has started.
func (n *node) giveBackLocked(t *task) {
	if t != nil && !t.started {
		n.forgetLocked(t)
		n.unreported.Returned = append(n.unreported.Returned, t.Token)
	}
}

// begin returns the task that the engine is starting, or nil if the node no longer holds it.
func (n *node) begin(number int64) *task {
	n.mu.Lock()
	defer n.mu.Unlock()
	t := n.tasks.byNumber[number]
	if t != nil {
		n.tasks.setStarted(t, true)
		n.unreported.Started = append(n.unreported.Started, t.Token)
		signal(n.wake)
	}
	return t
}

// postpone notes that the engine will start a task again.
func (n *node) postpone(t *task) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if t.forgotten.Err() != nil {
		return
	}
	n.tasks.setStarted(t, false)
	if n.leaving {
		n.giveBackLocked(t)
		signal(n.wake)
	}
}

// finish has a result sent, on each new connection until the site has taken it.
func (n *node) finish(t *task, result protocol.Result) {
	result = result.Fit()
	n.mu.Lock()
	defer n.mu.Unlock()
	if t.forgotten.Err() != nil {
		return
	}
	n.tasks.setStarted(t, true)
	t.result = &result
	n.unreported.Results = append(n.unreported.Results, result)
	signal(n.wake)
}

func (n *node) noteDuration(took time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.longestTask = max(n.longestTask, took)
}

// SharedFiles implements scheduler.Supplier.
func (n *node) SharedFiles(placeholder string) []model.File {
	return n.filesToFetch(n.setup.Shared[placeholder])
}

// NextSupply implements scheduler.Supplier.
func (n *node) NextSupply(ctx context.Context) (scheduler.Supply, error) {
	select {
	case <-ctx.Done():
		return scheduler.Supply{}, ctx.Err()
	case <-n.supplied:
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	supply := n.supply
	n.supply = scheduler.Supply{}
	return supply, nil
}

// maxFetchErrors bounds those that are remembered, each of which is needed only until its tasks have ended.
const maxFetchErrors = 4096

// FetchFailed implements scheduler.Supplier.
func (n *node) FetchFailed(file model.FileID, err error) {
	if _, isLocal := errors.AsType[*fs.PathError](err); isLocal && !remote.IsError(err) {
		n.leave(err)
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.fetchErrors) == maxFetchErrors {
		clear(n.fetchErrors)
	}
	n.fetchErrors[file] = err
}

// TaskFailed implements scheduler.Supplier. The engine fails only the tasks that it could not stage.
func (n *node) TaskFailed(number int64, cause string, tooLarge bool) {
	n.mu.Lock()
	t := n.tasks.byNumber[number]
	if t == nil {
		n.mu.Unlock()
		return
	}
	result := protocol.Result{Token: t.Token, Verdict: protocol.Failed, Cause: cause}
	if tooLarge {
		result.Verdict = protocol.TooLarge
		result.Cause = "on a node, whose budget is `node_budget`, " + cause
	}
	for i, f := range t.Task.Task.Files {
		if err := n.fetchErrors[f.ID]; err != nil && err.Error() == cause && mayBeOursAlone(f, err) {
			result.Verdict = protocol.Unfetched
			result.File = i
		}
	}
	n.mu.Unlock()
	n.finish(t, result)
}

// mayBeOursAlone says whether another machine might get a file that this one could not.
func mayBeOursAlone(f model.File, err error) bool {
	isPath := strings.HasPrefix(string(f.URLs[0]), "file:")
	return errors.Is(err, transfer.ErrUnreached) || remote.Is(err, remote.Unauthorized) || remote.Is(err, remote.Forbidden) ||
		isPath && remote.Is(err, remote.Missing)
}
