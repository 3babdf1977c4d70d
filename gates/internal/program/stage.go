package program

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/internal/protocol"
	"github.com/sluice/sluice/gates/internal/records"
)

// startTimeout catches a program that waits for plain lines, or never flushes its answer.
// It bounds each request that comes before the pipeline runs.
const startTimeout = 5 * time.Minute

// A stage is the runtime's side of the stage protocol.
type stage struct {
	*process
	conn   *protocol.Conn
	env    *gates.Env
	binary bool
	lines  []byte
	// stopped says that a source was cut off in the middle of a call.
	stopped bool
}

// A savingStage is one whose program has said that it can save its state.
type savingStage struct{ *stage }

// NewStage starts a program that speaks the stage protocol.
func NewStage(ctx context.Context, c Command, env *gates.Env) (gates.Stage, error) {
	// A Python program that forgot to flush would otherwise wait for us, and we for it.
	p, err := start(ctx, c, protocol.Variable+"="+protocol.Version, "PYTHONUNBUFFERED=1")
	if err != nil {
		return nil, err
	}
	s := &stage{process: p, conn: protocol.NewConn(p.stdout, p.stdin), env: env}
	reply, err := s.callWithTimeout(protocol.Request{Op: protocol.Start, Setup: setupFor(env)})
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	s.binary = reply.Binary
	if reply.Saves {
		return savingStage{s}, nil
	}
	return s, nil
}

// setupFor leaves no map or slice nil, which JSON would send as null.
func setupFor(env *gates.Env) *protocol.Setup {
	setup := &protocol.Setup{
		Copy:     env.Copy,
		Settings: map[string]string{},
		Outputs:  slices.Sorted(maps.Keys(env.Outputs)),
		Adaptive: []string{},
	}
	maps.Copy(setup.Settings, env.Settings)
	for name, p := range env.Parameters {
		if p.Adaptive {
			setup.Adaptive = append(setup.Adaptive, name)
		}
	}
	return setup
}

func (s *stage) Process(ctx context.Context, in gates.Batch) (err error) {
	request := protocol.Request{Op: protocol.Process, From: in.From, Payload: in.Bytes()}
	if !s.binary {
		if s.lines, err = appendLines(s.lines[:0], in); err != nil {
			return err
		}
		request.Payload = s.lines
	}
	stopKiller := context.AfterFunc(ctx, s.kill)
	reply, err := s.call(request)
	s.stopped = !stopKiller()
	if err == nil && reply.End {
		return io.EOF
	}
	return err
}

func (s *stage) Finish() error {
	if s.stopped {
		return nil
	}
	_, err := s.call(protocol.Request{Op: protocol.Finish})
	return err
}

func (s savingStage) Save() ([]byte, error) {
	reply, err := s.call(protocol.Request{Op: protocol.Save})
	return bytes.Clone(reply.Payload), err
}

func (s savingStage) Restore(state []byte) error {
	_, err := s.callWithTimeout(protocol.Request{Op: protocol.Restore, Payload: state})
	return err
}

func (s *stage) callWithTimeout(request protocol.Request) (protocol.Reply, error) {
	timeout := time.AfterFunc(startTimeout, s.kill)
	reply, err := s.call(request)
	if !timeout.Stop() {
		err = fmt.Errorf("%s did not answer %q in %v: it must flush its output, or be a <filter>",
			s.name, request.Op, startTimeout)
	}
	return reply, err
}

// call sends a request and acts on the replies. It returns the last one.
func (s *stage) call(request protocol.Request) (protocol.Reply, error) {
	request.Parameters = map[string]float64{}
	for name, p := range s.env.Parameters {
		request.Parameters[name] = p.Value()
	}
	// A program may answer before it has read everything, so neither side may wait for the other.
	sent := make(chan error, 1)
	go func() { sent <- s.conn.WriteRequest(request) }()
	reply, err := s.readReplies(request.Op)
	if err != nil {
		s.kill()
	}
	if <-sent != nil && err == nil {
		err = s.exitError()
	}
	return reply, err
}

func (s *stage) readReplies(request protocol.Op) (protocol.Reply, error) {
	for {
		m, err := s.conn.ReadReply()
		switch {
		case errors.Is(err, protocol.ErrMalformed):
		case err != nil:
			err = s.exitError()
		case m.Op == protocol.Done:
			for name, p := range s.env.Parameters {
				p.Enough = m.Enough[name]
			}
			return m, nil
		case m.Op == protocol.Fail:
			err = errors.New(m.Error)
		case m.Op == protocol.Show:
			s.env.Show(gates.View{Lines: m.Lines, Omitted: m.Omitted, Note: m.Note})
		case m.Op == protocol.Emit && (request == protocol.Process || request == protocol.Finish):
			err = s.emit(m)
		default:
			err = fmt.Errorf("%s answered %q with %q, which the stage protocol does not allow; "+
				"a program of plain lines is a <filter>", s.name, request, m.Op)
		}
		if err != nil {
			return m, err
		}
	}
}

func (s *stage) emit(m protocol.Reply) error {
	out, err := s.env.Output(m.Output)
	if err != nil {
		return err
	}
	defer out.Flush()
	if !s.binary {
		if err := records.CheckLines(m.Payload); err != nil {
			return err
		}
		out.EmitLines(m.Payload)
		return nil
	}
	batch, err := gates.ParseBatch(m.Payload)
	for record := range batch.Records() {
		if len(record) > gates.MaxRecord {
			return records.ErrTooLong
		}
		out.Emit(record)
	}
	return err
}
