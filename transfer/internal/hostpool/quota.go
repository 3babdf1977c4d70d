package hostpool

import (
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// A quota keeps to the number of requests that a server has said that it will take.
type quota struct {
	known     bool
	remaining int
	resetAt   time.Time
	// size is the most that a fresh quota has been seen to hold.
	size int
	// assumed says that the quota has been reset by the clock, and not yet by the server's word.
	assumed bool
	// overlapping says that other requests were under way at the last answer. Lowest is the least that any of them has been told.
	overlapping bool
	lowest      int
}

// noteRateLimit implements remote.ReportRateLimit. It takes the pool's lock.
func (h *host) noteRateLimit(limit remote.RateLimit) {
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	// The server may not have counted the requests that it has yet to answer, apart from this one.
	unanswered := -1
	for _, l := range h.leases {
		if l.answeredAt.IsZero() {
			unanswered++
		}
	}
	h.quota.report(limit, max(0, unanswered), time.Now())
}

func (q *quota) report(limit remote.RateLimit, unanswered int, now time.Time) {
	samePeriod := q.known && !q.assumed && now.Before(q.resetAt)
	lowest := limit.Remaining
	if samePeriod && q.overlapping {
		// Answers may overtake each other, so the latest is the one that leaves the least.
		lowest = min(lowest, q.lowest)
	}
	remaining := lowest
	if unanswered > 0 {
		remaining = limit.Remaining - unanswered
		if samePeriod {
			remaining = min(remaining, q.remaining)
		}
	}
	*q = quota{
		known:       true,
		remaining:   remaining,
		resetAt:     now.Add(min(limit.Reset, maxPause)),
		size:        max(q.size, limit.Remaining+1),
		overlapping: unanswered > 0,
		lowest:      lowest,
	}
}

// take counts a request.
func (q *quota) take(now time.Time) {
	if q.known && !now.Before(q.resetAt) {
		// If no answer renews this, it soon lapses.
		q.remaining = q.size
		q.resetAt = now.Add(time.Second)
		q.assumed = true
	}
	q.remaining--
}

func (q *quota) spent(now time.Time) bool {
	return q.known && q.remaining <= 0 && now.Before(q.resetAt)
}

// resumesAt is when the next request may be made.
func (q *quota) resumesAt(now time.Time) time.Time {
	if q.spent(now) {
		return q.resetAt
	}
	return now
}

// scarce says whether requests are too few to spend several on a file of ordinary size.
func (q *quota) scarce() bool {
	const plenty = 1000
	return q.known && q.size < plenty
}
