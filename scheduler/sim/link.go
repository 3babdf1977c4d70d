package sim

import (
	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
)

// setupLatencies is how many latencies pass, in logging in and listing, before a host's first request.
const setupLatencies = 3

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
	splitter splitter
	waiting  priorityQueue[*transfer] // by rank
	flowing  priorityQueue[*transfer] // by the value of perStream at which they end

	busyStreams, receivingStreams int
	requestedFiles                int     // that have streams
	requestedBytes                float64 // of those files
	outages                       int     // that are under way
	bandwidth                     float64 // just now

	perStream   float64 // the bytes that a stream would have carried if it had always been receiving
	received    float64
	busySeconds float64
	countedTo   float64 // the time up to which those three are counted

	generation int // rises with each change, so that an arrival that was scheduled before it is ignored
}

func newLink(h Host, c *clock) *link {
	l := &link{Host: h, clock: c, splitter: newSplitter(h, c.time()), bandwidth: float64(h.Bandwidth)}
	l.scheduleOutage(Outage{For: setupLatencies * h.Latency}, func() {})
	return l
}

// scheduleOutage calls onEdge just before each start and each end of the outage.
func (l *link) scheduleOutage(o Outage, onEdge func()) {
	l.clock.after(o.At.Std().Seconds(), func() {
		onEdge()
		l.change(func() { l.outages++ })
		l.clock.after(o.For.Std().Seconds(), func() {
			onEdge()
			l.change(func() { l.outages-- })
		})
		if o.Every > 0 {
			o.At = o.Every
			l.scheduleOutage(o, onEdge)
		}
	})
}

// followProfile sets the bandwidth from the host's profile once a second, and calls onChange each time.
func (l *link) followProfile(second int, onChange func()) {
	onChange()
	l.change(func() { l.bandwidth = float64(l.Bandwidth) * l.Profile[second%len(l.Profile)] })
	l.clock.after(1, func() { l.followProfile(second+1, onChange) })
}

func (l *link) order(t *transfer, rank uint64) {
	l.count()
	l.waiting.push(float64(rank), t)
	if l.hasUseForStream() {
		l.change(func() {})
	}
}

// hasUseForStream says whether the engine's controller would open another stream. It stops once the
// link is full and the wait for one file's first byte is hidden by others, so files arrive in order.
func (l *link) hasUseForStream() bool {
	bandwidth := float64(l.Bandwidth)
	linkIsFull := l.busyStreams >= streams.Initial && float64(l.busyStreams)*float64(l.Stream) >= 2*bandwidth
	latencyIsHidden := l.requestedFiles >= 4 && l.requestedBytes >= 8*bandwidth*l.Latency.Std().Seconds()
	return l.busyStreams < l.Streams && (!linkIsFull || !latencyIsHidden)
}

// status returns the host's counters, as the engine's pool would.
func (l *link) status() model.HostStatus {
	l.count()
	return model.HostStatus{Origin: l.Name, Received: model.Bytes(l.received), BusySeconds: l.busySeconds}
}

// streamRate is what each receiving stream carries.
func (l *link) streamRate() float64 {
	if l.outages > 0 || l.receivingStreams == 0 {
		return 0
	}
	// The last file to be split may take the streams past their limit. They then share what the limit allows.
	perStream := float64(l.Stream) * min(1, float64(l.Streams)/float64(l.busyStreams))
	return min(perStream, l.bandwidth/float64(l.receivingStreams))
}

// count brings the counters up to now.
func (l *link) count() {
	elapsed := l.clock.now - l.countedTo
	l.countedTo = l.clock.now
	carried := l.streamRate() * elapsed
	l.perStream += carried
	l.received += carried * float64(l.receivingStreams)
	if l.busyStreams > 0 || l.waiting.len() > 0 {
		l.busySeconds += elapsed
	}
}

// change counts the time up to now at the old rate, and schedules the next arrival at the new.
func (l *link) change(apply func()) {
	l.count()
	apply()
	for l.outages == 0 && l.hasUseForStream() && l.waiting.len() > 0 {
		if t := l.waiting.pop(); !t.cancelled {
			l.request(t)
		}
	}
	l.generation++
	rate := l.streamRate()
	if rate == 0 {
		return
	}
	generation := l.generation
	l.clock.after(max(0, l.flowing.minKey()-l.perStream)/rate, func() {
		if generation == l.generation {
			l.change(l.deliver)
		}
	})
}

func (l *link) request(t *transfer) {
	t.began = l.clock.now
	t.streams = l.splitter.streamsFor(t.size)
	l.busyStreams += t.streams
	l.requestedFiles++
	l.requestedBytes += t.size
	l.clock.after(l.Latency.Std().Seconds(), func() {
		l.change(func() {
			l.receivingStreams += t.streams
			l.flowing.push(l.perStream+t.size/float64(t.streams), t)
		})
	})
}

func (l *link) deliver() {
	t := l.flowing.pop()
	l.busyStreams -= t.streams
	l.requestedFiles--
	l.requestedBytes -= t.size
	l.receivingStreams -= t.streams
	if !t.cancelled {
		t.arrived(l.clock.now - t.began)
	}
}
