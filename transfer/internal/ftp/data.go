package ftp

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"

	goftp "github.com/jlaffaye/ftp"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// Servers wait only so long for a command to use a data connection.
const spareFor = 5 * time.Second

var extendedPort = regexp.MustCompile(`\|\|\|(\d+)\|`)

// A channel is a data connection, made in the background.
type channel struct {
	port      string
	made      time.Time
	connected chan struct{}
	// These are set once connected is closed.
	socket net.Conn
	stream net.Conn // the socket, under TLS if that is in use
	err    error

	cancel context.CancelFunc
	done   chan struct{}
}

// connect ignores the host that PASV names, which is wrong behind NAT and would let a server aim us at others.
func (c *conn) connect(port string) *channel {
	ctx, cancel := context.WithCancel(c.life)
	ch := &channel{port: port, made: time.Now(), connected: make(chan struct{}), cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(ch.done)
		ch.socket, ch.err = c.dialPeer(ctx, port)
		if ch.stream = ch.socket; ch.err == nil && c.tls != nil {
			ch.stream = tls.Client(ch.socket, c.tls)
		}
		close(ch.connected)
		if ch.err != nil {
			return
		}
		if secure, ok := ch.stream.(*tls.Conn); ok {
			_ = secure.HandshakeContext(ctx) // the first read or write reports a failure
		}
		<-ctx.Done()
		_ = ch.socket.Close()
	}()
	return ch
}

func (ch *channel) close() {
	if ch != nil {
		ch.cancel()
		<-ch.done
	}
}

// askForPort asks for the next transfer's port before anything needs it.
func (c *conn) askForPort() *exchange { return c.foresee(c.passive) }

// prepare starts the next transfer's connection, given what askForPort returned.
func (c *conn) prepare(port *exchange) {
	r := c.await(port)
	if m := extendedPort.FindStringSubmatch(r.text); m != nil && r.ok() {
		c.spare = c.connect(m[1])
	}
	c.preparedAt = time.Now()
}

// ensurePort leaves the library an answer to EPSV or PASV that is fresh, and a yes.
// Left to itself, it would take a passing shortage of ports for the lack of EPSV.
func (c *conn) ensurePort() error {
	if port := c.foreseen[c.passive]; port == nil || time.Since(c.preparedAt) > spareFor {
		c.spare.close()
		c.spare = nil
		c.prepare(c.askForPort())
	}
	r := c.foreseen[c.passive].final
	switch worked := c.server.passive.Load(); {
	case r.ok():
		c.server.passive.Store(new(c.passive))
		return nil
	case c.err != nil:
		return c.err
	case worked != nil && *worked == c.passive, strings.Contains(r.text, "in use"):
		delete(c.foreseen, c.passive)
		return remote.Errorf(remote.Busy, "the server has no port to spare: %s", r)
	case r.code == 534:
		return remote.Errorf(remote.Unusable, "the server insists on encrypted data (%s), which Sluice lacks for this protocol: use its https:// or davs:// door", r)
	case c.passive == "EPSV":
		c.passive = "PASV" // as the library will conclude
		return c.ensurePort()
	}
	return remote.Errorf(remote.Unusable, "the server refuses passive mode, the only kind that Sluice uses: %s", r)
}

// dialData is how the library gets a data connection.
func (c *conn) dialData(address string) (net.Conn, error) {
	_, port, _ := net.SplitHostPort(address)
	if c.spare == nil || c.spare.port != port {
		c.spare.close()
		c.spare = c.connect(port)
	}
	c.active, c.spare = c.spare, nil
	c.flush() // earlier commands travel while we wait
	if <-c.active.connected; c.active.err != nil {
		return nil, fmt.Errorf("open a data connection (a firewall may block passive FTP): %w", c.active.err)
	}
	return halfCloser{c.active.stream, c.active.socket}, nil
}

// A halfCloser only stops writing when the library closes it. To close a socket
// that holds something unread, such as a TLS ticket, would discard the end of an upload.
type halfCloser struct {
	net.Conn
	socket net.Conn
}

func (h halfCloser) Close() error {
	if secure, ok := h.Conn.(*tls.Conn); ok {
		if err := secure.CloseWrite(); err != nil {
			return err
		}
	}
	if socket, ok := h.socket.(interface{ CloseWrite() error }); ok {
		return socket.CloseWrite()
	}
	if h.Conn != h.socket {
		return nil // TLS has told the server already
	}
	return h.socket.Close()
}

// Handshake is what the library calls for an empty upload, which would otherwise end before TLS began.
func (h halfCloser) Handshake() error {
	if secure, ok := h.Conn.(*tls.Conn); ok {
		return secure.Handshake()
	}
	return nil
}

// A retrieval is data on its way from the server. Until end returns, the
// control connection belongs to a goroutine that readies the next transfer.
type retrieval struct {
	conn     *conn
	data     *goftp.Response
	command  *exchange
	sequel   *exchange
	port     *exchange
	finished chan struct{}
}

// retrieve runs a command that sends data. The sequel, if not empty, is a command for when the data has gone.
func (c *conn) retrieve(ctx context.Context, command string, offset model.Bytes, sequel string) (*retrieval, error) {
	t := &retrieval{conn: c, finished: make(chan struct{})}
	follow := func() {
		if sequel != "" {
			t.sequel = c.send(sequel)
		}
		t.port = c.askForPort()
	}
	if err := c.ensurePort(); err != nil {
		return nil, err
	}
	if offset > 0 && c.spare != nil {
		c.foresee(restart(offset))
	}
	c.onTransfer = func() *exchange {
		if t.command = c.send(command); c.queuesCommands {
			follow()
		}
		return t.command
	}
	var err error
	t.data, err = c.library.RetrFrom("", uint64(offset))
	if c.onTransfer = nil; err != nil {
		err = c.failure(ctx, err)
		c.active.close()
		if t.port != nil {
			c.prepare(t.port)
		}
		return nil, err
	}
	stream := c.active.stream
	go func() {
		defer close(t.finished)
		if secure, ok := stream.(*tls.Conn); ok && c.queuesCommands && secure.Handshake() == nil {
			_ = secure.CloseWrite() // after the data, vsftpd would spend a round trip waiting for this
		}
		if c.await(t.command); t.port == nil {
			follow()
		}
		c.prepare(t.port)
	}()
	return t, nil
}

func restart(offset model.Bytes) string { return fmt.Sprintf("REST %d", offset) }

// end hangs up the data connection, and returns the server's last word on the
// transfer: nothing, if the control connection died meanwhile, as idle ones do behind NAT.
// It never sends ABOR, which some servers ignore and others answer by ending the session.
func (t *retrieval) end() reply {
	c := t.conn
	if secure, ok := c.active.stream.(*tls.Conn); ok {
		// Without a whole handshake and a proper goodbye, vsftpd ends the session.
		_ = secure.SetDeadline(time.Now().Add(c.grace))
		_, _ = secure.Handshake(), secure.Close()
	}
	if socket, ok := c.active.socket.(*net.TCPConn); ok && c.globus {
		// After a polite close, Globus cannot use the port for a minute, and small files soon take them all.
		_ = socket.SetLinger(0)
	}
	c.active.close()
	defer c.within(c.grace)()
	<-t.finished
	_ = t.data.Close() // the library takes its reply
	return t.command.final
}
