package main

import (
	"bufio"
	"cmp"
	"crypto/md5"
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

// BenchmarkLongList times a real run from its start until its first job has
// begun, and until every task is in the journal. Jobs run all the while.
func BenchmarkLongList(b *testing.B) {
	server := testbed.Nginx(b, `location / { return 200 "data"; }`)
	hash := func(i int) [md5.Size]byte { return md5.Sum(fmt.Append(nil, i)) }
	numbered := func(i int) string { return fmt.Sprintf("%ssurvey/night%04d/frame-%08d.fits", server.URL, i/1000, i) }
	for _, shape := range []struct {
		name, header string
		line         func(i int) string
		flags        string
		filesPerTask int
	}{
		{"numbered", "", numbered, "", 1},
		{"hashed", "", func(i int) string { return fmt.Sprintf("%sobjects/%x.jpg", server.URL, hash(i)) }, "", 1},
		{"table", "url,size,md5,label", func(i int) string {
			return fmt.Sprintf("%s,4,%x,class %d", numbered(i), md5.Sum([]byte("data")), i%1000)
		}, "", 1},
		{"pairs", "", func(i int) string { return fmt.Sprintf("%sreads/SRR%08d_%d.fastq.gz", server.URL, i/2, 1+i%2) }, "--group (.*)_ --group-size 2", 2},
		{"batches", "", numbered, "--batch 100", 100},
		{"shuffled", "", numbered, "--shuffle 1", 1},
	} {
		for _, lines := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprint(shape.name, "/", lines), func(b *testing.B) {
				u := newUser(b)
				file, err := os.Create(u.path("list"))
				if err != nil {
					b.Fatal(err)
				}
				list := bufio.NewWriter(file)
				fmt.Fprintln(list, shape.header)
				for i := range lines {
					fmt.Fprintln(list, shape.line(i))
				}
				if err := cmp.Or(list.Flush(), file.Close()); err != nil {
					b.Fatal(err)
				}
				for b.Loop() {
					timeLongList(b, u, strings.Fields(shape.flags), int64(lines/shape.filesPerTask))
				}
			})
		}
	}
}

func timeLongList(b *testing.B, u *user, flags []string, tasks int64) {
	dir, start := b.TempDir(), time.Now()
	p := u.start(append([]string{"run", "--dir", dir, "--list", "list", "--name", "long", "--shell", "echo {#}; sleep 0.1"}, flags...)...)
	peak := p.peakWhile(func() bool { return p.stdout.String() != "" })
	b.ReportMetric(time.Since(start).Seconds(), "s-to-first-job")
	journal := openJournal(b, dir)
	peak = max(peak, p.peakWhile(func() bool {
		job, err := journal.Job(b.Context(), "long")
		return err == nil && job.Tasks.Total == tasks
	}))
	b.ReportMetric(time.Since(start).Seconds(), "s-to-all-tasks")
	b.ReportMetric(peak, "peak-MB")
	p.signal(syscall.SIGTERM)
	p.wait(exitInterrupted)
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
		journal := openJournal(b, u.path(defaultDir))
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
