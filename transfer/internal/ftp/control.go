package ftp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/textproto"
	"slices"
)

// maxReply bounds the memory that a server can make us spend on one reply.
const maxReply = 1 << 20

// An exchange is a command, and the replies that it has had so far.
type exchange struct {
	command string
	port    reply // the data port, if that is delayed
	opening reply // the first 1xx, with which a transfer starts
	final   reply
}

// A control is a pipeline of commands on a control connection. Commands that are
// sent before the next wait share one round trip, and replies are matched to them in order.
type control struct {
	limit      io.LimitedReader
	in         *textproto.Reader
	out        *bufio.Writer
	unanswered []*exchange
	lastSent   *exchange
	// abortsWith150 says that a second 150 is how the server ends a transfer that was cut off.
	abortsWith150 bool
	// failure is where the first error is put. After one, every reply is the zero reply.
	failure *error
}

func newControl(stream io.ReadWriter, failure *error) *control {
	c := &control{failure: failure}
	c.switchTo(stream)
	return c
}

// switchTo drops anything buffered, so that clear text cannot pass for what a secured stream said.
func (c *control) switchTo(stream io.ReadWriter) {
	c.limit.R = stream
	c.in = textproto.NewReader(bufio.NewReader(&c.limit))
	c.out = bufio.NewWriter(stream)
}

// expect queues an exchange for the next reply that is not spoken for.
func (c *control) expect(command string) *exchange {
	x := &exchange{command: command}
	c.unanswered = append(c.unanswered, x)
	return x
}

// send queues a command, which leaves with the next flush or wait.
func (c *control) send(command string) *exchange {
	line := []byte(command + "\r\n")
	if len(line) > c.out.Available() {
		c.flush() // GSI needs each command in one write.
	}
	_, _ = c.out.Write(line)
	c.lastSent = c.expect(command)
	return c.lastSent
}

// flush leaves a failure for the next read to find, after whatever the server said to explain it.
func (c *control) flush() { _ = c.out.Flush() }

// await returns the final reply to x.
func (c *control) await(x *exchange) reply {
	for *c.failure == nil && x.final.code == 0 {
		c.receive()
	}
	return x.final
}

// awaitOpening says whether the server has begun the transfer that x asks for.
func (c *control) awaitOpening(x *exchange) bool {
	for *c.failure == nil && x.opening.code == 0 && x.final.code == 0 {
		c.receive()
	}
	return x.opening.code != 0
}

func (c *control) ask(command string) reply { return c.await(c.send(command)) }

// receive gives the next reply to the oldest unanswered command.
func (c *control) receive() {
	c.flush()
	c.limit.N = maxReply
	code, text, err := c.in.ReadResponse(0)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		*c.failure = fmt.Errorf("the control connection failed: %w", err)
		return
	}
	oldest, r := c.unanswered[0], reply{code, text}
	if c.abortsWith150 && code == 150 && oldest.opening.code != 0 {
		r.code = 426
	}
	if r.code == codeDelayedPort {
		oldest.port = r
		return
	}
	if r.code < 200 {
		if oldest.opening.code == 0 {
			oldest.opening = r
		}
		return
	}
	oldest.final = r
	c.unanswered = slices.Delete(c.unanswered, 0, 1)
	if r.hangsUp() {
		*c.failure = fmt.Errorf("the server hung up: %s", r)
	}
}
