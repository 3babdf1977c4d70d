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
	// routes counts, for each reader of the dataset, the inputs by which its task ends arrive.
	routes map[int]int
	// handled is set only for the result, where the ends of tasks arrive last.
	handled func(task int64)

	calling sync.Mutex // keeps Save apart from the stage's other methods
	stage   gates.Stage

	// These fields belong to the runner's goroutine.
	workBegan time.Time   // the start of the work that is not yet in totals, moved later by any waits
	due       time.Time   // when a live source's last batch should have been sent
	cutOff    func() bool // reports whether a running source has been told to stop

	mu         sync.Mutex
	totals     StageReport
	inCall     bool      // one of the stage's methods is running
	sending    bool      // the stage is waiting for its records to be taken
	lastActive time.Time // when the stage was last called, or last emitted or showed anything
}

func (r *runner) isSource() bool { return len(r.In) == 0 }

// run returns once the instance has ended its streams. A source ends when producing is done.
func (r *runner) run(ctx, producing context.Context) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	if r.isSource() {
		err = r.produce(producing)
	} else {
		err = r.consume(ctx)
	}
	if finisher, ok := r.stage.(gates.Finisher); ok && err == nil && ctx.Err() == nil {
		r.workBegan = time.Now()
		err = r.call(finisher.Finish)
		r.account(0, 0, nil)
	}
	if err != nil || ctx.Err() != nil {
		// The streams are not ended, so that no later stage mistakes partial input for all of it.
		return err
	}
	r.mu.Lock()
	r.totals.Ended = true
	r.mu.Unlock()
	r.broadcast(ctx, message{})
	return nil
}

func (r *runner) produce(ctx context.Context) error {
	r.cutOff = func() bool { return ctx.Err() != nil }
	defer func() { r.cutOff = nil }()
	r.workBegan = time.Now()
	for {
		err := r.call(func() error { return r.stage.Process(ctx, gates.Batch{}) })
		if ctx.Err() != nil || err == io.EOF { //nolint:errorlint // A wrapped EOF is a failure to read something.
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (r *runner) consume(ctx context.Context) error {
	taskEnds := map[int64]int{}
	for open := len(r.In); open > 0; {
		select {
		case <-ctx.Done():
			return nil
		case m := <-r.inbox:
			switch {
			case m.isEnd():
				open--
			case m.batch != nil:
				if err := r.process(ctx, m); err != nil {
					return err
				}
			default:
				// The task has ended here once its end has come by every route.
				taskEnds[m.taskEnd.Task]++
				if taskEnds[m.taskEnd.Task] == r.routes[m.taskEnd.Source] {
					delete(taskEnds, m.taskEnd.Task)
					r.forward(ctx, m.taskEnd)
				}
			}
		}
	}
	return nil
}

func (r *runner) process(ctx context.Context, m message) error {
	start := time.Now()
	r.workBegan = start
	values := r.values()
	err := r.call(func() error { return r.stage.Process(ctx, *m.batch) })
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a failure to read something.
		return errors.New("it said that it had ended, as only a source may: a stage with inputs takes them to their end")
	}
	if err != nil {
		return err
	}
	done := ack{Bytes: len(m.batch.Bytes()), Records: m.batch.Len(), Took: time.Since(start)}
	r.account(done.Bytes, done.Records, values)
	batchPool.Put(m.batch)
	m.ack(done)
	return nil
}

// call runs one of the stage's methods and sends on all that it emitted.
func (r *runner) call(method func() error) error {
	r.calling.Lock()
	defer r.calling.Unlock()
	r.setActivity(&r.inCall, true)
	defer r.setActivity(&r.inCall, false)
	err := method()
	if err == nil || errors.Is(err, io.EOF) {
		for _, out := range r.env.Outputs {
			out.Flush()
		}
	}
	return err
}

// setActivity sets inCall or sending, and takes the change as a sign of life.
func (r *runner) setActivity(flag *bool, value bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*flag = value
	r.lastActive = time.Now()
}

// forward sends the end of a task after all the records that came of it.
func (r *runner) forward(ctx context.Context, end *taskEnd) {
	if r.handled != nil {
		r.handled(end.Task)
	}
	r.broadcast(ctx, message{taskEnd: end})
}

func (r *runner) broadcast(ctx context.Context, m message) {
	for _, s := range r.streams {
		put(ctx, s.next, m)
	}
}

// send gives a batch to one copy of each stage that reads an output. It returns the best size for the next batch.
func (r *runner) send(ctx, producing context.Context, fanOuts []*fanOut, b gates.Batch) (next int) {
	r.setActivity(&r.sending, true)
	defer r.setActivity(&r.sending, false)
	start := time.Now()
	size := len(b.Bytes())
	next = maxBatch
	paced := r.Stage.Rate > 0 && !math.IsInf(r.Stage.Rate, 1)
	if paced {
		if r.due.IsZero() {
			r.due = start
		}
		r.due = r.due.Add(timeFor(size, r.Stage.Rate))
		next = min(next, int(r.Stage.Rate*batchTime.Seconds()))
		sleep(producing, time.Until(r.due))
	}
	if r.cutOff != nil && r.cutOff() {
		// The source was stopped before these records were due.
		return maxBatch
	}
	for _, f := range fanOuts {
		next = min(next, f.emptiest().send(ctx, b))
	}
	r.workBegan = r.workBegan.Add(time.Since(start))
	r.mu.Lock()
	r.totals.Out += int64(b.Len())
	if paced {
		r.totals.Lag = max(time.Since(r.due), 0)
	}
	r.mu.Unlock()
	if r.isSource() {
		r.account(size, 0, r.values())
	}
	return next
}

// values returns each parameter's value, or its Enough if the value is more accurate than that.
func (r *runner) values() []float64 {
	values := make([]float64, len(r.parameters))
	for n, p := range r.parameters {
		values[n] = p.Value()
		switch {
		case p.Enough == 0:
		case r.Stage.Parameters[n].Faster:
			values[n] = max(values[n], p.Enough)
		default:
			values[n] = min(values[n], p.Enough)
		}
	}
	return values
}

// account adds a batch, its time and its output to the totals at once, so that their ratios are true.
func (r *runner) account(bytes, records int, values []float64) {
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.totals.Bytes += int64(bytes)
	r.totals.In += int64(records)
	r.totals.Busy += now.Sub(r.workBegan)
	r.workBegan = now
	for n, value := range values {
		r.totals.Weighted[n] += value * float64(bytes)
	}
	if reader, ok := r.stage.(*datasetReader); ok {
		r.totals.Read = reader.progress()
	}
	for _, s := range r.streams {
		s.commit()
	}
}

func (r *runner) show(view gates.View) {
	r.mu.Lock()
	defer r.mu.Unlock()
	view.Lines = slices.Clone(view.Lines)
	r.totals.View = view
	r.lastActive = time.Now()
}

func (r *runner) addTo(report *Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	totals := r.totals
	totals.Weighted = slices.Clone(totals.Weighted)
	if r.inCall && !r.sending {
		totals.Silent = time.Since(r.lastActive)
	}
	report.Stages = append(report.Stages, totals)
	for _, s := range r.streams {
		report.Streams = append(report.Streams, s.report())
	}
}
