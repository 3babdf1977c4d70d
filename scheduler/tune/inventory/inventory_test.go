package inventory

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/sluice/sluice/model"
)

// wandering is a rate that stays near each level for a while.
func wandering(random *rand.Rand, n int, spread float64) []float64 {
	history, x := make([]float64, n), 0.0
	for i := range history {
		x = 0.95*x + 0.3*spread*random.NormFloat64()
		history[i] = math.Exp(x)
	}
	return history
}

// unequal is a site whose datasets differ eightfold in rate, with that many seconds of space.
func unequal(datasets int, seconds float64) Problem {
	random, demand := rand.New(rand.NewPCG(1, 0)), 0.0
	var p Problem
	for i := range datasets {
		rate := 40e6 / float64(int(1)<<(i%4))
		p.Needs = append(p.Needs, Need{Demand: Signal{Level: rate}, Slots: 2, Task: 4e6, Lead: 0.5, Cover: 60})
		demand += rate
	}
	p.Links, p.Space = []Signal{{2.5 * demand, ShapeOf(wandering(random, 1024, 0.5))}}, seconds*demand
	return p
}

func randomProblem(random *rand.Rand) Problem {
	between := func(least, most float64) float64 { return least * math.Pow(most/least, random.Float64()) }
	signal := func() Signal {
		return Signal{between(1e3, 1e9), ShapeOf(wandering(random, random.IntN(200), random.Float64()))}
	}
	p := Problem{Space: math.Round(between(1e5, 1e13)), Links: []Signal{signal(), signal()}}
	for range 1 + random.IntN(5) {
		n := Need{
			Demand: signal(), Link: random.IntN(2), Slots: float64(1 + random.IntN(32)), Task: between(1e3, 1e9),
			Lead: between(0.001, 30), Cover: []float64{0, 5, 60, 3600}[random.IntN(4)],
		}
		n.Weight = []int{0, 1, 3, 1000}[random.IntN(4)]
		pin := model.Bytes(between(1e4, 1e10))
		n.Pinned = []model.Limits{{Lower: pin}, {Upper: pin}, {Lower: pin, Upper: 2 * pin}, {}}[min(3, random.IntN(20))]
		p.Needs = append(p.Needs, n)
	}
	return p
}

func TestAnyTweaksFitTheSpaceKeepThePinsAndGiveTheCover(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := Solve(randomProblem(random))
		tweaks := make([]Tweak, len(f.Needs))
		for i := range tweaks {
			tweaks[i] = Tweak{widestTweak * (2*random.Float64() - 1), widestTweak * (2*random.Float64() - 1)}
		}
		total, anyPins, limits := 0.0, false, f.Limits(tweaks)
		for i, l := range limits {
			n := f.Needs[i]
			total, anyPins = total+float64(l.Upper), anyPins || n.Pinned != model.Limits{}
			need := n.round() + n.Demand.Level*n.Cover
			switch {
			case l.Lower < 1 || l.Upper < l.Lower || l != l.Under(n.Pinned):
				t.Fatalf("seed %d: the limits %v under the pins %v", seed, l, n.Pinned)
			case n.Pinned != model.Limits{}:
			case f.CoverFits() && (float64(l.Lower) < need || l.Upper > l.Lower && float64(l.Upper) > 2*need):
				t.Fatalf("seed %d: the limits %v for a need of %v", seed, l, model.Bytes(need))
			case !f.CoverFits() && l.Lower != l.Upper:
				t.Fatalf("seed %d: the limits %v leave a gap, though the cover does not fit", seed, l)
			}
		}
		if rounding := float64(len(limits)); !anyPins && (total > f.Space+rounding || !f.CoverFits() && total < f.Space-rounding) {
			t.Fatalf("seed %d: the limits come to %v of %v", seed, total, f.Space)
		}
		if seed%100 == 0 {
			if cost := f.Trials(2, seed).Cost(limits).Total(); !(cost > 0) || math.IsInf(cost, 0) {
				t.Fatalf("seed %d: the cost is %v", seed, cost)
			}
		}
	}
}

