package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// A board records which node holds which task, and decides where each goes next.
// It has no clock and does no I/O, so that a seeded simulation can drive it.
type board struct {
	tasks map[string]*task // by token
	nodes []*node
	// pool has the tasks that no node holds, in order of position.
	pool     []*task
	affinity affinity
	// hungry has the nodes that would take a task if there were one, longest waiting first.
	hungry []*node

	held  int // by all nodes
	slots int // of all nodes
	// left is how many of the job's tasks have not ended, and expected how many nodes are thought to be on their way or here.
	left     int64
	expected int

	// notify is told that a node has new orders.
	notify func(*node)
}

// A task is an attempt, as the board sees it. It is in the pool, or held by a node, or left from an earlier process.
type task struct {
	token    string
	position int64
	files    []model.File
	attempt  *attempt

	pooled  bool
	holder  *node
	started bool
	// since is when its node took it, or started it.
	since time.Time
	// home is the node that has one of its files, while it is in the pool.
	home *node
	// movingTo is the node that it has been recalled for.
	movingTo *node
	moves    int
	// losses counts the nodes that have gone while it ran on them.
	losses int
}

// A node is a worker, as the board sees it.
type node struct {
	id      string
	slots   int
	session *session

	tasks   map[*task]bool
	running int
	// credit is how many more tasks it has asked for.
	credit int
	// arriving and departing count the tasks that have been recalled for it, and from it.
	arriving, departing int
	// near has the tasks that have had it as their home, in the order in which they were found.
	near []*task
	pace pace

	isHungry bool
	// absent says that it has no connection just now, and troubled that something holds up its fetches.
	absent, troubled bool
	gone             bool

	orders orders
}

// orders are what a node has yet to be told.
type orders struct {
	tasks          []*task
	recall, forget []string
}

func newBoard(notify func(*node)) *board {
	return &board{tasks: map[string]*task{}, affinity: newAffinity(), notify: notify}
}

func (n *node) waiting() int { return len(n.tasks) - n.running }

// add takes a task from the scheduler. One that an earlier process may have given to a node stays out of the pool.
func (b *board) add(t *task, inherited bool, now time.Time) {
	b.tasks[t.token] = t
	if !inherited {
		b.release(t, now)
	}
}

// release puts a task that nobody holds in the pool.
func (b *board) release(t *task, now time.Time) {
	i, _ := slices.BinarySearchFunc(b.pool, t, byPosition)
	b.pool = slices.Insert(b.pool, i, t)
	t.pooled = true
	b.affinity.add(t)
	b.feedHungry(now)
}

func byPosition(a, b *task) int {
	return cmp.Or(cmp.Compare(a.position, b.position), cmp.Compare(a.token, b.token))
}

// remove forgets a task, and has any node that holds it do the same.
func (b *board) remove(t *task) {
	delete(b.tasks, t.token)
	if n := t.holder; n != nil {
		b.forget(n, t.token)
	}
	b.detach(t)
}

// forget tells a node that a task is not, or is no longer, its own.
func (b *board) forget(n *node, token string) {
	n.orders.tasks = slices.DeleteFunc(n.orders.tasks, func(t *task) bool { return t.token == token })
	n.orders.forget = append(n.orders.forget, token)
	b.notify(n)
}

// detach takes a task out of the pool, or from its node.
func (b *board) detach(t *task) {
	if t.pooled {
		t.pooled = false
		b.affinity.remove(t)
		if i, _ := slices.BinarySearchFunc(b.pool, t, byPosition); i == 0 {
			b.pool[0] = nil
			b.pool = b.pool[1:]
		} else {
			b.pool = slices.Delete(b.pool, i, i+1)
		}
	}
	if n := t.holder; n != nil {
		t.stay()
		if t.started {
			n.running--
		}
		delete(n.tasks, t)
		b.held--
		t.holder = nil
		t.started = false
	}
}

func (b *board) attach(t *task, n *node, now time.Time) {
	b.detach(t)
	if len(n.tasks) == 0 {
		n.pace.resume(now)
	}
	t.holder = n
	t.since = now
	n.tasks[t] = true
	b.held++
	b.affinity.assign(t, n)
}

// assign gives a node a task that it does not have yet.
func (b *board) assign(t *task, n *node, now time.Time) {
	b.attach(t, n, now)
	n.credit--
	n.orders.tasks = append(n.orders.tasks, t)
	b.notify(n)
}

