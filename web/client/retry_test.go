package client

import (
	"errors"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
)

func TestAnAbsentDaemonIsAwaitedForTenMinutes(t *testing.T) {
	for name, toFail := range map[string]time.Duration{"refused at once": 0, "its machine is off": 10 * time.Second} {
		testbed.Bubble(t, func(t *testing.T) {
			began := time.Now()
			_, err := RetryWhileUnreachable(t.Context(), func() (noReply, error) {
				time.Sleep(toFail)
				return noReply{}, ErrUnreachable
			})
			took := time.Since(began)
			if !errors.Is(err, ErrUnreachable) || took < 10*time.Minute || took > 10*time.Minute+15*time.Second {
				t.Errorf("%s: got %v after %v", name, err, took)
			}
		})
	}
}
