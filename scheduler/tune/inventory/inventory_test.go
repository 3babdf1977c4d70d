package inventory

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
)

// wandering is a rate that stays near each level for a while.
func wandering(random *rand.Rand, n int, spread float64) []float64 {
	series := make([]float64, n)
	var x float64
	for i := range series {
		x = 0.95*x + 0.3*spread*random.NormFloat64()
		series[i] = math.Exp(x)
	}
	return series
}

// outages is the forecast for a host that has been down that many times, every 200 s, and for that long.
func outages(count int, seconds float64) predictor.DipForecast {
	history := model.DipHistory{Watched: 200 * max(10, float64(count))}
	for i := range count {
		history.Dips = append(history.Dips, model.Dip{Start: 200 * float64(i), Length: seconds, Shortfall: seconds})
	}
	return predictor.NewDipTracker(history).Forecast()
}

const rate = 10e6

// equalDatasets is a site with one dataset on each host, and with that many seconds of space for each.
func equalDatasets(seconds float64, hosts ...predictor.DipForecast) Problem {
	p := Problem{Space: seconds * rate * float64(len(hosts))}
	for i, dips := range hosts {
		p.Links = append(p.Links, Link{Bandwidth: Signal{Level: 4 * rate}, Capacity: 4 * rate, Dips: dips})
		p.Datasets = append(p.Datasets, Dataset{
			Demand: Signal{Level: rate}, Link: i, Slots: 2, TaskSize: 4e6, Lead: 0.2, Cover: 60, Staged: seconds * rate,
		})
	}
	return p
}

// covers returns the seconds of cover that each dataset gets.
func covers(p Problem, priorities Priorities) (seconds []float64) {
	for i, limits := range Solve(p).Limits(priorities) {
		seconds = append(seconds, math.Round(p.Datasets[i].CoverUnder(limits.Lower)))
	}
	return seconds
}

func randomProblem(random *rand.Rand) Problem {
	between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	signal := func() Signal {
		return Signal{between(1e3, 1e9), VariabilityOf(wandering(random, random.IntN(100), random.Float64()))}
	}
	p := Problem{Space: math.Round(between(1e5, 1e13))}
	for range 2 {
		dips := outages(random.IntN(3), between(2, 2000))
		p.Links = append(p.Links, Link{Bandwidth: signal(), Capacity: between(1e3, 1e9), Dips: dips})
	}
	for range 1 + random.IntN(5) {
		pin := model.Bytes(between(1e4, 1e10))
		pins := []model.Limits{{Lower: pin}, {Upper: pin}, {Lower: pin, Upper: 2 * pin}, {}}
		p.Datasets = append(p.Datasets, Dataset{
			Demand:     signal(),
			Link:       random.IntN(2),
			Slots:      float64(1 + random.IntN(32)),
			Weight:     []int{0, 1, 3, 1000}[random.IntN(4)],
			TaskSize:   between(1e3, 1e9),
			Lead:       between(0.001, 30),
			Staged:     random.Float64() * p.Space,
			Pinned:     pins[min(3, random.IntN(20))],
			Cover:      []float64{0, 5, 60, 7200}[random.IntN(4)],
			CoverGiven: random.IntN(3) == 0,
		})
	}
	return p
}

func TestAnyPrioritiesFitTheSpaceKeepThePinsAndGiveTheCover(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := Solve(randomProblem(random))
		priorities := make(Priorities, len(f.Datasets))
		for i := range priorities {
			priorities[i] = maxPriority * (2*random.Float64() - 1)
		}
		limits := f.Limits(priorities)
		if err := checkLimits(f, limits); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if seed%50 == 0 {
			for _, idle := range f.Trials(2, f.Step(10), random).Idle(limits) {
				if !(idle > 0 && idle < 1.1) {
					t.Fatalf("seed %d: slots idle %v of the time", seed, idle)
				}
			}
		}
	}
}

