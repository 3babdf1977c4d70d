// Package protocol defines the messages between the runtime and a stage that is a
// program. Each message is a line of JSON, then as many bytes as its "size" says.
package protocol

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Variable is set to Version in the environment of such a program.
const (
	Variable = "SLUICE_STAGE"
	Version  = "1"
)

const (
	maxHeader  = 1 << 20
	maxPayload = 1 << 30
)

// An Op says what a message is.
type Op string

// These are the runtime's requests.
const (
	Start   Op = "start"
	Process Op = "process"
	Finish  Op = "finish"
	Save    Op = "save"
	Restore Op = "restore"
)

// The program answers each request with any number of Emit and Show, and then Done or Fail.
const (
	Emit Op = "emit"
	Show Op = "show"
	Done Op = "done"
	Fail Op = "fail"
)

// A Request goes from the runtime to a program. Its fields are sent even
// when they are zero, so that a program need not check for them.
type Request struct {
	Op Op `json:"op"`
	// Setup is sent with Start alone.
	*Setup
	Parameters map[string]float64 `json:"parameters"`
	// From is the stage that sent the records of a Process.
	From string `json:"from"`

	Size int `json:"size"`
	// Payload holds records or saved state. After a read, it is valid until the next one.
	Payload []byte `json:"-"`
}

// Setup tells a program about its stage.
type Setup struct {
	Copy     int               `json:"copy"`
	Settings map[string]string `json:"settings"`
	Outputs  []string          `json:"outputs"`
	// Adaptive names the parameters that may move.
	Adaptive []string `json:"adaptive"`
}

// A Reply goes from a program to the runtime. It needs only the fields of its Op.
type Reply struct {
	Op Op `json:"op"`

	// These fields belong to Done.
	Saves  bool               `json:"saves,omitempty"`  // after Start: it can save its state
	Binary bool               `json:"binary,omitempty"` // after Start: records follow their lengths, and are not lines
	End    bool               `json:"end,omitempty"`    // after Process: a source has no more
	Enough map[string]float64 `json:"enough,omitempty"` // as in gates.Parameter

	Output  string   `json:"output,omitempty"`  // Emit
	Lines   []string `json:"lines,omitempty"`   // Show
	Omitted int      `json:"omitted,omitempty"` // Show
	Note    string   `json:"note,omitempty"`    // Show
	Error   string   `json:"error,omitempty"`   // Fail

	Size int `json:"size"`
	// Payload is as in a Request.
	Payload []byte `json:"-"`
}

// ErrMalformed matches the error for anything that is not a message. That error says how to put it right.
var ErrMalformed = errors.New("not a message of the stage protocol")

// A Conn is one end of the protocol. Its reads return [io.EOF] if the other end has closed between two messages.
type Conn struct {
	in      *bufio.Reader
	out     io.Writer
	payload []byte
}

// NewConn talks over a pair of pipes.
func NewConn(in io.Reader, out io.Writer) *Conn {
	return &Conn{in: bufio.NewReaderSize(in, maxHeader), out: out}
}

// WriteRequest fills in the request's Size and sends it.
func (c *Conn) WriteRequest(r Request) error {
	r.Size = len(r.Payload)
	return write(c.out, r, r.Payload)
}

// WriteReply fills in the reply's Size and sends it.
func (c *Conn) WriteReply(r Reply) error {
	r.Size = len(r.Payload)
	return write(c.out, r, r.Payload)
}

// ReadRequest is for a program.
func (c *Conn) ReadRequest() (Request, error) {
	r, err := readHeader[Request](c.in)
	if err == nil {
		r.Payload, err = c.readPayload(r.Size)
	}
	return r, err
}

// ReadReply is for the runtime.
func (c *Conn) ReadReply() (Reply, error) {
	r, err := readHeader[Reply](c.in)
	if err == nil {
		r.Payload, err = c.readPayload(r.Size)
	}
	return r, err
}

type message interface {
	Request | Reply
	op() Op
}

func (r Request) op() Op { return r.Op }
func (r Reply) op() Op   { return r.Op }

func write[M message](out io.Writer, header M, payload []byte) error {
	err := json.NewEncoder(out).Encode(header)
	if err == nil && len(payload) > 0 {
		_, err = out.Write(payload)
	}
	return err
}

func readHeader[M message](in *bufio.Reader) (header M, err error) {
	line, readErr := in.ReadSlice('\n')
	if len(line) == 0 {
		return header, readErr
	}
	err = json.Unmarshal(line, &header)
	typeErr, isTypeErr := errors.AsType[*json.UnmarshalTypeError](err)
	var advice string
	switch {
	case errors.Is(readErr, bufio.ErrBufferFull):
		advice = "its line is longer than 1MiB; show less"
	case isTypeErr && typeErr.Field != "":
		advice = fmt.Sprintf("%q has a %s where a %v belongs", typeErr.Field, typeErr.Value, typeErr.Type)
	case readErr != nil || err != nil || header.op() == "":
		advice = "print to standard error, count each size in bytes, and make a program of plain lines a <filter>"
	default:
		return header, nil
	}
	return header, fmt.Errorf("%.80q is %w: %s", line, ErrMalformed, advice)
}

func (c *Conn) readPayload(size int) ([]byte, error) {
	if size < 0 || size > maxPayload {
		return nil, fmt.Errorf("one with a size of %d is %w: a size is from 0 to 1GiB; emit less at a time",
			size, ErrMalformed)
	}
	c.payload = slices.Grow(c.payload[:0], size)[:size]
	if _, err := io.ReadFull(c.in, c.payload); err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	return c.payload, nil
}
