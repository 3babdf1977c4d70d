package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

const (
	// A node that has left for a fault is shown for this long, and only the latest few are.
	faultShownFor  = 10 * time.Minute
	maxFaultsShown = 100
)

type faultyNode struct {
	status model.NodeStatus
	at     time.Time
}

func (d *Dispatcher) noteFaultLocked(n *node, fault string, now time.Time) {
	d.options.Log.Warn("a node takes no more work", "job", d.job.Name, "node", n.session.hello.Name, "trouble", fault)
	was := d.statusOf(n)
	status := model.NodeStatus{
		ID: was.ID, Name: was.Name, Job: was.Job, Owner: was.Owner, Budget: was.Budget, Done: was.Done, Fetched: was.Fetched,
		Trouble: fault, Left: true,
	}
	d.faulty = append(d.faulty[max(0, len(d.faulty)+1-maxFaultsShown):], faultyNode{status, now})
}

func (d *Dispatcher) statusOf(n *node) model.NodeStatus {
	s := n.session
	status := model.NodeStatus{
		ID: n.id, Name: s.hello.Name, Job: d.job.Name, Owner: d.job.Owner,
		Slots: n.slots, Running: n.running, Waiting: n.waiting(), Done: s.done,
		Budget: s.hello.Budget, Stock: s.status.Stock, Streams: s.status.Streams, Rate: s.status.Rate, Fetched: s.status.Fetched,
		Trouble: cmp.Or(s.dismissal, s.status.Trouble),
	}
	if n.absent {
		status.Rate = 0
		status.Trouble = "it has lost its connection to the site"
	}
	return status
}

// NodeReport implements executor.NodeReporter.
func (d *Dispatcher) NodeReport() executor.NodeReport {
	d.mu.Lock()
	defer d.mu.Unlock()
	report := executor.NodeReport{Nodes: make([]model.NodeStatus, 0, len(d.board.nodes)+len(d.faulty))}
	report.Fetched = d.fetched
	for _, n := range d.board.nodes {
		report.Nodes = append(report.Nodes, d.statusOf(n))
	}
	d.faulty = slices.DeleteFunc(d.faulty, func(f faultyNode) bool { return time.Since(f.at) > faultShownFor })
	for _, f := range d.faulty {
		report.Nodes = append(report.Nodes, f.status)
	}
	switch {
	case len(d.board.nodes) > 0:
	case len(d.awaited) > 0:
		report.Waiting = "waiting for its nodes to come back"
	default:
		report.Waiting = "waiting for a node: start one with `sluice worker`"
	}
	return report
}

// TakeFetched implements executor.NodeReporter.
func (d *Dispatcher) TakeFetched() model.Bytes {
	d.mu.Lock()
	defer d.mu.Unlock()
	fetched := d.fetched
	d.fetched = 0
	return fetched
}

// A Demand says what use there is for pilots.
type Demand struct {
	// Nodes counts those that are there, and Unplaced the tasks that none of them holds.
	Nodes, Unplaced int
	// Left counts the job's tasks that have not ended.
	Left int64
}

// Demand returns what use there is for pilots just now.
func (d *Dispatcher) Demand() Demand {
	d.mu.Lock()
	defer d.mu.Unlock()
	return Demand{Nodes: len(d.board.nodes), Unplaced: len(d.board.pool), Left: d.site.Left()}
}
