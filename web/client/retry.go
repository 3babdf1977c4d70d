package client

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/delay"
)

// maxOutage is how long the daemon may be unreachable before a caller gives up.
const maxOutage = 10 * time.Minute

// RetryWhileUnreachable repeats a call until the daemon answers it, or has been away for ten minutes.
func RetryWhileUnreachable[T any](ctx context.Context, call func() (T, error)) (T, error) {
	lastSeen := time.Now()
	for {
		began := time.Now()
		result, err := call()
		if time.Since(began) > time.Minute {
			// A connection fails sooner than this, so the daemon was there for most of the call.
			lastSeen = time.Now()
		}
		outage := time.Since(lastSeen)
		if !errors.Is(err, ErrUnreachable) || outage > maxOutage {
			return result, err
		}
		if !delay.For(ctx, min(50*time.Millisecond+outage/4, 2*time.Second)) {
			return result, ctx.Err()
		}
	}
}
