package main

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
)

// The test binary doubles as sluice, so that the race detector watches real processes too.
const actAsSluice = "TEST_ACT_AS_SLUICE"

func TestMain(m *testing.M) {
	// A batch job has little of our environment, but runs a copy with a name of this form.
	if copied, _ := filepath.Match("sluice-*-*[0-9]", filepath.Base(os.Args[0])); copied || os.Getenv(actAsSluice) != "" {
		main()
		return
	}
	// Under nohup or in the background these are ignored, which each run would inherit. A handler is not inherited.
	for _, inherited := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(inherited) {
			signal.Notify(make(chan os.Signal, 1), inherited)
		}
	}
	// These tests spend much of their time waiting, so by default more run at once than there are CPUs.
	if err := flag.Set("test.parallel", strconv.Itoa(3*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	defer removePlainBuild()
	m.Run()
}

// A user runs sluice in a working directory and a home of their own.
type user struct {
	t     testing.TB
	dir   string
	env   []string
	stdin string
	// plain says that no process of the user's is to have the race detector.
	plain bool
}

func newUser(t testing.TB) *user {
	t.Helper()
	return &user{t: t, dir: t.TempDir(), env: []string{"HOME=" + t.TempDir()}}
}

// A process is one run of sluice.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr testbed.Transcript
	exited         chan struct{}
}

// start begins a run, which is killed if it outlasts the test.
func (u *user) start(args ...string) *process {
	u.t.Helper()
	if !runsAnEngine(args) {
		return u.startProgram(plainSluice(u.t), args, nil)
	}
	return u.startProgram(u.sluice(), args, nil)
}

// sluice returns the program that runs the user's engines.
func (u *user) sluice() string {
	u.t.Helper()
	if u.plain {
		return plainSluice(u.t)
	}
	return testBinary(u.t)
}

// startProgram lets adjust, if there is one, change the command just before it starts.
func (u *user) startProgram(program string, args []string, adjust func(*exec.Cmd)) *process {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(testbed.Rounds(5, 60))*time.Minute)
	p := &process{t: u.t, cmd: exec.CommandContext(ctx, program, args...), exited: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), actAsSluice+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1", "no_proxy=*", "NO_PROXY=*")
	p.cmd.Env = append(p.cmd.Env, u.env...)
	p.cmd.Dir, p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = u.dir, strings.NewReader(u.stdin), &p.stdout, &p.stderr
	p.cmd.WaitDelay = time.Second
	if adjust != nil {
		adjust(p.cmd)
	}
	if err := p.cmd.Start(); err != nil {
		cancel()
		u.t.Fatal(err)
	}
	go func() { _ = p.cmd.Wait(); close(p.exited) }()
	u.t.Cleanup(func() { cancel(); <-p.exited })
	return p
}

// run sees a run to its end and checks its exit code.
func (u *user) run(wantCode int, args ...string) *process {
	u.t.Helper()
	if wantCode == exitWrong {
		return u.startProgram(plainSluice(u.t), args, nil).wait(wantCode)
	}
	return u.start(args...).wait(wantCode)
}

func (u *user) path(name string) string { return filepath.Join(u.dir, name) }

func (u *user) write(name, text string) {
	u.t.Helper()
	if err := os.MkdirAll(filepath.Dir(u.path(name)), 0o755); err != nil {
		u.t.Fatal(err)
	}
	if err := os.WriteFile(u.path(name), []byte(text), 0o755); err != nil {
		u.t.Fatal(err)
	}
}

// read returns what a file holds, or nothing if it does not exist.
func (u *user) read(name string) string {
	u.t.Helper()
	text, err := os.ReadFile(u.path(name))
	if err != nil && !os.IsNotExist(err) {
		u.t.Fatal(err)
	}
	return string(text)
}

// wait checks the exit code, which is -1 after a fatal signal.
func (p *process) wait(wantCode int) *process {
	p.t.Helper()
	<-p.exited
	if code := p.cmd.ProcessState.ExitCode(); code != wantCode {
		p.t.Fatalf("sluice %q exited with %d, want %d\n%s%s", p.cmd.Args[1:], code, wantCode, &p.stdout, &p.stderr)
	}
	return p
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// says checks that standard error holds each phrase.
func (p *process) says(phrases ...string) *process {
	p.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(p.stderr.String(), phrase) {
			p.t.Errorf("standard error lacks %q:\n%s", phrase, &p.stderr)
		}
	}
	return p
}
