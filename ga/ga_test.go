package ga

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
)

// A point is scored by Rastrigin's function, which has a pit at every whole
// coordinate and its deepest, 0, at the origin. It is undefined far out.
type point [3]float64

func (p *point) Evaluate() (cost float64) {
	for _, x := range p {
		if x > 5 {
			return math.NaN()
		}
		cost += x*x + 10 - 10*math.Cos(2*math.Pi*x)
	}
	return cost
}

func (p *point) Mutate(r *rand.Rand) {
	p[r.IntN(len(p))] += r.NormFloat64() * math.Pow(10, -2*r.Float64())
}
func (p *point) Clone() *point { return new(*p) }

func (p *point) Crossover(mate *point, r *rand.Rand) {
	i := r.IntN(len(p))
	p[i] = mate[i]
}

func TestItLeavesLocalMinimaAndNeverLosesGround(t *testing.T) {
	for seed := range uint64(10) {
		founder := &point{4, -3, 4}
		got, err := Minimize(t.Context(), Options{Population: 40, Generations: 150, Seed: seed}, founder)
		if err != nil || got.Cost > 0.1 || got.Cost != got.Best.Evaluate() {
			t.Errorf("seed %d: %v costs %v, %v", seed, got.Best, got.Cost, err)
		}
		best := founder.Evaluate()
		for i, g := range got.Generations {
			if g.Best > best || g.Mean < g.Best {
				t.Fatalf("seed %d, generation %d: %+v after %v", seed, i, g, best)
			}
			best = g.Best
		}
		if *founder != (point{4, -3, 4}) {
			t.Errorf("the founder became %v", founder)
		}
	}
}

func TestAFounderThatCannotBeBeatenWins(t *testing.T) {
	got, _ := Minimize(t.Context(), Options{Population: 8, Generations: 5}, &point{1, 1, 1}, &point{})
	if *got.Best != (point{}) {
		t.Errorf("got %v", got.Best)
	}
}

func TestASeedRepeats(t *testing.T) {
	search := func(seed uint64) Result[*point] {
		result, _ := Minimize(t.Context(), Options{Population: 8, Generations: 5, Seed: seed}, &point{1, 2, 3})
		return result
	}
	if !reflect.DeepEqual(search(1), search(1)) || reflect.DeepEqual(search(1), search(2)) {
		t.Error("the seed does not decide the search")
	}
}

func TestItStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Minimize(ctx, Options{Population: 8, Generations: 1 << 40}, &point{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
