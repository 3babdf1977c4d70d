package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/model"
)

const (
	// lookInterval is how often the node looks at what its engine wants.
	lookInterval = 20 * time.Millisecond
	// statusInterval is how often it checks its disk, and tells the site how it is doing.
	statusInterval = time.Second
	// diskPatience is how long its disk may be too full for any task.
	diskPatience = 3 * time.Second

	// maxAhead bounds the tasks that it asks for at a time, and those that it holds for servers that are in trouble.
	maxAhead = 1024
)

// A workLoop keeps a node and its site in step. It belongs to the goroutine that calls Run.
type workLoop struct {
	*node
	connection *connection // nil while the site is away
	heardAt    time.Time
	sentAt     time.Time
	// received counts the tasks that have come on the connection, and credit is the most that have been asked for.
	received, credit int64
	// ahead is how many tasks to keep in the engine's queue, beyond those that it has admitted.
	ahead        int
	arrivedSince bool // tasks have come since ahead was last set

	// fetchedFrom has each server's count as it was last read. Of all that the node has fetched, the site knows of reportedFetched.
	fetchedFrom              map[string]model.Bytes
	fetched, reportedFetched model.Bytes

	share      model.Share
	sentUse    *protocol.Use
	status     protocol.Status
	sentStatus *protocol.Status
	checkedAt  time.Time
	busyAt     time.Time
	// roomAt is when its disk last had room for a task.
	roomAt time.Time
}

// work returns when the node has left, or the job has ended.
func (n *node) work(ctx context.Context) error {
	now := time.Now()
	l := &workLoop{node: n, ahead: n.Slots, heardAt: now, checkedAt: now, busyAt: now, roomAt: now}
	l.fetchedFrom = map[string]model.Bytes{}
	linking, stopLinking := context.WithCancel(context.WithoutCancel(ctx))
	events, linked := n.site.stayConnected(linking, n.setup)
	defer func() {
		stopLinking()
		<-linked
	}()
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			// Results that have been sent still count, and the site gives the other tasks out at once.
			_ = n.stopEngine()
			n.leave(nil)
			return l.sayFarewell()
		case event := <-events:
			if ended, err := l.handle(event); ended {
				return err
			}
		case <-n.wake:
		case <-ticker.C:
		}
		if l.connection != nil && l.hasLeft() {
			return l.sayFarewell()
		}
		l.step(time.Now())
	}
}

// handle takes news from the site, and says whether the node is to end.
func (l *workLoop) handle(event siteEvent) (ended bool, err error) {
	switch {
	case event.fatal != nil:
		return true, ignoreEnd(event.fatal)
	case event.orders == nil:
		l.connection = event.connection
		if l.connection != nil {
			l.greet()
		}
	case event.orders.End && !event.orders.Complete:
		return true, ErrIncomplete
	case event.orders.End:
		return true, nil
	default:
		l.obey(*event.orders)
	}
	return false, nil
}

// greet begins a connection, on which the site is told everything again.
func (l *workLoop) greet() {
	l.heardAt = time.Now()
	l.received = 0
	l.credit = 0
	l.sentUse = nil
	l.sentStatus = nil
	// The site may be a new process, whose versions start again.
	l.share.Version = 0

	l.mu.Lock()
	defer l.mu.Unlock()
	hello := &protocol.Hello{ID: l.site.id, Name: l.Name, Slots: l.Slots, Budget: l.Budget}
	l.unreported = protocol.Report{Hello: hello}
	for _, t := range l.tasks.inOrder() {
		hello.Holds = append(hello.Holds, t.Token)
		if t.started {
			l.unreported.Started = append(l.unreported.Started, t.Token)
		}
		if t.result != nil {
			l.unreported.Results = append(l.unreported.Results, *t.result)
		}
	}
}

func (l *workLoop) obey(orders protocol.Orders) {
	l.heardAt = time.Now()
	l.received += int64(len(orders.Tasks))
	l.arrivedSince = l.arrivedSince || len(orders.Tasks) > 0
	if orders.Share != nil {
		l.setShare(*orders.Share)
	}
	if err := l.takeLogins(orders.Logins); err != nil {
		l.leave(err)
	}
	if orders.Dismiss != "" {
		l.leave(errors.New(orders.Dismiss))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, token := range orders.Forget {
		l.forgetLocked(l.tasks.byToken[token])
	}
	for _, t := range orders.Tasks {
		l.addLocked(t)
	}
	for _, token := range orders.Recall {
		l.giveBackLocked(l.tasks.byToken[token])
	}
}

func (l *workLoop) setShare(share model.Share) {
	l.share = share
	if l.engine != nil && l.fetchesItself() {
		l.engine.Transfers().SetShare(share, true)
	}
}

func (l *workLoop) hasLeft() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.leaving && len(l.tasks.byToken) == 0
}

// sayFarewell returns the fault that the node leaves for, if there is one.
func (l *workLoop) sayFarewell() error {
	l.mu.Lock()
	fault := l.fault
	l.mu.Unlock()
	if l.connection == nil {
		return fault
	}
	l.status.Trouble = ""
	if fault != nil {
		l.status.Trouble = fault.Error()
	}
	for {
		report, more := l.takeUnreported()
		report.Status = &l.status
		report.Leaving = !more
		l.send(report)
		if !more {
			break
		}
	}
	l.connection.awaitClose()
	return fault
}

