// Package delay has the wait that loops of retries and polls share.
package delay

import (
	"context"
	"time"
)

// For returns true after d, or false if ctx ends first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
