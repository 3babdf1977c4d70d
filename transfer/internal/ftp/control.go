package ftp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"slices"
	"strings"
	"time"
)

// longestReply bounds the memory that a server can make us spend on one reply.
const longestReply = 1 << 20

// A reply is a server's answer to a command.
type reply struct {
	code int
	text string
}

func (r reply) ok() bool { return r.code/100 == 2 }

// unknownCommand says that the server lacks the command, whatever its argument.
func (r reply) unknownCommand() bool { return r.code == 500 || r.code == 502 || r.code == 504 }

func (r reply) String() string {
	return fmt.Sprintf("%d %s", r.code, strings.Join(strings.Fields(r.text), " "))
}

// An exchange is a command, and what has come of it so far.
type exchange struct {
	command string
	opening reply // the first 1xx, with which a transfer starts
	final   reply
}

// A control is the control connection. The library, which sends a command and
// waits for the reply, sees it as a net.Conn; but commands may have been sent
// before the library thinks of them, so that many share one round trip.
//
// Errors stick: after one, every reply is empty and err says why.
type control struct {
	net.Conn
	allowance io.LimitedReader
	in        *textproto.Reader
	out       *bufio.Writer
	err       error

	// serial is for servers that lose a command sent before the last is answered.
	serial     bool
	unanswered []*exchange

	// foreseen holds exchanges that the library has yet to ask for, by the text of its command.
	foreseen map[string]*exchange
	// onTransfer, if set, is called in place of sending the library's RETR or STOR.
	onTransfer func() *exchange
	current    *exchange // the library's latest
	opened     bool      // the library has had current's opening
	unread     strings.Reader
}

// newControl returns a control whose first exchange is the server's greeting.
func newControl(socket net.Conn, serial bool) *control {
	c := &control{Conn: socket, serial: serial, foreseen: map[string]*exchange{}, current: &exchange{}, opened: true}
	c.unanswered = append(c.unanswered, c.current)
	c.speakThrough(socket)
	return c
}

// speakThrough drops anything buffered, so that clear text cannot pass for what a secured stream said.
func (c *control) speakThrough(stream io.ReadWriter) {
	c.allowance.R = stream
	c.in, c.out = textproto.NewReader(bufio.NewReader(&c.allowance)), bufio.NewWriter(stream)
}

// send queues a command, which leaves with the next flush or wait.
func (c *control) send(command string) *exchange {
	if n := len(c.unanswered); c.serial && n > 0 {
		c.await(c.unanswered[n-1])
	}
	x := &exchange{command: command}
	c.unanswered = append(c.unanswered, x)
	line := []byte(command + "\r\n")
	if len(line) > c.out.Available() {
		c.flush() // GSI needs each command in one write
	}
	_, _ = c.out.Write(line)
	return x
}

// foresee sends a command that the library will ask for later.
func (c *control) foresee(command string) *exchange {
	c.foreseen[command] = c.send(command)
	return c.foreseen[command]
}

// flush leaves a failure for the next read to find, after whatever the server said to explain it.
func (c *control) flush() { _ = c.out.Flush() }

// await returns the final reply to x.
func (c *control) await(x *exchange) reply {
	for c.err == nil && x.final.code == 0 {
		c.receive()
	}
	return x.final
}

func (c *control) ask(command string) reply { return c.await(c.send(command)) }

// receive files the next reply under the oldest unanswered command.
func (c *control) receive() {
	c.flush()
	c.allowance.N = longestReply
	code, text, err := c.in.ReadResponse(0)
	x, r := c.unanswered[0], reply{code, text}
	switch {
	case err != nil:
		c.err = fmt.Errorf("the control connection failed: %w", unexpected(err))
	case code < 200:
		if x.opening.code == 0 {
			x.opening = r
		}
	default:
		x.final, c.unanswered = r, slices.Delete(c.unanswered, 0, 1)
		if code == 421 || strings.HasPrefix(text, "OOPS") { // vsftpd's last word
			c.err = fmt.Errorf("the server hung up: %s", r)
		}
	}
}

// Write takes one command from the library.
func (c *control) Write(line []byte) (int, error) {
	command := strings.TrimSuffix(string(line), "\r\n")
	c.opened = false
	switch x := c.foreseen[command]; {
	case x != nil:
		c.current = x
		delete(c.foreseen, command)
	case c.onTransfer != nil && (strings.HasPrefix(command, "RETR") || strings.HasPrefix(command, "STOR")):
		c.current = c.onTransfer()
	default:
		c.current = c.send(command)
	}
	return len(line), nil
}

// Read gives the library the next reply to its latest command, as one line.
func (c *control) Read(into []byte) (int, error) {
	if c.unread.Len() == 0 {
		r := c.nextReply()
		if r.code == 0 {
			return 0, c.err
		}
		c.unread.Reset(r.String() + "\r\n")
	}
	return c.unread.Read(into)
}

func (c *control) nextReply() reply {
	x := c.current
	if !c.opened {
		c.opened = true
		for c.err == nil && x.opening.code == 0 && x.final.code == 0 {
			c.receive()
		}
		if x.opening.code != 0 {
			return x.opening
		}
	}
	return c.await(x)
}

// within bounds the waits from now until the returned function is called.
func (c *control) within(d time.Duration) (lift func()) {
	_ = c.SetReadDeadline(time.Now().Add(d))
	return func() { _ = c.SetReadDeadline(time.Time{}) }
}

// RemoteAddr hides the peer from the library: data goes to whichever host the control connection went to.
func (c *control) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
