package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// termGrace is how long a stopped task has between SIGTERM and SIGKILL.
	termGrace = 2 * time.Second
	// A command's helpers, such as >(gzip >out), get at least this long to finish after it.
	lingerTime = 5 * time.Second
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
	p := &process{mark: l.guard.mark + "." + strconv.FormatInt(l.starts.Add(1), 10) + "."}
	defer p.pipes.close()
	if err := l.start(p, args, stdout, sinks); err != nil {
		return fmt.Errorf("start %s: %w%s", args[0], err, startAdvice[err])
	}
	defer l.guard.watch(p.pid)()

	finished, ended := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() { p.end(finished); close(ended) })
	err := p.collect(log)
	close(finished)
	if !stop() {
		<-ended
		return context.Cause(ctx) // whatever it exited with, its work may be cut short
	}
	return err
}

func (l *launcher) start(p *process, args []string, stdout *os.File, sinks []*sink) (err error) {
	if err := p.pipes.open(sinks); err != nil {
		return err
	}
	files := []uintptr{l.stdin.Fd(), uintptr(p.pipes[0].in), uintptr(p.pipes[len(sinks)-1].in)}
	if stdout != nil {
		files[1] = stdout.Fd()
	}
	p.pid, err = syscall.ForkExec(l.program, args, &syscall.ProcAttr{Dir: l.dir, Env: append(slices.Clip(l.env), p.mark), Files: files, Sys: &l.apart})
	return err
}

var startAdvice = map[error]string{
	syscall.ENOEXEC: "; a script needs a first line such as #!/bin/sh",
	syscall.ENOENT:  "; if it is a script, check the interpreter on its #! line, and that its lines do not end in CR LF",
	syscall.E2BIG:   "; give each task fewer files",
}

// A process leads a process group, and perhaps a session, which its pid names.
type process struct {
	pid      int
	mark     string // the guard's, made particular to this task
	pipes    pipes
	exitedAt time.Time // zero until it is seen to have
	status   syscall.WaitStatus
	killedAt atomic.Pointer[time.Time]
}

// collect does all its waiting on the caller's thread: for a brief task, waking others is a good part of the cost.
func (p *process) collect(log *tail) error {
	var outputErr, lingerErr error
	p.pipes.closeInlets()
	for len(p.pipes) > 0 {
		looked := time.Now() // a slow reader may make what pass saw old by the time it returns
		held, err := p.pipes.pass(log, time.Second)
		if err != nil {
			outputErr = cmp.Or(outputErr, err)
			p.kill(map[int]bool{})
		}
		switch killed := p.killedAt.Load(); {
		case killed != nil && time.Since(*killed) > termGrace: // a daemon holds the output still
			outputErr = cmp.Or(outputErr, p.pipes.abandon())
		case killed != nil || !held:
		case p.exitedAt.IsZero():
			_ = p.reap(syscall.WNOHANG) // an error comes again below
		case looked.Sub(p.exitedAt) > lingerTime:
			lingerErr = errLeftRunning
			p.kill(map[int]bool{})
		}
	}
	return cmp.Or(outputErr, p.reap(0), exitError(p.status), lingerErr)
}

func (p *process) reap(options int) error {
	for p.exitedAt.IsZero() {
		pid, err := syscall.Wait4(p.pid, &p.status, options, nil)
		if pid == p.pid {
			p.exitedAt = time.Now()
		}
		if !errors.Is(err, syscall.EINTR) {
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
	p.killedAt.CompareAndSwap(nil, new(time.Now()))
}
