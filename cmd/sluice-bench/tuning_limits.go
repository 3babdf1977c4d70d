package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/sluice/sluice/ga"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/sim"
	"github.com/sluice/sluice/scheduler/tune"
)

func init() { commands = append(commands, newLimitsCommand) }

// A limitsExperiment compares ways of choosing limits on random sites.
type limitsExperiment struct {
	family    siteFamily
	firstSeed uint64
	sites     int
	ways      []string
	other     string // the path of another sluice binary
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
			e.family.traces, err = readTraces(paths, 60)
			if err != nil {
				return err
			}
			return e.run(cmd.Context(), cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.Uint64Var(&e.firstSeed, "seed", 101, "of the first site")
	flags.IntVar(&e.sites, "sites", 16, "how many sites")
	flags.StringSliceVar(&e.ways, "ways", []string{"ga", "formula", "equal"}, "the first is compared with the rest")
	flags.StringVar(&e.other, "other", "", "the `PATH` of another sluice binary, such as an earlier release")
	flags.DurationVar(&e.family.work, "work", 30*time.Minute, "how long each job would take on local files")
	flags.Float64Var(&e.family.space, "space", 0, "the budget, in seconds of demand (default 20 to 40)")
	flags.BoolVar(&e.family.irregular, "irregular", false, "make the outages come at random, and vary in length")
	return cmd
}

func (e limitsExperiment) run(ctx context.Context, to io.Writer) error {
	out := tabwriter.NewWriter(to, 10, 0, 2, ' ', 0)
	row := func(title string, cell func(way int) string) {
		fmt.Fprint(out, title)
		for way := range e.ways {
			fmt.Fprint(out, "\t", cell(way))
		}
		fmt.Fprintln(out)
	}
	row("% idle", func(way int) string { return e.ways[way] })

	idle := make([][]float64, len(e.ways)) // in percent, by way and site
	fetched := make([]float64, len(e.ways))
	changes := make([]float64, len(e.ways))
	for site := range e.sites {
		seed := e.firstSeed + uint64(site)
		for way, name := range e.ways {
			outcome, err := e.judge(ctx, e.family.site(seed), name)
			if err != nil {
				return fmt.Errorf("site %d, %s: %w", seed, name, err)
			}
			idle[way] = append(idle[way], 100*outcome.Idle)
			fetched[way] += float64(outcome.Fetched)
			for _, d := range outcome.Datasets {
				changes[way] += float64(d.LimitChanges) / float64(e.sites*datasetsPerSite)
			}
		}
		row(fmt.Sprint("site ", seed), func(way int) string { return fmt.Sprintf("%.2f", idle[way][site]) })
	}

	row("mean", func(way int) string { return fmt.Sprintf("%.3f", stat.Mean(idle[way], nil)) })
	row(e.ways[0]+" over it", func(way int) string { return fmt.Sprintf("%.2f", floats.Sum(idle[0])/floats.Sum(idle[way])) })
	row(e.ways[0]+" less it, at worst", func(way int) string {
		return fmt.Sprintf("%+.2f", floats.Max(floats.SubTo(make([]float64, e.sites), idle[0], idle[way])))
	})
	row("bytes over the least", func(way int) string { return fmt.Sprintf("%.4f", fetched[way]/floats.Min(fetched)) })
	row("changes for a dataset", func(way int) string { return fmt.Sprintf("%.0f", changes[way]) })
	return out.Flush()
}

func (e limitsExperiment) judge(ctx context.Context, site sim.Scenario, way string) (sim.Outcome, error) {
	switch way {
	case "ga", "formula":
		site.Tuner = tune.Method(way)
		return sim.Run(ctx, site)
	case "equal":
		return sim.Run(ctx, pinShares(site, slices.Repeat([]float64{1}, len(site.Datasets))))
	case "hindsight":
		return bestPins(ctx, site)
	case "other":
		site.Tuner = tune.Formula
		return simulateWith(ctx, e.other, site)
	}
	return sim.Outcome{}, fmt.Errorf("%q is not a way of choosing limits: see --help", way)
}

// pinShares pins both limits of each dataset at its share of the budget.
func pinShares(site sim.Scenario, shares []float64) sim.Scenario {
	site.Datasets = slices.Clone(site.Datasets)
	for i, share := range shares {
		bytes := model.Bytes(float64(site.Budget) * share / floats.Sum(shares))
		site.Datasets[i].Limits = model.Limits{Lower: bytes, Upper: bytes}
	}
	return site
}

// bestPins starts from an equal split, and from giving all the spare space to the hosts that will fail.
func bestPins(ctx context.Context, site sim.Scenario) (sim.Outcome, error) {
	var unsteady []float64
	var floors float64
	for i, d := range site.Datasets {
		unsteady = append(unsteady, float64(d.Size)*(1.5*float64(site.Jobs[i].Slots)+1.5))
		floors += unsteady[i]
	}
	for i := range unsteadyHosts {
		unsteady[i] += max(0, float64(site.Budget)-floors) / unsteadyHosts
	}
	equal := slices.Repeat([]float64{1}, len(site.Datasets))
	founder := func(shares []float64) *pins {
		floats.Scale(1/floats.Sum(shares), shares)
		return &pins{ctx: ctx, site: site, shares: shares}
	}
	result, err := ga.Minimize(ctx, ga.Options{Population: 6, Generations: 14}, founder(equal), founder(unsteady))
	if err != nil {
		return sim.Outcome{}, err
	}
	return sim.Run(ctx, pinShares(site, result.Best.shares))
}

// pins is a genome whose fitness is the simulator's verdict.
type pins struct {
	ctx    context.Context
	site   sim.Scenario
	shares []float64 // which add up to one
}

func (p *pins) Evaluate() float64 {
	outcome, err := sim.Run(p.ctx, pinShares(p.site, p.shares))
	if err != nil {
		return math.Inf(1) // The winner is run again, which reports the error.
	}
	return outcome.Idle
}

func (p *pins) Clone() *pins { return &pins{ctx: p.ctx, site: p.site, shares: slices.Clone(p.shares)} }

func (p *pins) Crossover(mate *pins, _ *rand.Rand) {
	floats.Add(p.shares, mate.shares)
	floats.Scale(0.5, p.shares)
}

// Mutate moves up to half of one dataset's share to another.
func (p *pins) Mutate(random *rand.Rand) {
	order := random.Perm(len(p.shares))
	moved := p.shares[order[0]] * random.Float64() / 2
	p.shares[order[0]] -= moved
	p.shares[order[1]] += moved
}
