package dispatch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
)

// A simNode is a worker on a virtual clock. Its messages arrive late, and in order.
type simNode struct {
	*node
	taskTime time.Duration
	// ahead is how many tasks it likes to hold.
	ahead int

	inbox   []orders
	outbox  []func()
	queue   []*task
	endsAt  map[*task]time.Time
	results map[*task]bool // until it is told to forget them
	has     map[model.FileID]bool
}

// A simulation drives a board as the dispatcher does.
type simulation struct {
	t      *testing.T
	random *rand.Rand
	now    time.Time
	board  *board
	nodes  []*simNode

	toAdd   []*task
	counted map[string]int
	starts  int
	fetches int
	// excused counts the starts that faults have been allowed to waste.
	excused int
}

const simStep = 50 * time.Millisecond

// newSimulation has tasks that each need window files, and share all but one with the next.
func newSimulation(t *testing.T, seed uint64, tasks, window int) *simulation {
	s := &simulation{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), counted: map[string]int{}}
	s.board = newBoard(func(*node) {})
	s.board.left = int64(tasks)
	for i := range tasks {
		added := &task{token: fmt.Sprint("t", i), position: int64(i)}
		for f := range window {
			added.files = append(added.files, model.File{ID: model.FileID(i + f)})
		}
		s.toAdd = append(s.toAdd, added)
	}
	return s
}

func (s *simulation) addNode(slots int, taskTime time.Duration, ahead int) {
	n := &simNode{
		node: &node{slots: slots}, taskTime: taskTime, ahead: ahead,
		endsAt: map[*task]time.Time{}, results: map[*task]bool{}, has: map[model.FileID]bool{},
	}
	s.board.join(n.node)
	s.nodes = append(s.nodes, n)
}

// run returns how long the tasks took. It calls disturb before each step.
func (s *simulation) run(disturb func()) time.Duration {
	began := s.now
	for s.board.left > 0 {
		if s.now = s.now.Add(simStep); s.now.Sub(began) > time.Hour {
			s.t.Fatalf("%d tasks are left after an hour", s.board.left)
		}
		for len(s.toAdd) > 0 && len(s.board.pool) < poolPerNode*len(s.nodes) {
			s.board.add(s.toAdd[0], false, s.now)
			s.toAdd = s.toAdd[1:]
		}
		disturb()
		for _, n := range s.nodes {
			s.advance(n)
		}
		s.board.rebalance(s.now)
		s.check()
	}
	return s.now.Sub(began)
}

func (s *simulation) advance(n *simNode) {
	if !n.absent {
		n.inbox = append(n.inbox, n.orders)
		n.orders = orders{}
	}
	for len(n.inbox) > 0 && s.random.IntN(4) > 0 {
		s.obey(n, n.inbox[0])
		n.inbox = n.inbox[1:]
	}
	for _, t := range sorted(n.endsAt) {
		if !s.now.Before(n.endsAt[t]) {
			delete(n.endsAt, t)
			n.results[t] = true
			s.sendResult(n, t)
		}
	}
	for len(n.endsAt) < n.slots && len(n.queue) > 0 {
		t := n.queue[0]
		n.queue = n.queue[1:]
		n.endsAt[t] = s.now.Add(n.taskTime)
		s.starts++
		s.sendStart(n, t)
	}
	for !n.absent && len(n.outbox) > 0 && s.random.IntN(8) > 0 {
		n.outbox[0]()
		n.outbox = n.outbox[1:]
	}
	n.credit = n.ahead - len(n.tasks)
	s.board.feed(n.node, s.now)
}

func sorted[V time.Time | bool](tasks map[*task]V) (list []*task) {
	for t := range tasks {
		list = append(list, t)
	}
	slices.SortFunc(list, byPosition)
	return list
}

func (s *simulation) obey(n *simNode, given orders) {
	for _, token := range given.forget {
		isIt := func(t *task) bool { return t.token == token }
		n.queue = slices.DeleteFunc(n.queue, isIt)
		for _, t := range slices.Concat(sorted(n.endsAt), sorted(n.results)) {
			if isIt(t) {
				delete(n.endsAt, t)
				delete(n.results, t)
			}
		}
	}
	for _, t := range given.tasks {
		n.queue = append(n.queue, t)
		for _, f := range t.files {
			if !n.has[f.ID] {
				n.has[f.ID] = true
				s.fetches++
			}
		}
	}
	for _, token := range given.recall {
		if i := slices.IndexFunc(n.queue, func(t *task) bool { return t.token == token }); i >= 0 {
			n.queue = slices.Delete(n.queue, i, i+1)
			s.send(n, token, func(t *task) { s.board.giveBack(t, s.now) })
		}
	}
}

// send has the site act on news of a task, if the node still holds it when the news arrives.
func (s *simulation) send(n *simNode, token string, act func(*task)) {
	n.outbox = append(n.outbox, func() {
		if t := s.board.heldBy(n.node, token); t != nil {
			act(t)
		}
	})
}

