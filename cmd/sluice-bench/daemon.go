package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v3/process"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/testbed/dataset"
	"github.com/sluice/sluice/internal/testbed/ftpd"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func init() { commands = append(commands, newDaemonCommand) }

// stagedFiles are few enough to stay on disk from one epoch to the next.
const stagedFiles = 50

// A daemonBench measures a real `sluice serve` that has a leasing job on each of many datasets.
type daemonBench struct {
	program, dir                     string
	datasets, files, cycles, leasers int
	span                             time.Duration

	daemon *exec.Cmd
	*client.Client
	peak atomic.Uint64 // of the daemon's resident memory
}

func newDaemonCommand() *cobra.Command {
	b := &daemonBench{}
	cmd := &cobra.Command{
		Use: "daemon", Short: "Time the daemon's restart, status calls and leases on a large site", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return b.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&b.program, "sluice", "sluice", "the program to measure")
	flags.IntVar(&b.datasets, "datasets", 200, "how many datasets, each with a job")
	flags.IntVar(&b.files, "files", 5000, "files in each dataset")
	flags.IntVar(&b.cycles, "cycles", 15_000, "tasks to lease and report")
	flags.IntVar(&b.leasers, "clients", 64, "clients that lease at once")
	flags.DurationVar(&b.span, "span", 10*time.Second, "how long to watch the idle site, and then the busy one")
	return cmd
}

func (b *daemonBench) run(ctx context.Context) (err error) {
	if b.dir, err = os.MkdirTemp("", "sluice-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	defer b.kill()
	large, err := ftpd.Start(dataset.New(dataset.Spec{Files: b.files, Size: 250e3, Spread: 0.3, Seed: 1}), ftpd.Options{})
	if err != nil {
		return err
	}
	defer large.Close()
	for _, step := range []func(context.Context) error{
		b.start, func(ctx context.Context) error { return b.fill(ctx, large.Address) }, b.restart, b.idle, b.status,
		func(ctx context.Context) error { return b.leases(ctx, "staged", stagedFiles) },
		func(ctx context.Context) error { return b.leases(ctx, "fresh", b.cycles) },
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	fmt.Printf("memory:  %v resident at most\n", model.Bytes(b.peak.Load()))
	return nil
}

// start returns once a new daemon answers.
func (b *daemonBench) start(ctx context.Context) error {
	_ = os.Remove(filepath.Join(b.dir, "sluice.url"))
	b.daemon = exec.CommandContext(ctx, b.program, "serve", "--dir", b.dir, "--budget", "2GB", "--listen", "127.0.0.1:0")
	if err := b.daemon.Start(); err != nil {
		return err
	}
	go b.watchMemory(&process.Process{Pid: int32(b.daemon.Process.Pid)})
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(b.dir, name)) // missing until the daemon listens
		return strings.TrimSpace(string(text))
	}
	for began := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		var err error
		if b.Client, err = client.New(client.Options{URL: read("sluice.url"), Token: read("sluice.token")}); err == nil {
			_, err = b.Site(ctx)
		}
		if err == nil || ctx.Err() != nil || time.Since(began) > time.Minute {
			return err
		}
	}
}

// watchMemory ends with the process.
func (b *daemonBench) watchMemory(p *process.Process) {
	for memory, err := p.MemoryInfo(); err == nil; memory, err = p.MemoryInfo() {
		b.peak.Store(max(b.peak.Load(), memory.RSS))
		time.Sleep(50 * time.Millisecond)
	}
}

func (b *daemonBench) kill() {
	if b.daemon != nil && b.daemon.Process != nil {
		_, _ = b.daemon.Process.Kill(), b.daemon.Wait()
	}
}

func (b *daemonBench) add(ctx context.Context, name, server string, epochs int, limits model.Limits) error {
	if _, err := b.AddDataset(ctx, model.DatasetSpec{Name: name, Sources: []string{"ftp://" + server + "/"}, Limits: limits}); err != nil {
		return err
	}
	_, err := b.Submit(ctx, api.JobRequest{JobSpec: model.JobSpec{Name: name, Datasets: []string{name}, Lease: true, Grouping: model.Grouping{Epochs: epochs}}})
	return err
}

// settle waits until nothing has been listed, planned or fetched for a second.
func (b *daemonBench) settle(ctx context.Context) (site api.Site, err error) {
	for before := model.Bytes(-1); ; before = received(site) {
		time.Sleep(time.Second)
		site, err = b.Site(ctx)
		if err != nil || received(site) == before && !slices.ContainsFunc(site.Jobs, func(j model.JobStatus) bool { return j.Planning || j.Fetching > 0 }) {
			return site, err
		}
	}
}

