package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

const (
	standInJob = "bench"
	// standInOrigin is never connected to: the site only lists its files, and stand-ins fetch nothing.
	standInOrigin = "http://127.0.0.1:9"
	// standInHolds is the task that a stand-in runs, and those that it has leased ahead.
	standInHolds = 3
)

type standInsBench struct {
	bench
	workers, tasks int
}

func newStandInsCommand() *cobra.Command {
	var b standInsBench
	cmd := &cobra.Command{
		Use:   "stand-ins",
		Short: "Time a daemon that hands tasks, over TLS, to many nodes that report success at once",
	}
	b.attach(cmd)
	setRun(cmd, func(ctx context.Context, t testing.TB) {
		results := newTable("%d tasks for stand-ins that report success at once", b.tasks)
		for range b.runs {
			must(t, b.run(ctx, t, results))
		}
		results.print(b.out)
	})
	cmd.Flags().IntVar(&b.workers, "workers", 2000, "how many stand-ins there are")
	cmd.Flags().IntVar(&b.tasks, "tasks", 200_000, "how many tasks there are")
	return cmd
}

// run measures the time from when the job is resumed, with all its workers connected, to its end.
func (b standInsBench) run(ctx context.Context, t testing.TB, results *table) error {
	d, err := b.startDaemon(ctx, t)
	defer d.kill()
	if err != nil {
		return err
	}
	if err := b.submit(ctx, t, d); err != nil {
		return err
	}
	setup, err := readSetup(ctx, d.Client)
	if err != nil {
		return err
	}
	var working errgroup.Group
	for i := range b.workers {
		s, err := connectStandIn(ctx, d.Client, setup, fmt.Sprint("n", i))
		if err != nil {
			return err
		}
		working.Go(s.work)
	}
	idle, err := d.cpu()
	if err != nil {
		return err
	}
	began := time.Now()
	if _, err := d.Act(ctx, standInJob, api.Resume); err != nil {
		return err
	}
	failed := working.Wait()
	took := time.Since(began)
	spent, err := d.cpu()
	if err := errors.Join(failed, err); err != nil {
		return err
	}
	d.addTaskCosts(results, fmt.Sprint(b.workers, " stand-ins"), b.tasks, took, spent-idle)
	return nil
}

func (b standInsBench) startDaemon(ctx context.Context, t testing.TB) (*daemon, error) {
	d := &daemon{program: b.sluice, dir: t.TempDir()}
	ca := testbed.NewCA(t)
	host := ca.Issue(t, "localhost")
	authority, err := os.ReadFile(ca.CertFile)
	if err != nil {
		return d, err
	}
	d.certificate = string(authority)
	config := fmt.Appendf(nil, "tls: {cert_file: %q, key_file: %q}\n", host.CertFile, host.KeyFile)
	d.flags = []string{"--config", testbed.WriteFile(t, filepath.Join(t.TempDir(), "site.yaml"), config, 0o600)}
	return d, d.start(ctx)
}

// submit returns once a paused job has all its tasks planned.
func (b standInsBench) submit(ctx context.Context, t testing.TB, d *daemon) error {
	var list bytes.Buffer
	for i := range b.tasks {
		fmt.Fprintf(&list, "%s/survey/%04d/frame-%08d.fits\n", standInOrigin, i/1000, i)
	}
	spec := model.DatasetSpec{Name: standInJob}
	spec.Lists = []string{testbed.WriteFile(t, filepath.Join(t.TempDir(), "list"), list.Bytes(), 0o600)}
	if _, err := d.AddDataset(ctx, spec); err != nil {
		return err
	}
	job := model.JobSpec{Name: standInJob, Datasets: []string{standInJob}, Command: []string{"true"}, Paused: true}
	job.FetchOn = model.FetchOnWorkers
	if _, err := d.Submit(ctx, api.JobRequest{JobSpec: job}); err != nil {
		return err
	}
	_, _, err := d.awaitIdle(ctx)
	return err
}

func readSetup(ctx context.Context, c *client.Client) (setup protocol.Setup, err error) {
	reply, err := c.NodeCall(ctx, standInJob, protocol.CallSetup, nil, nil)
	if err != nil {
		return setup, err
	}
	defer reply.Close()
	err = gob.NewDecoder(reply).Decode(&setup)
	return setup, err
}

// A standIn speaks as a node with one slot does: a report for each task, and its status every second.
type standIn struct {
	stream io.ReadWriteCloser
	name   string

	mu      sync.Mutex
	credit  int64
	applied int64
}

func connectStandIn(ctx context.Context, c *client.Client, setup protocol.Setup, name string) (*standIn, error) {
	header := http.Header{"Connection": {"Upgrade"}, "Upgrade": {protocol.Version}, protocol.SetupHeader: {setup.Version}}
	reply, err := c.NodeCall(ctx, standInJob, protocol.CallConnect, header, nil)
	if err != nil {
		return nil, err
	}
	s := &standIn{stream: reply.(io.ReadWriteCloser), name: name}
	return s, s.send(protocol.Report{Hello: &protocol.Hello{ID: name, Name: name, Slots: 1, Budget: 1e12}}, standInHolds)
}

// send asks for that many more tasks.
func (s *standIn) send(report protocol.Report, more int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.credit += more
	report.Credit = s.credit
	if report.Use != nil {
		report.Use.Applied = s.applied
	}
	return json.NewEncoder(s.stream).Encode(report)
}

func (s *standIn) reportStatus(ended <-chan struct{}) {
	for seconds := time.Tick(time.Second); ; {
		select {
		case <-ended:
			return
		case now := <-seconds:
			use := &protocol.Use{Hosts: []model.HostUse{{Origin: standInOrigin, Wanted: 4, Worked: true}}}
			// A failure shows in work.
			_ = s.send(protocol.Report{Status: &protocol.Status{Fetched: model.Bytes(now.Unix())}, Use: use}, 0)
		}
	}
}

// work returns nil once the job has ended with all its tasks done.
func (s *standIn) work() error {
	defer s.stream.Close()
	ended := make(chan struct{})
	defer close(ended)
	go s.reportStatus(ended)
	decoder := gob.NewDecoder(s.stream)
	for {
		var orders protocol.Orders
		if err := decoder.Decode(&orders); err != nil {
			return fmt.Errorf("stand-in %s: %w", s.name, err)
		}
		switch {
		case orders.End && orders.Complete:
			return nil
		case orders.End:
			return errors.New("the job has failed")
		case orders.Share != nil:
			s.mu.Lock()
			s.applied = orders.Share.Version
			s.mu.Unlock()
		}
		for _, task := range orders.Tasks {
			result := protocol.Result{
				Token: task.Token, Verdict: protocol.Succeeded, Command: "true " + task.Task.Files[0].Path,
				Execution: &model.Execution{Started: time.Now(), Seconds: 0.001, Host: s.name},
			}
			if err := s.send(protocol.Report{Started: []string{task.Token}, Results: []protocol.Result{result}}, 1); err != nil {
				return err
			}
		}
	}
}
