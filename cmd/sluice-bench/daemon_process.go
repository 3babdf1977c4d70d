package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v3/process"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// A daemon is a real `sluice serve`, and an admin's client of it.
type daemon struct {
	*client.Client
	program, dir, token string
	// flags are added to the command line, and certificate is trusted for the daemon, unless they are empty.
	flags       []string
	certificate string
	cmd         *exec.Cmd
	process     *process.Process
	peak        atomic.Uint64 // of its resident memory, across restarts
}

// withDaemon starts a daemon in a new directory, calls use, and removes both.
func withDaemon(ctx context.Context, program string, use func(*daemon) error, flags ...string) error {
	dir, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	d := &daemon{program: program, dir: dir, flags: flags}
	defer d.kill()
	if err := d.start(ctx); err != nil {
		return err
	}
	return use(d)
}

// start returns once a new process answers.
func (d *daemon) start(ctx context.Context) error {
	_ = os.Remove(filepath.Join(d.dir, "sluice.url"))
	d.cmd = exec.CommandContext(ctx, d.program, "serve", "--dir", d.dir, "--budget", "2GB", "--listen", "127.0.0.1:0")
	d.cmd.Args = append(d.cmd.Args, d.flags...)
	if err := d.cmd.Start(); err != nil {
		return err
	}
	d.process = &process.Process{Pid: int32(d.cmd.Process.Pid)}
	go d.watchMemory(d.process.Pid)
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(d.dir, name)) // missing until the daemon listens
		return strings.TrimSpace(string(text))
	}
	for began := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		var err error
		url := read("sluice.url")
		d.token = read("sluice.token")
		if d.Client, err = client.New(client.Options{URL: url, Token: d.token, CertificatePEM: d.certificate}); err == nil {
			_, err = d.Site(ctx)
		}
		if err == nil || ctx.Err() != nil || time.Since(began) > time.Minute {
			return err
		}
	}
}

// watchMemory records the peak of resident memory until the process ends.
func (d *daemon) watchMemory(pid int32) {
	p := &process.Process{Pid: pid}
	for memory, err := p.MemoryInfo(); err == nil; memory, err = p.MemoryInfo() {
		d.peak.Store(max(d.peak.Load(), memory.RSS))
		time.Sleep(50 * time.Millisecond)
	}
}

func (d *daemon) memory() model.Bytes { return model.Bytes(d.peak.Load()) }

// cpu returns the CPU time that the daemon has used, without that of its children.
func (d *daemon) cpu() (time.Duration, error) {
	times, err := d.process.Times()
	if err != nil {
		return 0, err
	}
	return time.Duration((times.User + times.System) * float64(time.Second)), nil
}

// addTaskCosts records a run in which the daemon settled some tasks.
func (d *daemon) addTaskCosts(results *table, row string, tasks int, took, cpu time.Duration) {
	results.add(row, taskRateColumn, float64(tasks)/took.Seconds())
	results.add(row, cpuPerTaskColumn, microseconds(cpu)/float64(tasks))
	results.add(row, memoryColumn, megabytes(d.memory()))
}

func (d *daemon) kill() {
	if d.cmd != nil && d.cmd.Process != nil {
		_ = d.cmd.Process.Kill()
		_ = d.cmd.Wait()
	}
}

// add registers a dataset, and a leasing job of the same name.
func (d *daemon) add(ctx context.Context, dataset model.DatasetSpec, epochs int) error {
	if _, err := d.AddDataset(ctx, dataset); err != nil {
		return err
	}
	job := model.JobSpec{Name: dataset.Name, Datasets: []string{dataset.Name}, Lease: true}
	job.Epochs = epochs
	_, err := d.Submit(ctx, api.JobRequest{JobSpec: job})
	return err
}

// awaitIdle waits until the site has stopped listing, planning and fetching, and returns when it last did.
func (d *daemon) awaitIdle(ctx context.Context) (site api.Site, since time.Time, err error) {
	since = time.Now()
	for before := model.Bytes(-1); err == nil && time.Since(since) < time.Second/2; before = received(site) {
		time.Sleep(100 * time.Millisecond)
		site, err = d.Site(ctx)
		isBusy := func(j model.JobStatus) bool { return j.Planning || j.Fetching > 0 }
		if received(site) != before || slices.ContainsFunc(site.Jobs, isBusy) {
			since = time.Now()
		}
	}
	return site, since, err
}

func received(site api.Site) (total model.Bytes) {
	for _, host := range site.Hosts {
		total += host.Received
	}
	return total
}
