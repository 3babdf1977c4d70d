// Package program runs executables as stages: those that speak the stage
// protocol, and plain filters of lines.
package program

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/sluice/sluice/gates"
)

const (
	// exitGrace is how long a program may take to leave once its input has closed.
	exitGrace = time.Second
	// exitWait is how long we wait for the exit status of a program that has closed its pipes.
	exitWait = 10 * time.Second
	// maxTail is how much of a program's error output is kept for a message.
	maxTail = 2 << 10
)

// A Command says how to start a program.
type Command struct {
	Args []string
	ProcessEnv
}

// ProcessEnv is what a process starts with.
type ProcessEnv struct {
	Dir    string
	Env    []string
	Stderr io.Writer // must be safe for concurrent use
}

// A process is a running program and all that it starts.
type process struct {
	name          string
	stdin, stdout *os.File
	kill          context.CancelFunc
	exited        chan struct{}
	err           error // set before exited is closed
	stderr        tail
}

func start(ctx context.Context, c Command, env ...string) (*process, error) {
	// The pipes are ours and not exec's, which would close them with output unread.
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer childOut.Close()

	p := &process{name: filepath.Base(c.Args[0]), stdin: stdin, stdout: stdout, exited: make(chan struct{})}
	ctx, p.kill = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		_ = stdin.Close()
		_ = stdout.Close()
	})
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = c.Env
	cmd.Env = append(cmd.Environ(), env...)
	cmd.Stdin = childIn
	cmd.Stdout = childOut
	cmd.Stderr = io.MultiWriter(&p.stderr, cmp.Or(c.Stderr, io.Discard))
	// In a group of its own, it does not get the Ctrl-C that asks the pipeline to drain.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = stdin.Close
	cmd.WaitDelay = exitGrace
	if err := cmd.Start(); err != nil {
		p.kill()
		switch {
		case errors.Is(err, syscall.ENOEXEC), errors.Is(err, syscall.ENOENT):
			err = fmt.Errorf(`%w; check its path, build it for the node's system, `+
				`or for a script, check its #! line or name its interpreter in command="…"`, err)
		case errors.Is(err, exec.ErrNotFound):
			err = fmt.Errorf(`%w; command="…" is one installed program, `+
				`so ship your own with src="…", and put each argument in an <arg>`, err)
		}
		return nil, err
	}
	go func() {
		p.err = cmd.Wait()
		if errors.Is(p.err, exec.ErrWaitDelay) {
			p.err = nil
		}
		// Any children that it has left would hold its output open.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		close(p.exited)
	}()
	return p, nil
}

// Close closes the program's input, and kills it if it has not exited within exitGrace.
func (p *process) Close() error {
	p.kill()
	<-p.exited
	return nil
}

// exitError explains why a program has closed its pipes.
func (p *process) exitError() error {
	select {
	case <-p.exited:
	case <-time.After(exitWait):
		return fmt.Errorf("%s closed its input or output before its work was done%s", p.name, &p.stderr)
	}
	if p.err == nil {
		return fmt.Errorf("%s exited before its work was done%s", p.name, &p.stderr)
	}
	return fmt.Errorf("%s: %w%s", p.name, p.err, &p.stderr)
}

// A tail keeps the end of a program's error output, since a node's own may be out of sight.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(len(t.text)-maxTail, 0):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if text := bytes.TrimSpace(t.text); len(text) > 0 {
		return "; its error output ended with:\n" + string(text)
	}
	return ""
}

// appendLines writes the records of a batch as lines.
func appendLines(text []byte, in gates.Batch) ([]byte, error) {
	for record := range in.Records() {
		text = append(append(text, record...), '\n')
	}
	if bytes.Count(text, []byte{'\n'}) != in.Len() {
		return nil, fmt.Errorf(`a record from %s holds a newline, so it cannot be passed as a line: `+
			`use a <program> that asks for "binary"`, in.From)
	}
	return text, nil
}
