package testbed

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

// With synctest.Test in place of Bubble, this crashes the race detector on a machine with several cores.
func TestTimersThatAreDueAtOnceFireInABubble(t *testing.T) {
	threads := runtime.GOMAXPROCS(0)
	Bubble(t, func(t *testing.T) {
		start := time.Now()
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				for range 5000 {
					fired := make(chan struct{})
					time.AfterFunc(0, func() { close(fired) })
					<-fired
				}
			})
		}
		all.Wait()
		if took := time.Since(start); took != 0 {
			t.Errorf("the clock moved by %v", took)
		}
	})
	if got := runtime.GOMAXPROCS(0); got != threads {
		t.Errorf("GOMAXPROCS is %d after the bubble, and was %d before", got, threads)
	}
}
