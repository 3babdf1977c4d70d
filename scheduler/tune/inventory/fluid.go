package inventory

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sluice/sluice/model"
)

const (
	trialSteps  = 400
	warmupSteps = 60
)

// A Cost is what limits cost each second, in shares of all the slots' time, which counts by its job's weight.
type Cost struct {
	Idle     float64 // slots that waited for data
	Exposure float64 // slots that would wait if an outage began, times how often one does
	Storage  float64
	Starts   float64
}

// Total is what the search lowers.
func (c Cost) Total() float64 { return c.Idle + c.Exposure + c.Storage + c.Starts }

// Trials are futures to try limits on: long blocks of each signal's history,
// rescaled to its forecast. Independent draws would lose the long dips.
type Trials struct {
	*Formula
	count  int
	step   float64   // in seconds
	byLink [][]int   // needs, the least demanding first
	demand [][]block // for each trial and need
	link   [][]block // for each trial and link
}

// A block is the bytes of each step.
type block [trialSteps]float32

// Trials draws that many futures.
func (f *Formula) Trials(count int, seed uint64) *Trials {
	demand, _, _ := f.totals()
	// A step must be short beside the time that the stock lasts.
	t := &Trials{Formula: f, count: count, step: min(1, max(0.05, f.Space/demand/20)), byLink: make([][]int, len(f.Links))}
	for i, n := range f.Needs {
		t.byLink[n.Link] = append(t.byLink[n.Link], i)
	}
	for _, needs := range t.byLink {
		slices.SortStableFunc(needs, func(a, b int) int { return cmp.Compare(f.Needs[a].Demand.Level, f.Needs[b].Demand.Level) })
	}
	random := rand.New(rand.NewPCG(seed, 1))
	t.demand, t.link = make([][]block, count), make([][]block, count)
	cut := func(s Signal, into [][]block) {
		// Spreading the blocks evenly makes a few of them stand for the whole history.
		first := random.Float64()
		for i, trial := range random.Perm(count) {
			into[trial] = append(into[trial], s.block((first+float64(i))/float64(count), t.step))
		}
	}
	for _, n := range f.Needs {
		cut(n.Demand, t.demand)
	}
	for _, link := range f.Links {
		cut(link, t.link)
	}
	return t
}

// hedged weakens the links in every fourth trial, the more the more they have
// varied: a history seldom holds the worst that an unsteady link will do.
func (t *Trials) hedged() *Trials {
	for trial := 0; trial < t.count; trial += 4 {
		for link := range t.link[trial] {
			factor := float32(math.Exp(-2 * t.Links[link].spread))
			for step := range trialSteps {
				t.link[trial][link][step] *= factor
			}
		}
	}
	return t
}

// block starts that far through the history, and wraps round.
func (s Signal) block(from, step float64) (b block) {
	for i := range b {
		factor := 1.0
		if n := len(s.relative); n > 0 {
			factor = s.relative[int(from*float64(n)+float64(i)*step)%n]
		}
		b[i] = float32(s.Level * factor * step)
	}
	return b
}

// A tank is one dataset in the fluid model, where bytes are queued, then in flight, then staged.
type tank struct {
	queued, flying, staged float64
	lower, upper           float64
	task, round, landing   float64 // landing is the share of flying that arrives in a step
	perRound, perDemand    float64 // reciprocals
	cover                  float64
	demand                 *block
	tally
}

type tally struct{ idle, exposed, stored, used float64 }

// Cost replays the trials under some limits.
func (t *Trials) Cost(limits []model.Limits) (cost Cost) {
	demand, stakes, _ := t.totals()
	steps := float64(t.count * (trialSteps - warmupSteps))
	tanks := make([]tank, 0, len(t.Needs))
	for link, needs := range t.byLink {
		for trial := range t.count {
			tanks = tanks[:0]
			for _, i := range needs {
				tanks = append(tanks, t.tank(i, trial, limits[i]))
			}
			flow(tanks, &t.link[trial][link])
			for k, i := range needs {
				n, got := &t.Needs[i], &tanks[k]
				cost.Idle += n.stake() / stakes * got.idle / steps
				cost.Exposure += n.stake() / stakes * outagesPerSecond * got.exposed / steps
				cost.Storage += storagePrice / demand * got.stored / steps
				if t.CoverFits() { // and otherwise transfers never stop
					lot := max(got.upper-got.lower, n.Task, n.Demand.Level)
					cost.Starts += startPrice / float64(len(t.Needs)) * got.used / lot / (steps * t.step)
				}
			}
		}
	}
	return cost
}

func (t *Trials) tank(i, trial int, limits model.Limits) tank {
	n := &t.Needs[i]
	// An idle slot starts a fetch whatever the limits say.
	lower, upper := max(float64(limits.Lower), n.round()), max(float64(limits.Upper), n.round())
	return tank{
		staged: lower + (upper-lower)*(float64(trial)+0.5)/float64(t.count), lower: lower, upper: upper,
		task: n.Task, round: n.round(), landing: t.step / max(t.step, n.Lead),
		perRound: 1 / n.round(), perDemand: 1 / n.Demand.Level, cover: n.Cover, demand: &t.demand[trial][i],
	}
}

// flow runs the tanks on one link, which is shared evenly among those that can use it.
// It is the search's inner loop, and compares by hand because min and max are slow on floats.
func flow(tanks []tank, link *block) {
	for step := range trialSteps {
		fetching := 0.0
		for i := range tanks {
			k := &tanks[i]
			if step == warmupSteps {
				k.tally = tally{}
			}
			if stock := k.queued + k.flying + k.staged; stock < k.lower && k.upper-stock >= k.task/2 {
				k.queued += k.upper - stock
			}
			if k.queued > 0 {
				fetching++
			}
		}
		capacity := float64(link[step])
		for i := range tanks {
			k := &tanks[i]
			if sent := k.queued; sent > 0 {
				if sent*fetching > capacity {
					sent = capacity / fetching
				}
				k.queued, k.flying, capacity, fetching = k.queued-sent, k.flying+sent, capacity-sent, fetching-1
			}
			landed := k.flying * k.landing
			k.flying, k.staged = k.flying-landed, k.staged+landed
			k.consume(float64(k.demand[step]))
		}
	}
}

func (k *tank) consume(wanted float64) {
	used := wanted
	if k.staged < k.round {
		used *= k.staged * k.perRound
	}
	if used > k.staged {
		used = k.staged
	}
	if used < wanted {
		k.idle += 1 - used/wanted
	}
	k.staged -= used
	// The tasks that are running are half done, on average.
	if short := k.cover - (k.staged-k.round/2)*k.perDemand; short > k.cover {
		k.exposed += k.cover
	} else if short > 0 {
		k.exposed += short
	}
	k.stored, k.used = k.stored+k.staged, k.used+used
}
