package client

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnAbsentDaemonIsAwaitedForTenMinutes(t *testing.T) {
	for name, toFail := range map[string]time.Duration{"refused at once": 0, "its machine is off": 10 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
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