func checkLimits(f *Formula, limits []model.Limits) error {
	var total float64
	anyPins := false
	for i, l := range limits {
		d := f.Datasets[i]
		total += float64(l.Upper)
		need := d.round() + d.Demand.Level*f.WantedCover(i)
		switch {
		case l.Lower < 1 || l.Upper < l.Lower || l != l.Under(d.Pinned):
			return fmt.Errorf("the limits are %v under the pins %v", l, d.Pinned)
		case d.Pinned != model.Limits{}:
			anyPins = true
		case f.Regime == Ample && (float64(l.Lower) < need || l.Upper > l.Lower && float64(l.Upper) > 2*need):
			return fmt.Errorf("the limits are %v for a need of %v", l, model.Bytes(need))
		case f.Regime != Ample && l.Lower != l.Upper:
			return fmt.Errorf("the limits %v leave a gap, though the cover does not fit", l)
		case f.Regime == Short && float64(l.Lower) < 2*d.round():
			return fmt.Errorf("the limits %v do not keep slots busy that hold %v", l, model.Bytes(d.round()))
		}
	}
	rounding := float64(len(limits))
	if !anyPins && (total > f.Space+rounding || f.Regime != Ample && total < f.Space-rounding) {
		return fmt.Errorf("the limits come to %v of %v", total, f.Space)
	}
	return nil
}

func TestShortSpaceGoesToTheHostsThatFail(t *testing.T) {
	steady := outages(0, 0)
	got := covers(equalDatasets(22, outages(10, 50), outages(10, 20), steady, steady), nil)
	if got[0] < 50 || got[1] < 20 || got[1] > 30 || got[2] > 3 || got[2] != got[3] {
		t.Errorf("the covers are %v s for outages of 50 s, 20 s and none", got)
	}
}

func TestWithRoomToSpareOnlyAHostThatHasFailedGetsMoreCover(t *testing.T) {
	got := covers(equalDatasets(1e6, outages(1, 100), outages(0, 0), outages(1, 1e5)), nil)
	if got[0] < 200 || got[1] < 60 || got[1] > 70 || got[2] > 1.1*(60+maxExtraCover) {
		t.Errorf("the covers are %v s after an outage of 100 s, none, and one of a day", got)
	}
}

func TestAGivenCoverComesFirstAndIsNotRaised(t *testing.T) {
	p := equalDatasets(30, outages(10, 100), outages(0, 0))
	p.Datasets[1].Cover = 40
	p.Datasets[1].CoverGiven = true
	if got := covers(p, Priorities{maxPriority, -maxPriority}); got[1] < 40 {
		t.Errorf("the covers are %v s, and 40 s were given for the second", got)
	}
	p = equalDatasets(1e6, outages(10, 100))
	p.Datasets[0].CoverGiven = true
	if got := covers(p, nil); got[0] < 60 || got[0] > 70 {
		t.Errorf("the cover is %v s, and 60 s were given", got)
	}
}

func TestOneVastDemandLeavesTheOthersWhatKeepsTheirSlotsBusy(t *testing.T) {
	p := equalDatasets(25, slices.Repeat([]predictor.DipForecast{outages(0, 0)}, 4)...)
	p.Datasets[0].Demand.Level = 1e12
	for i, l := range Solve(p).Limits(nil)[1:] {
		if d := p.Datasets[i+1]; float64(l.Lower) < 2*d.round() {
			t.Errorf("%v for tasks that hold %v", l, model.Bytes(d.round()))
		}
	}
}

func TestAHeavierJobGetsMoreOfSpaceThatIsShort(t *testing.T) {
	for _, seconds := range []float64{1, 20} { // short of the floors, and of the covers
		p := equalDatasets(seconds, outages(0, 0), outages(0, 0))
		p.Datasets[1].Weight = 3
		if got := Solve(p).Limits(nil); got[1].Lower < 2*got[0].Lower {
			t.Errorf("%v s of space, and weights of 1 and 3: the limits are %v", seconds, got)
		}
	}
}

