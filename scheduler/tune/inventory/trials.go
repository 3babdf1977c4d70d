package inventory

import (
	"math/rand/v2"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
)

const (
	// A trial holds a candidate's limits for its first heldSteps and the closed
	// form's afterwards, since later searches will decide what comes then.
	trialSteps = 24
	heldSteps  = 8
	// stepsPerDip is how many steps a typical dip lasts.
	stepsPerDip = 6
)

// Trials are futures to try limits on. Each starts from the present stock, and
// has dips drawn from the forecast of each link. A fluid model replays them.
type Trials struct {
	*Formula
	step       float64 // in seconds
	futures    []future
	closedForm []model.Limits
}

// A future holds the seconds of each step for which each link is down.
type future [trialSteps][]float64

// Step is the length of a trial's step, in seconds, when the limits will stand for interval seconds.
func (f *Formula) Step(interval float64) float64 {
	// Dips count by their size here, as they do in idle time.
	var total, squares float64
	for _, link := range f.Links {
		for _, dip := range link.Dips.History.Dips {
			total += dip.Shortfall
			squares += dip.Shortfall * dip.Shortfall
		}
	}
	return max(squares/max(1, total)/stepsPerDip, 2*interval/heldSteps)
}

// Trials draws that many futures.
func (f *Formula) Trials(count int, step float64, random *rand.Rand) *Trials {
	t := &Trials{Formula: f, step: step, futures: make([]future, count), closedForm: f.Limits(nil)}
	for i := range t.futures {
		seconds := make([]float64, trialSteps*len(f.Links))
		for s := range trialSteps {
			t.futures[i][s] = seconds[s*len(f.Links):][:len(f.Links)]
		}
	}
	for l, link := range f.Links {
		// Spreading the first dips evenly lets a few futures stand for many.
		for rank, i := range random.Perm(count) {
			quantile := (float64(rank) + 0.5) / float64(count)
			for _, dip := range link.Dips.Draw(random, quantile, trialSteps*step) {
				t.futures[i].addOutage(l, dip.Start, dip.Start+dip.Shortfall, step)
			}
		}
	}
	return t
}

func (f *future) addOutage(link int, from, to, step float64) {
	for s := int(from / step); s < trialSteps && float64(s)*step < to; s++ {
		overlap := min(to, float64(s+1)*step) - max(from, float64(s)*step)
		f[s][link] = min(step, f[s][link]+overlap)
	}
}

// Idle returns the share of slot time that is idle in each trial. Slots count by their jobs' weights.
func (t *Trials) Idle(limits []model.Limits) []float64 {
	var slots float64
	start := make([]tank, len(t.Datasets))
	for i := range t.Datasets {
		d := &t.Datasets[i]
		slots += d.weightedSlots()
		start[i] = tank{
			link:      d.Link,
			demand:    d.Demand.Level,
			slots:     d.weightedSlots(),
			surprises: t.Links[d.Link].Dips.Surprises(),
			cover:     d.CoverUnder(model.Bytes(d.Staged + d.TaskSize/2 + d.Lead*d.Demand.Level)),
			limit:     d.CoverUnder(limits[i].Lower),
		}
	}
	fluid := fluidModel{step: t.step, tanks: make([]tank, len(start)), pipes: make([]pipe, len(t.Links))}
	for l, load := range t.Loads() {
		fluid.pipes[l].surplus = t.Links[l].Capacity - load
		fluid.pipes[l].load = load
	}

	idle := make([]float64, len(t.futures))
	for trial := range t.futures {
		copy(fluid.tanks, start)
		for s, down := range &t.futures[trial] {
			if s == heldSteps {
				for i := range fluid.tanks {
					fluid.tanks[i].limit = t.Datasets[i].CoverUnder(t.closedForm[i].Lower)
				}
			}
			idle[trial] += fluid.advance(down)
		}
		idle[trial] /= slots * trialSteps * t.step
	}
	return idle
}

// A fluidModel is a site in which files have no size and take no time to fetch.
type fluidModel struct {
	step  float64
	tanks []tank
	pipes []pipe
}

// A tank is one dataset. Its stock and its limit are in seconds of its demand.
type tank struct {
	link         int
	demand       float64
	slots        float64
	surprises    predictor.Surprises
	cover, limit float64
}

// A pipe is one link.
type pipe struct {
	load    float64
	surplus float64 // its capacity less its load, which may be negative
	room    float64 // the bytes by which its tanks are under their limits
	filled  float64 // the share of that room which it fills in this step
}

// advance runs one step, in which each link is down for the given seconds, and
// returns the slot seconds that were idle. It is the search's inner loop, and
// compares by hand because min and max are slow on floats.
func (m *fluidModel) advance(down []float64) (idle float64) {
	m.planRefills(down)
	for i := range m.tanks {
		k := &m.tanks[i]
		p := &m.pipes[k.link]
		lost := down[k.link]
		if p.surplus < 0 {
			lost -= (m.step - lost) * p.surplus / p.load
		}
		room := k.limit - k.cover
		k.cover -= lost
		if k.cover < 0 {
			idle -= k.cover * k.slots
			k.cover = 0
		}
		switch {
		case room >= 0:
			k.cover += room * p.filled
		case k.cover-(m.step-lost) > k.limit: // It fetches nothing until it is down to its limit.
			k.cover -= m.step - lost
		case k.cover > k.limit:
			k.cover = k.limit
		}
		idle += k.surprises.Idle(k.cover) * m.step * k.slots
	}
	return idle
}

// planRefills sets how much of its tanks' room each pipe fills. The link's
// surplus bounds that, and so does the space that tanks over their limits still hold.
func (m *fluidModel) planRefills(down []float64) {
	for l := range m.pipes {
		m.pipes[l].room = 0
	}
	var room, excess float64
	for i := range m.tanks {
		k := &m.tanks[i]
		if bytes := (k.limit - k.cover) * k.demand; bytes > 0 {
			m.pipes[k.link].room += bytes
			room += bytes
		} else {
			excess -= bytes
		}
	}
	var free float64
	if room > excess {
		free = 1 - excess/room
	}
	for l := range m.pipes {
		p := &m.pipes[l]
		switch bytes := p.surplus * (m.step - down[l]); {
		case bytes <= 0:
			p.filled = 0
		case bytes < free*p.room:
			p.filled = bytes / p.room
		default:
			p.filled = free
		}
	}
}
