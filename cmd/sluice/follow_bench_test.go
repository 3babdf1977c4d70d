package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	processes "github.com/shirou/gopsutil/v3/process"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// peakWhile samples a run's resident memory, in MB, until done returns true.
func (p *process) peakWhile(done func() bool) (peak float64) {
	p.t.Helper()
	for watched := (&processes.Process{Pid: int32(p.cmd.Process.Pid)}); ; time.Sleep(20 * time.Millisecond) {
		memory, err := watched.MemoryInfo()
		if err != nil {
			p.t.Fatalf("the run has ended: %v\n%s", err, &p.stderr)
		}
		if peak = max(peak, float64(memory.RSS)/1e6); done() {
			return peak
		}
	}
}

// BenchmarkFollow reports the peak memory of one run during each fifth of the
// files that pass through a directory. Every file is listed and remembered,
// and a fiftieth are processed, which keeps the benchmark short.
func BenchmarkFollow(b *testing.B) {
	const waves, filesPerWave = 50, 10_000
	for b.Loop() {
		u := newUser(b)
		u.write("in/.keep", "")
		p := u.start("run", "in", "--follow", "--settle", "100ms", "--shard", "1/50", "--batch", "10", "--", "true")
		var peak float64
		passWaves(u, p, waves, filesPerWave, func(wave int, done func() bool) {
			peak = max(peak, p.peakWhile(done))
			if wave%(waves/5) == 0 {
				b.ReportMetric(peak, fmt.Sprintf("MB-by-%dk-files", wave*filesPerWave/1000))
				peak = 0
			}
		})
		p.signal(syscall.SIGTERM)
		p.wait(exitInterrupted)
	}
}

// passWaves puts waves of files into the directory "in", which p follows, and removes each two waves later.
// After adding each it calls await, which returns once done does. That is when all are listed and no task is left.
func passWaves(u *user, p *process, waves, filesPerWave int, await func(wave int, done func() bool)) {
	t := u.t
	testbed.Await(t, "the run has begun", func() bool { return strings.Contains(p.stderr.String(), "done already") })
	journal, err := store.Open(t.Context(), u.path(sluice.DefaultDir+"/"+model.JournalFile), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer journal.Close()
	for wave := 1; wave <= waves; wave++ {
		dir := u.path(fmt.Sprint("in/", wave))
		u.write(fmt.Sprintf("in/%d/0", wave), "")
		for i := 1; i < filesPerWave; i++ {
			if err := os.Link(dir+"/0", fmt.Sprint(dir, "/", i)); err != nil {
				t.Fatal(err)
			}
		}
		await(wave, func() bool {
			listing, err := journal.Listing(t.Context(), 1)
			jobs, _ := journal.Jobs(t.Context())
			allListed := err == nil && listing.Files == int64(wave*filesPerWave)
			return allListed && len(jobs) == 1 && jobs[0].Tasks.Done > 0 && jobs[0].Tasks.Left() == 0
		})
		if err := os.RemoveAll(u.path(fmt.Sprint("in/", wave-2))); err != nil {
			t.Fatal(err)
		}
	}
}