// takeUnreported returns as much as one report has room for, and says whether there is more.
func (l *workLoop) takeUnreported() (report protocol.Report, more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	report = l.unreported
	l.unreported = protocol.Report{}
	report.Results, l.unreported.Results = protocol.SplitResults(report.Results)
	more = len(l.unreported.Results) > 0
	if more {
		signal(l.wake)
	}
	return report, more
}

// step looks at the engine, and tells the site whatever has changed.
func (l *workLoop) step(now time.Time) {
	if l.engine != nil && now.Sub(l.checkedAt) >= statusInterval {
		l.check(now)
	}
	if l.connection == nil {
		return
	}
	credit := l.received + int64(l.wanted())
	report, _ := l.takeUnreported() // Any more wakes the loop again.
	isNews := report.Hello != nil || len(report.Started)+len(report.Results)+len(report.Returned) > 0 || credit != l.credit
	report.Credit = credit
	l.credit = credit
	if use := l.use(); use != nil && (l.sentUse == nil || !sameUse(*use, *l.sentUse)) {
		report.Use = use
		l.sentUse = use
	}
	if l.sentStatus == nil || *l.sentStatus != l.status {
		report.Status = new(l.status)
		l.sentStatus = report.Status
	}
	if isNews || report.Use != nil || report.Status != nil || now.Sub(l.sentAt) >= l.setup.LostAfter/protocol.BeatsBeforeLost {
		l.sentAt = now
		l.send(report)
	}
}

func (l *workLoop) send(report protocol.Report) {
	l.countFetched()
	report.Fetched = l.fetched - l.reportedFetched
	l.reportedFetched = l.fetched
	l.connection.send(report)
}

func (l *workLoop) countFetched() {
	if l.engine == nil {
		return
	}
	for _, h := range l.engine.Transfers().Hosts() {
		before := l.fetchedFrom[h.Origin]
		if h.Received < before {
			// The engine forgets a host that it has not used for long, and counts it again from zero.
			before = 0
		}
		l.fetched += h.Received - before
		l.fetchedFrom[h.Origin] = h.Received
	}
}

func (l *workLoop) use() *protocol.Use {
	if l.engine == nil || !l.fetchesItself() {
		return nil
	}
	return &protocol.Use{Applied: l.share.Version, Hosts: l.engine.Transfers().Use()}
}

// sameUse takes a pause that is only running down for the same one.
func sameUse(now, before protocol.Use) bool {
	return now.Applied == before.Applied && slices.EqualFunc(now.Hosts, before.Hosts, func(now, before model.HostUse) bool {
		if now.Pause < before.Pause && now.Pause > 0 {
			now.Pause = before.Pause
		}
		return now == before
	})
}

// wanted is how many more tasks to ask for. The engine's limits decide how many it admits, and
// the node keeps a few more in its queue: enough that it does not run out during a round trip to the site.
func (l *workLoop) wanted() int {
	l.mu.Lock()
	waiting, leaving := l.tasks.waiting, l.leaving
	l.mu.Unlock()
	if leaving {
		return 0
	}
	job, err := l.engine.Jobs().Status(engineJob)
	if err != nil || job.Parked >= maxAhead {
		return 0
	}
	queued := max(0, waiting-job.Ready-job.Fetching-job.Parked)
	if queued == 0 && l.arrivedSince {
		l.arrivedSince = false
		l.ahead = min(2*l.ahead, maxAhead)
	}
	return max(0, l.ahead-queued)
}

// check measures the node, and has it leave if it is of no more use.
func (l *workLoop) check(now time.Time) {
	site := l.engine.Status()
	l.countFetched()
	status := protocol.Status{Stock: site.Used, Fetched: l.fetched}
	for _, h := range site.Hosts {
		status.Streams += h.Streams
		if h.Trouble != "" {
			status.Trouble = fmt.Sprintf("waiting for %s: %s", h.Origin, h.Trouble)
		}
	}
	status.Rate = model.Rate(float64(status.Fetched-l.status.Fetched) / now.Sub(l.checkedAt).Seconds())
	l.status = status
	l.checkedAt = now
	l.ahead = max(l.Slots, l.ahead/2)

	if now.Sub(l.heardAt) > l.setup.LostAfter && len(l.share.Streams) > 0 {
		// By now the site has given this node's connections to others.
		l.setShare(model.Share{Rate: l.share.Rate})
	}
	if fault := l.findFault(site, now); fault != nil {
		l.leave(fault)
	}

	l.mu.Lock()
	if len(l.tasks.byToken) > 0 || l.connection == nil {
		l.busyAt = now
	}
	// Leave time for a task that takes half as long again as the longest so far.
	outOfTime := !l.Deadline.IsZero() && l.Deadline.Sub(now) < l.longestTask*3/2+statusInterval
	l.mu.Unlock()
	if outOfTime || l.Idle > 0 && now.Sub(l.busyAt) >= l.Idle {
		l.leave(nil)
	}
}

func (l *workLoop) findFault(site model.SiteStatus, now time.Time) error {
	if err := l.folder.check(); err != nil {
		return err
	}
	select {
	case <-l.engine.Broken():
		return l.engine.Close()
	default:
	}
	if !site.DiskFull || site.BusySlots > 0 {
		l.roomAt = now
	} else if now.Sub(l.roomAt) >= diskPatience {
		return l.folder.fullError()
	}
	for _, job := range site.Jobs {
		if job.State.Ended() {
			return errors.New(job.Reason)
		}
	}
	return nil
}
