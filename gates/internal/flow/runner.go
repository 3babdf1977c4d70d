package flow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/internal/app"
)

// A runner runs one instance, and measures it.
type runner struct {
	app.Instance
	index      int
	env        *gates.Env
	parameters []*gates.Parameter
	inbox      chan message
	streams    []*stream
	// routes counts, for each reader of the dataset, the inputs by which its marks arrive.
	routes  map[int]int
	handled func(task int64) // set where marks end

	calling sync.Mutex // keeps Save apart from the stage's other methods
	stage   gates.Stage

	// These belong to the worker's goroutine.
	since  time.Time // when the work that is not yet in totals began, less any waits
	due    time.Time // when a live source's last batch should have been sent
	cutOff func() bool

	mu     sync.Mutex
	totals StageReport
}

func (w *runner) isSource() bool { return len(w.In) == 0 }

// run returns once the instance has ended its streams. A source ends when producing is done.
func (w *runner) run(ctx, producing context.Context) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	if w.isSource() {
		err = w.produce(producing)
	} else {
		err = w.consume(ctx)
	}
	if finisher, ok := w.stage.(gates.Finisher); ok && err == nil && ctx.Err() == nil {
		w.since = time.Now()
		err = w.call(finisher.Finish)
		w.account(0, 0, nil)
	}
	if err != nil || ctx.Err() != nil {
		return err // with no end sent, nothing downstream can take its part for the whole
	}
	w.mu.Lock()
	w.totals.Ended = true
	w.mu.Unlock()
	w.broadcast(ctx, message{})
	return nil
}

func (w *runner) produce(ctx context.Context) error {
	w.cutOff = func() bool { return ctx.Err() != nil }
	defer func() { w.cutOff = nil }()
	for w.since = time.Now(); ; {
		err := w.call(func() error { return w.stage.Process(ctx, gates.Batch{}) })
		if ctx.Err() != nil || err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure to read something
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (w *runner) consume(ctx context.Context) error {
	taskEnds := map[int64]int{}
	for open := len(w.In); open > 0; {
		select {
		case <-ctx.Done():
			return nil
		case p := <-w.inbox:
			switch {
			case p.isEnd():
				open--
			case p.batch != nil:
				if err := w.process(ctx, p); err != nil {
					return err
				}
			default:
				if taskEnds[p.taskEnd.Task]++; taskEnds[p.taskEnd.Task] == w.routes[p.taskEnd.Source] {
					delete(taskEnds, p.taskEnd.Task)
					w.forward(ctx, p.taskEnd)
				}
			}
		}
	}
	return nil
}

func (w *runner) process(ctx context.Context, p message) error {
	start, values := time.Now(), w.values()
	w.since = start
	if err := w.call(func() error { return w.stage.Process(ctx, *p.batch) }); err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure to read something
		return errors.New("it said that it had ended, as only a source may: a stage with inputs takes them to their end")
	} else if err != nil {
		return err
	}
	r := ack{Bytes: len(p.batch.Bytes()), Records: p.batch.Len(), Took: time.Since(start)}
	w.account(r.Bytes, r.Records, values)
	batchPool.Put(p.batch)
	p.ack(r)
	return nil
}

// call runs one of the stage's methods and sends on all that it emitted.
func (w *runner) call(method func() error) error {
	w.calling.Lock()
	defer w.calling.Unlock()
	err := method()
	if err == nil || errors.Is(err, io.EOF) {
		for _, out := range w.env.Outputs {
			out.Flush()
		}
	}
	return err
}

// forward sends a mark after everything that came of its task.
func (w *runner) forward(ctx context.Context, m *taskEnd) {
	if w.handled != nil {
		w.handled(m.Task)
	}
	w.broadcast(ctx, message{taskEnd: m})
}

func (w *runner) broadcast(ctx context.Context, p message) {
	for _, s := range w.streams {
		put(ctx, s.next, p)
	}
}

// send gives a batch to one copy of each stage that reads an output.
func (w *runner) send(ctx, producing context.Context, fanOuts []*fanOut, b gates.Batch) (next int) {
	start, size, next := time.Now(), len(b.Bytes()), maxBatch
	paced := w.Stage.Rate > 0 && !math.IsInf(w.Stage.Rate, 1)
	if paced {
		if w.due.IsZero() {
			w.due = start
		}
		w.due, next = w.due.Add(timeFor(size, w.Stage.Rate)), min(next, int(w.Stage.Rate*batchTime.Seconds()))
		sleep(producing, time.Until(w.due))
	}
	if w.cutOff != nil && w.cutOff() {
		return maxBatch // the stream was cut before these records
	}
	for _, f := range fanOuts {
		next = min(next, f.emptiest().send(ctx, b))
	}
	w.since = w.since.Add(time.Since(start))
	w.mu.Lock()
	w.totals.Out += int64(b.Len())
	if paced {
		w.totals.Lag = max(time.Since(w.due), 0)
	}
	w.mu.Unlock()
	if w.isSource() {
		w.account(size, 0, w.values())
	}
	return next
}

// values returns the value at which each parameter takes effect.
func (w *runner) values() []float64 {
	values := make([]float64, len(w.parameters))
	for n, p := range w.parameters {
		if values[n] = p.Value(); p.Enough != 0 && w.Stage.Parameters[n].Faster == (p.Enough > values[n]) {
			values[n] = p.Enough
		}
	}
	return values
}

// account adds a batch, its time and its output to the totals at once, so that their ratios are true.
func (w *runner) account(bytes, records int, values []float64) {
	now := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.totals.Bytes, w.totals.In = w.totals.Bytes+int64(bytes), w.totals.In+int64(records)
	w.totals.Busy, w.since = w.totals.Busy+now.Sub(w.since), now
	for n, value := range values {
		w.totals.Weighted[n] += value * float64(bytes)
	}
	if reader, ok := w.stage.(*datasetReader); ok {
		w.totals.Read = reader.progress()
	}
	for _, s := range w.streams {
		s.commit()
	}
}

func (w *runner) show(view gates.View) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.totals.View = gates.View{Lines: slices.Clone(view.Lines), Note: view.Note}
}

func (w *runner) addTo(r *Report) {
	w.mu.Lock()
	defer w.mu.Unlock()
	totals := w.totals
	totals.Weighted = slices.Clone(totals.Weighted)
	r.Stages = append(r.Stages, totals)
	for _, s := range w.streams {
		r.Streams = append(r.Streams, s.report())
	}
}
