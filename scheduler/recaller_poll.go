package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// A server's oldest request is polled each time that it has grown older by 1/pollsPerAge, so
	// that the first files are seen soon after they come. The next is polled half as often, and so on
	// down to 1/maxPollRank as often, since tape mostly serves requests in their order.
	pollsPerAge, maxPollRank         = 20, 10
	minPollInterval, maxPollInterval = 100 * time.Millisecond, 10 * time.Minute

	// maxRecallTime is how long FTS, the grid's own transfer service, waits by default.
	maxRecallTime = 7 * 24 * time.Hour
	// maxAsks bounds the requests for a file that the server keeps forgetting.
	maxAsks = 3
	// maxFailedPolls in a row end a request's recalls. The pool has made each of them several times.
	maxFailedPolls = 5
)

// A stageRequest is the files that were asked for together, and are still on tape.
type stageRequest struct {
	key         batchKey
	asked       time.Time
	recalls     []*recall
	polledAt    time.Time
	polling     bool
	failedPolls int
}

// await has a file polled along with the others of its request.
func (r *recaller) await(c *recall) {
	i, found := slices.BinarySearchFunc(r.requests, c.Asked, func(q *stageRequest, asked time.Time) int {
		return q.asked.Compare(asked)
	})
	for found && i < len(r.requests) && r.requests[i].asked.Equal(c.Asked) {
		if q := r.requests[i]; q.key == c.key() {
			q.recalls = append(q.recalls, c)
			return
		}
		i++
	}
	r.requests = slices.Insert(r.requests, i, &stageRequest{key: c.key(), asked: c.Asked, polledAt: c.Asked, recalls: []*recall{c}})
	r.pollAfter(minPollInterval)
}

func (r *recaller) pollAfter(wait time.Duration) {
	if r.pollTimer == nil {
		r.pollTimer = time.AfterFunc(wait, func() { r.site.loop.post(r.pollDue) })
		return
	}
	r.pollTimer.Reset(wait)
}

// pollInterval is how long a request waits for its next poll. Rank is its place among its server's, from 1.
func pollInterval(age time.Duration, rank int) time.Duration {
	return min(max(age/pollsPerAge, minPollInterval)*time.Duration(min(rank, maxPollRank)), maxPollInterval)
}

// pollDue polls the requests whose time has come, and sets the timer for the next.
func (r *recaller) pollDue() {
	now := time.Now()
	r.requests = slices.DeleteFunc(r.requests, func(q *stageRequest) bool {
		q.recalls = slices.DeleteFunc(q.recalls, func(c *recall) bool { return c.dropped || c.online })
		return len(q.recalls) == 0
	})
	ranks := map[string]int{}
	next := maxPollInterval
	for _, q := range r.requests {
		ranks[q.key.origin]++
		wait := q.polledAt.Add(pollInterval(q.polledAt.Sub(q.asked), ranks[q.key.origin])).Sub(now)
		switch {
		case q.polling:
		case wait <= 0:
			r.poll(q)
		default:
			next = min(next, wait)
		}
	}
	if len(r.requests) > 0 {
		r.pollAfter(next)
	}
}

func (r *recaller) poll(q *stageRequest) {
	q.polling = true
	recalls := slices.Clone(q.recalls)
	client, urls := r.clientFor(recalls[0]), urlsOf(recalls)
	r.beside(func() func() {
		states := client.Poll(r.site.ctx, q.key.request, urls)
		return func() {
			q.polling = false
			q.polledAt = time.Now()
			q.failedPolls++
			if !slices.ContainsFunc(states, func(state transfer.FileState) bool { return state.Unanswered }) {
				q.failedPolls = 0
			}
			for i, state := range states {
				r.polled(q, recalls[i], state)
			}
			r.pollDue()
		}
	})
}

func (r *recaller) polled(q *stageRequest, c *recall, state transfer.FileState) {
	age := time.Since(c.Asked)
	switch {
	case c.dropped, state.Unanswered && q.failedPolls < maxFailedPolls:
	case state.Err != nil:
		r.fail(c, state.Err)
	case state.Locality == remote.Online:
		c.online = true
		r.site.policy.Recalled(c.File, age)
	case state.Locality == remote.Forgotten && c.asks < maxAsks:
		r.askAgain(c)
	case state.Locality == remote.Forgotten:
		r.fail(c, errors.New("the server keeps dropping the request: ask the site why"))
	case age > maxRecallTime:
		r.fail(c, fmt.Errorf("it is still on tape after %d days: ask the site why", maxRecallTime/(24*time.Hour)))
	}
}

// askAgain replaces a recall that the server has forgotten. The policy need not know.
func (r *recaller) askAgain(old *recall) {
	r.drop(old)
	c := &recall{Recall: old.Recall, size: old.size, asks: old.asks}
	c.Request = ""
	r.recalls[c.File] = c
	r.toAsk = append(r.toAsk, c)
}
