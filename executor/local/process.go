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
)

const (
	// termGrace is how long a stopped task has between SIGTERM and SIGKILL.
	termGrace = 2 * time.Second
	// A command's helpers, such as >(gzip >out), get between one and two of these to finish after it.
	lingerCheck = 5 * time.Second
)

var errLeftRunning = errors.New("it exited while processes that it had started were still at work: end the script with `wait`, or redirect their output")

// A launcher holds what is the same for every process of a job, so that a start costs little more than the fork.
type launcher struct {
	program, dir string
	env          []string
	stdin        *os.File
	guard        *guard
	apart        syscall.SysProcAttr
	starts       atomic.Int64
}

// apartFromTerminal keeps a task from getting Ctrl-C, and makes a prompt for a password fail instead of
// hanging. Where there is no terminal a process group does that, and the kernel makes one far faster than a session.
func apartFromTerminal() syscall.SysProcAttr {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return syscall.SysProcAttr{Setpgid: true}
	}
	defer terminal.Close()
	return syscall.SysProcAttr{Setsid: true}
}

// run starts a process and waits until it has exited and its output has ended.
// There is a pipe for each sink. Standard output is the file, or else the
// first pipe, and standard error is the last.
func (l *launcher) run(ctx context.Context, args []string, log *tail, stdout *os.File, sinks ...*sink) error {
	p, err := l.start(args, stdout, len(sinks))
	if err != nil {
		return err
	}
	defer p.closePipes()
	defer l.guard.watch(p.pid)()

	finished, ended := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() { p.end(finished); close(ended) })
	err = p.collect(log, sinks)
	close(finished)
	if !stop() {
		<-ended
		return context.Cause(ctx) // whatever it exited with, its work may be cut short
	}
	return err
}

func (l *launcher) start(args []string, stdout *os.File, pipes int) (*process, error) {
	p := &process{mark: fmt.Sprintf("%s.%d.", l.guard.mark, l.starts.Add(1))}
	var ends []uintptr
	if stdout != nil {
		ends = append(ends, stdout.Fd())
	}
	for range pipes {
		r, w, err := os.Pipe()
		if err != nil {
			p.closePipes()
			return nil, fmt.Errorf("start %s: %w", args[0], err)
		}
		defer w.Close()
		p.pipes, ends = append(p.pipes, r), append(ends, w.Fd())
	}
	var err error
	p.pid, err = syscall.ForkExec(l.program, args, &syscall.ProcAttr{
		Dir: l.dir, Env: append(slices.Clip(l.env), p.mark), Files: []uintptr{l.stdin.Fd(), ends[0], ends[len(ends)-1]}, Sys: &l.apart,
	})
	if err != nil {
		p.closePipes()
		return nil, fmt.Errorf("start %s: %w%s", args[0], err, startAdvice[err])
	}
	return p, nil
}

var startAdvice = map[error]string{
	syscall.ENOEXEC: "; a script needs a first line such as #!/bin/sh",
	syscall.ENOENT:  "; if it is a script, check the interpreter on its #! line, and that its lines do not end in CR LF",
	syscall.E2BIG:   "; give each task fewer files",
}

// A process leads a process group, and perhaps a session, which its pid names.
type process struct {
	pid    int
	mark   string // the guard's, made particular to this task
	pipes  []*os.File
	exited bool
	status syscall.WaitStatus
}

// collect waits on the pipes before it waits on the process, because only that can be done without holding a thread.
func (p *process) collect(log *tail, sinks []*sink) error {
	drained := make(chan error, len(sinks))
	for i, to := range sinks {
		go func() { drained <- to.drain(p.pipes[i], log) }()
	}
	check := time.NewTicker(lingerCheck)
	defer check.Stop()
	var outputErr, lingerErr error
	for open := len(sinks); open > 0; {
		select {
		case err := <-drained:
			open--
			if err != nil {
				outputErr = err
				p.kill(map[int]bool{})
			}
		case <-check.C:
			if p.exited && p.pipesAreHeld() {
				lingerErr = errLeftRunning
				p.kill(map[int]bool{})
			}
			_ = p.reap(syscall.WNOHANG) // an error comes again below
		}
	}
	return cmp.Or(outputErr, p.reap(0), exitError(p.status), lingerErr)
}

func (p *process) reap(options int) error {
	for !p.exited {
		pid, err := syscall.Wait4(p.pid, &p.status, options, nil)
		if p.exited = pid == p.pid; !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("wait", err)
		}
	}
	return nil
}

func exitError(status syscall.WaitStatus) error {
	switch {
	case status.Signaled():
		return fmt.Errorf("killed by %s", cmp.Or(unix.SignalName(status.Signal()), status.Signal().String()))
	case status.ExitStatus() != 0:
		return fmt.Errorf("exit status %d", status.ExitStatus())
	}
	return nil
}

// pipesAreHeld tells output that is still being written from output that a slow reader has yet to take.
func (p *process) pipesAreHeld() (held bool) {
	for _, pipe := range p.pipes {
		if raw, err := pipe.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
				_, err := unix.Poll(state, 0)
				held = held || err == nil && state[0].Revents&unix.POLLHUP == 0
			})
		}
	}
	return held
}

// end asks the task to stop, and kills what is left of it once it has finished or had its time.
func (p *process) end(finished <-chan struct{}) {
	groups := map[int]bool{}
	_, _ = findGroups(groups, p.owns) // while their parents live to show whose they are
	_ = syscall.Kill(-p.pid, syscall.SIGTERM)
	select {
	case <-finished:
	case <-time.After(termGrace):
	}
	p.kill(groups)
}

// owns goes by more than the group, since some programs, such as timeout, form their own.
func (p *process) owns(c running) bool {
	own, _ := unix.Getsid(0)
	return c.group == p.pid || c.session == p.pid || c.session == own && c.bears(p.mark)
}

func (p *process) kill(groups map[int]bool) {
	if killGroups(groups, p.owns) != nil { // one that cannot be killed is reported by Close
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
	}
	for _, pipe := range p.pipes {
		_ = pipe.SetReadDeadline(time.Now().Add(termGrace)) // a daemon may hold it still
	}
}

func (p *process) closePipes() {
	for _, pipe := range p.pipes {
		pipe.Close()
	}
}
