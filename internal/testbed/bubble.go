package testbed

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
)

// Bubble runs a test on a virtual clock, as [synctest.Test] does.
//
// Under the race detector it keeps the program to one thread meanwhile. The runtime
// fires a timer that is already due on the thread that set it, but gives all of a
// bubble's timers one record in the detector. Two threads that fire timers at once
// corrupt that record, and the program crashes (https://go.dev/issue/78156). The
// detector still finds races, since it follows synchronisation rather than timing.
func Bubble(t *testing.T, test func(*testing.T)) {
	t.Helper()
	if Racing() {
		openBubbles.enter()
		defer openBubbles.leave()
	}
	synctest.Test(t, test) //nolint:forbidigo // This is the one place that may call it.
}

var openBubbles singleThreaded

// singleThreaded holds GOMAXPROCS at 1 for as long as any of several parallel tests needs it.
type singleThreaded struct {
	mu     sync.Mutex
	users  int
	before int
}

func (s *singleThreaded) enter() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users == 0 {
		s.before = runtime.GOMAXPROCS(1)
	}
	s.users++
}

func (s *singleThreaded) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users--
	if s.users == 0 {
		runtime.GOMAXPROCS(s.before)
	}
}
