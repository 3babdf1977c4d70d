package hostpool

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

func TestARequestIsGivenUpOnlyIfItsHostServesOthers(t *testing.T) {
	const never = 100
	busy := remote.Errorf(remote.Busy, "too many requests")
	for name, c := range map[string]struct {
		err error
		// These say what happens on the host between two tries.
		othersServed, othersRefused bool
		wantTries                   int
	}{
		"cut off while others are served":   {err: io.ErrUnexpectedEOF, othersServed: true, wantTries: 6},
		"cut off, as is everything":         {err: io.ErrUnexpectedEOF, wantTries: never},
		"the only one to be turned away":    {err: busy, othersServed: true, wantTries: 9},
		"turned away, as some others are":   {err: busy, othersServed: true, othersRefused: true, wantTries: never},
		"not ready":                         {err: remote.Errorf(remote.NotReady, "wait"), othersServed: true, wantTries: never},
		"denied to a password that is good": {err: errWrongPassword, othersServed: true, wantTries: 2},
	} {
		h := &host{pool: &Pool{}, health: health{worked: true, lastGood: probeTarget{isFile: true}}}
		var r retrier
		var final error
		now := time.Unix(0, 0)
		for final == nil && r.attempts < never {
			if c.othersServed {
				h.health.successes++
			}
			if c.othersRefused {
				h.health.refusals++
			}
			var wait time.Duration
			wait, final = r.judge(h, c.err, now)
			now = now.Add(wait)
		}
		if r.attempts != c.wantTries || final != nil && !errors.Is(final, c.err) {
			t.Errorf("%s: it ended with %v after %d tries, want %d", name, final, r.attempts, c.wantTries)
		}
	}
}