func TestLongMemoryAsksForMoreSafetyStock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	demand := wandering(random, 1024, 0.2)
	cover := func() float64 {
		p := equalDatasets(1000, outages(0, 0))
		p.Datasets[0].Demand.Variability = VariabilityOf(demand)
		return covers(p, nil)[0]
	}
	persistent := cover()
	random.Shuffle(len(demand), func(i, j int) { demand[i], demand[j] = demand[j], demand[i] })
	if shuffled := cover(); persistent < shuffled+5 {
		t.Errorf("it holds %v s for a demand that wanders, and %v s for its samples shuffled", persistent, shuffled)
	}
}

// outOfStep has two hosts that fail on a schedule, the first in 35 s and the second much later.
func outOfStep() Problem {
	p := equalDatasets(22, outages(10, 35), outages(10, 35))
	p.Links[0].Dips.Schedule = predictor.Schedule{Confidence: 1, Period: 200, Jitter: 2, Next: 35}
	p.Links[1].Dips.Schedule = predictor.Schedule{Confidence: 1, Period: 200, Jitter: 2, Next: 150}
	return p
}

func search(t testing.TB, p Problem, inForce Priorities, seed uint64) (Priorities, model.Search) {
	t.Helper()
	f := Solve(p)
	if inForce == nil {
		inForce = make(Priorities, len(p.Datasets))
	}
	priorities, report, err := f.Search(t.Context(), inForce, f.Step(10), seed)
	if err != nil {
		t.Fatal(err)
	}
	return priorities, report
}

func TestTheSearchMovesSpaceToTheHostThatFailsNext(t *testing.T) {
	p := outOfStep()
	priorities, report := search(t, p, nil, 1)
	f := Solve(p)
	unseen := f.Trials(200, f.Step(10), rand.New(rand.NewPCG(99, 0)))
	ratio := stat.Mean(unseen.Idle(f.Limits(priorities)), nil) / stat.Mean(unseen.Idle(f.Limits(nil)), nil)
	if got := covers(p, priorities); !report.Adopted || got[0] < 33 || ratio > 0.8 {
		t.Errorf("the covers are %v s, which idle %.2f times as much as the closed form: %+v", got, ratio, report)
	}
	if again, _ := search(t, p, nil, 1); !slices.Equal(again, priorities) {
		t.Errorf("the same seed gave %v and then %v", priorities, again)
	}
}

func TestAWinnerThatGainsNothingOnUnseenTrialsIsNotAdopted(t *testing.T) {
	p := equalDatasets(22, outages(10, 35), outages(10, 35))
	inForce := Priorities{0.01, 0.01}
	fitted, adopted := 0, 0
	for seed := range uint64(20) {
		priorities, report := search(t, p, inForce, seed)
		if report.Generations[generations].Best < report.ClosedForm {
			fitted++
		}
		if report.Adopted {
			adopted++
		} else if !slices.Equal(priorities, inForce) {
			t.Errorf("seed %d: the priorities became %v, though nothing was adopted", seed, priorities)
		}
	}
	if fitted < 4 || adopted > 1 {
		t.Errorf("for equal datasets, %d winners of 20 did better on their own trials, and %d were adopted", fitted, adopted)
	}
}

func TestASearchCanBeStopped(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := Solve(outOfStep()).Search(ctx, Priorities{0, 0}, 5, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkSearch(b *testing.B) {
	for _, datasets := range []int{4, 50} {
		b.Run(fmt.Sprint(datasets, " datasets"), func(b *testing.B) {
			p := equalDatasets(20, slices.Repeat([]predictor.DipForecast{outages(10, 35), outages(0, 0)}, datasets/2)...)
			for b.Loop() {
				search(b, p, nil, 1)
			}
		})
	}
}
