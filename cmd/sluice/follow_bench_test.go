package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	processes "github.com/shirou/gopsutil/v3/process"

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
	const waves, wave = 50, 10_000
	for b.Loop() {
		u := newUser(b)
		u.write("in/.keep", "")
		p := u.start("run", "in", "--follow", "--settle", "100ms", "--shard", "1/50", "--batch", "10", "--", "true")
		testbed.Await(b, "the run has begun", func() bool { return strings.Contains(p.stderr.String(), "done already") })
		journal := openJournal(b, u.path(".sluice"))
		var peak float64
		for n := 1; n <= waves; n++ {
			dir := u.path(fmt.Sprint("in/", n))
			u.write(fmt.Sprintf("in/%d/0", n), "")
			for i := 1; i < wave; i++ {
				if err := os.Link(dir+"/0", fmt.Sprint(dir, "/", i)); err != nil {
					b.Fatal(err)
				}
			}
			peak = max(peak, p.peakWhile(func() bool {
				listing, err := journal.Listing(b.Context(), 1)
				jobs, _ := journal.Jobs(b.Context())
				return err == nil && listing.Files == int64(n*wave) && len(jobs) == 1 && jobs[0].Tasks.Left() == 0
			}))
			if err := os.RemoveAll(u.path(fmt.Sprint("in/", n-2))); err != nil {
				b.Fatal(err)
			}
			if n%(waves/5) == 0 {
				b.ReportMetric(peak, fmt.Sprintf("MB-by-%dk-files", n*wave/1000))
				peak = 0
			}
		}
		p.signal(syscall.SIGTERM)
		p.wait(exitInterrupted)
	}
}

// openJournal looks into the journal of a run that is under way.
func openJournal(b *testing.B, dir string) *store.Store {
	journal, err := store.Open(b.Context(), dir+"/"+model.JournalFile, store.Options{})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = journal.Close() })
	return journal
}
