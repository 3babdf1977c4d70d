package local

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
)

func TestTasksThatCannotAllForkAtOnceAllSucceedInTheEnd(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		const tasks, room, hopeless = 100, 5, 7
		var crowd crowdLimit
		var attempts, failures atomic.Int64
		var all sync.WaitGroup
		for task := range tasks {
			all.Go(func() {
				for again := true; again; {
					others, err := crowd.enter(t.Context(), func(string) {})
					if err != nil {
						t.Error(err)
					}
					attempts.Add(1)
					failed := others >= room || task == hopeless
					time.Sleep(time.Second)
					again = crowd.leave(others, failed, []byte("sh: 0: Cannot fork\n"))
					if failed && !again {
						failures.Add(1)
					}
				}
			})
		}
		all.Wait()
		if failures.Load() != 1 || attempts.Load() > 4*tasks {
			t.Errorf("%d tasks failed, in %d attempts", failures.Load(), attempts.Load())
		}
	})
}
