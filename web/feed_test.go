package web

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

var (
	taskEvent = scheduler.Event{Kind: scheduler.TaskDone, Name: "j", Task: &model.Task{}}
	jobEvent  = scheduler.Event{Kind: scheduler.JobChanged, Name: "j", State: model.JobDone}
)

// However far a reader falls behind, it gets every event in order or is told that it has not.
func TestAReaderMissesNothingSilently(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	f := NewFeed()
	after, gaps := f.read(0, true).lastID, 0
	const rounds = 30
	for range rounds {
		sent := random.IntN(2 * maxQueuedEvents)
		for range sent {
			f.Observe([]scheduler.Event{jobEvent, taskEvent, taskEvent, taskEvent}[random.IntN(4)])
		}
		r := f.read(after, true)
		if r.gap != (len(r.events) < sent) {
			t.Fatalf("got %d of %d events, and gap = %v", len(r.events), sent, r.gap)
		}
		for i, e := range r.events {
			if !r.gap && e.ID != after+int64(i)+1 {
				t.Fatalf("event %d after %d has the ID %d", i, after, e.ID)
			}
		}
		after = r.lastID
		if r.gap {
			gaps++
		}
	}
	if gaps == 0 || gaps == rounds {
		t.Errorf("%d of %d readings had a gap, so one case went untested", gaps, rounds)
	}
}

func TestTasksDoNotCrowdOutJobsButTimeDoes(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		f := NewFeed()
		start := f.read(0, false).lastID
		f.Observe(jobEvent)
		for range 2 * maxQueuedEvents {
			f.Observe(taskEvent)
		}
		if r := f.read(start, false); r.gap || len(r.events) != 1 {
			t.Errorf("got %d events, and gap = %v", len(r.events), r.gap)
		}
		time.Sleep(time.Hour)
		f.Observe(jobEvent)
		f.Expire(time.Now().Add(-time.Minute))
		if r := f.read(start, true); !r.gap || len(r.events) != 1 {
			t.Errorf("an hour later: got %d events, and gap = %v", len(r.events), r.gap)
		}
	})
}
