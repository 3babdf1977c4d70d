package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/sluice/sluice/scheduler/sim"
	"github.com/sluice/sluice/scheduler/tune"
)

// A limitsExperiment compares ways of choosing limits on random sites.
type limitsExperiment struct {
	family    siteFamily
	firstSeed uint64
	sites     int
	ways      []string
	other     string // the path of another sluice binary
	real      bool   // the judge is the engine, and not the simulator
	verbose   bool
}

func newLimitsCommand() *cobra.Command {
	var e limitsExperiment
	cmd := &cobra.Command{
		Use:   "limits [LINK.csv...]",
		Short: "Compare ways of choosing limits by how long slots idle on random sites",
		Long: `Compare ways of choosing limits by how long slots idle on random sites.

Each site has four datasets. Two are on hosts that go down for 15 to 50 s every
2 to 5 minutes. Given traces of a link's bandwidth, all four share one such link instead.
The judge is the simulator, which runs the real policy and tuner. The ways are:

  ga         the default tuner
  formula    the closed form alone
  equal      the budget split equally, and pinned
  hindsight  the best pins that a search finds by simulating the site 60 times
  other      the closed form of the binary named by --other`,
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if e.sites < 1 || len(e.ways) == 0 {
				return errors.New("give at least one site and one way")
			}
			e.family.traces, err = readTraces(paths, 60)
			if err != nil {
				return err
			}
			if e.real && (len(paths) > 0 || slices.Contains(e.ways, "hindsight") || slices.Contains(e.ways, "other")) {
				return errors.New("--real takes no traces, and only the ways ga, formula and equal")
			}
			return e.run(cmd.Context(), cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.Uint64Var(&e.firstSeed, "seed", 201, "of the first site")
	flags.IntVar(&e.sites, "sites", 16, "how many sites")
	flags.StringSliceVar(&e.ways, "ways", []string{"ga", "formula", "equal"}, "the first is compared with the rest")
	flags.StringVar(&e.other, "other", "", "the `PATH` of another sluice binary, such as an earlier release")
	flags.DurationVar(&e.family.work, "work", 30*time.Minute, "how long each job would take on local files")
	flags.Float64Var(&e.family.space, "space", 0, "the budget, in seconds of demand (default 20 to 40)")
	flags.BoolVar(&e.family.irregular, "irregular", false, "make the outages come at random, and vary in length")
	flags.Float64Var(&e.family.scale, "scale", 1, "multiply every size and rate")
	flags.BoolVar(&e.real, "real", false, "run all the sites at once on the real engine, over kernel TCP; needs root on Linux")
	flags.BoolVarP(&e.verbose, "verbose", "v", false, "print the reason for each dataset's last limits")
	return cmd
}

func (e limitsExperiment) run(ctx context.Context, out io.Writer) error {
	outcomes := make([][]sim.Outcome, len(e.ways)) // by way and site
	all, ctx := errgroup.WithContext(ctx)
	if !e.real {
		all.SetLimit(runtime.GOMAXPROCS(0))
	}
	for way, name := range e.ways {
		outcomes[way] = make([]sim.Outcome, e.sites)
		for site := range e.sites {
			seed := e.firstSeed + uint64(site)
			all.Go(func() (err error) {
				outcomes[way][site], err = e.judge(ctx, e.family.site(seed), name)
				if err != nil {
					return fmt.Errorf("site %d, %s: %w", seed, name, err)
				}
				return nil
			})
		}
	}
	if err := all.Wait(); err != nil {
		return err
	}
	if e.verbose {
		e.printReasons(out, outcomes)
	}
	return e.printTable(out, outcomes)
}

func (e limitsExperiment) judge(ctx context.Context, site sim.Scenario, way string) (sim.Outcome, error) {
	run := sim.Run
	if e.real {
		run = runOverWires
	}
	switch way {
	case "ga", "formula":
		site.Tuner = tune.Method(way)
		return run(ctx, site)
	case "equal":
		return run(ctx, pinShares(site, slices.Repeat([]float64{1}, len(site.Datasets))))
	case "hindsight":
		return bestPins(ctx, site)
	case "other":
		site.Tuner = tune.Formula
		return simulateWith(ctx, e.other, site)
	}
	return sim.Outcome{}, fmt.Errorf("%q is not a way of choosing limits: see --help", way)
}

func (e limitsExperiment) printReasons(out io.Writer, outcomes [][]sim.Outcome) {
	for way, name := range e.ways {
		for site, outcome := range outcomes[way] {
			for _, d := range outcome.Datasets {
				fmt.Fprintf(out, "%s, site %d, %s: %s\n", name, e.firstSeed+uint64(site), d.Name, d.LimitsReason)
			}
		}
	}
}

func (e limitsExperiment) printTable(to io.Writer, outcomes [][]sim.Outcome) error {
	idle := make([][]float64, len(e.ways)) // in percent
	fetched := make([]float64, len(e.ways))
	changes := make([]float64, len(e.ways))
	for way := range e.ways {
		for _, outcome := range outcomes[way] {
			idle[way] = append(idle[way], 100*outcome.Idle)
			fetched[way] += float64(outcome.Fetched)
			for _, d := range outcome.Datasets {
				changes[way] += float64(d.LimitChanges) / float64(e.sites*datasetsPerSite)
			}
		}
	}

	out := tabwriter.NewWriter(to, 10, 0, 2, ' ', 0)
	fmt.Fprintln(out, "% idle\t"+strings.Join(e.ways, "\t"))
	row := func(title, format string, value func(way int) float64) {
		fmt.Fprint(out, title)
		for way := range e.ways {
			fmt.Fprintf(out, "\t"+format, value(way))
		}
		fmt.Fprintln(out)
	}
	for site := range e.sites {
		row(fmt.Sprint("site ", e.firstSeed+uint64(site)), "%.2f", func(way int) float64 { return idle[way][site] })
	}
	row("mean", "%.3f", func(way int) float64 { return stat.Mean(idle[way], nil) })
	row(e.ways[0]+" over it", "%.3f", func(way int) float64 { return floats.Sum(idle[0]) / floats.Sum(idle[way]) })
	row(e.ways[0]+" less it, at worst", "%+.2f", func(way int) float64 {
		return floats.Max(floats.SubTo(make([]float64, e.sites), idle[0], idle[way]))
	})
	row("bytes over the least", "%.4f", func(way int) float64 { return fetched[way] / floats.Min(fetched) })
	if !e.real {
		row("changes for a dataset", "%.0f", func(way int) float64 { return changes[way] })
	}
	return out.Flush()
}
