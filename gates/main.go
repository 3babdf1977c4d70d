package gates

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/sluice/sluice/gates/internal/protocol"
)

const programBatchSize = 64 << 10

// Main runs a stage as the whole of a program, which an application names in a
// <program> element. It does not return. Standard output carries the records,
// so Main points [os.Stdout] at standard error.
func Main(maker Maker) {
	if os.Getenv(protocol.Variable) != protocol.Version {
		fmt.Fprintln(os.Stderr, "This program is a stage: name it in a <program> element, "+
			"and run that application with `sluice launch`.")
		os.Exit(2)
	}
	s := &stageServer{conn: protocol.NewConn(os.Stdin, os.Stdout), maker: maker}
	os.Stdout = os.Stderr
	if err := s.serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A stageServer is the program's side of the stage protocol.
type stageServer struct {
	conn  *protocol.Conn
	maker Maker
	env   Env
	stage Stage
}

func (s *stageServer) serve() error {
	ctx, cancel := context.WithCancel(context.Background())
	defer func() {
		cancel()
		if closer, ok := s.stage.(io.Closer); ok {
			_ = closer.Close() // The runtime has gone, so there is nobody to tell.
		}
	}()
	for {
		request, err := s.conn.ReadRequest()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		reply := protocol.Reply{Op: protocol.Done, Enough: map[string]float64{}}
		err = s.answer(ctx, request, &reply)
		for name, p := range s.env.Parameters {
			reply.Enough[name] = p.Enough
		}
		if err != nil {
			reply = protocol.Reply{Op: protocol.Fail, Error: err.Error()}
		}
		for _, out := range s.env.Outputs {
			out.Flush()
		}
		if err := s.conn.WriteReply(reply); err != nil {
			return err
		}
	}
}

func (s *stageServer) answer(ctx context.Context, request protocol.Request, reply *protocol.Reply) (err error) {
	if request.Op == protocol.Start {
		s.env = s.newEnv(request)
	}
	for name, value := range request.Parameters {
		s.env.Parameters[name].Suggest(value)
	}
	switch request.Op {
	case protocol.Start:
		stage, err := s.maker(ctx, &s.env)
		if err != nil {
			return err
		}
		_, reply.Saves = stage.(Saver)
		reply.Binary = true
		s.stage = stage
	case protocol.Process:
		in, err := ParseBatch(request.Payload)
		if err != nil {
			return err
		}
		in.From = request.From
		err = s.stage.Process(ctx, in)
		if err != io.EOF { //nolint:errorlint // A wrapped EOF is a failure to read something.
			return err
		}
		reply.End = true
	case protocol.Finish:
		if finisher, ok := s.stage.(Finisher); ok {
			return finisher.Finish()
		}
	case protocol.Save:
		reply.Payload, err = s.stage.(Saver).Save()
	case protocol.Restore:
		err = s.stage.(Saver).Restore(request.Payload)
	}
	return err
}

// newEnv ignores errors in sending, because the reply that follows meets the same one.
func (s *stageServer) newEnv(start protocol.Request) Env {
	env := Env{
		Copy: start.Copy, Settings: start.Settings,
		Parameters: map[string]*Parameter{}, Outputs: map[string]*Output{},
		Show: func(v View) {
			_ = s.conn.WriteReply(protocol.Reply{Op: protocol.Show, Lines: v.Lines, Omitted: v.Omitted, Note: v.Note})
		},
	}
	for name := range start.Parameters {
		env.Parameters[name] = &Parameter{Adaptive: slices.Contains(start.Adaptive, name)}
	}
	for _, name := range start.Outputs {
		env.Outputs[name] = NewOutput(func(b Batch) int {
			_ = s.conn.WriteReply(protocol.Reply{Op: protocol.Emit, Output: name, Payload: b.Bytes()})
			return programBatchSize
		})
	}
	return env
}
