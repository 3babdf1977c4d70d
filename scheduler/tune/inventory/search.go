package inventory

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/sluice/sluice/ga"
	"github.com/sluice/sluice/model"
)

const (
	population   = 16
	generations  = 10
	searchTrials = 24
	unseenTrials = 96

	// On the unseen trials a winner must save minGain of the idle time, and
	// the saving must be minSignificance times its standard error.
	minGain         = 0.01
	minSignificance = 2

	// maxPriority stops genes from drifting where they no longer matter.
	maxPriority = 6
)

// Contested says whether several datasets compete for space that is short.
func (f *Formula) Contested() bool {
	competing := 0
	for i := range f.Datasets {
		if f.competes(i) {
			competing++
		}
	}
	return competing > 1
}

// HasDips says whether any link has had a dip. Until then every trial would be the same.
func (f *Formula) HasDips() bool {
	return slices.ContainsFunc(f.Links, func(l Link) bool { return len(l.Dips.History.Dips) > 0 })
}

// Search looks for better priorities than those in force, which must not be
// nil. It returns its winner if that also wins on trials which the search has
// not seen, and otherwise those in force. The caller fills in the report's times.
func (f *Formula) Search(
	ctx context.Context, inForce Priorities, step float64, seed uint64,
) (Priorities, model.Search, error) {
	random := rand.New(rand.NewPCG(seed, 1))
	trials := f.Trials(searchTrials, step, random)
	closedForm := &genome{trials: trials, priorities: make(Priorities, len(f.Datasets))}
	incumbent := &genome{trials: trials, priorities: inForce}
	options := ga.Options{Population: population, Generations: generations, Seed: seed}
	result, err := ga.Minimize(ctx, options, closedForm, incumbent)
	if err != nil {
		return inForce, model.Search{}, err
	}

	report := model.Search{Datasets: len(f.Datasets), ClosedForm: closedForm.Evaluate()}
	for _, g := range result.Generations {
		report.Generations = append(report.Generations, model.Generation(g))
	}
	winner := result.Best.priorities
	report.Gain, report.Adopted = f.Trials(unseenTrials, step, random).compare(winner, inForce)
	if !report.Adopted {
		return inForce, report, nil
	}
	return winner, report, nil
}

// compare returns the share of the incumbent's idle time that the challenger
// saves, and whether that is enough to be worth a change and too much to be luck.
func (t *Trials) compare(challenger, incumbent Priorities) (gain float64, wins bool) {
	before := t.Idle(t.Limits(incumbent))
	savings := floats.SubTo(make([]float64, len(before)), before, t.Idle(t.Limits(challenger)))
	saving, deviation := stat.MeanStdDev(savings, nil)
	gain = saving / stat.Mean(before, nil)
	return gain, gain >= minGain && saving >= minSignificance*stat.StdErr(deviation, float64(len(savings)))
}

// A genome is one candidate of the genetic search.
type genome struct {
	trials     *Trials
	priorities Priorities
}

func (g *genome) Evaluate() float64 {
	return stat.Mean(g.trials.Idle(g.trials.Limits(g.priorities)), nil)
}

func (g *genome) Clone() *genome {
	return &genome{trials: g.trials, priorities: slices.Clone(g.priorities)}
}

// Crossover takes about half of the links from mate, each with all of its datasets.
func (g *genome) Crossover(mate *genome, random *rand.Rand) {
	links := random.Uint64()
	for i := range g.priorities {
		if links>>(g.trials.Datasets[i].Link%64)&1 == 1 {
			g.priorities[i] = mate.priorities[i]
		}
	}
}

// Mutate moves one dataset, or all those on its link together. A large site
// would get nowhere one dataset at a time.
func (g *genome) Mutate(random *rand.Rand) {
	datasets := g.trials.Datasets
	chosen := random.IntN(len(datasets))
	for !g.trials.competes(chosen) {
		chosen = random.IntN(len(datasets))
	}
	wholeLink := random.IntN(2) == 0
	move := 3 * math.Exp(-2*random.Float64()) * random.NormFloat64()
	for i := range g.priorities {
		if i == chosen || wholeLink && datasets[i].Link == datasets[chosen].Link {
			g.priorities[i] = max(-maxPriority, min(maxPriority, g.priorities[i]+move))
		}
	}
}
