package local

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"sync"
)

// forkComplaint matches what shells and runtimes say when they are refused a process or a thread.
var forkComplaint = regexp.MustCompile(
	`(?i)(cannot|can't) (fork|start new thread)|(fork|thread).*: resource temporarily unavailable`)

// A crowdLimit finds how many tasks the limit on processes has room for, when each starts processes of its own.
// There is no limit until a task fails to fork among others. Each such failure halves it, and successes slowly raise it.
// A task that can never fork therefore comes to run alone, and then its failure counts. The zero value is ready for use.
type crowdLimit struct {
	mu        sync.Mutex
	limit     int // zero for none
	active    int
	successes int
	// queue has the attempts that wait, oldest first. Closing its channel admits one.
	queue []chan struct{}
}

// enter returns once an attempt may run, with the number of others that do. Unless it fails, the caller must call leave.
func (c *crowdLimit) enter(ctx context.Context, waiting func(reason string)) (others int, err error) {
	c.mu.Lock()
	if c.hasRoom() {
		defer c.mu.Unlock()
		c.active++
		return c.active - 1, nil
	}
	admitted := make(chan struct{})
	c.queue = append(c.queue, admitted)
	c.mu.Unlock()

	waiting("waiting for another task to end, as few more processes may be started: raise ulimit -u")
	defer waiting("")
	select {
	case <-admitted:
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.queue, admitted); i >= 0 {
		c.queue = slices.Delete(c.queue, i, i+1)
		return 0, ctx.Err()
	}
	return c.active - 1, nil
}

func (c *crowdLimit) hasRoom() bool { return c.limit == 0 || c.active < c.limit }

// leave takes what enter returned, and the end of the attempt's output if it has failed.
// It says whether the attempt was crowded out by the others, and so deserves another try.
func (c *crowdLimit) leave(others int, failed bool, log []byte) (crowdedOut bool) {
	complains := failed && forkComplaint.Match(log)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.active--
	others = max(others, c.active)
	crowdedOut = complains && others > 0
	switch {
	case crowdedOut:
		c.limit = min(cmp.Or(c.limit, others), (others+1)/2)
		c.successes = 0
	case !failed && c.limit > 0:
		c.successes++
		if c.successes >= c.limit {
			c.limit++
			c.successes = 0
		}
	}
	for len(c.queue) > 0 && c.hasRoom() {
		close(c.queue[0])
		c.queue = c.queue[1:]
		c.active++
	}
	return crowdedOut
}
