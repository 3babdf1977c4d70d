package flow

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/internal/adapt"
)

const (
	// batchTime is how much of its receiver's work a batch holds, so that slow streams stay smooth.
	batchTime = 10 * time.Millisecond
	// maxBatch keeps the batches of fast streams in the processor's cache.
	maxBatch = 64 << 10

	// queueTime is how much work a queue holds. Behind a live source it holds [adapt.Capacity].
	queueTime = 250 * time.Millisecond
	// maxQueue is the most bytes in a queue.
	maxQueue = 4 << 20
	// maxMessages is the most messages in an inbox, however small they are.
	maxMessages = 1024
)

// A message holds a batch or the end of a task. With neither, it is the end of the stream.
type message struct {
	batch   *gates.Batch // from batchPool, to which its receiver returns it
	taskEnd *taskEnd
	sent    time.Time
	// ack is called once a batch has been handled.
	ack func(ack)
}

func (m message) isEnd() bool { return m.batch == nil && m.taskEnd == nil }

// A taskEnd follows the last record of a task through the graph.
type taskEnd struct {
	Task   int64
	Source int // the instance that read it
}

// An ack tells a sender that a batch has left the queue.
type ack struct {
	Bytes, Records int
	Took           time.Duration
}

var batchPool = sync.Pool{New: func() any { return new(gates.Batch) }}

// A stream is the sender's side of a connection between two instances. By
// counting acks it bounds all that lies between them, on links too.
type stream struct {
	index int
	label string // what the receiver sees in Batch.From
	link  float64
	depth time.Duration
	next  chan<- message // the receiver's inbox, or a link to it
	freed chan struct{}

	// Only the sender's goroutine uses sent. Commit copies it to totals.
	sent struct{ bytes, records int64 }

	mu      sync.Mutex
	totals  adapt.Stream
	waiting int64 // records sent and not yet handled
	handled int64 // bytes that the receiver has handled
	service speed // of the receiver
	transit speed // of the network
}

// A speed is an exponential moving average of seconds per byte.
type speed struct{ seconds, bytes float64 }

func (s *speed) add(bytes int, took time.Duration) {
	s.seconds = 0.9*s.seconds + took.Seconds()
	s.bytes = 0.9*s.bytes + float64(bytes)
}

func (s speed) cost() float64 { return s.seconds / max(s.bytes, 1) }

// bytesIn returns how much the slowest part of the stream handles in d, up to limit. Early
// measurements are unreliable, so it returns at most four times what has been handled so far.
func (s *stream) bytesIn(d time.Duration, limit int64) int64 {
	cost := max(s.service.cost(), s.transit.cost(), 1e-12)
	if s.link > 0 {
		cost = max(cost, 1/s.link)
	}
	return max(min(int64(d.Seconds()/cost), 4*s.handled, limit), 1)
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
	s.totals.Queued += size
	s.waiting += int64(b.Len())
	next = int(s.bytesIn(batchTime, maxBatch))
	s.mu.Unlock()

	s.sent.bytes += size
	s.sent.records += int64(b.Len())
	copied := batchPool.Get().(*gates.Batch)
	copied.Set(b)
	copied.From = s.label
	put(ctx, s.next, message{batch: copied, sent: time.Now(), ack: s.acknowledge})
	return next
}

func put(ctx context.Context, to chan<- message, m message) {
	select {
	case to <- m:
	case <-ctx.Done():
	}
}

func (s *stream) acknowledge(r ack) {
	s.mu.Lock()
	s.totals.Queued -= int64(r.Bytes)
	s.waiting -= int64(r.Records)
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
	s.totals.Carried += int64(bytes)
	s.totals.Transit += took
	s.transit.add(bytes, took)
}

// commit makes what has been sent so far part of the totals.
func (s *stream) commit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.totals.Bytes = s.sent.bytes
	s.totals.Records = s.sent.records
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

// emptiest picks the copy for the next batch. Copies that are equally full take turns.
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
