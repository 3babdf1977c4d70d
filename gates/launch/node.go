package launch

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/internal/adapt"
	"github.com/sluice/sluice/gates/internal/app"
	"github.com/sluice/sluice/gates/internal/flow"
	"github.com/sluice/sluice/gates/internal/program"
)

// reportInterval keeps what the controller sees fresher than its own period. It is
// a little short, so that a report does not race with the step that needs it.
const reportInterval = adapt.Period/4 - time.Microsecond

// A node carries out the launcher's commands, in the launcher's process or another.
type node struct {
	index    int
	makers   map[string]gates.Maker
	programs ProcessEnv
	result   gates.Stage
	peers    *peers
	commands <-chan command
	notify   func(event) // safe for concurrent use
	// openStaged is set only in the launcher's process.
	openStaged func(path string) (io.ReadCloser, error)

	assignment *assignment
	code       codeFolder
	tasks      map[int]chan *flow.Task // by instance
}

// serve returns when ctx is done. A node that has failed still waits for that, so
// that the launcher hears of the cause before it hears of broken connections.
func (n *node) serve(ctx context.Context) {
	var stages *flow.Node
	var done <-chan struct{}
	var reports <-chan time.Time
	defer func() {
		if stages != nil {
			stages.Close()
		}
		n.code.remove()
	}()
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-reports:
			n.notify(event{Kind: progress, Report: stages.Report()})
		case <-done:
			done = nil
			reports = nil
			n.notify(event{Kind: ended, Report: stages.Report()})
		case c := <-n.commands:
			switch c.Kind {
			case prepare:
				if stages, err = n.prepare(ctx, c.Assignment); err == nil {
					n.notify(event{Kind: ready, Saves: stages.Saves()})
				}
			case begin:
				done = stages.Start()
				reports = time.Tick(reportInterval)
			case suggest:
				stages.Suggest(c.Values)
			case readTask:
				n.tasks[c.Instance] <- c.Task
			case stopSources:
				stages.StopSources()
			case save:
				n.save(stages)
			}
		}
		if err != nil {
			n.notify(failureEvent(n.index, err))
		}
	}
}

func (n *node) save(stages *flow.Node) {
	stages.Save(func(states map[string][]byte, err error) {
		if err != nil {
			n.notify(failureEvent(n.index, err))
			return
		}
		n.notify(event{Kind: saved, States: states, Report: stages.Report()})
	})
}

func (n *node) prepare(ctx context.Context, a *assignment) (*flow.Node, error) {
	n.assignment = a
	n.tasks = map[int]chan *flow.Task{}
	for i, instance := range a.Graph.Instances {
		if instance.Stage.Dataset != nil {
			n.tasks[i] = make(chan *flow.Task, 1)
		}
	}
	var err error
	if n.code, err = installCode(a.Code); err != nil {
		return nil, fmt.Errorf("install the stages' code: %w; TMPDIR says where it goes", err)
	}
	stages, err := flow.New(ctx, flow.Config{
		Graph: a.Graph, Node: n.index, Make: n.make, Files: n,
		Connect: func(ctx context.Context, stream int) (io.ReadWriter, error) {
			return n.peers.connect(ctx, a, n.index, stream)
		},
		Handled: func(task int64) { n.notify(event{Kind: handled, Task: task}) },
		Fail:    func(err error) { n.notify(failureEvent(n.index, err)) },
	})
	if err != nil {
		return nil, err
	}
	return stages, stages.Restore(a.States)
}

func (n *node) make(ctx context.Context, index int, env *gates.Env) (gates.Stage, error) {
	instance := n.assignment.Graph.Instances[index]
	s := instance.Stage
	switch {
	case index == n.assignment.Graph.Result():
		return n.result, nil
	case s.Program == nil && n.makers[s.Builtin] == nil:
		return nil, fmt.Errorf("the program on its node has no built-in stage %q", s.Builtin)
	case s.Program == nil:
		return n.makers[s.Builtin](ctx, env)
	}
	command := program.Command{Args: n.commandLine(s), ProcessEnv: n.programs}
	if s.Program.Filter {
		return program.NewFilter(ctx, command, env, len(instance.In) == 0)
	}
	return program.NewStage(ctx, command, env)
}

func (n *node) commandLine(s *app.Stage) []string {
	var args []string
	if s.Program.Command != "" {
		args = append(args, s.Program.Command)
	}
	args = append(args, s.Program.Options...)
	if code, shipped := n.assignment.Code[s.Name]; shipped {
		args = append(args, n.code.path(s.Name, code.Main))
	}
	return append(args, s.Program.Args...)
}

// Next asks the launcher for a task.
func (n *node) Next(ctx context.Context, instance int) (flow.Task, error) {
	n.notify(event{Kind: idle, Instance: instance})
	select {
	case task := <-n.tasks[instance]:
		if task == nil {
			return flow.Task{}, io.EOF
		}
		return *task, nil
	case <-ctx.Done():
		return flow.Task{}, ctx.Err()
	}
}

// Open reads a file in place if this machine shares the launcher's directory, and otherwise through the launcher.
func (n *node) Open(ctx context.Context, f flow.File) (io.ReadCloser, error) {
	switch {
	case n.index == 0:
		return n.openStaged(f.Path)
	case n.Sees(f):
		return os.Open(f.Path)
	}
	conn, err := n.peers.open(ctx, n.assignment.Addresses[0], fileTopic+"/"+f.Path)
	return io.NopCloser(conn), err
}

// Sees says whether this machine has the launcher's own copy of a file at its path.
func (n *node) Sees(f flow.File) bool {
	info, err := os.Stat(f.Path)
	return !f.Streamed && err == nil && info.Size() == f.Size && info.ModTime().Equal(f.Modified)
}