func TestOneVastDemandLeavesTheOthersWhatKeepsTheirSlotsBusy(t *testing.T) {
	p := unequal(4, 25)
	p.Needs[0].Demand.Level = 1e12
	for i, l := range Solve(p).Limits(nil)[1:] {
		if n := p.Needs[i+1]; float64(l.Lower) < 2*n.round() {
			t.Errorf("%v for tasks that hold %v", l, model.Bytes(n.round()))
		}
	}
}

func TestAHeavierJobGetsMoreOfSpaceThatIsShort(t *testing.T) {
	for _, seconds := range []float64{1, 25} { // short of the floors, and of the covers
		p := unequal(1, seconds)
		p.Needs, p.Space = []Need{p.Needs[0], p.Needs[0]}, 2*p.Space
		p.Links[0].Level *= 2
		p.Needs[1].Weight = 3
		f := Solve(p)
		tweaks, _, _ := f.Search(t.Context(), nil, 1)
		closed, searched := f.Limits(nil), f.Limits(tweaks)
		if closed[1].Lower < 2*closed[0].Lower || searched[1].Lower < 2*searched[0].Lower {
			t.Errorf("%v s of space, weights 1 and 3: the closed form gives %v, and the search %v", seconds, closed, searched)
		}
	}
}

func TestLongMemoryAsksForMoreSafetyStock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	history := wandering(random, 1024, 0.2)
	lower := func() model.Bytes {
		p := unequal(1, 1000)
		p.Needs[0].Demand.Shape, p.Links[0].Shape = ShapeOf(history), Shape{}
		return Solve(p).Limits(nil)[0].Lower
	}
	persistent := lower()
	random.Shuffle(len(history), func(i, j int) { history[i], history[j] = history[j], history[i] })
	if shuffled := lower(); persistent < shuffled+5*40e6 {
		t.Errorf("the lower limit is %v for a demand that wanders, and %v for its samples shuffled", persistent, shuffled)
	}
}

func TestTheSearchBeatsTheClosedFormUnderATightBudget(t *testing.T) {
	for _, datasets := range []int{4, 12} {
		f := Solve(unequal(datasets, 25))
		tweaks, report, err := f.Search(t.Context(), nil, 1)
		unseen := f.Trials(40, 99)
		gain := 1 - unseen.Cost(f.Limits(tweaks)).Total()/unseen.Cost(f.Limits(nil)).Total()
		if err != nil || !report.Adopted || gain < 0.05 {
			t.Errorf("%d datasets: a gain of %.3f on unseen trials; %+v, %v", datasets, gain, report, err)
		}
		if again, _, _ := f.Search(t.Context(), nil, 1); !reflect.DeepEqual(again, tweaks) {
			t.Errorf("the same seed gave %v and then %v", tweaks, again)
		}
	}
}

func TestAWinnerThatGainsNothingOnFreshTrialsIsNotAdopted(t *testing.T) {
	p := unequal(4, 25)
	for i := range p.Needs {
		p.Needs[i] = p.Needs[0]
		p.Needs[i].Demand.Level = 75e6 / 4
	}
	tweaks, report, _ := Solve(p).Search(t.Context(), nil, 1)
	if tweaks != nil || report.Adopted {
		t.Errorf("equal datasets got the tweaks %v: %+v", tweaks, report)
	}
}

func TestASearchCanBeStopped(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := Solve(unequal(4, 25)).Search(ctx, nil, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkSearch(b *testing.B) {
	for _, datasets := range []int{4, 50} {
		b.Run(fmt.Sprint(datasets, " datasets"), func(b *testing.B) {
			p := unequal(datasets, 100)
			for b.Loop() {
				if _, _, err := Solve(p).Search(b.Context(), nil, 1); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
