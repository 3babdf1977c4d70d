package dispatch

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/hostshare"
	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/model"
)

const (
	// These bound what a node can make the site hold or show.
	maxNodeSlots = 4096
	maxCredit    = 4096
	maxHostsUsed = 1024
	maxNameBytes = 255
	maxTextBytes = 1000

	// A node whose connection was closed, and not merely silent, has this share of the usual time to make another.
	reconnectShare = 6
	// reattachTimeout bounds the wait for the scheduler to hand over the attempts of an earlier process.
	reattachTimeout = 5 * time.Second
	// farewellTimeout is how long a node has to take its last orders.
	farewellTimeout = time.Second
)

var nodeID = regexp.MustCompile(`^[A-Za-z0-9]{1,64}$`)

// A session is what the dispatcher knows of a node beyond the board. It outlasts the node's connections.
type session struct {
	hello  protocol.Hello
	status protocol.Status
	done   int64
	// dismissal, unless it is empty, is the fault for which the node gets no more work.
	dismissal string
	share     *hostshare.Member
	// shares holds the node's latest share, until it has been sent.
	shares chan model.Share
	signal chan struct{}

	connection *connection // nil while the node is absent
	lostAt     time.Time
	lostFor    error
}

// A connection is one of a node's, from its Hello on.
type connection struct {
	net.Conn
	// sent counts the tasks that have gone out on it.
	sent          int64
	toldDismissal bool
	// closed is closed once its reader has ended.
	closed chan struct{}
}

// wake has the node's writer look for new orders.
func (s *session) wake() {
	select {
	case s.signal <- struct{}{}:
	default:
	}
}

// setShare replaces any share that has not been sent. Only the sharer calls it, one call at a time.
func (s *session) setShare(share model.Share) {
	select {
	case <-s.shares:
	default:
	}
	s.shares <- share
}

// serve reads a node's reports until its connection ends. Allowed says whether its token is still good.
func (d *Dispatcher) serve(conn net.Conn, allowed func() bool) {
	c := &connection{Conn: conn, closed: make(chan struct{})}
	defer c.Close()
	defer close(c.closed)
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, protocol.MaxReport)
	next := func() (report protocol.Report, err error) {
		_ = c.SetReadDeadline(time.Now().Add(d.options.Setup.LostAfter)) // If this fails, so does the read.
		if !lines.Scan() {
			return report, cmp.Or(lines.Err(), io.EOF)
		}
		err = json.Unmarshal(lines.Bytes(), &report)
		return report, err
	}

	// Once the node has joined, it is the writer that closes the connection, after a farewell.
	stopWatching := context.AfterFunc(d.ctx, func() { _ = c.Close() })
	report, err := next()
	var n *node
	if err == nil {
		n, err = d.join(report, c)
	}
	stopWatching()
	if err != nil {
		d.options.Log.Debug("a node could not join", "job", d.job.Name, "error", err)
		return
	}
	d.serving.Go(func() { d.writeOrders(n, c, allowed) })
	for err == nil && d.take(n, c, report) {
		report, err = next()
	}
	d.disconnect(n, c, err)
}

// join takes the first report of a connection, as far as it says who the node is and what it holds.
func (d *Dispatcher) join(report protocol.Report, c *connection) (*node, error) {
	hello := report.Hello
	if hello == nil || !nodeID.MatchString(hello.ID) || hello.Slots < 1 || hello.Slots > maxNodeSlots {
		return nil, errors.New("its first report does not introduce it")
	}
	select {
	case <-d.reattached:
	case <-time.After(reattachTimeout):
	case <-d.ctx.Done():
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.IsOpen() {
		return nil, errClosed
	}
	if err := d.roster.add(hello.ID); err != nil {
		return nil, err
	}
	now := time.Now()
	n := d.byID[hello.ID]
	if n == nil {
		s := &session{shares: make(chan model.Share, 1), signal: make(chan struct{}, 1)}
		s.share = d.options.Sharer.Join(s.setShare)
		n = &node{id: hello.ID, slots: hello.Slots, session: s}
		d.byID[n.id] = n
		d.board.join(n)
	}
	s := n.session
	if s.connection != nil {
		_ = s.connection.Close()
	}
	s.connection = c
	s.hello = protocol.Hello{Name: oneLine(hello.Name, maxNameBytes), Budget: hello.Budget}
	s.share.Resend()
	for _, t := range d.board.reconcile(n, hello.Holds, now) {
		t.attempt.Waiting(waitingForNode)
	}
	started := map[string]bool{}
	for _, token := range report.Started {
		started[token] = true
	}
	for t := range n.tasks {
		if !t.started && !started[t.token] {
			t.attempt.Waiting(waitingForNode)
		}
	}
	delete(d.awaited, n.id)
	if d.firstJoin.IsZero() {
		d.firstJoin = now
	}
	d.countLeftLocked(now)
	d.startTickerLocked()
	return n, nil
}

// oneLine makes text from a node fit to show.
func oneLine(text string, maxBytes int) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")), " ")
}

