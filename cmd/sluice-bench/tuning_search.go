package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/stat"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune/inventory"
)

func init() { commands = append(commands, newSearchCommand) }

func newSearchCommand() *cobra.Command {
	var seed uint64
	cmd := &cobra.Command{
		Use:   "search LINK.csv...",
		Short: "Compare the genetic search with the closed form and an equal split, on futures that it has not seen",
		Long: `Compare the genetic search with the closed form and an equal split of the budget.
Random sites of four datasets are tuned on the first half of each trace of a link's
bandwidth, and their limits are costed by the fluid model on the second half.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			links, err := readTraces(paths, 400)
			if err != nil {
				return err
			}
			return compareSearch(cmd.Context(), cmd.OutOrStdout(), links, rand.New(rand.NewPCG(seed, 0)))
		},
	}
	cmd.Flags().Uint64Var(&seed, "seed", 1, "of the sites")
	return cmd
}

// randomSite has rates that differ up to twentyfold, and space for that many seconds of them all.
func randomSite(random *rand.Rand, datasets int, seconds float64, link []float64) (p inventory.Problem) {
	var demand float64
	for range datasets {
		rate := 2e6 * math.Pow(20, random.Float64())
		demand += rate
		p.Needs = append(p.Needs, inventory.Need{
			Demand: inventory.Signal{Level: rate}, Slots: float64(2 + random.IntN(3)), Task: 2e6, Lead: 0.5, Cover: 60,
		})
	}
	p.Space, p.Links = seconds*demand, []inventory.Signal{{Level: (2 + 2*random.Float64()) * demand, Shape: inventory.ShapeOf(link)}}
	return p
}

func compareSearch(ctx context.Context, out io.Writer, links [][]float64, random *rand.Rand) error {
	const sitesEachLink = 4
	for _, seconds := range []float64{20, 40, 80, 400} {
		var ratios []float64
		var idle, idleIfEqual float64
		for _, link := range slices.Repeat(links, sitesEachLink) {
			p := randomSite(random, 4, seconds, link[:len(link)/2])
			formula := inventory.Solve(p)
			tweaks, _, err := formula.Search(ctx, nil, random.Uint64())
			if err != nil {
				return err
			}
			p.Links = []inventory.Signal{{Level: p.Links[0].Level, Shape: inventory.ShapeOf(link[len(link)/2:])}}
			unseen, share := inventory.Solve(p).Trials(48, random.Uint64()), model.Bytes(p.Space/4)
			searched := unseen.Cost(formula.Limits(tweaks))
			ratios = append(ratios, searched.Total()/unseen.Cost(formula.Limits(nil)).Total())
			idle += searched.Idle
			idleIfEqual += unseen.Cost(slices.Repeat([]model.Limits{{Lower: share, Upper: share}}, 4)).Idle
		}
		sites := float64(len(ratios))
		fmt.Fprintf(out, "space for %3.0f s, %.0f sites: cost over the closed form's %.3f, at worst %.3f; idle %.2f%%, and %.2f%% if split equally\n",
			seconds, sites, stat.Mean(ratios, nil), slices.Max(ratios), 100*idle/sites, 100*idleIfEqual/sites)
	}
	for _, datasets := range []int{4, 50} {
		p, began := randomSite(random, datasets, 40, links[0]), time.Now()
		_, report, err := inventory.Solve(p).Search(ctx, nil, 1)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "a search for %d datasets takes %.3f s, and gains %.0f%%\n", datasets, time.Since(began).Seconds(), 100*report.Gain)
	}
	return nil
}
