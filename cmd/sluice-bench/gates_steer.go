package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/chart"
)

const (
	steerLength = 65 * time.Second
	// loadChange is when the analysis's cost changes, in the cases where it does.
	loadChange = 30 * time.Second
	// A value has settled once it stays this near the optimum.
	settledWithin = 0.03
)

// A steerCase is one line of figure 8 or 9, or a change of load.
type steerCase struct {
	name                        string
	rate, cost, laterCost, link string
	start                       string
	optimum, paper              float64 // the paper gives no numbers for figure 9
}

var steerGroups = []struct {
	title string
	cases []steerCase
}{
	{"Figure 8, analysis", []steerCase{
		{"1 ms/B", "160", "1ms", "", "", "0.13", 1, 1},
		{"5 ms/B", "160", "5ms", "", "", "0.13", 1, 1},
		{"8 ms/B", "160", "8ms", "", "", "0.13", 1000.0 / 160 / 8, 0.65},
		{"10 ms/B", "160", "10ms", "", "", "0.13", 1000.0 / 160 / 10, 0.55},
		{"20 ms/B", "160", "20ms", "", "", "0.13", 1000.0 / 160 / 20, 0.31},
	}},
	{"Figure 9, link", []steerCase{
		{"5 kB/s", "5kB", "", "", "10kB", "0.01", 1, 0},
		{"10 kB/s", "10kB", "", "", "10kB", "0.01", 1, 0},
		{"20 kB/s", "20kB", "", "", "10kB", "0.01", 0.5, 0},
		{"40 kB/s", "40kB", "", "", "10kB", "0.01", 0.25, 0},
		{"80 kB/s", "80kB", "", "", "10kB", "0.01", 0.125, 0},
	}},
	{"Change of load", []steerCase{
		{"10 to 20 ms/B", "160", "10ms", "20ms", "", "0.13", 1000.0 / 160 / 20, 0},
		{"20 to 10 ms/B", "160", "20ms", "10ms", "", "0.13", 1000.0 / 160 / 10, 0},
		{"5 to 20 ms/B", "160", "5ms", "20ms", "", "0.13", 1000.0 / 160 / 20, 0},
	}},
}

// trace runs the case, and returns its sampling over time.
func (c steerCase) trace(ctx context.Context, algorithm string) (points []chart.Point, err error) {
	settings := map[string]string{
		"rate": c.rate, "cost": c.cost, "link": c.link, "start": c.start, "adaptation": algorithm,
	}
	stages := map[string]gates.Maker{}
	if c.laterCost != "" {
		stages["analyze"] = c.changingAnalysis
	}
	a, err := loadExample(ctx, "comp-steer.xml", settings, stages)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	run := a.Start(ctx, launch.Options{Placer: launch.Processes{}, Trace: &text})
	defer time.AfterFunc(steerLength, run.Stop).Stop()
	if err := run.Wait(); err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(strings.NewReader(text.String())).ReadAll()
	if err != nil {
		return nil, err
	}
	for _, row := range rows[1:] {
		seconds, _ := strconv.ParseFloat(row[0], 64)
		if value, _ := strconv.ParseFloat(row[3], 64); seconds < steerLength.Seconds()-1 {
			points = append(points, chart.Point{X: seconds, Y: value})
		}
	}
	return points, nil
}

// changingAnalysis waits a time for each byte, as the built-in analysis does. That time changes at loadChange.
func (c steerCase) changingAnalysis(context.Context, *gates.Env) (gates.Stage, error) {
	firstCost, errFirst := time.ParseDuration(c.cost)
	laterCost, errLater := time.ParseDuration(c.laterCost)
	began := time.Now()
	var owed time.Duration // It is below zero after a sleep that ran over.
	return gates.Func(func(_ context.Context, in gates.Batch) error {
		cost := firstCost
		if time.Since(began) >= loadChange {
			cost = laterCost
		}
		owed += cost * time.Duration(len(in.Bytes()))
		start := time.Now()
		time.Sleep(owed)
		owed -= time.Since(start)
		return nil
	}), errors.Join(errFirst, errLater)
}

// summarize gives the last value, its error, and how long it took to settle.
func (c steerCase) summarize(points []chart.Point) string {
	last, settled := points[len(points)-1].Y, "never"
	for _, p := range slices.Backward(points) {
		if c.laterCost != "" {
			p.X -= loadChange.Seconds()
		}
		if math.Abs(p.Y/c.optimum-1) > settledWithin {
			break
		}
		settled = fmt.Sprintf("%.1f s", p.X)
	}
	return fmt.Sprintf("%.3f\t%+.1f%%\t%s", last, 100*(last/c.optimum-1), settled)
}

// compSteer runs all the cases side by side, since they mostly wait.
func (p *paperRun) compSteer(ctx context.Context) error {
	algorithms := []string{"model", "queues"}
	var charts []chart.Chart
	var cases errgroup.Group
	for _, group := range steerGroups {
		for _, algorithm := range algorithms {
			series := make([]chart.Series, len(group.cases))
			charts = append(charts, chart.Chart{
				Title: fmt.Sprintf("%s: %s", group.title, algorithm), Series: series,
				X: chart.Axis{Label: "time", Unit: chart.Seconds}, Y: chart.Axis{Label: "sampling", Max: 1},
			})
			for i, c := range group.cases {
				cases.Go(func() (err error) {
					series[i].Name = c.name
					series[i].Points, err = c.trace(ctx, algorithm)
					return err
				})
				time.Sleep(50 * time.Millisecond)
			}
		}
	}
	if err := cases.Wait(); err != nil {
		return err
	}
	var err error
	for g, group := range steerGroups {
		rows := []string{"\toptimum\tpaper\tmodel\terror\tsettled\tqueues\terror\tsettled"}
		for i, c := range group.cases {
			paper := "-"
			if c.paper > 0 {
				paper = fmt.Sprint(c.paper)
			}
			byModel := c.summarize(charts[2*g].Series[i].Points)
			byQueues := c.summarize(charts[2*g+1].Series[i].Points)
			rows = append(rows, fmt.Sprintf("%s\t%.3f\t%s\t%s\t%s", c.name, c.optimum, paper, byModel, byQueues))
		}
		err = cmp.Or(err, p.table(group.title, rows...))
	}
	return cmp.Or(err, p.draw("comp-steer.svg", charts...))
}
