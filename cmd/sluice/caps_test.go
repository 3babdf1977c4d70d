package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	processes "github.com/shirou/gopsutil/v3/process"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// The caps tell a refusal from an attempt to cope; they do not measure speed.
const (
	memoryCap model.Bytes = 250e6
	timeCap               = 90 * time.Second
)

// runCapped is run under the caps on memory and time.
func (u *user) runCapped(wantCode int, args ...string) *process {
	u.t.Helper()
	p := u.startProgram(plainSluice(u.t), args, nil)
	if err := p.holdTo(memoryCap, time.After(timeCap)); err != nil {
		u.t.Fatalf("sluice %.200q %v\n%.2000s", args, err, &p.stderr)
	}
	return p.wait(wantCode)
}

// serveCapped starts a daemon with no configuration, under the cap on memory.
func serveCapped(t *testing.T) *servedSite {
	t.Helper()
	u := newUser(t)
	u.plain = true
	s := u.serve("")
	s.daemon.capMemory()
	return s
}

// capMemory holds a process that stays, such as the daemon, to the cap on memory. It must be a plain build.
func (p *process) capMemory() *process {
	verdict := make(chan error, 1)
	go func() { verdict <- p.holdTo(memoryCap, nil) }()
	p.t.Cleanup(func() {
		p.signal(syscall.SIGKILL)
		if err := <-verdict; err != nil {
			p.t.Errorf("sluice %v", err)
		}
	})
	return p
}

// holdTo returns when the process has ended, and kills it if it passes a cap.
// It watches resident memory, because the peak that wait reports includes the parent's.
func (p *process) holdTo(memory model.Bytes, timeUp <-chan time.Time) (err error) {
	watched := processes.Process{Pid: int32(p.cmd.Process.Pid)}
	for err == nil {
		select {
		case <-p.exited:
			return nil
		case <-timeUp:
			err = fmt.Errorf("was still running after %v", timeCap)
		case <-time.After(20 * time.Millisecond):
			if used, failed := watched.MemoryInfo(); failed == nil && model.Bytes(used.RSS) > memory {
				err = fmt.Errorf("took %v of memory, over the cap of %v", model.Bytes(used.RSS), memory)
			}
		}
	}
	p.signal(syscall.SIGKILL)
	<-p.exited
	return err
}

func TestCapsEndARun(t *testing.T) {
	t.Parallel()
	for want, hold := range map[string]func(*process) error{
		"over the cap":  func(p *process) error { return p.holdTo(1e6, nil) },
		"still running": func(p *process) error { return p.holdTo(memoryCap, time.After(0)) },
	} {
		u := newUser(t)
		u.plain = true
		u.write("in/a", "")
		if err := hold(u.start("run", "in", "--follow", "--", "true")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Every file is listed and remembered, and a hundredth of them are processed, which keeps the test short.
func TestFollowingStaysUnderTheMemoryCap(t *testing.T) {
	t.Parallel()
	testbed.Slow(t)
	u := newUser(t)
	u.plain = true
	u.write("in/.keep", "")
	p := u.start("run", "in", "--follow", "--settle", "100ms", "--shard", "1/100", "--", "true").capMemory()
	passWaves(u, p, 3, 10_000, func(_ int, done func() bool) { testbed.Await(t, "the wave has been processed", done) })
}
