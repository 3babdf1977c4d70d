package scheduler

import (
	"errors"
	"time"

	"github.com/sluice/sluice/model"
)

// ErrClosed answers a request to an engine that is closing or closed.
var ErrClosed = model.Mark(model.ErrConflict, errors.New("the site is shutting down"))

// An eventLoop is the way to run code on the goroutine that owns the engine's state.
type eventLoop struct {
	events  *mailbox[func()]
	stopped chan struct{}
}

func newEventLoop() *eventLoop {
	return &eventLoop{events: newMailbox[func()](), stopped: make(chan struct{})}
}

// post has the loop run event. It never blocks.
func (l *eventLoop) post(event func()) { l.events.put(event) }

// wake has the loop take a step.
func (l *eventLoop) wake() { signal(l.events.ready) }

// call has the loop run request, and waits for its answer.
func (l *eventLoop) call(request func() error) error {
	answer := make(chan error, 1)
	l.post(func() { answer <- request() })
	select {
	case err := <-answer:
		return err
	case <-l.stopped:
		return ErrClosed
	}
}

// do is call for a request that cannot fail.
func (l *eventLoop) do(request func()) error {
	return l.call(func() error {
		request()
		return nil
	})
}

// read runs look on the loop or, once the loop has ended and nothing changes any more, directly.
func (l *eventLoop) read(look func()) {
	if l.do(look) != nil {
		look()
	}
}

// ask is call for a request that has a result.
func ask[T any](l *eventLoop, request func() (T, error)) (result T, err error) {
	err = l.call(func() (err error) {
		result, err = request()
		return err
	})
	return result, err
}

// An alarm is a timer that is reset only when it must ring sooner, which keeps a busy loop cheap.
type alarm struct {
	*time.Timer
	at time.Time // zero if it is not set
}

func newAlarm() *alarm {
	a := &alarm{Timer: time.NewTimer(time.Hour)}
	a.Stop()
	return a
}

func (a *alarm) setNoLaterThan(at time.Time) {
	if !at.IsZero() && (a.at.IsZero() || at.Before(a.at)) {
		a.at = at
		a.Reset(time.Until(at))
	}
}
