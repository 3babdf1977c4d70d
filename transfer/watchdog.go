package transfer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// A transfer slower than this many bytes a second has stalled.
const trickle = 32

var errStalled = errors.New("stalled")

// A watchdog cancels a request that makes next to no progress for too long.
type watchdog struct {
	stall  time.Duration
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	timer   *time.Timer
	fed     time.Time
	bytes   int // since it was fed
	excused bool
}

func newWatchdog(ctx context.Context, stall time.Duration) (context.Context, *watchdog) {
	w := &watchdog{stall: stall, fed: time.Now()}
	ctx, w.cancel = context.WithCancelCause(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(stall, w.check)
	return ctx, w
}

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.excused {
		w.fed = time.Now()
	}
	if left := w.stall - time.Since(w.fed); left > 0 {
		w.timer.Reset(left)
		return
	}
	w.cancel(fmt.Errorf("%w: the server sent next to nothing for %v", errStalled, w.stall))
}

// enough is the least that counts as progress.
func (w *watchdog) enough() int { return int(trickle * w.stall.Seconds()) }

func (w *watchdog) received(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bytes += n; w.bytes >= w.enough() {
		w.bytes, w.fed = 0, time.Now()
	}
}

// excuse runs a wait that is our own doing, and so is no stall.
func (w *watchdog) excuse(wait func() error) error {
	w.setExcused(true)
	defer w.setExcused(false)
	return wait()
}

func (w *watchdog) setExcused(excused bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.excused, w.fed = excused, time.Now()
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.excused = false
	w.timer.Stop()
	w.cancel(nil)
}

// causeOf replaces the error that a cancelled request ends with by the reason for cancelling it.
func causeOf(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Write counts bytes as progress.
func (w *watchdog) Write(p []byte) (int, error) {
	w.received(len(p))
	return len(p), nil
}

// allow puts off the next verdict.
func (w *watchdog) allow(extra time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fed = time.Now().Add(extra)
}
