package ftp

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/textproto"
	"regexp"
	"strconv"
	"strings"

	goftp "github.com/jlaffaye/ftp"

	"github.com/sluice/sluice/transfer/remote"
)

// A sequentialSession is one login on which each command waits for the reply to the
// last. The library conducts it; we only make its connections, as its options allow.
type sequentialSession struct {
	*link
	client *goftp.ServerConn
	// data is the connection of the transfer in progress, or of the last one.
	data      *dataConn
	direction direction
	// While a call is being recorded, these get copies of the control connection and of the data.
	transcript, listing recorder
}

// start takes the greeting, secures the connection and logs in.
func (s *sequentialSession) start(ctx context.Context) (err error) {
	options := []goftp.DialOption{
		goftp.DialWithDialFunc(s.dial),
		goftp.DialWithDebugOutput(&s.transcript),
		goftp.DialWithDisabledEPSV(s.server.extras.Allowed(extraEPSV) == 0),
		goftp.DialWithDisabledUTF8(true), // It fails the login if the server refuses. Most use UTF-8 anyway.
		goftp.DialWithWritingMDTM(true),
	}
	switch s.security {
	case implicitTLS:
		options = append(options, goftp.DialWithTLS(s.tls))
	case explicitTLS:
		options = append(options, goftp.DialWithExplicitTLS(s.tls))
	}
	if s.client, err = goftp.Dial(remote.Address(s.url), options...); err != nil {
		return s.greetingError(s.replyOf(err))
	}
	s.greeted()
	if err := remote.Login(ctx, s.url, s.logIn); err != nil {
		return err
	}
	if home, err := s.client.CurrentDir(); err == nil && strings.HasPrefix(home, "/") {
		s.home = home
	}
	return nil
}

func (s *sequentialSession) logIn() error {
	s.transcript.start()
	err := s.client.Login(s.login())
	last := lastReply(s.transcript.stop())
	if err != nil && last.code >= 400 { // The library's error has no code if it was USER that was refused.
		return s.loginError(last)
	}
	return err
}

// dial gives the library the control connection, and after that each data connection.
func (s *sequentialSession) dial(_, address string) (net.Conn, error) {
	if s.client == nil && s.security == implicitTLS {
		return tls.Client(s.socket, s.tls), nil
	}
	if s.client == nil {
		return s.socket, nil
	}
	_, port, _ := net.SplitHostPort(address)
	s.data.close()
	s.data = s.openData(netip.Addr{}, port)
	if err := s.data.awaitConnected(); err != nil {
		isIPv6 := strings.HasPrefix(address, "[")
		if !s.server.hasTransferred.Load() && !remote.IsError(err) && !isIPv6 {
			s.server.extras.Drop(extraEPSV) // The next login tries PASV.
		}
		return nil, err
	}
	s.direction = notBegun
	return libraryData{Conn: s.data.stream, session: s}, nil
}

// A direction says which way data moves, once the server has begun a transfer.
type direction int

const (
	notBegun direction = iota
	download
	upload
)

// libraryData is a data connection that the library can simply close.
type libraryData struct {
	net.Conn
	session *sequentialSession
}

func (d libraryData) Read(into []byte) (int, error) {
	d.session.direction = download
	return io.TeeReader(d.Conn, &d.session.listing).Read(into)
}

func (d libraryData) Close() error {
	switch data := d.session.data; d.session.direction {
	case upload:
		return data.closeWrite()
	case download:
		data.hangUp()
	case notBegun:
		data.close()
	}
	return nil
}

// replyOf returns the reply behind the outcome of one of the library's calls.
// Any other failure leaves the library out of step, and so ends the session.
func (s *sequentialSession) replyOf(err error) reply {
	if err == nil {
		return reply{code: 200}
	}
	said, ok := errors.AsType[*textproto.Error](err)
	if !ok {
		if s.err == nil {
			s.err = err
		}
		return reply{}
	}
	r := reply{said.Code, said.Msg}
	if r.hangsUp() {
		s.err = fmt.Errorf("the server hung up: %s", r)
	}
	return r
}

// check returns our error for the outcome of one of the library's calls.
func (s *sequentialSession) check(err error) error {
	if remote.IsError(err) {
		return err // It is one of ours, from the guard or from reading an upload.
	}
	if r := s.replyOf(err); !r.ok() {
		return s.errorOf(r)
	}
	return nil
}

// Close implements remote.Conn. It waits for no reply.
func (s *sequentialSession) Close() error {
	if s.client != nil && s.err == nil {
		_ = s.client.Quit()
	}
	s.end(nil)
	s.data.close()
	closeSocket(s.life, s.socket)
	return nil
}

// A recorder keeps what is written to it between start and stop.
type recorder struct{ kept *bytes.Buffer }

func (r *recorder) start() { r.kept = new(bytes.Buffer) }

func (r *recorder) stop() string {
	text := r.kept.String()
	r.kept = nil
	return text
}

func (r *recorder) Write(p []byte) (int, error) {
	if r.kept != nil {
		r.kept.Write(p)
	}
	return len(p), nil
}

var replyLines = regexp.MustCompile(`(?m)(?:^\d{3}-.*\n)*^(\d{3}) .*\n?\z`)

// lastReply returns the reply with which a transcript ends.
func lastReply(transcript string) reply {
	match := replyLines.FindStringSubmatch(transcript)
	if match == nil {
		return reply{}
	}
	code, _ := strconv.Atoi(match[1])
	var lines []string
	for line := range strings.Lines(match[0]) {
		lines = append(lines, strings.TrimSpace(line[len("226 "):]))
	}
	return reply{code, strings.Join(lines, "\n")}
}
