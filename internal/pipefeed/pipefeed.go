// Package pipefeed gives a task its inputs through named pipes.
//
// Nothing is written to a pipe until the task has opened it. The pipe is then replaced by a new one of the
// same name, so a tool that opens its input again reads it from the start, and never from the middle.
// A pipe is closed only after its input's last byte, so no failure looks like the end of the file.
package pipefeed

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// No portable call waits for a pipe to be opened without taking a thread, so the pipes are looked at.
	// The interval is a part of the time since anything last happened, within these bounds.
	minInterval, maxInterval = 50 * time.Microsecond, 20 * time.Millisecond
	intervalDivisor          = 8
)

// An Input is one file of a task.
type Input struct {
	// Name is for messages.
	Name string
	// NewPipe puts a pipe at the input's path, in place of any earlier one, and returns its writing end.
	NewPipe func() (*os.File, error)
	// Open returns the file from its start. The reader gives io.EOF only if the file is sound, and closing
	// it interrupts a read. Open is called again only after the last reader has been closed.
	Open func() io.ReadCloser
}

// A Delivery is what has gone into an input's pipe.
type Delivery struct {
	// Bytes is the most that one pass has written, and Whole says that this was all of the file.
	Bytes model.Bytes
	Whole bool
}

// A Feeder feeds the pipes of one attempt.
type Feeder struct {
	inputs  []*input
	fail    func(error)
	passEnd chan struct{} // is signalled when a pass has ended
	quit    chan struct{}
	watcher sync.WaitGroup
}

type input struct {
	Input
	waiting   *os.File // the pipe that is at its path
	pass      *pass    // the latest, if it has had one
	delivered Delivery
}

// A pass is one reading of an input from its start.
type pass struct {
	pipe   *os.File
	source io.ReadCloser
	// written is closed when there is nothing more to write. The fields below it are set by then.
	written  chan struct{}
	delivery Delivery
}

// Start makes the pipes, and feeds each once it is opened. If an input cannot be delivered, fail is called on
// another goroutine. The caller must then stop the task. In any case it calls Stop once the task has ended.
func Start(inputs []Input, fail func(error)) (*Feeder, error) {
	f := &Feeder{fail: fail, passEnd: make(chan struct{}, 1), quit: make(chan struct{})}
	for _, in := range inputs {
		pipe, err := in.NewPipe()
		if err != nil {
			f.Stop()
			return nil, fmt.Errorf("make a pipe for %s: %w", in.Name, err)
		}
		f.inputs = append(f.inputs, &input{Input: in, waiting: pipe})
	}
	f.watcher.Go(f.watch)
	return f, nil
}

// Stop closes the pipes, and says what each input has delivered.
func (f *Feeder) Stop() []Delivery {
	close(f.quit)
	f.watcher.Wait()
	deliveries := make([]Delivery, len(f.inputs))
	for i, in := range f.inputs {
		in.endPass()
		_ = in.waiting.Close() // Nothing has been written to it.
		deliveries[i] = in.delivered
	}
	return deliveries
}

func (f *Feeder) watch() {
	timer := time.NewTimer(minInterval)
	defer timer.Stop()
	lastEvent := time.Now()
	for {
		select {
		case <-f.quit:
			return
		case <-f.passEnd: // The task may be about to open its next input.
			lastEvent = time.Now()
		case <-timer.C:
		}
		lookedAt := time.Now()
		for _, in := range f.inputs {
			if !hasReader(in.waiting) {
				continue
			}
			if err := f.beginPass(in); err != nil {
				f.fail(err)
				return
			}
			lastEvent = time.Now()
			lookedAt = lastEvent
		}
		interval := min(max(time.Since(lastEvent)/intervalDivisor, minInterval), maxInterval)
		timer.Reset(max(interval, time.Since(lookedAt))) // Very many pipes take a while to look at.
	}
}

// beginPass answers the opening of an input's pipe.
func (f *Feeder) beginPass(in *input) error {
	if in.pass != nil && in.pass.isBeingRead() {
		return fmt.Errorf("it opened %s twice at once, and a stream has one reader at a time: "+
			"pass it on with tee, or leave out `stream`", in.Name)
	}
	in.endPass()
	next, err := in.NewPipe()
	if err != nil {
		return fmt.Errorf("make a pipe for %s: %w", in.Name, err)
	}
	in.pass = &pass{pipe: in.waiting, source: in.Open(), written: make(chan struct{})}
	in.waiting = next
	go f.write(in.pass)
	return nil
}

func (f *Feeder) write(p *pass) {
	n, err := io.Copy(&growingPipe{file: p.pipe}, p.source)
	p.delivery = Delivery{Bytes: model.Bytes(n), Whole: err == nil}
	stoppedReading := err != nil && (errors.Is(err, syscall.EPIPE) || !hasReader(p.pipe))
	if err != nil && !stoppedReading {
		f.fail(err)
	}
	close(p.written)
	if err == nil {
		_ = p.pipe.Close() // Closing a pipe loses nothing.
	}
	_ = p.source.Close() // The rest is not fetched.
	select {
	case f.passEnd <- struct{}{}:
	default:
	}
}

func (p *pass) isBeingRead() bool {
	select {
	case <-p.written:
		return false
	default:
		return hasReader(p.pipe)
	}
}

// endPass interrupts the input's pass, if it is still under way.
func (in *input) endPass() {
	p := in.pass
	if p == nil {
		return
	}
	// The pipe goes first, so that the end of the source is not taken for a failure.
	_ = p.pipe.Close()
	_ = p.source.Close()
	<-p.written
	if !in.delivered.Whole && p.delivery.Bytes >= in.delivered.Bytes {
		in.delivered = p.delivery
	}
	in.pass = nil
}

// A growingPipe enlarges its pipe only once much has gone through, because Linux caps the total size of a user's pipes.
type growingPipe struct {
	file    *os.File
	written int
}

const largePipe = 1 << 20

func (p *growingPipe) Write(data []byte) (int, error) {
	if p.written < largePipe {
		p.written += len(data)
		if p.written >= largePipe {
			enlarge(p.file, largePipe)
		}
	}
	return p.file.Write(data)
}
