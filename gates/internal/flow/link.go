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

// throttle passes parcels on as a link of the given speed would.
func throttle(ctx context.Context, from <-chan message, to chan<- message, bytesPerSecond float64) {
	var free time.Time // by the link's own clock, so that oversleeping costs it nothing
	for {
		select {
		case <-ctx.Done():
			return
		case p := <-from:
			if p.batch != nil {
				free = latest(free, p.sent).Add(timeFor(len(p.batch.Bytes()), bytesPerSecond))
				sleep(ctx, time.Until(free))
			}
			if put(ctx, to, p); p.isEnd() {
				return
			}
		}
	}
}

// A frame is a parcel on the network.
type frame struct {
	Batch   []byte
	TaskEnd *taskEnd
}

// A reply goes back twice for each batch: empty when it arrives, and with a
// ack when it has been handled. That tells a slow network from a slow stage.
type reply struct{ Ack *ack }

// A sentBatch is a batch that has yet to arrive.
type sentBatch struct {
	at    time.Time
	bytes int
}

// A batch smaller than smallFrame lingers for company, or the frames' own bytes could fill the link.
const smallFrame, linger = 16 << 10, 5 * time.Millisecond

// transmit sends a stream's parcels to another node, up to its end.
func transmit(ctx context.Context, from <-chan message, conn io.Writer, inTransit chan<- sentBatch) error {
	frames := gob.NewEncoder(conn)
	var gathered []byte
	var due <-chan time.Time
	flush := func() error {
		batch := gathered
		if gathered, due = gathered[:0], nil; len(batch) == 0 {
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
		case p := <-from:
			if p.batch == nil {
				if err = cmp.Or(flush(), frames.Encode(frame{TaskEnd: p.taskEnd})); p.isEnd() {
					return err
				}
				break
			}
			gathered = append(gathered, p.batch.Bytes()...)
			if batchPool.Put(p.batch); len(gathered) >= smallFrame {
				err = flush()
			} else if due == nil {
				due = time.After(linger)
			}
		}
		if err != nil {
			return err
		}
	}
}

// A delay of up to jitter is put down to chance. A link that is full delays every batch by more.
const jitter = 50 * time.Millisecond

// readReplies credits s until the connection closes.
func readReplies(conn io.Reader, s *stream, inTransit <-chan sentBatch) error {
	replies := gob.NewDecoder(conn)
	latency, lastArrival := time.Duration(math.MaxInt64), time.Time{}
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
		d, now := <-inTransit, time.Now()
		latency = min(latency, now.Sub(d.at))
		s.recordTransit(d.bytes, max(now.Sub(latest(lastArrival, d.at.Add(latency+jitter))), 0))
		lastArrival = now
	}
}

// receive puts the parcels that another node sends into an inbox, up to the stream's end.
func receive(ctx context.Context, conn io.ReadWriter, label string, inbox chan<- message) error {
	frames, replies := gob.NewDecoder(conn), gob.NewEncoder(conn)
	var replying sync.Mutex
	answer := func(r reply) {
		replying.Lock()
		defer replying.Unlock()
		_ = replies.Encode(r) // the reading sides report a broken connection
	}
	acknowledge := func(r ack) { answer(reply{&r}) }
	for {
		own := batchPool.Get().(*gates.Batch)
		f := frame{Batch: own.Bytes()[:0]}
		err := frames.Decode(&f)
		if err != nil {
			return err
		}
		p := message{taskEnd: f.TaskEnd}
		if len(f.Batch) > 0 {
			answer(reply{})
			if *own, err = gates.ParseBatch(f.Batch); err != nil {
				return err
			}
			own.From, p.batch, p.ack = label, own, acknowledge
		}
		if put(ctx, inbox, p); p.isEnd() {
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
