package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sluice/sluice/ga"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/sim"
)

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
