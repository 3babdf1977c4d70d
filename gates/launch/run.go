package launch

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/internal/app"
	"github.com/sluice/sluice/gates/internal/program"
	"github.com/sluice/sluice/model"
)

// Options adjust one run of an application. Any of them may be left out.
type Options struct {
	// Placer finds machines for the nodes. Without one, every stage runs in this process.
	Placer gates.Placer
	// Programs is the environment of the programs that run on the launcher's own node.
	Programs ProcessEnv
	// Result receives, as lines, the records that no stage reads.
	Result io.Writer
	// Trace receives the value of each parameter over time, as CSV.
	Trace io.Writer
	// Timeout is how long a stage may go without answering, unless it is a live source
	// or has a timeout of its own. Zero means no limit.
	Timeout time.Duration

	// Size estimates the whole dataset, for a deadline. It must not block.
	Size func() model.Bytes
	// Save stores a checkpoint. While it runs, nothing is written to Result.
	Save func(Checkpoint) error
	// SaveAtEnd takes a last checkpoint before the stages finish, so that a later run can add files to it.
	SaveAtEnd bool
	// Resume is a checkpoint of an application with the same Digest.
	Resume Checkpoint
}

// ProcessEnv holds the Dir, Env and Stderr of a process. Those left out are as in an [os/exec.Cmd].
type ProcessEnv = program.ProcessEnv

// A Run is an application that has been started. Its methods are safe for concurrent use.
type Run struct {
	application *Application
	graph       *app.Graph
	options     Options
	monitor     *monitor

	pending    chan *pendingTask
	filesEnded latch
	stop       latch
	suspend    latch
	started    chan struct{}
	done       chan struct{}
	err        error // set before done is closed
}

// A latch is a channel that any number of callers may close.
type latch struct {
	c    chan struct{}
	fire func()
}

func newLatch() latch {
	c := make(chan struct{})
	return latch{c, sync.OnceFunc(func() { close(c) })}
}

// Start deploys the application and returns at once. When ctx is done, the run
// is abandoned, with no result.
func (a *Application) Start(ctx context.Context, options Options) *Run {
	if options.Result == nil {
		options.Result = io.Discard
	}
	described := *a.app
	if options.Placer == nil {
		described.Nodes = nil
	}
	r := &Run{
		application: a, graph: described.Graph(), options: options,
		pending: make(chan *pendingTask), filesEnded: newLatch(), stop: newLatch(), suspend: newLatch(),
		started: make(chan struct{}), done: make(chan struct{}),
	}
	r.monitor = newMonitor(a.app, r.graph, options)
	go func() {
		defer close(r.done)
		r.err = r.coordinate(ctx)
		r.monitor.finish()
	}()
	return r
}

// EndFiles says that every task has been fed, so that the dataset's streams can end.
func (r *Run) EndFiles() { r.filesEnded.fire() }

// Stop ends the sources where they stand. The other stages finish with what they have been sent.
func (r *Run) Stop() { r.stop.fire() }

// Suspend abandons the run, after a last checkpoint if no task is in flight.
func (r *Run) Suspend() { r.suspend.fire() }

// Started is closed once every stage has been placed and made. It stays open if the run fails before that.
func (r *Run) Started() <-chan struct{} { return r.started }

// Done is closed once every node has gone.
func (r *Run) Done() <-chan struct{} { return r.done }

// Wait returns nil if every stage finished, and the result is whole.
func (r *Run) Wait() error {
	<-r.done
	return r.err
}

// Status returns a snapshot, at most a quarter of a second old.
func (r *Run) Status() model.PipelineStatus { return r.monitor.snapshot() }

// resultStage writes records as lines.
func resultStage(w io.Writer) gates.Stage {
	var lines []byte
	return gates.Stateless(func(_ context.Context, in gates.Batch) error {
		lines = lines[:0]
		for record := range in.Records() {
			lines = append(append(lines, record...), '\n')
		}
		_, err := w.Write(lines)
		return err
	})
}
