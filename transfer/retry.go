package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// A request may fail this often before anyone asks whose fault it is.
	freeStrikes = 3
	// It is given up once it has failed this many more times on a host that was then seen to work.
	mostBlame = 3
	// So many 403s in a row raise the question at once.
	forbiddenRun = 8
)

// patience is the one place that decides whether to try again. Progress resets it.
type patience struct{ strikes, blame int }

// judge waits as long as a failed request should, and returns an error if it
// should not be made again. The caller holds no lock and no connection.
func (p *patience) judge(ctx context.Context, h *host, err error) error {
	h.pool.mu.Lock()
	fatal, worked := h.health.refusal(), h.health.worked
	refusal, refused := errors.AsType[*remote.Error](err)
	// 403 from a host that was working often means "slow down".
	throttled := refused && refusal.Kind == remote.Forbidden && worked
	if throttled && p.strikes == 0 {
		h.throttle(refusal, h.busy)
	}
	if throttled {
		h.health.forbidden++
	}
	suspect := throttled && h.health.forbidden > forbiddenRun
	h.pool.mu.Unlock()

	p.strikes++
	switch {
	case fatal != nil:
		return fatal
	case refused && (refusal.Kind == remote.Busy || refusal.Kind == remote.Expired):
	case refused && refusal.Kind != remote.Faulty && !throttled:
		return err
	case p.strikes <= freeStrikes && !suspect:
	case worked && !h.probe(ctx):
		p.blame = 0
	default:
		if p.blame++; p.blame == mostBlame {
			return fmt.Errorf("%w (tried %d times)", err, p.strikes)
		}
	}
	if !delay.For(ctx, min(5*time.Second, 50*time.Millisecond<<min(p.strikes, 7))) {
		return context.Cause(ctx)
	}
	return nil
}

// probe asks once for something that has worked before, and says whether the host answered properly.
func (h *host) probe(ctx context.Context) bool {
	h.pool.mu.Lock()
	u := cmp.Or(h.health.lastGood, h.address)
	h.pool.mu.Unlock()
	err := h.borrow(ctx, u, func(ctx context.Context, conn remote.Conn, _ *watchdog) error {
		_, err := conn.Stat(ctx, u)
		if remote.Is(err, remote.Missing) || remote.Is(err, remote.Unusable) {
			return nil
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		h.pool.mu.Lock()
		defer h.pool.mu.Unlock()
		if refusal, ok := errors.AsType[*remote.Error](err); ok && refusal.Kind == remote.Forbidden && h.health.goodFile {
			h.throttle(refusal, 0)
		}
		h.considerDown()
	}
	return err == nil
}
