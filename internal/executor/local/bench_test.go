package local

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

const benchSlots = 2

// BenchmarkTrivialTask sets the cost of a task that does next to nothing against that of os/exec and of xargs.
func BenchmarkTrivialTask(b *testing.B) {
	for _, tc := range []struct {
		name string
		spec model.JobSpec
	}{
		{"command", model.JobSpec{Command: []string{"true", "{}"}}},
		{"printing", model.JobSpec{Command: []string{"echo", "{}"}}},
		{"shell", model.JobSpec{Shell: "true {}"}},
	} {
		b.Run(tc.name, func(b *testing.B) {
			f := newFixture(b, tc.spec, Options{Stdout: io.Discard, Stderr: io.Discard})
			inSlots(b, func() {
				if got := f.Run(b.Context(), attempt(1)); got.Result != executor.Succeeded {
					b.Error(got.Cause)
				}
			})
		})
	}
	// This is the part of a task's cost that os/exec could take the place of.
	b.Run("launcher", func(b *testing.B) {
		l := newFixture(b, model.JobSpec{Command: []string{"true"}}, Options{}).launcher
		inSlots(b, func() {
			p, err := l.start([]string{"true", "/stage/in.dat"}, "", nil, make([]executor.LineWriter, 2), nil)
			if err == nil {
				err = p.wait(b.Context(), &tail{})
			}
			if err != nil {
				b.Error(err)
			}
		})
	})
	b.Run("os-exec", func(b *testing.B) {
		program, err := exec.LookPath("true")
		if err != nil {
			b.Fatal(err)
		}
		inSlots(b, func() {
			cmd := exec.CommandContext(b.Context(), program, "/stage/in.dat")
			cmd.Stdout = new(bytes.Buffer)
			cmd.Stderr = new(bytes.Buffer)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			cmd.WaitDelay = lingerTime
			if err := cmd.Run(); err != nil {
				b.Error(err)
			}
		})
	})
	b.Run("xargs", func(b *testing.B) {
		xargs := exec.Command("xargs", "-n1", fmt.Sprint("-P", benchSlots), "true")
		xargs.Stdin = strings.NewReader(strings.Repeat("/stage/in.dat\n", b.N))
		if err := xargs.Run(); err != nil {
			b.Fatal(err)
		}
	})
}

// BenchmarkStop reports the CPU time that it takes to stop many running tasks at once.
func BenchmarkStop(b *testing.B) {
	for _, tasks := range []int64{60, 600} {
		b.Run(fmt.Sprint(tasks), func(b *testing.B) {
			f := newFixture(b, model.JobSpec{Command: []string{"sleep", "60{#}"}}, Options{})
			var spent time.Duration
			for b.Loop() {
				ctx, stop := context.WithCancel(b.Context())
				var running sync.WaitGroup
				for number := range tasks {
					running.Go(func() { f.Run(ctx, attempt(number)) })
				}
				testbed.Await(b, "all have started", func() bool { return f.launcher.running.Load() == tasks })
				before := ownCPU()
				stop()
				running.Wait()
				spent += ownCPU() - before
			}
			b.ReportMetric(spent.Seconds()*1000/float64(b.N), "stop-cpu-ms/op")
		})
	}
}

// inSlots runs b.N tasks, a few at once, and reports the CPU time that this process spent on each.
func inSlots(b *testing.B, task func()) {
	before := ownCPU()
	var running sync.WaitGroup
	var taken atomic.Int64
	for range benchSlots {
		running.Go(func() {
			for taken.Add(1) <= int64(b.N) {
				task()
			}
		})
	}
	running.Wait()
	b.ReportMetric(float64(ownCPU()-before)/float64(b.N), "own-cpu-ns/op")
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for this process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkConfinement runs a task that does next to nothing, one at a time, in each way that it can be confined.
func BenchmarkConfinement(b *testing.B) {
	inCgroups := func(controllers ...string) func(*testing.B) confine.Policy {
		return func(b *testing.B) confine.Policy {
			limits := confine.Limits{Memory: 1 << 30, Processes: 100}
			for _, controller := range controllers {
				limits.Cgroups = append(limits.Cgroups, testbed.Cgroup(b, controller))
			}
			return confine.Policy{Account: "ann", Limits: limits}
		}
	}
	for _, tc := range []struct {
		name   string
		policy func(*testing.B) confine.Policy
	}{
		{"none", nil},
		{"landlock", inCgroups()},
		{"landlock+cgroup1", inCgroups("memory", "pids")},
		{"landlock+cgroup2", inCgroups("")},
		{"bubblewrap", func(b *testing.B) confine.Policy {
			return confine.Policy{Wrapper: confine.Wrapper{
				testbed.Program(b, "bwrap"), "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--bind {write} {write}",
			}}
		}},
	} {
		b.Run(tc.name, func(b *testing.B) {
			var options Options
			if tc.policy != nil {
				policy := tc.policy(b)
				options.Confine = func() (confine.Policy, error) { return policy, nil }
			}
			f := newFixture(b, model.JobSpec{Command: []string{"true", "{}"}}, options)
			a, scratch := attempt(1), b.TempDir()
			a.Inputs = []string{testbed.WriteFile(b, b.TempDir()+"/in.dat", nil, 0o444)}
			a.Scratch = func() (string, error) { return scratch, nil }
			for b.Loop() {
				if got := f.Run(b.Context(), a); got.Result != executor.Succeeded {
					b.Fatal(got.Cause, string(got.Log))
				}
			}
		})
	}
}
