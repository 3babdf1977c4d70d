package dispatch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/model"
)

// probeTimeout is how long the site tries to read a file that a node could not.
const probeTimeout = 30 * time.Second

// errRequeued says that a result has not ended its attempt, which is back in the pool.
var errRequeued = errors.New("the task will go to another node")

// A delivery is a result on its way to its attempt's goroutine.
type delivery struct {
	result protocol.Result
	// from is nil if it is the site that has decided the result.
	from *node
	// parcel is nil unless the parcel comes in a request of its own. Taken then gets an error if it must be sent again.
	parcel io.Reader
	taken  chan error
	// unclaimed says that no node wants the attempt.
	unclaimed bool
}

// deliver does not block.
func (a *attempt) deliver(arrived delivery) {
	select {
	case a.deliveries <- arrived:
	default:
		go func() {
			select {
			case a.deliveries <- arrived:
			case <-a.ended:
			}
		}()
	}
}

// settle turns a delivery into the attempt's outcome. After an error the attempt goes on.
func (d *Dispatcher) settle(ctx context.Context, t *task, arrived delivery) (executor.Outcome, error) {
	result := arrived.result
	if arrived.unclaimed {
		return executor.Outcome{Result: executor.Returned}, nil
	}
	if arrived.from != nil && !d.stillHolds(arrived.from, t) {
		return executor.Outcome{}, errRequeued
	}
	outcome := d.outcomeOf(result)
	switch result.Verdict {
	case protocol.Unfetched, protocol.TooLarge:
		if d.isNodesFault(ctx, t, arrived) {
			d.dismiss(arrived.from, t, outcome.Cause)
			return outcome, errRequeued
		}
		if ctx.Err() != nil {
			outcome.Result = executor.Returned
		}
		return outcome, nil
	case protocol.Succeeded, protocol.Failed:
	}

	parcel := arrived.parcel
	if parcel == nil && len(result.Parcel) > 0 {
		parcel = bytes.NewReader(result.Parcel)
	}
	if arrived.from == nil {
		return outcome, nil
	}
	if err := d.receive(ctx, t.attempt.Attempt, parcel, &outcome); err != nil {
		return outcome, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	arrived.from.pace.taskEnded(time.Now())
	arrived.from.session.done++
	return outcome, nil
}

// stillHolds is true of a node that has left since it sent a result, which is then as good as any.
func (d *Dispatcher) stillHolds(n *node, t *task) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return t.holder == n || n.gone
}

// outcomeOf cuts a node's result down to what the journal keeps.
func (d *Dispatcher) outcomeOf(r protocol.Result) executor.Outcome {
	outcome := executor.Outcome{
		Result:    executor.Succeeded,
		Command:   r.Command[:min(len(r.Command), executor.MaxLog)],
		Log:       r.Log[max(0, len(r.Log)-executor.MaxLog):],
		Execution: r.Execution,
	}
	if r.Verdict != protocol.Succeeded {
		outcome.Result = executor.Failed
		outcome.Cause = cmp.Or(oneLine(r.Cause, maxTextBytes), "its node reported a failure")
	}
	if run := r.Execution; run != nil {
		run.Host = oneLine(run.Host, maxNameBytes)
		// The site describes for itself the outputs that it is sent.
		run.Outputs = slices.DeleteFunc(run.Outputs, func(f model.OutputFile) bool {
			_, uploaded := f.UploadName()
			return !uploaded || d.job.UploadTo == ""
		})
		if d.template == nil {
			run.Inputs = nil
		}
	}
	return outcome
}

// isNodesFault says whether a task that a node could not stage would do better on another.
func (d *Dispatcher) isNodesFault(ctx context.Context, t *task, arrived delivery) bool {
	if arrived.result.Verdict == protocol.TooLarge {
		return d.hasTooSmallADisk(arrived.from)
	}
	if !d.nodesFetch() {
		return true // The site has the file.
	}
	i := arrived.result.File
	if i < 0 || i >= len(t.files) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return d.options.Probe(ctx, t.files[i]) == nil
}

// hasTooSmallADisk is true of a node that has been of no use so far, while another has more room.
func (d *Dispatcher) hasTooSmallADisk(n *node) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	isLarger := func(other *node) bool { return other.session.hello.Budget > n.session.hello.Budget/10*11 }
	return n.session.done == 0 && slices.ContainsFunc(d.board.nodes, isLarger)
}

// dismiss takes a task from a node at no cost to its retries, and gives that node no more.
func (d *Dispatcher) dismiss(n *node, t *task, fault string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n.session.dismissal = cmp.Or(n.session.dismissal, fault)
	n.credit = 0
	if t.holder == n {
		d.board.forget(n, t.token)
		d.board.detach(t)
		d.requeueLocked(t, time.Now())
	}
}
