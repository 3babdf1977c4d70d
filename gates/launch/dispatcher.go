package launch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// Checkpoints take at most 1/checkpointShare of the readers' time.
const checkpointShare = 20

// A dispatcher gives tasks to the dataset's readers as they fall idle. To take a
// checkpoint it gives out none until the pipeline is empty, so no queue needs saving.
type dispatcher struct {
	run   *Run
	nodes *deployment

	readers  map[int]*reader // by instance
	idle     []*reader       // the one that has waited longest first
	inFlight map[int64]*pendingTask
	progress Checkpoint // all but the states

	filesEnded bool
	stopped    bool
	suspended  bool

	resumable       bool
	hasUnsavedTasks bool      // a task has been handled since the last checkpoint
	nextCheckpoint  time.Time // when one is due
	pausedAt        time.Time // zero unless a checkpoint is being taken
	states          map[string][]byte
	awaitedSaves    int // nodes that have yet to save
}

// A reader is one copy of the dataset.
type reader struct {
	instance   int
	inFlight   int       // its tasks that some stage has yet to handle
	idleSince  time.Time // when it last finished reading a task
	emptySince time.Time // when the last of its tasks was handled
}

func newDispatcher(r *Run, nodes *deployment, resumable bool) *dispatcher {
	from := r.options.Resume
	return &dispatcher{
		run: r, nodes: nodes, readers: map[int]*reader{}, inFlight: map[int64]*pendingTask{},
		progress:  Checkpoint{Done: slices.Clone(from.Done), Read: from.Read, Versions: from.Versions},
		resumable: resumable, nextCheckpoint: time.Now().Add(r.application.app.Checkpoint),
	}
}

// incoming returns the channel of pending tasks if a reader can take one now, and otherwise nil.
func (d *dispatcher) incoming() <-chan *pendingTask {
	if len(d.idle) == 0 || !d.pausedAt.IsZero() || d.stopped {
		return nil
	}
	return d.run.pending
}

func (d *dispatcher) accept(p *pendingTask) error {
	if number := p.task.Number; d.progress.Done.Has(number) || d.inFlight[number] != nil {
		return fmt.Errorf("%s: %w", p.task.Files[0].Name, ErrRepeated)
	}
	d.dispatch(p)
	return nil
}

// dispatch gives a task to the reader that has waited longest. A nil task ends the reader.
func (d *dispatcher) dispatch(p *pendingTask) {
	to := d.idle[0]
	d.idle = d.idle[1:]
	next := command{Kind: readTask, Instance: to.instance}
	if p != nil {
		if to.inFlight == 0 {
			p.task.Starved = time.Since(to.emptySince)
		}
		to.inFlight++
		p.reader = to
		d.inFlight[p.task.Number] = p
		d.nodes.staged.add(p.files)
		next.Task = &p.task
	}
	d.nodes.commands[d.run.graph.Instances[next.Instance].Node] <- next
}

func (d *dispatcher) handle(e event) error {
	switch e.Kind {
	case idle:
		r := cmp.Or(d.readers[e.Instance], &reader{instance: e.Instance, emptySince: time.Now()})
		r.idleSince = time.Now()
		d.readers[e.Instance] = r
		d.idle = append(d.idle, r)
	case handled:
		d.complete(d.inFlight[e.Task])
	case saved:
		maps.Copy(d.states, e.States)
		d.awaitedSaves--
		// After a stop the states are of no use, since some stages may have finished before they saved.
		if d.awaitedSaves == 0 && !d.stopped {
			return d.checkpoint()
		}
	}
	return nil
}

// complete records a task that every stage has handled.
func (d *dispatcher) complete(p *pendingTask) {
	delete(d.inFlight, p.task.Number)
	p.reader.inFlight--
	p.reader.emptySince = time.Now()
	d.nodes.staged.remove(p.files)
	d.progress.Done.add(p.task.Number)
	for _, f := range p.task.Files {
		d.progress.Read += model.Bytes(f.Size)
	}
	d.progress.Versions += p.version
	d.hasUnsavedTasks = true
	close(p.handled)
}

// advance does whatever the last event has made possible.
func (d *dispatcher) advance() {
	if d.stopped {
		return
	}
	last := d.suspended || d.filesEnded && d.run.options.SaveAtEnd
	if d.resumable && d.hasUnsavedTasks && d.pausedAt.IsZero() && (last || time.Now().After(d.nextCheckpoint)) {
		d.pausedAt = time.Now()
	}
	if len(d.inFlight) > 0 {
		return
	}
	if !d.pausedAt.IsZero() && d.awaitedSaves == 0 {
		d.states = map[string][]byte{}
		d.awaitedSaves = len(d.nodes.commands)
		d.nodes.broadcast(save)
	}
	for d.filesEnded && d.incoming() != nil {
		d.dispatch(nil)
	}
}

func (d *dispatcher) checkpoint() error {
	c := d.progress
	c.Done = slices.Clone(c.Done)
	c.States = d.states
	c.Usage = d.run.monitor.usage()
	if err := d.run.options.Save(c); err != nil {
		return fmt.Errorf("save a checkpoint: %w", err)
	}
	// lost is the mean time for which this checkpoint has kept a reader idle.
	var lost time.Duration
	for _, reader := range d.idle {
		lost += min(time.Since(reader.idleSince), time.Since(d.pausedAt))
	}
	lost /= time.Duration(max(len(d.idle), 1))
	d.nextCheckpoint = time.Now().Add(max(d.run.application.app.Checkpoint, checkpointShare*lost))
	d.hasUnsavedTasks = false
	d.pausedAt = time.Time{}
	d.states = nil
	d.run.monitor.saved()
	return nil
}
