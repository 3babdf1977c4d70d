package local

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/sensors"
)

const (
	// shortageRetryInterval is how often the first of the waiting attempts tries again.
	shortageRetryInterval = 20 * time.Millisecond
	// maxIdleShortage is how long an attempt waits while none of its job's tasks is running.
	maxIdleShortage = 10 * time.Minute
	// descriptorsPerTask covers two pipes and a file.
	descriptorsPerTask = 3
	// descriptorsToConfine covers a confined task's two folders, and its supervisor or lifeline.
	descriptorsToConfine = 3
)

// taskDescriptors bounds the descriptors that running tasks hold, over all jobs,
// so that a quarter of this process's limit is left for transfers and the journal.
var taskDescriptors = sync.OnceValue(func() *semaphore.Weighted {
	limit := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // then a shortage shows only as errors
	all := int64(min(limit.Cur, math.MaxInt32))
	return semaphore.NewWeighted(max(descriptorsPerTask+descriptorsToConfine, all-max(64, all/4)))
})

func (r *attemptRun) reserveDescriptors(ctx context.Context) (release func(), err error) {
	needed := int64(descriptorsPerTask)
	if r.executor.spec.Stderr == "" {
		needed--
	}
	if r.executor.sandboxes != nil {
		needed += descriptorsToConfine
	}
	descriptors := taskDescriptors()
	if !descriptors.TryAcquire(needed) {
		r.sayWaiting("waiting for another task to end, as few more files may be open: raise ulimit -n")
		defer r.sayWaiting("")
		if err := descriptors.Acquire(ctx, needed); err != nil {
			return nil, err
		}
	}
	return func() { descriptors.Release(needed) }, nil
}

func (r *attemptRun) sayWaiting(reason string) {
	if r.attempt.Waiting != nil {
		r.attempt.Waiting(reason)
	}
}

// shortageIn says what err shows the system to be short of, if anything, and what to do about it.
func shortageIn(err error) string {
	switch {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return "no more files may be open: raise ulimit -n"
	case errors.Is(err, syscall.EAGAIN):
		return "no more processes may be started: raise ulimit -u"
	case errors.Is(err, syscall.ENOMEM):
		return "there is no memory for another process"
	default:
		return ""
	}
}

// retryShortages repeats step for as long as it fails for want of descriptors, processes or memory.
// The attempts that wait take turns, so that hundreds of them cost no more than one.
func (r *attemptRun) retryShortages(ctx context.Context, step func() error) error {
	err := step()
	shortage := shortageIn(err)
	if shortage == "" {
		return err
	}
	r.sayWaiting("waiting, as " + shortage)
	defer r.sayWaiting("")
	launcher := r.executor.launcher
	select {
	case launcher.retrying <- struct{}{}:
		defer func() { <-launcher.retrying }()
	case <-ctx.Done():
		return ctx.Err()
	}
	lastBusy := time.Now()
	for {
		err = step()
		if shortageIn(err) == "" {
			return err
		}
		if launcher.running.Load() > 0 {
			lastBusy = time.Now()
		}
		if time.Since(lastBusy) > maxIdleShortage {
			return fmt.Errorf("%w; for %v %s", err, maxIdleShortage, shortage)
		}
		if !delay.For(ctx, shortageRetryInterval) {
			return ctx.Err()
		}
	}
}

// kernelWaits bounds the tasks that wait in a system call, as each of those holds a thread.
// Tasks beyond these have no CPU to keep busy, and can afford to look from time to time.
var kernelWaits = sync.OnceValue(func() chan struct{} {
	const ample = 4096
	threads := max(64, 2*runtime.NumCPU())
	// Threads count as processes, and the Go runtime aborts if it is refused one.
	// So where tasks could use up the limit, the threads are started ahead of them.
	if limit := sensors.ProcessLimit(); limit <= ample {
		threads = max(1, min(threads, limit/16))
		startIdleThreads(min(threads+2*runtime.GOMAXPROCS(0)+24, limit/3))
	}
	return make(chan struct{}, threads)
})

// startIdleThreads makes the runtime have at least n threads, which it then keeps.
func startIdleThreads(n int) {
	var locked, finished sync.WaitGroup
	locked.Add(n)
	for range n {
		finished.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	finished.Wait()
}

// await calls try until it returns true. The first call may block, if a thread can be spared for that.
func await(try func(mayBlock bool) bool) {
	began := time.Now()
	threads := kernelWaits()
	select {
	case threads <- struct{}{}:
		done := try(true)
		<-threads
		if done {
			return
		}
	default:
	}
	for !try(false) {
		time.Sleep(min(time.Millisecond+time.Since(began)/8, 100*time.Millisecond))
	}
}
