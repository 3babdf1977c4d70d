// Package webhook tells a job's owner that it has ended, with a signed HTTP request.
// The journal queues each one, so it is delivered at least once however the daemon stops.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

const (
	requestTimeout = 15 * time.Second
	// The wait before each attempt is twice the last, between these. That makes maxAttempts last about a day.
	minDelay, maxDelay = time.Second, time.Hour
	maxAttempts        = 36
	// journalDelay is the wait after the journal has failed.
	journalDelay = time.Minute
)

// A Queue is the part of the journal that holds webhooks.
type Queue interface {
	NextWebhooks(ctx context.Context) ([]store.Webhook, error)
	WebhookDelivered(ctx context.Context, id int64) error
	WebhookFailed(ctx context.Context, id int64, cause string, due time.Time) error
}

// A Sender delivers each account's webhooks one at a time, so that a slow receiver holds up no other account's.
// All of its fields are required.
type Sender struct {
	Queue Queue
	// Key returns the key that signs an account's webhooks.
	Key func(account string) ([]byte, error)
	// Transport makes an account's requests, under its rules.
	Transport func(account string) http.RoundTripper
	// Queued is signalled when a job has ended.
	Queued <-chan struct{}
	Log    *slog.Logger
}

// Run delivers webhooks until ctx ends.
func (s Sender) Run(ctx context.Context) {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	busy := map[string]bool{} // by account
	finished := make(chan string)
	for {
		wait := maxDelay
		next, err := s.Queue.NextWebhooks(ctx)
		if err != nil && ctx.Err() == nil {
			s.Log.Error("the queue of webhooks could not be read", "error", err)
			wait = journalDelay
		}
		for _, w := range next {
			untilDue := time.Until(w.Due)
			switch {
			case busy[w.Owner]:
			case untilDue > 0:
				wait = min(wait, untilDue)
			default:
				busy[w.Owner] = true
				attempts.Go(func() {
					s.attempt(ctx, w)
					select {
					case finished <- w.Owner:
					case <-ctx.Done():
					}
				})
			}
		}
		select {
		case account := <-finished:
			delete(busy, account)
		case <-s.Queued:
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

// attempt sends a webhook once, and records how that went.
func (s Sender) attempt(ctx context.Context, w store.Webhook) {
	var err error
	failure := s.send(ctx, w)
	switch {
	case failure == nil:
		err = s.Queue.WebhookDelivered(context.WithoutCancel(ctx), w.ID)
	case ctx.Err() != nil:
		return // The next daemon sends it.
	default:
		err = s.recordFailure(ctx, w, failure)
	}
	if err != nil && ctx.Err() == nil {
		s.Log.Error("an attempt at a webhook could not be recorded", "job", w.Job, "error", err)
		delay.For(ctx, journalDelay)
	}
}

func (s Sender) recordFailure(ctx context.Context, w store.Webhook, failure error) error {
	isLast := errors.Is(failure, access.ErrDenied) || w.Attempts+1 >= maxAttempts
	if isLast || w.Attempts == 0 {
		s.Log.Warn("a webhook was not delivered",
			"job", w.Job, "to", model.URL(w.URL).Origin(), "error", failure, "will_retry", !isLast)
	}
	if isLast {
		return s.Queue.WebhookFailed(ctx, w.ID, "given up: "+failure.Error(), time.Time{})
	}
	wait := min(maxDelay, minDelay<<min(w.Attempts, 20))
	return s.Queue.WebhookFailed(ctx, w.ID, failure.Error(), time.Now().Add(wait))
}

func (s Sender) send(ctx context.Context, w store.Webhook) error {
	key, err := s.Key(w.Owner)
	if err != nil {
		return err
	}
	request, err := newRequest(ctx, w, key)
	if err != nil {
		return withoutURL(err)
	}
	client := http.Client{
		Transport: s.Transport(w.Owner),
		Timeout:   requestTimeout,
		// Most redirects would turn the request into a GET with no body, which could then pass for a delivery.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	reply, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	return nil
}

// withoutURL drops the URL that net/http puts in its errors, because a webhook's is often a secret.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
