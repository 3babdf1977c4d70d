package hostpool

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

var errWrongPassword = remote.Errorf(remote.Unauthorized, "login incorrect")

// nextTry returns the first whole second, from now on, at which the gate lets a login through.
func nextTry(g *loginGate, now time.Time) time.Time {
	for g.standingRefusal(now) != nil {
		now = now.Add(time.Second)
	}
	return now
}

func TestAPasswordThatHasLapsedIsTriedLessAndLessOften(t *testing.T) {
	g, now := newLoginGate(), time.Unix(0, 0)
	g.note(nil, true, now)
	const minute = time.Minute
	for _, want := range []time.Duration{5 * time.Second, 15 * time.Second, 45 * time.Second, 135 * time.Second, 405 * time.Second, 15 * minute, 15 * minute} {
		g.note(errWrongPassword, true, now)
		next := nextTry(g, now)
		if next.Sub(now) != want {
			t.Fatalf("it is tried again after %v, want %v", next.Sub(now), want)
		}
		now = next
	}

	g.note(nil, true, now)
	g.note(errWrongPassword, true, now)
	if wait := nextTry(g, now).Sub(now); wait != minLoginDelay {
		t.Errorf("after it has worked again, a refusal brings a wait of %v", wait)
	}
}

func TestOnlyARefusalOfALoginThatRanAloneStands(t *testing.T) {
	for name, c := range map[string]struct {
		err   error
		alone bool
		want  error
	}{
		"refused alone":        {errWrongPassword, true, errWrongPassword},
		"refused among others": {errWrongPassword, false, nil},
		"cut off":              {io.ErrUnexpectedEOF, true, nil},
	} {
		g, now := newLoginGate(), time.Unix(0, 0)
		g.note(c.err, c.alone, now)
		if got := g.standingRefusal(now); !errors.Is(got, c.want) {
			t.Errorf("%s: the next login gets %v, want %v", name, got, c.want)
		}
		if now.Before(g.openUntil) {
			t.Errorf("%s: the gate is open, though no login has worked", name)
		}
	}
}
