package flow

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/internal/adapt"
)

const (
	// A batch holds this much of its receiver's work, so that slow streams stay smooth,
	batchTime = 10 * time.Millisecond
	// and at most this many bytes, so that fast ones stay in the processor's cache.
	maxBatch = 64 << 10

	// A queue holds this much work, or [adapt.Capacity] behind a live source,
	queueTime = 250 * time.Millisecond
	// and at most this many bytes.
	maxQueue = 4 << 20
	// An inbox holds this many parcels, however small they are.
	maxMessages = 1024
)

// A message is a batch, a mark, or if neither, the end of a stream.
type message struct {
	batch   *gates.Batch // from batches; its receiver puts it back
	taskEnd *taskEnd
	sent    time.Time
	// ack is called once a batch has been handled.
	ack func(ack)
}

func (p message) isEnd() bool { return p.batch == nil && p.taskEnd == nil }

// A taskEnd follows the last record of a task through the graph.
type taskEnd struct {
	Task   int64
	Source int // the instance that read it
}

// A ack tells a sender that a batch has left the queue.
type ack struct {
	Bytes, Records int
	Took           time.Duration
}

var batchPool = sync.Pool{New: func() any { return new(gates.Batch) }}

// A stream is the sender's side of a connection between two instances. It
// bounds all that lies between them, links included, by counting receipts.
type stream struct {
	index int
	label string // what the receiver sees in Batch.From
	link  float64
	depth time.Duration
	next  chan<- message // the receiver's inbox, or a link to it
	freed chan struct{}

	// sent is the sender's alone; totals has the same figures as of its last whole batch.
	sent struct{ bytes, records int64 }

	mu               sync.Mutex
	totals           adapt.Stream
	waiting          int64 // records
	handled          int64 // bytes
	service, transit speed
}

// A speed is a fading mean of seconds per byte.
type speed struct{ seconds, bytes float64 }

func (s *speed) add(bytes int, took time.Duration) {
	s.seconds, s.bytes = 0.9*s.seconds+took.Seconds(), 0.9*s.bytes+float64(bytes)
}

func (s speed) cost() float64 { return s.seconds / max(s.bytes, 1) }

// bytesIn returns how much the slowest part of the stream handles in d. It
// trusts a speed only so far beyond the bytes that it was measured on.
func (s *stream) bytesIn(d time.Duration, most int64) int64 {
	cost := max(s.service.cost(), s.transit.cost(), 1e-12)
	if s.link > 0 {
		cost = max(cost, 1/s.link)
	}
	return max(min(int64(d.Seconds()/cost), 4*s.handled, most), 1)
}

// send queues a copy of b once there is room, and returns the best size for the next batch.
func (s *stream) send(ctx context.Context, b gates.Batch) (next int) {
	size := int64(len(b.Bytes()))
	s.mu.Lock()
	for s.totals.Queued >= s.bytesIn(s.depth, maxQueue) {
		s.mu.Unlock()
		select {
		case <-s.freed:
		case <-ctx.Done():
			return maxBatch
		}
		s.mu.Lock()
	}
	s.totals.Queued, s.waiting = s.totals.Queued+size, s.waiting+int64(b.Len())
	next = int(s.bytesIn(batchTime, maxBatch))
	s.mu.Unlock()

	s.sent.bytes, s.sent.records = s.sent.bytes+size, s.sent.records+int64(b.Len())
	own := batchPool.Get().(*gates.Batch)
	own.Set(b)
	own.From = s.label
	put(ctx, s.next, message{batch: own, sent: time.Now(), ack: s.acknowledge})
	return next
}

func put(ctx context.Context, to chan<- message, p message) {
	select {
	case to <- p:
	case <-ctx.Done():
	}
}

func (s *stream) acknowledge(r ack) {
	s.mu.Lock()
	s.totals.Queued, s.waiting = s.totals.Queued-int64(r.Bytes), s.waiting-int64(r.Records)
	s.handled += int64(r.Bytes)
	s.service.add(r.Bytes, r.Took)
	s.mu.Unlock()
	select {
	case s.freed <- struct{}{}:
	default:
	}
}

// recordTransit notes how long the network took over a batch.
func (s *stream) recordTransit(bytes int, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.totals.Carried, s.totals.Transit = s.totals.Carried+int64(bytes), s.totals.Transit+took
	s.transit.add(bytes, took)
}

// commit makes what has been sent so far part of the totals.
func (s *stream) commit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.totals.Bytes, s.totals.Records = s.sent.bytes, s.sent.records
}

func (s *stream) report() StreamReport {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.totals.Room = s.bytesIn(s.depth, maxQueue)
	return StreamReport{Index: s.index, Stream: s.totals, Waiting: s.waiting}
}

// A fanOut is the streams from one output to the copies of one stage.
type fanOut struct {
	streams []*stream
	turn    int
}

// emptiest picks the copy for the next batch. Equals take turns.
func (f *fanOut) emptiest() *stream {
	if len(f.streams) == 1 {
		return f.streams[0]
	}
	f.turn++
	var best *stream
	var least float64
	for i := range f.streams {
		s := f.streams[(f.turn+i)%len(f.streams)]
		r := s.report()
		if full := float64(r.Queued) / float64(r.Room); best == nil || full < least {
			best, least = s, full
		}
	}
	return best
}
