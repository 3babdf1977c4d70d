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
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/sim"
)

func init() {
	commands = append(commands,
		figureCommand("storage", "Draw disk use under continuous transfer, with cleanup added, and on demand", 1, drawStorage),
		figureCommand("adapt", "Draw the stock and the streams of four datasets whose jobs differ in speed", 2, drawAdaptation))
}

func figureCommand(name, short string, columns int, draw func(context.Context, io.Writer) ([]chart.Chart, error)) func() *cobra.Command {
	return func() *cobra.Command {
		return &cobra.Command{
			Use: name + " FIGURE.svg", Short: short, Args: cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				charts, err := draw(cmd.Context(), cmd.OutOrStdout())
				if err != nil {
					return err
				}
				return os.WriteFile(args[0], chart.SVG(columns, charts...), 0o644)
			},
		}
	}
}

func steady(rate float64) func(float64) float64 { return func(float64) float64 { return rate } }

func overTime(title string, unit chart.Unit, series ...chart.Series) chart.Chart {
	return chart.Chart{Title: title, X: chart.Axis{Unit: chart.Seconds}, Y: chart.Axis{Unit: unit}, Series: series}
}

func drawStorage(ctx context.Context, out io.Writer) ([]chart.Chart, error) {
	const rate = 4e6
	files, wan := dataset.Spec{Files: 500, Size: 500e3}, link.Shape{RTT: 40 * time.Millisecond, Window: 80e3, Rate: 10e6}
	cover, unlimited := model.Duration(4*time.Second), model.Limits{Lower: 1e9, Upper: 1e9}
	strategies := []struct {
		name   string
		limits model.Limits
		hoard  bool
	}{{"continuous", unlimited, true}, {"continuous, with cleanup", unlimited, false}, {"on demand", model.Limits{}, false}}

	series, lines := make([]chart.Series, len(strategies)), make([]string, len(strategies))
	var all errgroup.Group
	for i, s := range strategies {
		all.Go(func() error {
			r := &reader{DatasetSpec: model.DatasetSpec{Name: "data", Limits: s.limits, Cover: &cover}, files: files, link: wan, rate: steady(rate), hoard: s.hoard}
			var peak model.Bytes
			return watchReaders(ctx, 0, []*reader{r}, func(seconds float64, status model.SiteStatus, dir string) bool {
				disk, job := diskUnder(dir), status.Jobs[0]
				peak, series[i].Name = max(peak, disk), s.name
				series[i].Points = append(series[i].Points, chart.Point{X: seconds, Y: float64(disk)})
				lines[i] = fmt.Sprintf("%-26s %d tasks in %.1f s, peak disk %v, peak stock %v", s.name, job.Tasks.Done, seconds, peak, status.Peak)
				return !job.State.Ended()
			})
		})
	}
	if err := all.Wait(); err != nil {
		return nil, err
	}
	said, err := sim.Run(ctx, sim.Scenario{
		Slots: readerSlots, Jobs: []sim.Job{{Rate: rate / readerSlots}},
		Hosts:    []sim.Host{{Bandwidth: model.WrittenRate(wan.Rate), Stream: model.WrittenRate(float64(wan.Window) / wan.RTT.Seconds()), Latency: model.Duration(2 * wan.RTT)}},
		Datasets: []sim.Dataset{{Files: files.Files, Size: files.Size, Cover: &cover}},
	})
	for _, line := range lines {
		fmt.Fprintln(out, line)
	}
	fmt.Fprintf(out, "%-26s %.1f s, peak stock %v\n", "on demand, simulated", said.Seconds, said.Peak)
	return []chart.Chart{overTime("Disk in use", chart.Bytes, series...)}, err
}

func drawAdaptation(ctx context.Context, out io.Writer) (charts []chart.Chart, err error) {
	const lasts, mostStreams = 90, 8
	// fastBetween is a slow job that speeds up for a while.
	fastBetween := func(from, to float64) func(float64) float64 {
		return func(seconds float64) float64 {
			if seconds >= from && seconds < to {
				return 1.6e6
			}
			return 0.4e6
		}
	}
	var readers []*reader
	for i, rate := range []func(float64) float64{steady(4e6), fastBetween(35, lasts), fastBetween(0, 30), steady(0.12e6)} {
		readers = append(readers, &reader{
			DatasetSpec: model.DatasetSpec{Name: fmt.Sprint("data", i+1), Cover: new(model.Duration(10 * time.Second))}, rate: rate,
			files: dataset.Spec{Files: 4000, Size: 120e3, Spread: 0.2, Seed: uint64(i)}, link: link.Shape{RTT: 20 * time.Millisecond, Window: 10e3, Rate: 20e6},
		})
		charts = append(charts,
			overTime(readers[i].Name+": stock", chart.Bytes, chart.Series{Name: "staged", Kind: chart.Area}, chart.Series{Name: "with orders", Kind: chart.Step},
				chart.Series{Name: "lower", Kind: chart.Step, Dashed: true}, chart.Series{Name: "upper", Kind: chart.Step, Dashed: true}),
			overTime(readers[i].Name+": busy streams", chart.Count, chart.Series{Name: "streams", Kind: chart.Step}))
		charts[2*i+1].Y.Max = mostStreams
	}
	var last model.SiteStatus
	err = watchReaders(ctx, mostStreams, readers, func(seconds float64, status model.SiteStatus, _ string) bool {
		for i, d := range status.Datasets {
			add := func(s *chart.Series, y float64) { s.Points = append(s.Points, chart.Point{X: seconds, Y: y}) }
			for k, bytes := range []model.Bytes{d.Waiting + d.InUse, d.Stock, d.Lower, d.Upper} {
				add(&charts[2*i].Series[k], float64(bytes))
			}
			add(&charts[2*i+1].Series[0], float64(d.Streams))
		}
		last = status
		return seconds < lasts
	})
	for i, j := range last.Jobs {
		var streams, stopped float64
		points := charts[2*i+1].Series[0].Points
		for _, p := range points {
			if streams += p.Y; p.Y == 0 {
				stopped++
			}
		}
		ticks := float64(len(points))
		fmt.Fprintf(out, "%s: slots idle %.1f%%; transfers stopped %.0f%% of the time, and otherwise on %.1f streams\n",
			j.Name, 100*j.StarvedSeconds/(j.StarvedSeconds+j.BusySeconds), 100*stopped/ticks, streams/(ticks-stopped))
	}
	return charts, err
}
