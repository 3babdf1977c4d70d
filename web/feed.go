package web

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/web/api"
)

// maxQueuedEvents is the most that a feed holds about tasks, and again about everything else.
const maxQueuedEvents = 10_000

// A Feed numbers an engine's events and holds the latest. Readers keep their
// own place, so a slow one costs the engine nothing, and finds a gap.
type Feed struct {
	mu     sync.Mutex
	lastID int64
	// Tasks have a queue of their own, or they would push out all else within seconds.
	tasks, others eventQueue
	// more is closed at the next event. It is nil while nobody waits.
	more chan struct{}
}

type ownedEvent struct {
	api.Event
	owner string
}

type eventQueue struct {
	events        []ownedEvent
	lastDroppedID int64
}

func (q *eventQueue) dropOldest(n int) {
	if n > 0 {
		q.lastDroppedID = q.events[n-1].ID
		q.events = q.events[n:]
	}
}

// NewFeed returns a feed that starts counting from the clock, so that IDs rise across restarts.
func NewFeed() *Feed {
	start := time.Now().UnixMicro()
	return &Feed{lastID: start, tasks: eventQueue{lastDroppedID: start}, others: eventQueue{lastDroppedID: start}}
}

// Observe takes an event from the engine. It does not block.
func (f *Feed) Observe(e scheduler.Event) {
	kind, state, _ := strings.Cut(string(e.Kind), ".")
	event := api.Event{Kind: api.EventKind(kind), State: cmp.Or(string(e.State), state), Reason: e.Cause}
	if event.Kind == api.DatasetChanged {
		event.Dataset = e.Name
	} else {
		event.Job = e.Name
	}
	if e.Task != nil {
		event.Task = e.Task.Number
	}
	f.add(ownedEvent{event, e.Owner})
}

func (f *Feed) add(e ownedEvent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastID++
	e.ID = f.lastID
	e.Time = time.Now()
	q := &f.others
	if e.Kind == api.TaskChanged {
		q = &f.tasks
	}
	q.events = append(q.events, e)
	q.dropOldest(len(q.events) - maxQueuedEvents)
	if f.more != nil {
		close(f.more)
		f.more = nil
	}
}

// Expire drops the events from before a time.
func (f *Feed) Expire(before time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, q := range []*eventQueue{&f.tasks, &f.others} {
		q.dropOldest(sort.Search(len(q.events), func(i int) bool { return !q.events[i].Time.Before(before) }))
	}
}

// An eventBatch is what a feed held after some ID.
type eventBatch struct {
	events []ownedEvent
	gap    bool // some events after the ID have been dropped
	lastID int64
	more   <-chan struct{} // is closed once there is an event after lastID
}

func (f *Feed) read(after int64, withTasks bool) eventBatch {
	f.mu.Lock()
	if f.more == nil {
		f.more = make(chan struct{})
	}
	batch := eventBatch{lastID: f.lastID, more: f.more, gap: after > f.lastID}
	queues := []eventQueue{f.others}
	if withTasks {
		queues = append(queues, f.tasks)
	}
	f.mu.Unlock()

	// An event never changes once it is queued, so the rest needs no lock.
	for _, q := range queues {
		batch.gap = batch.gap || after < q.lastDroppedID
		first := sort.Search(len(q.events), func(i int) bool { return q.events[i].ID > after })
		batch.events = append(batch.events, q.events[first:]...)
	}
	slices.SortFunc(batch.events, func(a, b ownedEvent) int { return cmp.Compare(a.ID, b.ID) })
	return batch
}

// LogChanges logs the events of datasets and jobs until ctx ends. It reads them
// as any client does, so that a stalled log cannot hold up the engine.
func (f *Feed) LogChanges(ctx context.Context, log *slog.Logger) {
	var after int64
	for {
		// Once ctx has ended there is one more round, so that the last events are not lost.
		isLastRound := ctx.Err() != nil
		batch := f.read(after, false)
		for _, e := range batch.events {
			logEvent(ctx, log, e)
		}
		if isLastRound {
			return
		}
		after = batch.lastID
		select {
		case <-batch.more:
			delay.For(ctx, batchInterval)
		case <-ctx.Done():
		}
	}
}

func logEvent(ctx context.Context, log *slog.Logger, e ownedEvent) {
	// A failure also raises an alarm, and that is what is logged as a warning.
	message := string(e.Kind) + " " + e.State
	if e.Kind == api.DatasetChanged && e.Reason != "" {
		message = "dataset could not be listed"
	}
	attrs := []slog.Attr{
		slog.String("name", model.ShortName(cmp.Or(e.Dataset, e.Job))),
		slog.String("owner", e.owner),
		slog.String("reason", e.Reason),
	}
	attrs = slices.DeleteFunc(attrs, func(a slog.Attr) bool { return a.Value.String() == "" })
	log.LogAttrs(ctx, slog.LevelInfo, message, attrs...)
}
