package sim

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
)

// setupWaits is how many latencies pass, in logging in and listing, before a host's first request.
const setupWaits = 3

// A transfer is one fetch of one file, over one stream or several.
type transfer struct {
	size      float64
	streams   int
	began     float64
	cancelled bool
	arrived   func(lead float64)
}

// A link carries a host's transfers in order of rank. All the streams that are
// receiving get the same rate, so one running total says when each will end.
type link struct {
	Host
	clock    *clock
	splitter *streams.Controller
	waiting  queue[*transfer] // by rank
	flowing  queue[*transfer] // by the value of each at which they end

	busy, receiving int // streams
	outages         int // under way
	each            float64
	clocked         float64
	plans           int // only the event of the latest plan counts

	received, busySeconds float64
}

func newLink(h Host, c *clock) *link {
	l := &link{Host: h, clock: c, splitter: streams.NewController(h.Streams)}
	// The engine's controller splits the files, as it would once it had measured this host.
	l.splitter.Observe(streams.Sample{Time: c.time()})
	l.splitter.Observe(streams.Sample{Time: c.time().Add(time.Second), StreamSeconds: 1, Bytes: model.Bytes(min(h.Stream, h.Bandwidth/streams.Initial+1))})
	l.splitter.Answered(h.Latency.Std() + 1)
	l.interrupt(Outage{For: setupWaits * h.Latency}, func() {})
	return l
}

func (l *link) interrupt(o Outage, began func()) {
	l.clock.after(o.At.Std().Seconds(), func() {
		began()
		l.change(func() { l.outages++ })
		l.clock.after(o.For.Std().Seconds(), func() { l.change(func() { l.outages-- }) })
		if o.At = o.Every; o.Every > 0 {
			l.interrupt(o, began)
		}
	})
}

func (l *link) order(t *transfer, rank uint64) {
	l.waiting.add(float64(rank), t)
	if l.busy < l.Streams {
		l.change(func() {})
	}
}

// rate is what each receiving stream carries.
func (l *link) rate() float64 {
	if l.outages > 0 || l.receiving == 0 {
		return 0
	}
	perStream := float64(l.Stream) * min(1, float64(l.Streams)/float64(l.busy))
	return min(perStream, float64(l.Bandwidth)/float64(l.receiving))
}

func (l *link) catchUp() {
	elapsed := l.clock.now - l.clocked
	l.clocked = l.clock.now
	l.each += l.rate() * elapsed
	l.received += l.rate() * elapsed * float64(l.receiving)
	if l.busy > 0 {
		l.busySeconds += elapsed
	}
}

// change settles the time up to now at the old rate, and plans the next arrival at the new.
func (l *link) change(apply func()) {
	l.catchUp()
	apply()
	for l.outages == 0 && l.busy < l.Streams && l.waiting.len() > 0 {
		if t := l.waiting.take(); !t.cancelled {
			l.request(t)
		}
	}
	l.plans++
	if plan, rate := l.plans, l.rate(); rate > 0 {
		l.clock.after(max(0, l.flowing.nextKey()-l.each)/rate, func() {
			if plan == l.plans {
				l.change(l.deliver)
			}
		})
	}
}

func (l *link) request(t *transfer) {
	piece := l.splitter.Piece(model.Bytes(t.size), 0)
	t.began, t.streams = l.clock.now, min(l.Streams, max(1, int(math.Round(t.size/float64(piece)))))
	l.busy += t.streams
	l.clock.after(l.Latency.Std().Seconds(), func() {
		l.change(func() {
			l.receiving += t.streams
			l.flowing.add(l.each+t.size/float64(t.streams), t)
		})
	})
}

func (l *link) deliver() {
	t := l.flowing.take()
	l.busy, l.receiving = l.busy-t.streams, l.receiving-t.streams
	if !t.cancelled {
		t.arrived(l.clock.now - t.began)
	}
}
