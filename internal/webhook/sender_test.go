package webhook

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/store"
)

// A memoryQueue has one webhook for each account. The journal's is tested through the API, but not on a clock that can pass a day.
type memoryQueue struct {
	mu      sync.Mutex
	waiting map[int64]store.Webhook
	// delivered has the time at which each was.
	delivered map[string]time.Time
}

func (q *memoryQueue) NextWebhooks(context.Context) ([]store.Webhook, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Values(q.waiting)), nil
}

func (q *memoryQueue) WebhookDelivered(_ context.Context, id int64) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.delivered[q.waiting[id].Owner] = time.Now()
	delete(q.waiting, id)
	return nil
}

func (q *memoryQueue) WebhookFailed(_ context.Context, id int64, _ string, due time.Time) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	w := q.waiting[id]
	w.Attempts++
	w.Due = due
	q.waiting[id] = w
	if due.IsZero() {
		delete(q.waiting, id)
	}
	return nil
}

// A receiver gives every request the same answer, and notes when it came. With no status and no error, it never answers.
type receiver struct {
	status   int
	err      error
	attempts []time.Time
}

func (r *receiver) RoundTrip(request *http.Request) (*http.Response, error) {
	r.attempts = append(r.attempts, time.Now())
	switch {
	case r.err != nil:
		return nil, r.err
	case r.status == 0:
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	return &http.Response{StatusCode: r.status, Header: http.Header{"Location": {"/elsewhere"}}, Body: http.NoBody}, nil
}

func TestAFailingReceiverIsTriedForADayAndHoldsUpNoOther(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		receivers := map[string]*receiver{
			"silent":      {},
			"failing":     {status: http.StatusInternalServerError},
			"redirecting": {status: http.StatusFound},
			"forbidden":   {err: access.ErrDenied},
			"working":     {status: http.StatusNoContent},
		}
		queue := &memoryQueue{waiting: map[int64]store.Webhook{}, delivered: map[string]time.Time{}}
		for account := range receivers {
			id := int64(len(queue.waiting))
			queue.waiting[id] = store.Webhook{ID: id, Owner: account, URL: "https://hooks.example.org/"}
		}
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 72*time.Hour)
		defer cancel()
		Sender{
			Queue:     queue,
			Key:       func(string) ([]byte, error) { return []byte("key"), nil },
			Transport: func(account string) http.RoundTripper { return receivers[account] },
			Log:       slog.New(slog.DiscardHandler),
		}.Run(ctx)

		if len(queue.waiting) > 0 || len(queue.delivered) != 1 || !queue.delivered["working"].Equal(began) {
			t.Errorf("%v were delivered, and %v still wait", queue.delivered, queue.waiting)
		}
		if attempts := receivers["forbidden"].attempts; len(attempts) != 1 {
			t.Errorf("an address that the rules forbid was tried %d times", len(attempts))
		}
		for _, account := range []string{"silent", "failing", "redirecting"} {
			attempts := receivers[account].attempts
			if span := attempts[len(attempts)-1].Sub(began); len(attempts) != maxAttempts || span.Round(time.Hour) != 24*time.Hour {
				t.Errorf("the %s receiver was tried %d times in %v", account, len(attempts), span)
			}
		}
	})
}
