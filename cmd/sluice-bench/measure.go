package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v3/process"

	"github.com/sluice/sluice/model"
)

// A usage is what a command took. CPU includes its children; memory does not.
type usage struct {
	took, cpu    time.Duration
	memory, disk model.Bytes // the most that was seen
}

// medianTime returns the median time of several runs.
func medianTime(runs []usage) time.Duration {
	var times []float64
	for _, u := range runs {
		times = append(times, float64(u.took))
	}
	return time.Duration(median(times))
}

// measure runs a command in a new directory, which "{dir}" in its arguments
// stands for. If it succeeds, check may look at what it has left there.
func measure(ctx context.Context, t testing.TB, env []string, check func(dir string) error, command ...string) (u usage, err error) {
	dir := t.TempDir()
	defer os.RemoveAll(dir)
	cmd := exec.CommandContext(ctx, command[0])
	for _, argument := range command[1:] {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(argument, "{dir}", dir))
	}
	var said strings.Builder
	cmd.Dir = dir
	cmd.Env = slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, env)
	cmd.Stdout, cmd.Stderr = &said, &said
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// GNU parallel's jobs have groups of their own, so it must live to end them.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return u, err
	}
	exited, peaks := make(chan struct{}), make(chan usage)
	go func() { peaks <- watch(cmd.Process.Pid, dir, exited) }()
	err = cmd.Wait()
	took := time.Since(began)
	close(exited)
	u = <-peaks
	u.took = took
	u.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	if err != nil {
		return u, errors.Join(ctx.Err(), fmt.Errorf("%w %.1000s", err, &said))
	}
	if check != nil {
		err = check(dir)
	}
	return u, err
}

// watch samples a process and its directory, at a small share of one core.
func watch(pid int, dir string, exited <-chan struct{}) (peak usage) {
	p := &process.Process{Pid: int32(pid)}
	for wait := 100 * time.Millisecond; ; {
		select {
		case <-exited:
			return peak
		case <-time.After(wait):
		}
		began := time.Now()
		if memory, err := p.MemoryInfo(); err == nil {
			peak.memory = max(peak.memory, model.Bytes(memory.RSS))
		}
		peak.disk = max(peak.disk, diskUnder(dir))
		wait = max(100*time.Millisecond, 100*time.Since(began))
	}
}

// diskUnder leaves out Sluice's bookkeeping. It lists before it measures, so
// that a file and the one that takes its place are not both counted.
func diskUnder(dir string) (total model.Bytes) {
	var paths []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), "sluice.") {
			paths = append(paths, path)
		}
		return nil
	})
	for _, path := range paths {
		if info, err := os.Lstat(path); err == nil {
			total += 512 * model.Bytes(info.Sys().(*syscall.Stat_t).Blocks)
		}
	}
	return total
}
