package local

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice/sluice/executor"
)

// A launcher holds what is the same for every process of a job, so that a start costs little more than the fork.
//
// It does without os/exec, whose goroutines and runtime poller make the briefest
// tasks about a tenth slower. BenchmarkTrivialTask compares the two.
type launcher struct {
	program    string
	dir        string
	env        []string
	attributes syscall.SysProcAttr
	guard      *guard
	// mark is the guard's, followed by what sets this job's processes apart from the others'.
	mark string

	started atomic.Int64
	running atomic.Int64
	// starting bounds the forks under way, each of which holds a thread and extra descriptors.
	starting chan struct{}
	// retrying is held by the one attempt that is trying to get past a shortage.
	retrying chan struct{}
}

func newLauncher(program, dir string, env []string, siteID string) (*launcher, error) {
	kernelWaits() // before any task can use up the limit on processes
	guard, err := acquireGuard(siteID)
	if err != nil {
		return nil, err
	}
	return &launcher{
		program:    program,
		dir:        dir,
		env:        (&exec.Cmd{Env: env, Dir: dir}).Environ(),
		attributes: detachedFromTerminal(),
		guard:      guard,
		mark:       guard.mark + "." + rand.Text(),
		starting:   make(chan struct{}, max(4, runtime.GOMAXPROCS(0))),
		retrying:   make(chan struct{}, 1),
	}, nil
}

// detachedFromTerminal keeps a task from getting Ctrl-C, and makes a prompt for a password fail instead of hanging.
// Where there is no terminal a process group is enough, and the kernel makes one far faster than a session.
func detachedFromTerminal() syscall.SysProcAttr {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return syscall.SysProcAttr{Setpgid: true}
	}
	defer terminal.Close()
	return syscall.SysProcAttr{Setsid: true}
}

var startAdvice = map[error]string{
	syscall.ENOEXEC: "; a script needs a first line such as #!/bin/sh",
	syscall.ENOENT:  "; if it is a script, check the interpreter on its #! line, and that its lines do not end in CR LF",
	syscall.E2BIG:   "; give each task fewer files",
}

// start starts a process, which the caller must supervise. There is a pipe for each writer.
// Standard output is the file, or else the first pipe, and standard error is the last pipe.
// The process is confined unless c is nil. Dir, unless it is empty, takes the place of the launcher's.
func (l *launcher) start(
	args []string, dir string, stdout *os.File, writers []executor.LineWriter, c *confinement,
) (*process, error) {
	l.starting <- struct{}{}
	defer func() { <-l.starting }()

	p := &process{launcher: l, mark: l.mark + "." + strconv.FormatInt(l.started.Add(1), 10)}
	writeEnds, err := p.pipes.open(writers)
	defer closeAll(writeEnds) // the pipes then end when the task has closed its copies
	if err == nil {
		files := []uintptr{l.guard.null.Fd(), uintptr(writeEnds[0]), uintptr(writeEnds[len(writeEnds)-1])}
		if stdout != nil {
			files[1] = stdout.Fd()
		}
		env := append(slices.Clip(l.env), p.mark)
		if dir != "" {
			env = append(slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "PWD=") }), "PWD="+dir)
		}
		p.startedAt = time.Now()
		err = p.fork(args, syscall.ProcAttr{Dir: cmp.Or(dir, l.dir), Env: env, Files: files, Sys: &l.attributes}, c)
	}
	if err != nil {
		p.pipes.close()
		return nil, fmt.Errorf("start %s: %w%s", args[0], err, startAdvice[err])
	}
	return p, nil
}

func (p *process) fork(args []string, attr syscall.ProcAttr, c *confinement) (err error) {
	if c == nil {
		p.pid, err = syscall.ForkExec(p.launcher.program, args, &attr)
		return err
	}
	if p.confined, err = c.start(p.launcher.program, args, attr); err == nil {
		p.pid = p.confined.Pid
	}
	return err
}

// close ends whatever the job's tasks have left running.
func (l *launcher) close() error {
	err := killMarked(l.mark)
	return errors.Join(err, l.guard.release())
}
