// Package bridge is the Go half of the Python package, which holds no logic of its own.
//
// Python starts `sluice bridge` with one end of a socket pair as its standard input, and both
// sides write lines of JSON. Python sends a request. Sluice answers with messages, and waits
// for a report after each one that holds a task. Python ends the exchange by closing the
// socket, and so does a kill. Sluice closes its own end once it has cleared up.
//
// The two halves are released together, so this protocol may change freely.
package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// A message goes to Python. It has one of its fields.
type message struct {
	// Task must be answered with an [api.Report].
	Task    *api.Lease `json:"task,omitempty"`
	Warning string     `json:"warning,omitempty"`
	Event   *api.Event `json:"event,omitempty"`
	// Either Error or Result is the last message.
	Error  *failure        `json:"error,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
}

// A failure becomes an exception, of a class that its kind chooses.
type failure struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

func newFailure(err error) *failure {
	f := &failure{Message: err.Error()}
	switch {
	case errors.Is(err, model.ErrInvalid):
		f.Kind = "invalid"
	case errors.Is(err, model.ErrNotFound):
		f.Kind = "not_found"
	case errors.Is(err, model.ErrConflict):
		f.Kind = "conflict"
	case errors.Is(err, api.ErrDenied):
		f.Kind = "denied"
	}
	return f
}

// A conn is the connection to one Python caller.
type conn struct {
	socket  io.ReadWriteCloser
	in      *json.Decoder
	reports chan api.Report

	writing sync.Mutex
}

func newConn(socket io.ReadWriteCloser) *conn {
	return &conn{socket: socket, in: json.NewDecoder(socket), reports: make(chan api.Report, 1)}
}

// readRequest refuses a key that the request does not have, since the keys are Python's keyword arguments.
func readRequest[Request any](c *conn) (request Request, err error) {
	c.in.DisallowUnknownFields()
	err = c.in.Decode(&request)
	if err == nil {
		return request, nil
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		key := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
		return request, model.FieldErrorf(key, "`%s` has a value of the wrong type (%s)", key, wrong.Value)
	}
	if key, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return request, model.Invalidf("there is no option %s", key)
	}
	return request, model.Mark(model.ErrInvalid, err)
}

// serve calls work with a context that ends when Python closes the socket, and returns
// what work does. It follows readRequest. When it returns, the socket is still open.
func (c *conn) serve(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// This goroutine ends when the socket is closed.
	go func() {
		defer cancel()
		for {
			var report api.Report
			if c.in.Decode(&report) != nil {
				return
			}
			select {
			case c.reports <- report:
			case <-ctx.Done():
				return
			}
		}
	}()
	return work(ctx)
}

// send drops its error, because a socket that cannot be written also ends the context of serve.
func (c *conn) send(m message) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = json.NewEncoder(c.socket).Encode(m)
}

// finish sends the last message. A nil result is sent as null.
func (c *conn) finish(result json.RawMessage, err error) {
	switch {
	case err != nil:
		c.send(message{Error: newFailure(err)})
	case result == nil:
		c.send(message{Result: json.RawMessage("null")})
	default:
		c.send(message{Result: result})
	}
}

// lend gives Python a task, and waits for its report. If ctx ends first, the task is returned.
func (c *conn) lend(ctx context.Context, task api.Lease) api.Report {
	task = withOperands(task)
	task.Escape()
	c.send(message{Task: &task})
	select {
	case report := <-c.reports:
		return report
	case <-ctx.Done():
	}
	// Python may have reported just before it closed the socket.
	select {
	case report := <-c.reports:
		return report
	default:
		return api.Report{Result: api.Returned}
	}
}

// withOperands makes a task's files those that a command would be given:
// a directory in place of its files, and no sidecars.
func withOperands(lease api.Lease) api.Lease {
	var files []model.File
	var paths []string
	for _, operand := range lease.Task.Operands() {
		files = append(files, model.File{Path: operand.Path, URLs: []model.URL{operand.URL}})
		paths = append(paths, operand.Staged(lease.Paths))
	}
	lease.Task.Files = files
	lease.Paths = paths
	return lease
}
