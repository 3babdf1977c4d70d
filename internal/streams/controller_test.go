package streams

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
)

// A path carries stream bytes a second on each stream, and link on all of them.
type path struct {
	stream, link float64
	logins       int
}

// drive runs a controller on a path that always has work, and returns its limit at each tenth of a second.
func drive(c *Controller, p path, need Sample, seconds int) (limits []int) {
	s := need
	s.Time, s.Backlog = time.Unix(0, 0), true
	for range 10 * seconds {
		n := c.Limit()
		if p.logins > 0 && n > p.logins {
			c.Refused(s.Time, p.logins)
			n = p.logins
		}
		s.Time = s.Time.Add(time.Second / 10)
		s.Bytes += model.Bytes(min(p.link, p.stream*float64(n)) / 10)
		s.StreamSeconds += float64(n) / 10
		s.Requests += n
		if c.Due(s.Time) {
			c.Observe(s)
		}
		limits = append(limits, n)
	}
	return limits
}

func TestTheLimitSettlesNearTheFewestStreamsThatDo(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := path{stream: 1e6 * math.Exp(2*random.NormFloat64())}
		fewest := 1 + 40*random.Float64()
		rate := fewest * p.stream
		p.link = rate * (1.1 + 4*random.Float64())
		need := Sample{Rate: model.Rate(rate), Demand: model.Rate(headroom * rate), Staged: model.Bytes(30 * rate)}
		var streams, carried float64
		last := drive(NewController(64), p, need, 120)[600:]
		for _, n := range last {
			streams += float64(n) / float64(len(last))
			carried += min(p.link, p.stream*float64(n)) / float64(len(last))
		}
		if carried < rate || streams > 2*math.Ceil(fewest) {
			t.Errorf("seed %d: %.1f streams carry %.2f of the jobs' rate, and %.1f would do", seed, streams, carried/rate, fewest)
		}
	}
}

func TestHungryJobsGetStreamsOnlyWhileTheyPay(t *testing.T) {
	hungry := Sample{Demand: model.Rate(math.Inf(1)), Starved: true}
	for _, c := range []struct {
		name        string
		path        path
		least, most int
	}{
		{"a fat link", path{stream: 1e6, link: 1e9}, 64, 64},
		{"a link that a few streams fill", path{stream: 1e6, link: 3e6}, 1, Initial},
		{"a server that allows three logins", path{stream: 1e6, link: 1e9, logins: 3}, 3, 3},
	} {
		outside := 0
		for _, n := range drive(NewController(64), c.path, hungry, 60)[10:] {
			if n < c.least || n > c.most {
				outside++
			}
		}
		if outside > 30 { // trials may take a twentieth of the time
			t.Errorf("%s: the limit was outside %d to %d for %d tenths of a second in a minute", c.name, c.least, c.most, outside)
		}
	}
}

// An epochs feeds a controller one tenth of a second at a time.
type epochs struct {
	*Controller
	Sample
}

func (e *epochs) pass(n int, busy, throughput float64) {
	for range n {
		e.Time, e.Requests = e.Time.Add(time.Second/10), e.Requests+1
		e.Bytes, e.StreamSeconds = e.Bytes+model.Bytes(throughput/10), e.StreamSeconds+busy/10
		e.Observe(e.Sample)
	}
}

func newEpochs(s Sample) *epochs {
	s.Time = time.Unix(0, 0)
	e := &epochs{NewController(64), s}
	e.Observe(s)
	return e
}

func TestTheLastBytesOfABurstAreNoMeasureOfAStream(t *testing.T) {
	e := newEpochs(Sample{Rate: 60e6, Demand: 80e6})
	e.pass(20, 16, 80e6)
	e.pass(1, 0.1, 4e6)
	if e.best > 6e6 {
		t.Errorf("streams of 5 MB/s are taken to carry %.0f", e.best)
	}
}

func TestFewerStreamsAreNotJudgedUntilTheOthersHaveFinished(t *testing.T) {
	e := newEpochs(Sample{Rate: 70e6, Demand: 80e6, Staged: 1e9})
	e.pass(trialEpochs, 16, 80e6)
	fewer := e.Limit()
	e.pass(2*trialEpochs, 16, 80e6)
	e.pass(trialEpochs, float64(fewer), 5e6*float64(fewer))
	if fewer >= 16 || e.Limit() != 16 {
		t.Errorf("it tried %d streams, which are too few, and now has %d", fewer, e.Limit())
	}
}

func TestAPlateauHoldsNoLongerThanItsThroughput(t *testing.T) {
	e := newEpochs(Sample{Rate: 80e6, Demand: model.Rate(math.Inf(1)), Backlog: true, Starved: true})
	for e.plateau.length < longestHold {
		e.pass(1, float64(e.Limit()), 100e6)
	}
	e.pass(3*trialEpochs, float64(e.Limit()), 3e6*float64(e.Limit()))
	if e.Limit() <= Initial {
		t.Errorf("streams have slowed and the jobs starve, but the limit is still %d", e.Limit())
	}
}

func TestIdleSlotsGetTheFewMoreStreamsThatFillALink(t *testing.T) {
	p, hungry := path{stream: 1e6, link: 19e6}, Sample{Demand: model.Rate(math.Inf(1)), Starved: true}
	var streams, carried float64
	limits := drive(NewController(64), p, hungry, 30)
	for _, n := range limits {
		streams += float64(n) / float64(len(limits))
		carried += min(p.link, p.stream*float64(n)) / float64(len(limits))
	}
	if carried < 0.97*p.link || streams > 2*p.link/p.stream {
		t.Errorf("%.1f streams fill %.2f of the link", streams, carried/p.link)
	}
}

func TestCostlyRangesAreOnlyForFilesThatWouldBeLateWhileStreamsAreSpare(t *testing.T) {
	const size = 4e6
	for _, c := range []struct {
		name          string
		due           time.Duration
		files, logins int
		split         bool
	}{
		{"late", 0, 4, 0, true},
		{"in time", 5 * time.Second, 4, 0, false},
		{"late, with a file for each stream", 0, 64, 0, false},
		{"late, with a file for each login", 0, 4, 4, false},
	} {
		e := newEpochs(Sample{Rate: 20e6, Demand: 27e6, Coarse: true})
		e.Answered(50 * time.Millisecond)
		e.pass(2, 4, 8e6)
		if c.logins > 0 {
			e.Refused(e.Time, c.logins)
		}
		if piece := e.CostlyPiece(size, c.due, Orders{c.files, size * model.Bytes(c.files)}); piece < size != c.split {
			t.Errorf("%s: a file of 4 MB is cut into pieces of %v", c.name, piece)
		}
	}
}