func (s *simulation) sendStart(n *simNode, t *task) {
	s.send(n, t.token, func(t *task) { s.board.start(t, s.now) })
}

func (s *simulation) sendResult(n *simNode, t *task) {
	s.send(n, t.token, func(t *task) {
		n.pace.taskEnded(s.now)
		s.board.remove(t)
		s.board.left--
		s.counted[t.token]++
	})
}

// disconnect loses all messages that are on their way.
func (s *simulation) disconnect(n *simNode) {
	n.absent = true
	n.inbox = nil
	n.outbox = nil
}

func (s *simulation) reconnect(n *simNode) {
	var holds []string
	for _, t := range slices.Concat(n.queue, sorted(n.endsAt), sorted(n.results)) {
		holds = append(holds, t.token)
	}
	n.outbox = nil
	s.board.reconcile(n.node, holds, s.now)
	for _, t := range sorted(n.endsAt) {
		s.sendStart(n, t)
	}
	for _, t := range sorted(n.results) {
		s.sendResult(n, t)
	}
}

// lose gives a node up. If it survives, it comes back as a stranger with all that it held.
func (s *simulation) lose(n *simNode, survives bool) {
	s.disconnect(n)
	s.excused += len(n.endsAt) + len(n.results)
	for _, t := range s.board.leave(n.node, s.now) {
		s.board.release(t, s.now)
	}
	n.node = &node{slots: n.slots, absent: true}
	s.board.join(n.node)
	if survives {
		s.excused += len(n.queue)
		return
	}
	n.queue = nil
	clear(n.endsAt)
	clear(n.results)
}

// check sees that every task is in one place, and that the board's counts agree.
func (s *simulation) check() {
	b := s.board
	held := 0
	for _, n := range b.nodes {
		var running, departing, arriving int
		for t := range n.tasks {
			if t.holder != n || t.pooled || t.started && t.movingTo != nil {
				s.t.Fatalf("%s is out of place: %+v", t.token, t)
			}
			if t.started {
				running++
			}
			if t.movingTo != nil {
				departing++
			}
		}
		for _, t := range b.tasks {
			if t.movingTo == n {
				arriving++
			}
		}
		if running != n.running || departing != n.departing || arriving != n.arriving {
			s.t.Fatalf("a node counts %+v, and has %d running, %d departing and %d arriving", n, running, departing, arriving)
		}
		held += len(n.tasks)
	}
	if held != b.held || held+len(b.pool) != len(b.tasks) || !slices.IsSortedFunc(b.pool, byPosition) {
		s.t.Fatalf("of %d tasks, %d are held and %d in the pool", len(b.tasks), held, len(b.pool))
	}
}

func TestEveryResultCountsOnceWhateverBecomesOfTheNodes(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			const tasks = 150
			s := newSimulation(t, seed, tasks, 1+int(seed%3))
			for range 1 + s.random.IntN(5) {
				s.addNode(1+s.random.IntN(4), time.Duration(1+s.random.IntN(10))*simStep, 4+s.random.IntN(40))
			}
			s.run(func() {
				n := s.nodes[s.random.IntN(len(s.nodes))]
				switch chance := s.random.IntN(100); {
				case n.absent && chance < 30:
					s.reconnect(n)
				case chance == 97:
					s.disconnect(n)
				case chance > 97:
					s.lose(n, chance == 98)
				}
			})
			for token, times := range s.counted {
				if times != 1 {
					t.Errorf("%s has counted %d times", token, times)
				}
			}
			if len(s.counted) != tasks || s.starts > tasks+s.excused {
				t.Errorf("%d tasks have counted after %d starts, of which faults excuse %d", len(s.counted), s.starts, s.excused)
			}
		})
	}
}

func TestASlowNodeDoesNotHoldUpTheEnd(t *testing.T) {
	const tasks = 600
	s := newSimulation(t, 1, tasks, 1)
	for range 3 {
		s.addNode(2, time.Second, 200)
	}
	s.addNode(2, 10*time.Second, 200)
	// The nodes together do 6.2 tasks a second. Left with its share, the slow one would take 750 s.
	// It may still start one of its ten-second tasks just before the end.
	if took, floor := s.run(func() {}).Seconds(), tasks/6.2; took > 1.05*floor+10 {
		t.Errorf("it took %.0f s, and the floor is %.0f", took, floor)
	}
}

func TestEqualNodesSeldomFetchAFileTwice(t *testing.T) {
	const tasks = 2000
	for window, most := range map[int]float64{1: 1.02, 4: 1.2} {
		s := newSimulation(t, 1, tasks, window)
		for range 4 {
			s.addNode(2, 4*simStep, 12)
		}
		s.run(func() {})
		if perFile := float64(s.fetches) / tasks; perFile > most {
			t.Errorf("with a window of %d, each file was fetched %.2f times", window, perFile)
		}
	}
}
