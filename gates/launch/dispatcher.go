package launch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// checkpointShare is the most of the readers' time that checkpoints may take: one part in this many.
const checkpointShare = 20

// A dispatcher gives tasks to the dataset's readers as they fall idle. To take a
// checkpoint it gives out none until the pipeline is empty, so no queue needs saving.
type dispatcher struct {
	run   *Run
	nodes *deployment

	readers                        map[int]*reader // by instance
	idle                           []*reader
	inFlight                       map[int64]*pendingTask
	progress                       Checkpoint // with no states
	filesEnded, stopped, suspended bool

	resumable       bool
	hasUnsavedTasks bool      // a task has been handled since the last checkpoint
	due             time.Time // for the next
	paused          time.Time // zero unless one is being taken
	states          map[string][]byte
	awaitedSaves    int // nodes that have yet to save
}

// A reader is one copy of the dataset.
type reader struct {
	instance int
	inFlight int // tasks
	// These are when it last finished reading a task, and when its last was handled.
	idleSince, emptySince time.Time
}

func newDispatcher(r *Run, nodes *deployment, resumable bool) *dispatcher {
	from := r.options.Resume
	return &dispatcher{
		run: r, nodes: nodes, readers: map[int]*reader{}, inFlight: map[int64]*pendingTask{},
		progress:  Checkpoint{Done: slices.Clone(from.Done), Read: from.Read, Versions: from.Versions},
		resumable: resumable, due: time.Now().Add(r.app.Checkpoint),
	}
}

// incoming is the channel of offers if a reader can take one now, and otherwise nil.
func (d *dispatcher) incoming() <-chan *pendingTask {
	if len(d.idle) == 0 || !d.paused.IsZero() || d.stopped {
		return nil
	}
	return d.run.pending
}

func (d *dispatcher) accept(o *pendingTask) error {
	if number := o.task.Number; d.progress.Done.Has(number) || d.inFlight[number] != nil {
		return fmt.Errorf("%s: %w", o.task.Files[0].Name, ErrRepeated)
	}
	d.dispatch(o)
	return nil
}

// dispatch gives the reader that has waited longest an offer, or if there is none, its end.
func (d *dispatcher) dispatch(o *pendingTask) {
	to := d.idle[0]
	next := command{Kind: readTask, Instance: to.instance}
	if d.idle = d.idle[1:]; o != nil {
		if to.inFlight++; to.inFlight == 1 {
			o.task.Starved = time.Since(to.emptySince)
		}
		o.reader = to
		d.inFlight[o.task.Number], next.Task = o, &o.task
		d.nodes.stage(o.task, 1)
	}
	d.nodes.commands[d.run.graph.Instances[next.Instance].Node] <- next
}

func (d *dispatcher) handle(n event) error {
	switch n.Kind {
	case idle:
		r := cmp.Or(d.readers[n.Instance], &reader{instance: n.Instance, emptySince: time.Now()})
		d.readers[n.Instance], d.idle, r.idleSince = r, append(d.idle, r), time.Now()
	case handled:
		o := d.inFlight[n.Task]
		delete(d.inFlight, n.Task)
		o.reader.inFlight, o.reader.emptySince = o.reader.inFlight-1, time.Now()
		d.progress.Done.add(n.Task)
		d.nodes.stage(o.task, -1)
		for _, f := range o.task.Files {
			d.progress.Read += model.Bytes(f.Size)
		}
		d.progress.Versions += o.version
		d.hasUnsavedTasks = true
		close(o.handled)
	case saved:
		maps.Copy(d.states, n.States)
		if d.awaitedSaves--; d.awaitedSaves == 0 && !d.stopped { // a stop may have reached some stages before they saved
			return d.checkpoint()
		}
	}
	return nil
}

// advance does whatever the last event has made possible.
func (d *dispatcher) advance() {
	if d.stopped {
		return
	}
	last := d.suspended || d.filesEnded && d.run.options.SaveAtEnd
	if d.resumable && d.hasUnsavedTasks && d.paused.IsZero() && (last || time.Now().After(d.due)) {
		d.paused = time.Now()
	}
	if len(d.inFlight) > 0 {
		return
	}
	if !d.paused.IsZero() && d.awaitedSaves == 0 {
		d.states, d.awaitedSaves = map[string][]byte{}, len(d.nodes.commands)
		d.nodes.broadcast(save)
	}
	for d.filesEnded && d.incoming() != nil {
		d.dispatch(nil)
	}
}

func (d *dispatcher) checkpoint() error {
	c := d.progress
	c.Done, c.States, c.Usage = slices.Clone(c.Done), d.states, d.run.monitor.usage()
	if err := d.run.options.Save(c); err != nil {
		return fmt.Errorf("save a checkpoint: %w", err)
	}
	var lost time.Duration
	for _, reader := range d.idle {
		lost += min(time.Since(reader.idleSince), time.Since(d.paused))
	}
	lost /= time.Duration(max(len(d.idle), 1))
	d.due = time.Now().Add(max(d.run.app.Checkpoint, checkpointShare*lost))
	d.hasUnsavedTasks, d.paused, d.states = false, time.Time{}, nil
	d.run.monitor.saved()
	return nil
}
