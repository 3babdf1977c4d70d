package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed/wire"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/sim"
)

// hostAddress is where the server of a site's ith dataset listens, at the far end of its wire.
func hostAddress(i int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, byte(1 + i)}), 8080)
}

// runOverWires runs a site on the real engine, in real time. Each dataset has an
// HTTP server behind a wire of its own, which drops every packet during an outage.
func runOverWires(ctx context.Context, site sim.Scenario) (outcome sim.Outcome, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	near, err := wire.NewEnd()
	if err != nil {
		return outcome, err
	}
	defer near.Close()
	for i, host := range site.Hosts {
		address := hostAddress(i)
		w, err := wire.New(wire.Config{
			RTT: host.Latency.Std(), Rate: model.Rate(host.Bandwidth), Congestion: "cubic", Address: address.Addr(), Near: near,
		})
		if err != nil {
			return outcome, err
		}
		defer w.Close()
		server, err := serveDataset(w.Far, address, site.Datasets[i])
		if err != nil {
			return outcome, err
		}
		defer server.Close()
		for _, outage := range host.Outages {
			go playOutage(ctx, w, outage)
		}
	}

	// A goroutine cannot hand its namespace on, so the engine runs in a process of its own.
	var input, output bytes.Buffer
	if err := gob.NewEncoder(&input).Encode(site); err != nil {
		return outcome, err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe", "run-site")
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.Stdin = &input
	cmd.Stdout = &output
	cmd.Stderr = os.Stderr
	if err := near.Enter(cmd.Run); err != nil {
		return outcome, err
	}
	err = json.Unmarshal(output.Bytes(), &outcome)
	return outcome, err
}

// serveDataset serves generated files, and a list of them with their sizes as /list.csv.
func serveDataset(far *wire.End, address netip.AddrPort, d sim.Dataset) (*http.Server, error) {
	// These sizes are log-normal, with the deviation of the simulator's uniform ones.
	files := dataset.New(dataset.Spec{Files: d.Files, Size: d.Size, Spread: d.Spread / math.Sqrt(3)})
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(files))
	mux.HandleFunc("/list.csv", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "url,size")
		entries, _ := fs.ReadDir(files, ".") // A generated folder has no errors.
		for _, entry := range entries {
			info, _ := entry.Info()
			fmt.Fprintf(w, "http://%v/%s,%d\n", address, info.Name(), info.Size())
		}
	})
	server := &http.Server{Handler: mux}
	err := far.Enter(func() error {
		listener, err := net.Listen("tcp", address.String())
		if err == nil {
			go server.Serve(listener) //nolint:errcheck // It ends when the server is closed.
		}
		return err
	})
	return server, err
}

func playOutage(ctx context.Context, w *wire.Wire, o sim.Outage) {
	for next := time.Now().Add(o.At.Std()); delay.For(ctx, time.Until(next)); next = next.Add(o.Every.Std()) {
		w.Cut()
		delay.For(ctx, o.For.Std())
		w.Restore()
		if o.Every == 0 {
			return
		}
	}
}

// newRunSiteCommand is the engine's half of runOverWires.
func newRunSiteCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "run-site",
		Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var site sim.Scenario
			if err := gob.NewDecoder(cmd.InOrStdin()).Decode(&site); err != nil {
				return err
			}
			outcome, err := runSite(cmd.Context(), site)
			if err != nil {
				return err
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(outcome)
		},
	}
}

func runSite(ctx context.Context, site sim.Scenario) (outcome sim.Outcome, err error) {
	var readers []*reader
	for i, d := range site.Datasets {
		job := site.Jobs[i]
		r := &reader{slots: job.Slots, rate: constantRate(float64(job.Rate) * float64(job.Slots))}
		r.Name = d.Name
		r.Limits = d.Limits
		r.Lists = []string{fmt.Sprintf("http://%v/list.csv", hostAddress(i))}
		readers = append(readers, r)
	}
	var last model.SiteStatus
	config := scheduler.Config{Tuner: site.Tuner, Capacity: scheduler.Capacity{Budget: site.Budget}}
	err = runReaders(ctx, config, readers, func(_ float64, status model.SiteStatus, _ string) bool {
		last = status
		return slices.ContainsFunc(status.Jobs, func(j model.JobStatus) bool { return !j.State.Ended() })
	})
	if err != nil {
		return outcome, err
	}

	var starved, busy float64
	for _, j := range last.Jobs {
		if j.State != model.JobDone {
			return outcome, fmt.Errorf("job %s ended as %s: %s", j.Name, j.State, j.Reason)
		}
		starved += j.StarvedSeconds
		busy += j.BusySeconds
	}
	outcome.Idle = starved / (starved + busy)
	for _, d := range last.Datasets {
		outcome.Fetched += d.Fetched
		outcome.Datasets = append(outcome.Datasets, sim.DatasetOutcome{Name: d.Name, LimitsReason: d.LimitsReason})
	}
	return outcome, nil
}
