package dispatch

import (
	"cmp"
	"slices"
	"time"
)

const (
	// minGain is how much sooner a task must be expected to start on another node, to be worth fetching again.
	minGain = 250 * time.Millisecond
	// maxMoves keeps a task that is slow everywhere from being passed round for ever.
	maxMoves = 2
	// paceMemory is about how many tasks a node's pace is judged by.
	paceMemory = 64
)

// A pace is how long a node takes from the end of one task to the end of the next.
type pace struct {
	seconds, tasks float64
	last           time.Time
}

// resume begins a stretch in which the node has work.
func (p *pace) resume(now time.Time) { p.last = now }

func (p *pace) taskEnded(now time.Time) {
	if p.tasks >= paceMemory {
		p.seconds /= 2
		p.tasks /= 2
	}
	p.seconds += now.Sub(p.last).Seconds()
	p.tasks++
	p.last = now
}

// usual is in seconds, and is zero until a task has ended.
func (p *pace) usual() float64 { return p.seconds / max(1, p.tasks) }

// current allows for a node that has just become slow.
func (p *pace) current(now time.Time) float64 { return max(p.usual(), now.Sub(p.last).Seconds()) }

// stay calls off a task's move to another node, if it is moving.
func (t *task) stay() {
	if t.movingTo != nil {
		t.movingTo.arriving--
		t.holder.departing--
		t.movingTo = nil
	}
}

// backlog is how many tasks a node is going to have to start.
func (n *node) backlog() int { return n.waiting() + n.arriving - n.departing }

// rebalance recalls tasks from the nodes that are furthest behind, for those that are running out.
// It does nothing while there are tasks that no node holds.
func (b *board) rebalance(now time.Time) {
	if len(b.pool) > 0 {
		return
	}
	var idle, behind []*node
	for _, n := range b.nodes {
		if n.absent {
			continue
		}
		if n.credit > 0 && !n.troubled && n.backlog() < n.slots {
			idle = append(idle, n)
		}
		if n.waiting() > n.departing {
			behind = append(behind, n)
		}
	}
	lateness := func(n *node) float64 { return float64(n.backlog()) * n.pace.current(now) }
	slices.SortStableFunc(behind, func(a, b *node) int { return cmp.Compare(lateness(b), lateness(a)) })
	slices.SortStableFunc(idle, func(a, b *node) int { return cmp.Compare(a.backlog()+a.running-a.slots, b.backlog()+b.running-b.slots) })
	for _, to := range idle {
		for len(behind) > 0 && behind[0] != to && b.move(behind[0], to, worthMoving(behind[0], to, now)) == 0 {
			behind = behind[1:]
		}
	}
}

// worthMoving is how many tasks would start sooner on one node than on the one that has them.
func worthMoving(from, to *node, now time.Time) int {
	// Tasks that wait for a slot go to free slots, however little is known of the nodes.
	blocked := from.backlog() - (from.slots - from.running)
	freeSlots := to.slots - to.running - to.backlog()

	slow := from.pace.current(now)
	fast := cmp.Or(to.pace.usual(), slow)
	if from.troubled {
		fast = to.pace.usual()
	}
	gain := float64(from.backlog()+1)*slow - float64(to.backlog()+1)*fast - minGain.Seconds()
	byPace := 0
	if gain > 0 {
		byPace = int(gain / (slow + fast))
	}
	return min(max(min(blocked, freeSlots), byPace), max(to.credit, to.slots))
}

// move recalls up to that many tasks, and returns how many. The last come first, since they are the least likely to have been fetched.
func (b *board) move(from, to *node, count int) (moved int) {
	if count <= 0 {
		return 0
	}
	for _, t := range slices.Backward(from.sortedTasks()) {
		if moved == count {
			break
		}
		if t.started || t.movingTo != nil || t.moves >= maxMoves && !from.troubled {
			continue
		}
		t.movingTo = to
		to.arriving++
		from.departing++
		from.orders.recall = append(from.orders.recall, t.token)
		b.notify(from)
		moved++
	}
	return moved
}