// take acts on a report, and says whether the connection is to go on.
func (d *Dispatcher) take(n *node, c *connection, report protocol.Report) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := n.session
	if s.connection != c {
		return false
	}
	if !d.IsOpen() {
		return true
	}
	now := time.Now()
	if status := report.Status; status != nil {
		status.Trouble = oneLine(status.Trouble, maxTextBytes)
		s.status = *status
		n.troubled = status.Trouble != ""
	}
	if d.nodesFetch() {
		d.fetched += max(0, report.Fetched)
	}
	if use := report.Use; use != nil && d.nodesFetch() {
		s.share.Report(use.Applied, use.Hosts[:min(len(use.Hosts), maxHostsUsed)])
	}
	n.credit = int(min(maxCredit, report.Credit-c.sent)) - len(n.orders.tasks)
	if report.Leaving || s.dismissal != "" {
		n.credit = 0
	}
	for _, token := range report.Started {
		if t := d.board.heldBy(n, token); t != nil && d.board.start(t, now) {
			t.attempt.Waiting("")
			if t.attempt.Show != nil {
				t.attempt.Show(executor.View{Host: s.hello.Name})
			}
		}
	}
	for _, result := range report.Results {
		if t := d.board.heldBy(n, result.Token); t != nil {
			d.board.start(t, now)
			t.attempt.deliver(delivery{result: result, from: n})
		} else {
			d.board.forget(n, result.Token)
		}
	}
	for _, token := range report.Returned {
		if t := d.board.heldBy(n, token); t != nil {
			t.attempt.Waiting(waitingForNode)
			d.board.giveBack(t, now)
		}
	}
	if report.Leaving {
		s.connection = nil
		d.dropLocked(n, cmp.Or(s.dismissal, s.status.Trouble), now)
	} else {
		d.board.feed(n, now)
	}
	d.offerLocked()
	return !report.Leaving
}

// disconnect gives a node whose connection has ended some time to make another.
func (d *Dispatcher) disconnect(n *node, c *connection, cause error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := n.session
	if s.connection != c {
		return
	}
	s.connection = nil
	n.absent = true
	if d.IsOpen() {
		// It has most likely died, so a restart should not wait for it.
		d.roster.remove(n.id)
	}
	patience := d.options.Setup.LostAfter
	s.lostAt = time.Now().Add(patience / reconnectShare)
	s.lostFor = errors.New("its connection ended with no farewell")
	if errors.Is(cause, os.ErrDeadlineExceeded) {
		s.lostAt = time.Now()
		s.lostFor = fmt.Errorf("nothing has been heard from it for %v", patience)
	}
}

// writeOrders sends a node its orders as they arise, until its connection or the job ends.
func (d *Dispatcher) writeOrders(n *node, c *connection, allowed func() bool) {
	defer c.Close()
	s := n.session
	patience := d.options.Setup.LostAfter
	encoder := gob.NewEncoder(c)
	beat := time.NewTicker(patience / protocol.BeatsBeforeLost)
	defer beat.Stop()
	// A node that has stopped reading must not hold up the end of the job.
	defer context.AfterFunc(d.ctx, func() { _ = c.SetWriteDeadline(time.Now().Add(farewellTimeout)) })()
	logins := sentLogins{}

	for first := true; ; first = false {
		var orders protocol.Orders
		isBeat := false
		select {
		case <-c.closed:
			return
		case <-d.ctx.Done():
			d.sayFarewell(n, c, encoder)
			return
		case share := <-s.shares:
			orders.Share = &share
		case <-s.signal:
		case <-beat.C:
			isBeat = true
		}
		if !d.collectOrders(n, c, &orders) || !allowed() {
			// The writer of a newer connection may have been meant.
			s.wake()
			return
		}
		if d.nodesFetch() {
			orders.Logins = d.loginsFor(logins, orders.Tasks, first, isBeat)
		}
		_ = c.SetWriteDeadline(time.Now().Add(patience)) // If this fails, so does the write.
		if d.ctx.Err() != nil {
			_ = c.SetWriteDeadline(time.Now().Add(farewellTimeout))
		}
		if encoder.Encode(orders) != nil {
			return
		}
	}
}

// collectOrders moves a node's orders into a message, unless the connection is no longer its own.
func (d *Dispatcher) collectOrders(n *node, c *connection, to *protocol.Orders) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := n.session
	if s.connection != c {
		if to.Share != nil {
			s.share.Resend()
		}
		return false
	}
	to.Forget = n.orders.forget
	to.Recall = n.orders.recall
	for _, t := range n.orders.tasks {
		to.Tasks = append(to.Tasks, protocol.Task{Token: t.token, Task: d.taskForNode(t.attempt.Task)})
	}
	c.sent += int64(len(to.Tasks))
	n.orders = orders{}
	if !c.toldDismissal {
		to.Dismiss = s.dismissal
		c.toldDismissal = s.dismissal != ""
	}
	return true
}

// sayFarewell waits a moment for the node to close its end, since closing first could discard the last orders.
func (d *Dispatcher) sayFarewell(n *node, c *connection, encoder *gob.Encoder) {
	d.mu.Lock()
	orders := d.farewell
	orders.Forget = n.orders.forget
	d.mu.Unlock()
	if encoder.Encode(orders) == nil && orders.End {
		select {
		case <-c.closed:
		case <-time.After(farewellTimeout):
		}
	}
}
