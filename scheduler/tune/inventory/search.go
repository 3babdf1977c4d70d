package inventory

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/sluice/sluice/ga"
	"github.com/sluice/sluice/model"
)

const (
	population, generations   = 24, 20
	searchTrials, freshTrials = 8, 24
	// leastGain keeps a winner that only fits the quirks of its history from being adopted.
	leastGain = 0.01
	// widestTweak stops genes from drifting where they no longer matter.
	widestTweak = 6
)

// Search looks for tweaks that beat the closed form, starting from it and from
// any earlier winner. They are nil unless they also beat it on fresh trials.
// The caller fills in the report's times.
func (f *Formula) Search(ctx context.Context, earlier []Tweak, seed uint64) ([]Tweak, model.Search, error) {
	closedForm := &genome{trials: f.Trials(searchTrials, 2*seed).hedged(), worth: f.worth(), tweaks: make([]Tweak, len(f.Needs))}
	founders := []*genome{closedForm}
	if earlier != nil {
		founders = append(founders, &genome{closedForm.trials, closedForm.worth, earlier})
	}
	result, err := ga.Minimize(ctx, ga.Options{Population: population, Generations: generations, Seed: seed}, founders...)
	if err != nil {
		return nil, model.Search{}, err
	}
	fresh := f.Trials(freshTrials, 2*seed+1).hedged()
	report := model.Search{
		Datasets: len(f.Needs), ClosedForm: closedForm.Evaluate(),
		Gain: 1 - fresh.Cost(f.Limits(result.Best.tweaks)).Total()/fresh.Cost(f.Limits(nil)).Total(),
	}
	for _, g := range result.Generations {
		report.Generations = append(report.Generations, model.Generation(g))
	}
	if report.Adopted = report.Gain >= leastGain; !report.Adopted {
		return nil, report, nil
	}
	return result.Best.tweaks, report, nil
}

// worth is the stake that each dataset has for each byte a second, as a standard score.
func (f *Formula) worth() []float64 {
	worth := make([]float64, len(f.Needs))
	for i, n := range f.Needs {
		worth[i] = math.Log(n.stake() / n.Demand.Level)
	}
	mean, deviation := stat.PopMeanStdDev(worth, nil)
	for i := range worth {
		worth[i] = (worth[i] - mean) / max(deviation, 0.01)
	}
	return worth
}

type genome struct {
	trials *Trials
	worth  []float64
	tweaks []Tweak
}

func (g *genome) Evaluate() float64 { return g.trials.Cost(g.trials.Limits(g.tweaks)).Total() }
func (g *genome) Clone() *genome    { return &genome{g.trials, g.worth, slices.Clone(g.tweaks)} }

func (g *genome) Crossover(mate *genome, random *rand.Rand) {
	for i := range g.tweaks {
		if random.IntN(2) == 0 {
			g.tweaks[i] = mate.tweaks[i]
		}
	}
}

// Mutate moves a few datasets apart from the rest, or many in step: fifty
// would never get anywhere one at a time.
func (g *genome) Mutate(random *rand.Rand) {
	size := math.Exp(-2 * random.Float64())
	together, kind, chosen := random.NormFloat64(), random.IntN(4), random.IntN(len(g.tweaks))
	onLot := g.trials.CoverFits() && random.IntN(2) == 0
	for i := range g.tweaks {
		var move float64
		switch {
		case kind == 0:
			move = together * g.worth[i]
		case kind == 1 && g.trials.Needs[i].Link == g.trials.Needs[chosen].Link:
			move = together
		case kind > 1 && (i == chosen || random.IntN(4) == 0):
			move = random.NormFloat64()
		}
		gene := &g.tweaks[i].Lower
		if onLot {
			gene = &g.tweaks[i].Lot
		}
		*gene = max(-widestTweak, min(widestTweak, *gene+size*move))
	}
}
