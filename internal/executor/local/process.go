package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/model"
)

const (
	// termGrace is how long a stopped task has between SIGTERM and SIGKILL.
	termGrace = 2 * time.Second
	// A command's helpers, such as >(gzip >out), get at least this long to finish after it.
	lingerTime = 5 * time.Second
)

var errLeftRunning = errors.New("it exited while processes that it had started were still at work: " +
	"end the script with wait, or redirect their output")

// A process is a running task. It leads a process group, and perhaps a session, which its pid names.
type process struct {
	launcher  *launcher
	pid       int
	mark      string // an entry of its environment that no other task has
	pipes     pipes
	startedAt time.Time
	confined  *confine.Task // nil unless the job is confined

	// These are set when it is reaped.
	status syscall.WaitStatus
	usage  syscall.Rusage

	exitedAt atomic.Pointer[time.Time]
	killedAt atomic.Pointer[time.Time]
}

// supervise waits until the process has exited and its output has ended.
// It stops the process if ctx ends or the timeout, unless it is zero, passes.
func (p *process) supervise(ctx context.Context, timeout model.Duration, log *tail) error {
	p.launcher.running.Add(1)
	defer p.launcher.running.Add(-1)
	row := p.launcher.guard.add(p.pid)
	defer p.launcher.guard.remove(row)

	running := ctx
	if timeout > 0 {
		var cancel context.CancelCauseFunc
		running, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		go p.enforceTimeout(running, timeout, cancel)
	}
	finished := make(chan struct{})
	stopped := make(chan struct{})
	cancelStop := context.AfterFunc(running, func() {
		if errors.Is(context.Cause(running), executor.ErrNoSpace) {
			// Every moment that it is given lets it write further past the budget.
			_ = syscall.Kill(-p.pid, syscall.SIGSTOP)
			p.kill(map[int]bool{})
		} else {
			p.stop(finished)
		}
		close(stopped)
	})
	err := p.wait(ctx, log)
	close(finished)
	if !cancelStop() {
		<-stopped
		return context.Cause(running) // whatever it exited with, its work may have been cut short
	}
	return err
}

// enforceTimeout counts the time in steps, so that it leaves out nearly all of a time for which
// Sluice was suspended. A task may have been waiting all along for Sluice to read its output.
func (p *process) enforceTimeout(ctx context.Context, timeout model.Duration, cancel context.CancelCauseFunc) {
	step := min(max(timeout.Std()/10, time.Millisecond), time.Second)
	ticker := time.NewTicker(step) // it drops the ticks that nobody was there to take
	defer ticker.Stop()
	for left := timeout.Std(); left > 0; left -= step {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
	// A task that has finished in time may not have been reaped yet, if its output is blocked.
	if info, found := readProcess(p.pid); found && !info.zombie && p.exitedAt.Load() == nil {
		cancel(fmt.Errorf("timed out after %s", timeout))
	}
}

// wait does all its waiting on the caller's thread, because waking others is a good part of a brief task's cost.
func (p *process) wait(ctx context.Context, log *tail) error {
	var outputErr, lingerErr error
	for len(p.pipes) > 0 {
		// A slow reader may make what copy has seen old by the time that it returns.
		polledAt := time.Now()
		stillOpen, err := p.pipes.copy(ctx, log, time.Second)
		if err != nil {
			outputErr = cmp.Or(outputErr, err)
			p.kill(map[int]bool{})
		}
		killedAt := p.killedAt.Load()
		exitedAt := p.exitedAt.Load()
		switch {
		case killedAt != nil && time.Since(*killedAt) > termGrace:
			// Only a daemon can be holding the pipes still.
			outputErr = cmp.Or(outputErr, p.pipes.abandon(ctx))
		case killedAt != nil || !stillOpen:
			// The pipes are about to end.
		case exitedAt == nil:
			_, _ = p.reap(syscall.WNOHANG) // an error comes again below
		case polledAt.Sub(*exitedAt) > lingerTime:
			lingerErr = errLeftRunning
			p.kill(map[int]bool{})
		}
	}
	waitErr := p.awaitExit()
	return cmp.Or(outputErr, waitErr, exitError(p.status), lingerErr)
}

func (p *process) awaitExit() (err error) {
	await(func(mayBlock bool) (exited bool) {
		options := syscall.WNOHANG
		if mayBlock {
			options = 0
		}
		exited, err = p.reap(options)
		return exited || err != nil
	})
	return err
}

func (p *process) reap(options int) (exited bool, err error) {
	for p.exitedAt.Load() == nil {
		pid, err := syscall.Wait4(p.pid, &p.status, options, &p.usage)
		switch {
		case pid == p.pid:
			p.exitedAt.Store(new(time.Now()))
		case !errors.Is(err, syscall.EINTR):
			return false, os.NewSyscallError("wait", err)
		}
	}
	return true, nil
}

func exitError(status syscall.WaitStatus) error {
	switch {
	case status.Signaled():
		return fmt.Errorf("killed by %s", cmp.Or(unix.SignalName(status.Signal()), status.Signal().String()))
	case status.ExitStatus() != 0:
		return fmt.Errorf("exit status %d", status.ExitStatus())
	default:
		return nil
	}
}

// execution describes a process that has been supervised to its end.
func (p *process) execution() *model.Execution {
	e := &model.Execution{
		Started:    p.startedAt,
		ExitCode:   p.status.ExitStatus(),
		PeakMemory: model.Bytes(p.usage.Maxrss) * maxrssUnit,
	}
	if exitedAt := p.exitedAt.Load(); exitedAt != nil {
		e.Seconds = exitedAt.Sub(p.startedAt).Seconds()
	}
	if p.status.Signaled() {
		e.Signal = int(p.status.Signal())
	}
	return e
}

// stop asks the task to end, and kills what is left of it once it has finished or had its time.
func (p *process) stop(finished <-chan struct{}) {
	// The groups are found first, while their parents still live to show whose they are.
	groups := map[int]bool{}
	if table, err := currentProcesses(); err == nil {
		table.expand(groups, p.members(table))
	}
	_ = syscall.Kill(-p.pid, syscall.SIGTERM)
	p.confined.Terminate()
	select {
	case <-finished:
	case <-time.After(termGrace):
	}
	p.kill(groups)
}

// members goes by more than the group, since some programs, such as timeout, form their own.
func (p *process) members(table *processTable) []processInfo {
	return slices.Concat(table.byGroup[p.pid], table.bySession[p.pid], table.inOwnSessionByMark()[p.mark])
}

func (p *process) kill(groups map[int]bool) {
	p.confined.Kill()
	if killGroups(groups, p.members) != nil {
		// A process that cannot be killed is reported when the executor is closed.
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
	}
	p.killedAt.CompareAndSwap(nil, new(time.Now()))
}
