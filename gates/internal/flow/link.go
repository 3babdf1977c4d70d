package flow

import (
	"cmp"
	"context"
	"encoding/gob"
	"io"
	"math"
	"sync"
	"time"

	"github.com/sluice/sluice/gates"
)

// throttle passes messages on as a link of the given speed would.
func throttle(ctx context.Context, from <-chan message, to chan<- message, bytesPerSecond float64) {
	// free is when the link will have carried all that it was given.
	// It advances by the link's speed alone, so that oversleeping does not slow the link.
	var free time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case m := <-from:
			if m.batch != nil {
				free = latest(free, m.sent).Add(timeFor(len(m.batch.Bytes()), bytesPerSecond))
				sleep(ctx, time.Until(free))
			}
			put(ctx, to, m)
			if m.isEnd() {
				return
			}
		}
	}
}

// A frame is a message on the network.
type frame struct {
	Batch   []byte
	TaskEnd *taskEnd
}

// A reply goes back twice for each batch: empty when it arrives, and with an
// ack when it has been handled. That tells a slow network from a slow stage.
type reply struct{ Ack *ack }

// A sentBatch is a batch that has yet to arrive.
type sentBatch struct {
	at    time.Time
	bytes int
}

// A batch smaller than minFrame waits up to coalesceDelay for others to share its frame.
// Otherwise the frames' overhead could fill the link.
const (
	minFrame      = 16 << 10
	coalesceDelay = 5 * time.Millisecond
)

// transmit sends a stream's messages to another node, up to its end.
func transmit(ctx context.Context, from <-chan message, conn io.Writer, inTransit chan<- sentBatch) error {
	frames := gob.NewEncoder(conn)
	var gathered []byte
	var due <-chan time.Time
	flush := func() error {
		batch := gathered
		gathered = gathered[:0]
		due = nil
		if len(batch) == 0 {
			return nil
		}
		select {
		case inTransit <- sentBatch{time.Now(), len(batch)}:
			return frames.Encode(frame{Batch: batch})
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-due:
			err = flush()
		case m := <-from:
			if m.batch == nil {
				err = cmp.Or(flush(), frames.Encode(frame{TaskEnd: m.taskEnd}))
				if m.isEnd() {
					return err
				}
				break
			}
			gathered = append(gathered, m.batch.Bytes()...)
			batchPool.Put(m.batch)
			if len(gathered) >= minFrame {
				err = flush()
			} else if due == nil {
				due = time.After(coalesceDelay)
			}
		}
		if err != nil {
			return err
		}
	}
}

// jitter is the delay that is taken to be noise. A link that is full delays every batch by more.
const jitter = 50 * time.Millisecond

// readReplies passes acks and transit times to s until the connection closes.
func readReplies(conn io.Reader, s *stream, inTransit <-chan sentBatch) error {
	replies := gob.NewDecoder(conn)
	latency := time.Duration(math.MaxInt64) // the shortest round trip so far
	var lastArrival time.Time
	for {
		var r reply
		if err := replies.Decode(&r); err != nil {
			return err
		}
		if r.Ack != nil {
			s.acknowledge(*r.Ack)
			continue
		}
		// A batch had the network to itself from when the one before it arrived,
		// or from when it would have arrived itself had it been empty.
		sent := <-inTransit
		now := time.Now()
		latency = min(latency, now.Sub(sent.at))
		began := latest(lastArrival, sent.at.Add(latency+jitter))
		s.recordTransit(sent.bytes, max(now.Sub(began), 0))
		lastArrival = now
	}
}

// receive puts the messages that another node sends into an inbox, up to the stream's end.
func receive(ctx context.Context, conn io.ReadWriter, label string, inbox chan<- message) error {
	frames, replies := gob.NewDecoder(conn), gob.NewEncoder(conn)
	var replying sync.Mutex
	answer := func(r reply) {
		replying.Lock()
		defer replying.Unlock()
		_ = replies.Encode(r) // The next read reports a broken connection.
	}
	acknowledge := func(r ack) { answer(reply{&r}) }
	for {
		batch := batchPool.Get().(*gates.Batch)
		f := frame{Batch: batch.Bytes()[:0]}
		err := frames.Decode(&f)
		if err != nil {
			return err
		}
		m := message{taskEnd: f.TaskEnd}
		if len(f.Batch) > 0 {
			answer(reply{})
			if *batch, err = gates.ParseBatch(f.Batch); err != nil {
				return err
			}
			batch.From = label
			m.batch = batch
			m.ack = acknowledge
		}
		put(ctx, inbox, m)
		if m.isEnd() {
			return nil
		}
	}
}

func timeFor(bytes int, bytesPerSecond float64) time.Duration {
	return time.Duration(float64(bytes) / bytesPerSecond * float64(time.Second))
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func sleep(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
}