func received(site api.Site) (total model.Bytes) {
	for _, host := range site.Hosts {
		total += host.Received
	}
	return total
}

func (b *daemonBench) fill(ctx context.Context, server string) error {
	began := time.Now()
	for i := range b.datasets {
		if err := b.add(ctx, fmt.Sprint("d", i), server, 1, model.Limits{}); err != nil {
			return err
		}
	}
	site, err := b.settle(ctx)
	var tasks int64
	for _, job := range site.Jobs {
		tasks += job.Tasks.Total
	}
	fmt.Printf("site:    %d datasets and %d files listed and planned in %.0f s; %v staged; %v resident at most\n",
		len(site.Datasets), tasks, time.Since(began).Seconds(), site.Used, model.Bytes(b.peak.Load()))
	return err
}

func (b *daemonBench) restart(ctx context.Context) error {
	b.kill()
	began := time.Now()
	err := b.start(ctx)
	fmt.Printf("restart: %.2f s from the start after a kill to the first status\n", time.Since(began).Seconds())
	return err
}

func (b *daemonBench) idle(ctx context.Context) error {
	if _, err := b.settle(ctx); err != nil {
		return err
	}
	p := &process.Process{Pid: int32(b.daemon.Process.Pid)}
	percent, err := p.PercentWithContext(ctx, b.span)
	fmt.Printf("idle:    %.1f%% of a core\n", percent)
	return err
}

// status keeps transfers running with a worker on each of twenty jobs, which takes 50 ms a file.
func (b *daemonBench) status(ctx context.Context) error {
	working, stop := context.WithTimeout(ctx, b.span)
	defer stop()
	var workers errgroup.Group
	for i := range min(20, b.datasets) {
		workers.Go(func() error {
			_, err := b.Work(working, fmt.Sprint("d", i), api.LeaseRequest{}, func(context.Context, api.Lease) api.Report {
				time.Sleep(50 * time.Millisecond)
				return api.Report{Result: api.Succeeded}
			})
			return err
		})
	}
	first, err := b.Site(ctx)
	last := first
	var sites, jobs []time.Duration
	for ; err == nil && working.Err() == nil; time.Sleep(10 * time.Millisecond) {
		began := time.Now()
		if last, err = b.Site(ctx); err == nil {
			sites, began = append(sites, time.Since(began)), time.Now()
			_, err = b.Job(ctx, "d0")
			jobs = append(jobs, time.Since(began))
		}
	}
	if ended := workers.Wait(); err != nil || ended != nil && !errors.Is(ended, context.DeadlineExceeded) {
		return errors.Join(err, ended)
	}
	fmt.Printf("status:  the site %s, one job %s; %d calls of each while fetching %v\n",
		latencies(sites), latencies(jobs), len(sites), model.Rate(float64(received(last)-received(first))/b.span.Seconds()))
	return nil
}

func latencies(all []time.Duration) string {
	slices.Sort(all)
	at := func(percent int) float64 { return all[len(all)*percent/100].Seconds() * 1000 }
	return fmt.Sprintf("%.1f ms (p99 %.1f)", at(50), at(99))
}

// leases times workers that do nothing, from the moment that all that will be staged ahead of them is.
func (b *daemonBench) leases(ctx context.Context, name string, files int) error {
	server, err := ftpd.Start(dataset.New(dataset.Spec{Files: files, Size: 1000, Seed: 2}), ftpd.Options{})
	if err != nil {
		return err
	}
	defer server.Close()
	epochs := max(1, b.cycles/files)
	if err := b.add(ctx, name, server.Address, epochs, model.Limits{Lower: 1e9, Upper: 1e9}); err != nil {
		return err
	}
	before, err := b.settle(ctx)
	if err != nil {
		return err
	}
	var workers errgroup.Group
	began := time.Now()
	for range b.leasers {
		workers.Go(func() error {
			state, err := b.Work(ctx, name, api.LeaseRequest{}, func(context.Context, api.Lease) api.Report { return api.Report{Result: api.Succeeded} })
			if err == nil && state != model.JobDone {
				err = fmt.Errorf("the job ended as %s", state)
			}
			return err
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	took := time.Since(began)
	after, err := b.Dataset(ctx, name)
	fmt.Printf("leases:  %.0f cycles a second from %d clients, on %d files %d times over; %d were fetched meanwhile\n",
		float64(files*epochs)/took.Seconds(), b.leasers, files, epochs, (after.Fetched-before.Datasets[len(before.Datasets)-1].Fetched)/1000)
	return err
}