func (b *board) join(n *node) {
	n.tasks = map[*task]bool{}
	b.nodes = append(b.nodes, n)
	b.slots += n.slots
}

// reconcile begins a node's connection, on which it has said that it holds the tasks with these tokens.
// It keeps those that have gone to no other. It returns those that it was thought to hold, and does not.
func (b *board) reconcile(n *node, holds []string, now time.Time) (dropped []*task) {
	n.absent = false
	n.credit = 0
	n.orders = orders{}
	kept := make(map[*task]bool, len(holds))
	for _, token := range holds {
		t := b.tasks[token]
		switch {
		case t == nil || t.holder != nil && t.holder != n:
			b.forget(n, token)
			continue
		case t.holder == nil:
			b.attach(t, n, now)
		}
		t.stay()
		kept[t] = true
	}
	dropped = slices.DeleteFunc(n.sortedTasks(), func(t *task) bool { return kept[t] })
	for _, t := range dropped {
		b.detach(t)
		b.release(t, now)
	}
	return dropped
}

func (n *node) sortedTasks() []*task {
	tasks := make([]*task, 0, len(n.tasks))
	for t := range n.tasks {
		tasks = append(tasks, t)
	}
	slices.SortFunc(tasks, byPosition)
	return tasks
}

// leave forgets a node, and returns the tasks that it was running. The caller releases or removes those.
func (b *board) leave(n *node, now time.Time) (interrupted []*task) {
	n.gone = true
	n.near = nil
	b.nodes = slices.DeleteFunc(b.nodes, func(other *node) bool { return other == n })
	b.slots -= n.slots
	for _, t := range n.sortedTasks() {
		started := t.started
		b.detach(t)
		if started {
			t.losses++
			interrupted = append(interrupted, t)
		} else {
			b.release(t, now)
		}
	}
	return interrupted
}

// heldBy returns the task with a token if it is the node's, and otherwise nil.
func (b *board) heldBy(n *node, token string) *task {
	if t := b.tasks[token]; t != nil && t.holder == n {
		return t
	}
	return nil
}

// start notes that a task's node has started it, and reports whether that is news.
func (b *board) start(t *task, now time.Time) bool {
	if t.started {
		return false
	}
	t.stay()
	t.started = true
	t.since = now
	t.holder.running++
	return true
}

// giveBack takes a task that its node has let go of.
func (b *board) giveBack(t *task, now time.Time) {
	next := t.movingTo
	b.detach(t)
	if next != nil && !next.gone && !next.absent {
		t.moves++
		b.assign(t, next, now)
	} else {
		b.release(t, now)
	}
}

// appetite is how many more tasks a node should be given now. Beside others, it holds no more than half its part
// of what is left. The rest goes to whichever turns out faster, since a task that must move later is fetched twice.
func (b *board) appetite(n *node) int {
	if n.gone || n.absent {
		return 0
	}
	allSlots := int64(b.slots * max(b.expected, len(b.nodes)) / len(b.nodes))
	if allSlots > int64(n.slots) {
		allSlots *= 2
	}
	part := int((b.left*int64(n.slots) + allSlots - 1) / allSlots)
	return max(0, min(n.credit, max(part, 2*n.slots)-len(n.tasks)))
}

// feed gives a node the tasks that it has room for, or has it wait for some.
func (b *board) feed(n *node, now time.Time) {
	if !n.isHungry && b.appetite(n) > 0 {
		n.isHungry = true
		b.hungry = append(b.hungry, n)
	}
	b.feedHungry(now)
}

// feedHungry serves the nodes in turn, a task at a time.
func (b *board) feedHungry(now time.Time) {
	for len(b.hungry) > 0 && len(b.pool) > 0 {
		n := b.hungry[0]
		b.hungry = b.hungry[1:]
		if b.appetite(n) > 0 {
			b.assign(b.affinity.choose(n, b.pool), n, now)
		}
		if n.isHungry = b.appetite(n) > 0; n.isHungry {
			b.hungry = append(b.hungry, n)
		}
	}
}

// wanted is how many more tasks the nodes would take.
func (b *board) wanted() (tasks int) {
	for _, n := range b.hungry {
		tasks += b.appetite(n)
	}
	return tasks
}
