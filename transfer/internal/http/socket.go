package http

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

const (
	maxHeaders = 1 << 20
	// maxRecord is the most that one TLS record takes on the wire.
	maxRecord = 5 + 16<<10 + 256
)

// A socket is one connection, with at most one exchange on it.
type socket struct {
	origin string
	tcp    net.Conn
	conn   net.Conn // tcp, or TLS over it
	tls    *remote.TLS
	// records reads ahead of TLS, which would otherwise make a system call for each 16 kB.
	records *bufio.Reader
	in      *bufio.Reader
	out     *bufio.Writer
	// allowance is how much more may be read: net/http puts no limit on headers.
	allowance int64
	// proxied holds the headers for a proxy that is sent whole URLs, and is otherwise nil.
	proxied http.Header
	closed  bool
}

func newSocket(origin string, tcp net.Conn, proxied http.Header) *socket {
	s := &socket{origin: origin, tcp: tcp, conn: tcp, proxied: proxied}
	s.in, s.out = bufio.NewReaderSize(s, 16<<10), bufio.NewWriterSize(s, 32<<10)
	return s
}

func (s *socket) Read(p []byte) (int, error) {
	if s.allowance <= 0 {
		return 0, remote.Errorf(remote.Unusable, "the server sent more than %d bytes of headers", maxHeaders)
	}
	n, err := s.conn.Read(p)
	s.allowance -= int64(n)
	return n, err
}

func (s *socket) Write(p []byte) (int, error) { return s.conn.Write(p) }

// hasRecord says that another read would not wait for the network.
func (s *socket) hasRecord() bool { return s.records != nil && s.records.Buffered() >= maxRecord }

func (s *socket) close() {
	s.closed = true
	s.tcp.Close()
}

// watch ends every wait on the socket once ctx is done. If stop returns false, that has happened.
func (s *socket) watch(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { s.tcp.Close() })
}

// hurry fails any read that takes longer than wait from now, until relax is called.
func (s *socket) hurry(wait time.Duration) (relax func()) {
	_ = s.tcp.SetReadDeadline(time.Now().Add(wait)) // it fails only if reads will too
	return func() { _ = s.tcp.SetReadDeadline(time.Time{}) }
}

func (s *socket) secure(ctx context.Context, config *remote.TLS) error {
	s.records = bufio.NewReaderSize(s.conn, 128<<10)
	secured := tls.Client(readAhead{s.conn, s.records}, config.Config)
	s.conn, s.tls = secured, config
	return s.explain(secured.HandshakeContext(ctx))
}

func (s *socket) explain(err error) error {
	if s.tls != nil {
		err = s.tls.Explain(err)
	}
	return remote.ClassifyTLSError(err)
}

type readAhead struct {
	net.Conn
	buffer *bufio.Reader
}

func (r readAhead) Read(p []byte) (int, error) { return r.buffer.Read(p) }

// A silence is a failure before the first byte of an answer, which is how a
// connection that the server closed while it was idle shows itself.
type silence struct{ error }

func (s silence) Error() string { return "the server did not answer: " + s.error.Error() }
func (s silence) Unwrap() error { return s.error }

// exchange sends a request and reads the headers of its answer.
func (s *socket) exchange(request *http.Request) (*http.Response, error) {
	s.allowance = maxHeaders
	sendErr := s.send(request)
	if content, ok := request.Body.(*outgoing); ok && content.err != nil {
		return nil, content.err
	}
	// A server may refuse an upload, and close, before all of it is sent.
	if _, err := s.in.Peek(1); err != nil {
		return nil, silence{s.explain(err)}
	}
	for {
		response, err := http.ReadResponse(s.in, request)
		if err != nil {
			return nil, err
		}
		if response.StatusCode >= http.StatusOK {
			s.allowance = math.MaxInt64
			response.Close = response.Close || sendErr != nil
			return response, nil
		}
	}
}

func (s *socket) send(request *http.Request) error {
	write := request.Write
	if s.proxied != nil {
		request = request.Clone(request.Context())
		request.Header["Proxy-Authorization"] = s.proxied["Proxy-Authorization"]
		write = request.WriteProxy
	}
	if err := write(s.out); err != nil {
		return err
	}
	return s.out.Flush()
}

var errAnswered = errors.New("the server answered before the content was sent")

// awaitContinue gives the server a moment to redirect or refuse a request whose headers are written.
func (s *socket) awaitContinue() error {
	if err := s.out.Flush(); err != nil {
		return err
	}
	defer s.hurry(time.Second)()
	const informational = "HTTP/1.1 1"
	if start, err := s.in.Peek(len(informational)); err == nil && start[len(start)-1] != '1' {
		return errAnswered
	}
	return nil
}
