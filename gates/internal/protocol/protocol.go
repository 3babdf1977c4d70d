// Package protocol is the conversation between the runtime and a stage that is
// a program. Each message is a line of JSON, then as many bytes as its "size" says.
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

// The runtime sends one of these,
const (
	Start   Op = "start"
	Process Op = "process"
	Finish  Op = "finish"
	Save    Op = "save"
	Restore Op = "restore"
)

// and the program answers with any number of Emit and Show, then Done or Fail.
const (
	Emit Op = "emit"
	Show Op = "show"
	Done Op = "done"
	Fail Op = "fail"
)

// A Message has the fields that its Op needs.
type Message struct {
	Op Op `json:"op"`

	Copy       int                `json:"copy,omitempty"`      // Start
	Settings   map[string]string  `json:"settings,omitzero"`   // Start
	Outputs    []string           `json:"outputs,omitempty"`   // Start
	Adaptive   []string           `json:"adaptive,omitempty"`  // Start: the parameters that may move
	Parameters map[string]float64 `json:"parameters,omitzero"` // Start, Process and Finish
	From       string             `json:"from,omitempty"`      // Process

	Saves  bool               `json:"saves,omitempty"`  // Done, after Start
	Binary bool               `json:"binary,omitempty"` // Done, after Start: records follow their lengths, and are not lines
	End    bool               `json:"end,omitempty"`    // Done, after Process: a source has no more
	Enough map[string]float64 `json:"enough,omitempty"` // Done: as in gates.Parameter
	Output string             `json:"output,omitempty"` // Emit
	Lines  []string           `json:"lines,omitempty"`  // Show
	Note   string             `json:"note,omitempty"`   // Show
	Error  string             `json:"error,omitempty"`  // Fail

	Size int `json:"size,omitempty"`
	// Payload holds records or saved state. In a message that was received, it lasts until the next.
	Payload []byte `json:"-"`
}

// A Conn is one side of the conversation.
type Conn struct {
	in      *bufio.Reader
	out     io.Writer
	payload []byte
}

// NewConn talks over a pair of pipes.
func NewConn(in io.Reader, out io.Writer) *Conn {
	return &Conn{in: bufio.NewReaderSize(in, maxHeader), out: out}
}

// Send writes m, whose Size it fills in.
func (c *Conn) Send(m Message) error {
	m.Size = len(m.Payload)
	err := json.NewEncoder(c.out).Encode(m)
	if err == nil && m.Size > 0 {
		_, err = c.out.Write(m.Payload)
	}
	return err
}

// ErrGarbled matches the error for anything that is not a message. That error says how to put it right.
var ErrGarbled = errors.New("not a message of the stage protocol")

// Receive returns [io.EOF] if the other side has closed between two messages.
func (c *Conn) Receive() (m Message, err error) {
	line, err := c.in.ReadSlice('\n')
	if len(line) == 0 {
		return m, err
	}
	if fault := parseHeader(line, err, &m); fault != "" {
		return m, fmt.Errorf("%.80q is %w: %s", line, ErrGarbled, fault)
	}
	c.payload = slices.Grow(c.payload[:0], m.Size)[:m.Size]
	if _, err := io.ReadFull(c.in, c.payload); err != nil {
		return m, io.ErrUnexpectedEOF
	}
	m.Payload = c.payload
	return m, nil
}

func parseHeader(line []byte, readErr error, m *Message) (fault string) {
	err := json.Unmarshal(line, m)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(readErr, bufio.ErrBufferFull):
		return "its line is longer than 1MiB; show less"
	case isMistyped && mistyped.Field != "":
		return fmt.Sprintf("%q has a %s where a %v belongs", mistyped.Field, mistyped.Value, mistyped.Type)
	case readErr != nil || err != nil || m.Op == "":
		return "print to standard error, count each size in bytes, and make a program of plain lines a <filter>"
	case m.Size < 0 || m.Size > maxPayload:
		return "a size is from 0 to 1GiB; emit less at a time"
	}
	return ""
}
