package streams

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
)

// A path carries stream bytes a second on each stream, and link on all of them.
type path struct {
	stream, link float64
	rtt          time.Duration
	// queue is how much longer answers take while the link is full.
	queue time.Duration
	// thinking is the most that the server adds to a wait, at random.
	thinking time.Duration
	request  float64 // bytes
	logins   int
}

func widePath(stream, link float64) path {
	return path{stream: stream, link: link, rtt: 50 * time.Millisecond, queue: 40 * time.Millisecond, request: 1e6}
}

var hungry = Sample{Unbounded: true, Short: true, Starved: true}

// A driver runs a controller on a path that always has work, a tenth of a second at a time.
type driver struct {
	*Controller
	sample   Sample
	requests float64
	random   *rand.Rand
}

func newDriver(demand Sample) *driver {
	demand.Time = time.Unix(0, 0)
	demand.Backlog = true
	d := &driver{Controller: NewController(64), sample: demand, random: rand.New(rand.NewPCG(1, 1))}
	d.Observe(demand)
	return d
}

// run returns the number of streams at each step.
func (d *driver) run(p path, seconds int) (streams []int) {
	s := &d.sample
	for range 10 * seconds {
		n := d.Limit()
		if p.logins > 0 && n > p.logins {
			d.Refused(s.Time, p.logins)
			n = p.logins
		}
		carried := min(p.link, p.stream*float64(n))
		for range n {
			wait := p.rtt + time.Duration(d.random.Int64N(int64(p.thinking)+1))
			if carried == p.link && d.latency > 0 {
				wait += p.queue
			}
			d.Answered(wait, false)
		}
		d.requests += carried / 10 / p.request
		s.Time = s.Time.Add(time.Second / 10)
		s.Bytes += model.Bytes(carried / 10 * (0.97 + 0.06*d.random.Float64()))
		s.StreamSeconds += float64(n) / 10
		s.Requests = int(d.requests)
		s.FileBytes = model.Bytes(float64(s.Requests) * p.request)
		if d.Due(s.Time) {
			d.Observe(*s)
		}
		streams = append(streams, n)
	}
	return streams
}

// means returns the mean number of streams, and what they carried.
func means(p path, streams []int) (count, carried float64) {
	for _, n := range streams {
		count += float64(n) / float64(len(streams))
		carried += min(p.link, p.stream*float64(n)) / float64(len(streams))
	}
	return count, carried
}

func TestTheLimitSettlesNearTheFewestStreamsThatDo(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		stream := 1e6 * math.Exp(2*random.NormFloat64())
		fewest := 1 + 40*random.Float64()
		rate := fewest * stream
		p := widePath(stream, rate*(1.1+4*random.Float64()))
		d := newDriver(Sample{Rate: model.Rate(rate), Staged: model.Bytes(30 * rate)})
		count, carried := means(p, d.run(p, 90)[450:])
		if carried < rate || count > 2*math.Ceil(fewest) {
			t.Errorf("seed %d: %.1f streams carry %.2f of the jobs' rate, and %.1f would do", seed, count, carried/rate, fewest)
		}
	}
}

func TestAFullLinkIsNoReasonForMoreStreams(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		link := 1e6 * math.Exp(3*random.Float64())
		p := widePath(link/(1+6*random.Float64()), link)
		p.request = 1e4 * math.Exp(6*random.Float64())
		streams := newDriver(hungry).run(p, 60)
		if count, _ := means(p, streams[100:]); slices.Max(streams) > Modest || count > 10 {
			t.Errorf("seed %d: up to %d streams, and %.1f in the long run", seed, slices.Max(streams), count)
		}
	}
}

func TestHungryJobsGetStreamsWhileTheyPay(t *testing.T) {
	capped := widePath(1e6, 1e9)
	erratic, near, counting, shallow := capped, capped, capped, widePath(1e6, 3e6)
	erratic.thinking = 4 * erratic.rtt
	near.rtt = time.Millisecond
	counting.logins = 3
	shallow.queue = 0
	for name, c := range map[string]struct {
		path        path
		least, most int
	}{
		"each stream is capped":                {capped, 64, 64},
		"and the server takes its time":        {erratic, 64, 64},
		"and the server is near":               {near, 64, 64},
		"and the server allows three logins":   {counting, 3, 3},
		"the link is full, and shows no queue": {shallow, 1, Modest},
	} {
		streams := newDriver(hungry).run(c.path, 60)[50:]
		outside := slices.DeleteFunc(streams, func(n int) bool { return c.least <= n && n <= c.most })
		if len(outside) > 30 { // Trials may take a twentieth of the time.
			t.Errorf("%s: for %d tenths of a second the limit was %v", name, len(outside), outside)
		}
	}
}

func TestSmallRequestsGetTheirStreamsWithinAFewRoundTrips(t *testing.T) {
	p := widePath(200e3, 1e9)
	p.request = 10e3
	if streams := newDriver(hungry).run(p, 1); streams[2] != 64 {
		t.Errorf("the limit went %v", streams)
	}
}

func TestStreamsThatOnlyWaitOnRoundTripsAreNotTriedFewer(t *testing.T) {
	p := widePath(200e3, 1e9)
	p.request = 10e3
	if streams := newDriver(hungry).run(p, 30); slices.Min(streams[2:]) != 64 {
		t.Errorf("the limit went %v", streams)
	}
}

