package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
)

const (
	benchTasks, benchSlots = 200, 8
	// Slurm passes over its queue at most every 3 s, and does so 3 s after it starts.
	// So a job that is submitted at these times meets the longest wait, and none.
	afterAPass, whenIdle = 3 * time.Second, 7 * time.Second
	// oneSecondTask reads its file, and notes that it has ended and whether it was the first to begin.
	oneSecondTask = "#!/bin/sh\n[ -e first ] || : >first\ncksum \"$1\" >/dev/null && sleep 1 && echo >>ended\n"
)

var benchData = dataset.New(dataset.Spec{Files: benchTasks, Size: 1 << 20})

// BenchmarkCluster times 200 one-second tasks on a fresh batch system. Run it with -benchtime 1x.
// Slurm has its default settings. HTCondor is tuned, as its first negotiation otherwise comes at a random moment.
func BenchmarkCluster(b *testing.B) {
	for name, start := range testbed.Clusters {
		for _, way := range []struct {
			name  string
			when  time.Duration
			ready func(u clusterUser) (run func())
		}{
			{"local-files", 0, submitByHand}, {"job-per-task", 0, streamJobs},
			{"pilots-after-a-pass", afterAPass, streamPilots}, {"pilots-when-idle", whenIdle, streamPilots},
		} {
			b.Run(name+"/"+way.name, func(b *testing.B) {
				cluster := start(b, testbed.ClusterOptions{CPUs: benchSlots, Untuned: name == "slurm"})
				for range b.N {
					b.StopTimer()
					u := newClusterUser(b, cluster)
					u.write("task", oneSecondTask)
					run := way.ready(u)
					time.Sleep(way.when)
					b.StartTimer()
					began := time.Now()
					run()
					b.StopTimer()
					b.ReportMetric(time.Since(u.modified("ended")).Seconds(), "s-after-last")
					b.ReportMetric(u.modified("first").Sub(began).Seconds(), "s-to-first")
					if ended := len(u.read("ended")); ended != benchTasks {
						b.Fatalf("%d tasks ended", ended)
					}
				}
				b.ReportMetric(100*float64(b.N*benchTasks)/float64(benchSlots)/b.Elapsed().Seconds(), "%busy")
			})
		}
	}
}

func (u clusterUser) modified(name string) time.Time {
	info, err := os.Stat(u.path(name))
	if err != nil {
		u.t.Fatal(err)
	}
	return info.ModTime()
}

// submitByHand submits all the jobs in one command, on files that are there already.
func submitByHand(u clusterUser) func() {
	if err := os.CopyFS(u.path("data"), benchData); err != nil {
		u.t.Fatal(err)
	}
	u.write("jobs.sub", "executable = task\narguments = $(file)\nshould_transfer_files = NO\nqueue file matching data/*\n")
	submit := map[string]string{"slurm": `for file in data/*; do sbatch -o /dev/null task $file; done`,
		"htcondor": "condor_submit jobs.sub"}
	return func() {
		u.cluster.Run(u.t, "sh", "-ec", `cd "$0"; `+submit[u.cluster.Name], u.dir)
		for deadline := time.Now().Add(10 * time.Minute); len(u.read("ended")) < benchTasks &&
			time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		testbed.Await(u.t, "the queue is empty", func() bool { return len(u.jobs()) == 0 })
	}
}

func streamJobs(u clusterUser) func() { return stream(u) }

func streamPilots(u clusterUser) func() { return stream(u, "--pilots", fmt.Sprint(benchSlots)) }

// stream fetches the files across a link of 50 ms, with room for a quarter of them.
func stream(u clusterUser, flags ...string) func() {
	server, err := ftpd.Start(benchData, ftpd.Options{})
	if err != nil {
		u.t.Fatal(err)
	}
	far := link.New(link.Shape{RTT: 50 * time.Millisecond, Window: 256 << 10, Rate: 100e6})
	u.t.Cleanup(func() { far.Close(); server.Close() })
	address, err := far.ForwardFTP(server.Address)
	if err != nil {
		u.t.Fatal(err)
	}
	args := append([]string{"run", "ftp://" + address + "/", "--budget", "50MiB"}, flags...)
	return func() { u.run(0, u.on(append(args, "--", "./task", "{}")...)...) }
}

// BenchmarkClusterCosts measures what one task costs at the scale of thousands. Run it with -benchtime 2000x.
func BenchmarkClusterCosts(b *testing.B) {
	prepare := func(b *testing.B, name string) clusterUser {
		u := newClusterUser(b, testbed.Clusters[name](b, testbed.ClusterOptions{}))
		if err := os.CopyFS(u.path("data"), dataset.New(dataset.Spec{Files: b.N, Size: 100})); err != nil {
			b.Fatal(err)
		}
		b.ResetTimer()
		return u
	}
	for name, neverStart := range map[string]string{"slurm": "--begin=now+3600", "htcondor": "requirements=false"} {
		b.Run("submit/"+name, func(b *testing.B) {
			u := prepare(b, name)
			p := u.start(u.on("run", "data", "--jobs", fmt.Sprint(b.N), "--submit-arg="+neverStart, "--", "true")...)
			for deadline := time.Now().Add(4 * time.Minute); len(u.jobs()) < b.N; time.Sleep(500 * time.Millisecond) {
				if time.Now().After(deadline) {
					b.Fatalf("not all were submitted:\n%s", &p.stderr)
				}
			}
			b.StopTimer()
			resident := u.cluster.Run(b, "ps", "-o", "rss=", "-p", fmt.Sprint(p.cmd.Process.Pid))
			kibibytes, _ := strconv.ParseFloat(strings.TrimSpace(resident), 64)
			b.ReportMetric(kibibytes/1024, "MiB")
			p.signal(syscall.SIGINT)
			p.wait(exitInterrupted)
			u.wantNoJobs()
		})
	}
	b.Run("pilots", func(b *testing.B) {
		u := prepare(b, "slurm")
		u.run(0, u.on("run", "data", "--pilots", "4", "--shell", ": {} >last; [ -e first ] || : >first")...)
		b.StopTimer()
		// without the wait for the first pilot
		b.ReportMetric(float64(u.modified("last").Sub(u.modified("first")))/float64(b.N), "ns/op")
	})
}
