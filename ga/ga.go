// Package ga is a small genetic algorithm: tournaments, crossover, mutation
// and elites, over any genome, and repeatable from a seed.
package ga

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
)

// A Genome is one candidate. G is the type that implements it.
type Genome[G any] interface {
	// Evaluate returns the cost, which the search lowers.
	Evaluate() float64
	Mutate(random *rand.Rand)
	// Crossover takes some of mate's genes, and leaves mate as it was.
	Crossover(mate G, random *rand.Rand)
	Clone() G
}

// Options set the size of a search, and its seed.
type Options struct {
	Population, Generations int
	Seed                    uint64
}

// A Generation is the costs of one population.
type Generation struct{ Best, Mean float64 }

// A Result is the best genome found, which is never worse than any founder.
type Result[G any] struct {
	Best        G
	Cost        float64
	Generations []Generation // the first holds the founders and their mutants
}

const (
	elites         = 2
	tournamentSize = 3
	crossoverRate  = 0.7
)

type individual[G any] struct {
	genome G
	cost   float64
}

// Minimize evolves a population that starts as the founders, of which there
// must be at least one, and their mutants. It fails only if ctx ends.
func Minimize[G Genome[G]](ctx context.Context, o Options, founders ...G) (Result[G], error) {
	random := rand.New(rand.NewPCG(o.Seed, 0))
	var result Result[G]
	var parents []individual[G] // the best first
	size := max(o.Population, len(founders), elites+1)
	for range 1 + o.Generations {
		population := slices.Clone(parents[:min(elites, len(parents))])
		for i := len(population); i < size; i++ {
			if err := ctx.Err(); err != nil {
				return result, err
			}
			var child G
			switch {
			case parents != nil:
				child = breed(parents, random)
			case i < len(founders):
				child = founders[i].Clone()
			default:
				child = founders[i%len(founders)].Clone()
				child.Mutate(random)
			}
			population = append(population, evaluated(child))
		}
		slices.SortStableFunc(population, func(a, b individual[G]) int { return cmp.Compare(a.cost, b.cost) })
		parents = population
		result.Best = parents[0].genome
		result.Cost = parents[0].cost
		result.Generations = append(result.Generations, summarize(parents))
	}
	return result, nil
}

func evaluated[G Genome[G]](genome G) individual[G] {
	cost := genome.Evaluate()
	if math.IsNaN(cost) { // NaN would sort first.
		cost = math.Inf(1)
	}
	return individual[G]{genome: genome, cost: cost}
}

func breed[G Genome[G]](ranked []individual[G], random *rand.Rand) G {
	child := tournament(ranked, random).Clone()
	if random.Float64() < crossoverRate {
		child.Crossover(tournament(ranked, random), random)
	}
	child.Mutate(random)
	return child
}

func tournament[G any](ranked []individual[G], random *rand.Rand) G {
	winner := len(ranked)
	for range tournamentSize {
		winner = min(winner, random.IntN(len(ranked)))
	}
	return ranked[winner].genome
}

func summarize[G any](ranked []individual[G]) Generation {
	g := Generation{Best: ranked[0].cost}
	for _, member := range ranked {
		g.Mean += member.cost / float64(len(ranked))
	}
	return g
}
