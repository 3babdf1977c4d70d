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

	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/web/api"
)

// keptEvents is the most that a feed holds about tasks, and again about everything else.
const keptEvents = 10_000

// A Feed numbers an engine's events and holds the latest. Readers keep their
// own place, so a slow one costs the engine nothing and finds a gap.
type Feed struct {
	mu   sync.Mutex
	last int64
	// Tasks have a queue of their own, or they would push out all else within seconds.
	tasks, others backlog
	news          chan struct{} // closed at the next event; nil while nobody waits
}

type ownedEvent struct {
	api.Event
	owner string
}

type backlog struct {
	events []ownedEvent
	lost   int64 // the ID of the last that was dropped
}

func (b *backlog) drop(n int) {
	if n > 0 {
		b.lost, b.events = b.events[n-1].ID, b.events[n:]
	}
}

// NewFeed starts counting from the clock, so that IDs rise across restarts.
func NewFeed() *Feed {
	start := time.Now().UnixMicro()
	return &Feed{last: start, tasks: backlog{lost: start}, others: backlog{lost: start}}
}

// Observe takes an event, and does not block.
func (f *Feed) Observe(e scheduler.Event) {
	kind, state, _ := strings.Cut(string(e.Kind), ".")
	event := api.Event{Kind: api.EventKind(kind), Job: e.Name, State: cmp.Or(string(e.State), state), Reason: e.Cause}
	if event.Kind == api.DatasetChanged {
		event.Dataset, event.Job = e.Name, ""
	}
	if e.Task != nil {
		event.Task = e.Task.Number
	}
	f.add(ownedEvent{event, e.Owner})
}

func (f *Feed) add(e ownedEvent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last++
	e.ID, e.Time = f.last, time.Now()
	b := &f.others
	if e.Kind == api.TaskChanged {
		b = &f.tasks
	}
	b.events = append(b.events, e)
	b.drop(len(b.events) - keptEvents)
	if f.news != nil {
		close(f.news)
		f.news = nil
	}
}

// forget drops the events from before a time.
func (f *Feed) forget(before time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, b := range []*backlog{&f.tasks, &f.others} {
		b.drop(sort.Search(len(b.events), func(i int) bool { return !b.events[i].Time.Before(before) }))
	}
}

// A reading is what a feed held after some ID.
type reading struct {
	events []ownedEvent
	gap    bool // some that came after the ID are gone
	last   int64
	news   <-chan struct{}
}

func (f *Feed) read(after int64, withTasks bool) reading {
	f.mu.Lock()
	if f.news == nil {
		f.news = make(chan struct{})
	}
	r := reading{last: f.last, news: f.news, gap: after > f.last}
	backlogs := []backlog{f.others}
	if withTasks {
		backlogs = append(backlogs, f.tasks)
	}
	f.mu.Unlock() // events are never written twice, so they can be read without it
	for _, b := range backlogs {
		r.gap = r.gap || after < b.lost
		r.events = append(r.events, b.events[sort.Search(len(b.events), func(i int) bool { return b.events[i].ID > after }):]...)
	}
	slices.SortFunc(r.events, func(a, b ownedEvent) int { return cmp.Compare(a.ID, b.ID) })
	return r
}

// Narrate logs the changes of datasets and jobs until ctx ends. It reads them
// as any client does, so that a stalled log cannot hold up the engine.
func (f *Feed) Narrate(ctx context.Context, log *slog.Logger) {
	for after := int64(0); ; time.Sleep(gatherTime) {
		r := f.read(after, false)
		for _, e := range r.events {
			details := []slog.Attr{slog.String("name", e.Dataset+e.Job), slog.String("owner", e.owner), slog.String("reason", e.Reason)}
			details = slices.DeleteFunc(details, func(a slog.Attr) bool { return a.Value.String() == "" })
			log.LogAttrs(ctx, slog.LevelInfo, string(e.Kind)+" "+e.State, details...)
		}
		select {
		case <-r.news:
			after = r.last
		case <-ctx.Done():
			return
		}
	}
}