func TestAmpleStockIsNoReasonForMoreStreams(t *testing.T) {
	p := widePath(1e6, 1e9)
	p.rtt = time.Millisecond
	streams := newDriver(Sample{Rate: 2e6, Staged: 100e6, Refill: 1e9}).run(p, 30)
	if slices.Max(streams) > Initial {
		t.Errorf("refilling took %d streams", slices.Max(streams))
	}
}

func TestACapOnTheRateIsNoReasonForMoreStreams(t *testing.T) {
	throttled := hungry
	throttled.Throttled = true
	d := newDriver(throttled)
	d.SetMaxRate(2e6)
	if streams := d.run(widePath(1e9, 2e6), 30); slices.Max(streams) > 2 {
		t.Errorf("2 MB/s took %d streams", slices.Max(streams))
	}
}

func TestAHostThatIsOftenDownMustCarryMoreWhileItIsUp(t *testing.T) {
	p := widePath(1e6, 1e9)
	_, carried := means(p, newDriver(Sample{Rate: 12e6, Staged: 12e6, Downtime: 0.5}).run(p, 20)[100:])
	if carried < 24e6 {
		t.Errorf("it carries %.0f bytes a second for half the time", carried)
	}
}

func TestALaterRunStartsFromWhatWasLearnt(t *testing.T) {
	counting := widePath(1e6, 1e9)
	counting.logins = 3
	for name, c := range map[string]struct {
		path path
		want int
	}{
		"capped streams": {widePath(1e6, 1e9), 64},
		"a full link":    {widePath(1e6, 2e6), Initial},
		"three logins":   {counting, 3},
	} {
		first, later := newDriver(hungry), newDriver(hungry)
		first.run(c.path, 20)
		needed, allowed := first.Learnt()
		later.Recall(later.sample.Time, needed, allowed)
		later.Waited(c.path.rtt)
		if later.Limit() != c.want {
			t.Errorf("%s: it starts with %d streams, want %d", name, later.Limit(), c.want)
		}
	}
}

func TestAServerThatRefusedEveryStreamHasShownNoLimit(t *testing.T) {
	d := newDriver(hungry)
	for others := Initial - 1; others >= 0; others-- {
		d.Refused(d.sample.Time, others)
	}
	if _, allowed := d.Learnt(); allowed != 0 {
		t.Errorf("it is remembered to allow %d", allowed)
	}
	if streams := d.run(widePath(1e6, 1e9), 5); streams[0] != 1 || streams[len(streams)-1] < Modest {
		t.Errorf("once it was back, the limit went %v", streams)
	}
}

// pass feeds the controller some epochs of a tenth of a second.
func (d *driver) pass(epochs int, busy, throughput float64) {
	s := &d.sample
	for range epochs {
		s.Time = s.Time.Add(time.Second / 10)
		s.Requests++
		s.Bytes += model.Bytes(throughput / 10)
		s.StreamSeconds += busy / 10
		d.Observe(*s)
	}
}

func TestTheLastBytesOfABurstAreNoMeasureOfAStream(t *testing.T) {
	d := newDriver(Sample{Rate: 60e6})
	d.pass(20, 16, 80e6)
	d.pass(1, 0.1, 4e6)
	if d.best > 6e6 {
		t.Errorf("streams of 5 MB/s are taken to carry %.0f", d.best)
	}
}

func TestFewerStreamsAreNotJudgedUntilTheOthersHaveFinished(t *testing.T) {
	d := newDriver(Sample{Rate: 70e6, Staged: 1e9})
	d.Waited(distant)
	d.pass(trialEpochs, 16, 80e6)
	fewer := d.Limit()
	d.pass(2*trialEpochs, 16, 80e6)
	d.pass(10, float64(fewer), 5e6*float64(fewer))
	if fewer >= 16 || d.Limit() < 16 {
		t.Errorf("it tried %d streams, which are too few, and now has %d", fewer, d.Limit())
	}
}

func TestAPlateauHoldsNoLongerThanItsThroughput(t *testing.T) {
	d := newDriver(hungry)
	full := widePath(100e6, 100e6)
	full.queue = 0
	d.run(full, 300)
	if streams := d.run(widePath(1e6, 100e6), 5); slices.Max(streams) <= Modest {
		t.Errorf("streams have slowed and the jobs starve, but the limit went %v", streams)
	}
}

func TestIdleSlotsGetTheFewMoreStreamsThatFillALink(t *testing.T) {
	p := widePath(1e6, 19e6)
	count, carried := means(p, newDriver(hungry).run(p, 30))
	if carried < 0.97*p.link || count > 2*p.link/p.stream {
		t.Errorf("%.1f streams fill %.2f of the link", count, carried/p.link)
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
		d := newDriver(Sample{Rate: 20e6, CostlyRanges: true})
		d.Answered(50*time.Millisecond, false)
		d.pass(2, 4, 8e6)
		if c.logins > 0 {
			d.Refused(d.sample.Time, c.logins)
		}
		piece := d.CostlyPiece(Need{Size: size, Due: c.due, Files: c.files, Bytes: size * model.Bytes(c.files)})
		if (piece < size) != c.split {
			t.Errorf("%s: a file of 4 MB is cut into pieces of %v", c.name, piece)
		}
	}
}

func TestAThinStockIsNotRiskedOnATrialOfFewerStreams(t *testing.T) {
	p := widePath(1e6, 1e9)
	const rate = 14e6
	d := newDriver(Sample{Rate: rate, Staged: 3 * rate})
	d.Waited(distant)
	if streams := d.run(p, 20); slices.Min(streams) < Modest {
		t.Errorf("every stream was needed, and the limit went %v", streams)
	}
}
