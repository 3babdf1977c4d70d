package ftp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"
)

var errNoDataConn = errors.New("open a data connection (a firewall may block passive FTP)")

// A dataConn is a data connection, which is made in the background.
type dataConn struct {
	link      *link
	connected chan struct{}
	// These are set once connected is closed.
	socket net.Conn
	stream net.Conn // the socket, under TLS if that is in use
	err    error

	cancel context.CancelFunc
	closed chan struct{}
}

// openData starts to connect to a port. Named is the host that came with it, if any did.
func (l *link) openData(named netip.Addr, port string) *dataConn {
	ctx, cancel := context.WithCancel(l.life)
	d := &dataConn{link: l, connected: make(chan struct{}), cancel: cancel, closed: make(chan struct{})}
	config := l.dataTLS()
	go func() {
		defer close(d.closed)
		d.socket, d.err = l.dialData(ctx, named, port)
		d.stream = d.socket
		if d.err == nil && config != nil {
			d.stream = tls.Client(d.socket, config)
		}
		close(d.connected)
		if d.err != nil {
			return
		}
		if secure, ok := d.stream.(*tls.Conn); ok {
			_ = secure.HandshakeContext(ctx) // The first read or write reports a failure.
		}
		<-ctx.Done()
		closeSocket(ctx, d.socket)
	}()
	return d
}

// awaitConnected waits for the connection. Until one has worked, it does not wait
// long, since a firewall that knows only PASV drops the packets to a port from EPSV.
func (d *dataConn) awaitConnected() error {
	server := d.link.server
	if !server.hasTransferred.Load() && server.extras.Allowed(extraEPSV) != 0 {
		defer time.AfterFunc(d.link.grace, d.cancel).Stop()
	}
	<-d.connected
	if d.err != nil {
		return fmt.Errorf("%w: %w", errNoDataConn, d.err)
	}
	server.hasTransferred.Store(true)
	return nil
}

// close may be called on nil.
func (d *dataConn) close() {
	if d != nil {
		d.cancel()
		<-d.closed
	}
}

// hangUp ends a download, whether or not all of it has come.
func (d *dataConn) hangUp() {
	if secure, ok := d.stream.(*tls.Conn); ok {
		// Without a whole handshake and a proper goodbye, vsftpd ends the session.
		_ = secure.SetDeadline(time.Now().Add(d.link.grace))
		_ = secure.Handshake()
		_ = secure.Close()
	}
	if socket, ok := d.socket.(*net.TCPConn); ok && d.link.isGlobus {
		// After a polite close, Globus cannot use the port for a minute, and small files soon take them all.
		_ = socket.SetLinger(0)
	}
	d.close()
}

// closeWrite ends an upload. To close a socket that holds something unread, such
// as a TLS ticket, would discard whatever has yet to be sent.
func (d *dataConn) closeWrite() error {
	secure, isTLS := d.stream.(*tls.Conn)
	if isTLS {
		// An empty upload would otherwise end before TLS began.
		if err := errors.Join(secure.Handshake(), secure.CloseWrite()); err != nil {
			return err
		}
	}
	if socket, ok := d.socket.(interface{ CloseWrite() error }); ok {
		return socket.CloseWrite()
	}
	if isTLS {
		return nil // TLS has told the server already.
	}
	return d.socket.Close()
}
