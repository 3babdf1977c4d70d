package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/chart"
	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/sim"
)

// Each job in these figures has this many slots, and the budget is never the limit.
const (
	figureSlots  = 2
	figureBudget = 1e9
)

// A drawer runs an experiment, prints its numbers and returns its charts.
type drawer func(ctx context.Context, out io.Writer) ([]chart.Chart, error)

func newFigureCommand(name, short string, columns int, draw drawer) *cobra.Command {
	return &cobra.Command{
		Use:   name + " FIGURE.svg",
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			charts, err := draw(cmd.Context(), cmd.OutOrStdout())
			if err != nil {
				return err
			}
			return os.WriteFile(args[0], chart.SVG(columns, charts...), 0o644)
		},
	}
}

func overTime(title string, unit chart.Unit, series ...chart.Series) chart.Chart {
	return chart.Chart{Title: title, X: chart.Axis{Unit: chart.Seconds}, Y: chart.Axis{Unit: unit}, Series: series}
}

func addPoint(s *chart.Series, seconds, y float64) {
	s.Points = append(s.Points, chart.Point{X: seconds, Y: y})
}

// serveOverFTP gives a reader a server of its own, behind an emulated link.
func (r *reader) serveOverFTP(files dataset.Spec, shape link.Shape) (stop func(), err error) {
	server, err := ftpd.Start(dataset.New(files), ftpd.Options{})
	if err != nil {
		return nil, err
	}
	wan := link.New(shape)
	stop = func() {
		wan.Close()
		server.Close()
	}
	address, err := wan.ForwardFTP(server.Address)
	if err != nil {
		stop()
		return nil, err
	}
	r.Sources = []string{"ftp://" + address + "/"}
	return stop, nil
}

func drawStorage(ctx context.Context, out io.Writer) ([]chart.Chart, error) {
	const rate = 4e6
	files := dataset.Spec{Files: 500, Size: 500e3}
	wan := link.Shape{RTT: 40 * time.Millisecond, Window: 80e3, Rate: 10e6}
	cover := model.Duration(4 * time.Second)
	unlimited := model.Limits{Lower: figureBudget, Upper: figureBudget}
	strategies := []struct {
		name      string
		limits    model.Limits
		keepFiles bool
	}{
		{name: "continuous", limits: unlimited, keepFiles: true},
		{name: "continuous, with cleanup", limits: unlimited},
		{name: "on demand"},
	}

	series := make([]chart.Series, len(strategies))
	summaries := make([]string, len(strategies))
	var all errgroup.Group
	for i, s := range strategies {
		series[i].Name = s.name
		all.Go(func() error {
			r := &reader{slots: figureSlots, rate: constantRate(rate), keepFiles: s.keepFiles}
			r.DatasetSpec = model.DatasetSpec{Name: "data", Limits: s.limits, Cover: &cover}
			stop, err := r.serveOverFTP(files, wan)
			if err != nil {
				return err
			}
			defer stop()
			var peak model.Bytes
			config := scheduler.Config{Capacity: scheduler.Capacity{Budget: figureBudget}}
			return runReaders(ctx, config, []*reader{r}, func(seconds float64, status model.SiteStatus, dir string) bool {
				disk := diskUnder(dir)
				peak = max(peak, disk)
				addPoint(&series[i], seconds, float64(disk))
				job := status.Jobs[0]
				summaries[i] = fmt.Sprintf("%-26s %d tasks in %.1f s, peak disk %v, peak stock %v",
					s.name, job.Tasks.Done, seconds, peak, status.Peak)
				return !job.State.Ended()
			})
		})
	}
	if err := all.Wait(); err != nil {
		return nil, err
	}
	simulated, err := sim.Run(ctx, sim.Scenario{
		Slots: figureSlots,
		Hosts: []sim.Host{{
			Bandwidth: model.WrittenRate(wan.Rate),
			Stream:    model.WrittenRate(float64(wan.Window) / wan.RTT.Seconds()),
			Latency:   model.Duration(2 * wan.RTT),
		}},
		Datasets: []sim.Dataset{{Files: files.Files, Size: files.Size, Cover: &cover}},
		Jobs:     []sim.Job{{Rate: rate / figureSlots}},
	})
	if err != nil {
		return nil, err
	}
	for _, summary := range summaries {
		fmt.Fprintln(out, summary)
	}
	fmt.Fprintf(out, "%-26s %.1f s, peak stock %v\n", "on demand, simulated", simulated.Seconds, simulated.Peak)
	return []chart.Chart{overTime("Disk in use", chart.Bytes, series...)}, nil
}

// fastBetween is the rate of a slow job that speeds up for a while.
func fastBetween(from, to float64) func(float64) float64 {
	return func(seconds float64) float64 {
		if seconds >= from && seconds < to {
			return 1.6e6
		}
		return 0.4e6
	}
}

func drawAdaptation(ctx context.Context, out io.Writer) (charts []chart.Chart, err error) {
	const duration, maxStreams = 90, 8
	rates := []func(float64) float64{constantRate(4e6), fastBetween(35, duration), fastBetween(0, 30), constantRate(0.12e6)}
	var readers []*reader
	for i, rate := range rates {
		r := &reader{slots: figureSlots, rate: rate}
		r.DatasetSpec = model.DatasetSpec{Name: fmt.Sprint("data", i+1), Cover: new(model.Duration(10 * time.Second))}
		stop, err := r.serveOverFTP(
			dataset.Spec{Files: 4000, Size: 120e3, Spread: 0.2, Seed: uint64(i)},
			link.Shape{RTT: 20 * time.Millisecond, Window: 10e3, Rate: 20e6})
		if err != nil {
			return nil, err
		}
		defer stop()
		readers = append(readers, r)

		stock := overTime(r.Name+": stock", chart.Bytes,
			chart.Series{Name: "staged", Kind: chart.Area},
			chart.Series{Name: "with orders", Kind: chart.Step},
			chart.Series{Name: "lower", Kind: chart.Step, Dashed: true},
			chart.Series{Name: "upper", Kind: chart.Step, Dashed: true})
		streams := overTime(r.Name+": busy streams", chart.Count, chart.Series{Name: "streams", Kind: chart.Step})
		streams.Y.Max = maxStreams
		charts = append(charts, stock, streams)
	}

	var last model.SiteStatus
	config := scheduler.Config{MaxStreams: maxStreams, Capacity: scheduler.Capacity{Budget: figureBudget}}
	err = runReaders(ctx, config, readers, func(seconds float64, status model.SiteStatus, _ string) bool {
		for i, d := range status.Datasets {
			for k, bytes := range []model.Bytes{d.Waiting + d.InUse, d.Stock, d.Lower, d.Upper} {
				addPoint(&charts[2*i].Series[k], seconds, float64(bytes))
			}
			addPoint(&charts[2*i+1].Series[0], seconds, float64(d.Streams))
		}
		last = status
		return seconds < duration
	})
	for i, j := range last.Jobs {
		printAdaptation(out, j, charts[2*i+1].Series[0].Points)
	}
	return charts, err
}

func printAdaptation(out io.Writer, j model.JobStatus, streams []chart.Point) {
	var total, stopped float64
	for _, p := range streams {
		total += p.Y
		if p.Y == 0 {
			stopped++
		}
	}
	ticks := float64(len(streams))
	fmt.Fprintf(out, "%s: slots idle %.1f%%; transfers stopped %.0f%% of the time, and otherwise on %.1f streams\n",
		j.Name, 100*j.StarvedSeconds/(j.StarvedSeconds+j.BusySeconds), 100*stopped/ticks, total/(ticks-stopped))
}
