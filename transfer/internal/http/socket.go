package http

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

const (
	maxHeaders = 1 << 20
	// maxRecord is the most that one TLS record takes on the wire.
	maxRecord = 5 + 16<<10 + 256
)

// A socket is one HTTP/1.1 connection, with at most one request on it.
type socket struct {
	origin string
	tcp    net.Conn
	conn   net.Conn // tcp, or TLS over it
	tls    *remote.TLS
	// records reads ahead of TLS, which would otherwise make a system call for each 16 kB.
	records *bufio.Reader
	in      *bufio.Reader
	out     *bufio.Writer
	// readLimit is how much more may be read, since http.ReadResponse puts no limit on headers.
	readLimit int64
	// proxy is the web proxy at the other end, which is sent whole URLs. It is nil for a tunnel.
	proxy  *url.URL
	closed bool
}

func newSocket(origin string, tcp net.Conn, proxy *url.URL) *socket {
	s := &socket{origin: origin, tcp: tcp, conn: tcp, proxy: proxy}
	s.in = bufio.NewReaderSize(s, pageSample)
	s.out = bufio.NewWriterSize(s, 32<<10)
	return s
}

func (s *socket) Read(p []byte) (int, error) {
	if s.readLimit <= 0 {
		return 0, remote.Errorf(remote.Unusable, "the server sent more than %d bytes of headers", maxHeaders)
	}
	n, err := s.conn.Read(p)
	s.readLimit -= int64(n)
	return n, err
}

func (s *socket) Write(p []byte) (int, error) { return s.conn.Write(p) }

// hasRecord says that another read would not wait for the network.
func (s *socket) hasRecord() bool { return s.records != nil && s.records.Buffered() >= maxRecord }

func (s *socket) close() {
	s.closed = true
	s.tcp.Close()
}

// limitWait fails any read that takes longer than wait from now, until the returned function is called.
func (s *socket) limitWait(wait time.Duration) (lift func()) {
	_ = s.tcp.SetReadDeadline(time.Now().Add(wait)) // It fails only if reads will fail too.
	return func() { _ = s.tcp.SetReadDeadline(time.Time{}) }
}

func (s *socket) startTLS(ctx context.Context, config *remote.TLS) error {
	s.records = bufio.NewReaderSize(s.conn, 128<<10)
	secured := tls.Client(bufferedConn{s.conn, s.records}, config.Config)
	s.conn, s.tls = secured, config
	return s.explain(secured.HandshakeContext(ctx))
}

func (s *socket) choseHTTP2() bool {
	secured, ok := s.conn.(*tls.Conn)
	return ok && secured.ConnectionState().NegotiatedProtocol == "h2"
}

func (s *socket) explain(err error) error {
	if s.tls != nil {
		err = s.tls.Explain(err)
	}
	return remote.ClassifyTLSError(err)
}

type bufferedConn struct {
	net.Conn
	buffer *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.buffer.Read(p) }

// A noAnswerError is a failure before the first byte of an answer. That is how a
// connection that the server closed while it was idle shows itself.
type noAnswerError struct{ error }

func (e noAnswerError) Error() string { return "the server did not answer: " + e.error.Error() }
func (e noAnswerError) Unwrap() error { return e.error }

// roundTrip sends a request and reads the headers of its answer. The socket is closed if that fails.
func (s *socket) roundTrip(request *http.Request) (response *http.Response, err error) {
	ctx := request.Context()
	unwatch := context.AfterFunc(ctx, func() { remote.Abort(s.tcp) })
	exchange := func() error {
		response, err = s.exchange(request) //nolint:bodyclose // It is returned below, or the socket is closed.
		if err == nil && response.StatusCode == http.StatusProxyAuthRequired {
			return remote.Errorf(remote.Unauthorized, "%w: check the proxy's login", statusError(response.StatusCode))
		}
		return err
	}
	if s.proxy != nil && s.proxy.User != nil {
		err = remote.Login(ctx, s.proxy, exchange)
	} else {
		err = exchange()
	}
	if err != nil {
		unwatch()
		s.close()
		return nil, err
	}
	response.Body = newResponseBody(s, response, unwatch)
	return response, nil
}

func (s *socket) exchange(request *http.Request) (*http.Response, error) {
	s.readLimit = maxHeaders
	content := &requestBody{ReadCloser: request.Body}
	if request.ContentLength != 0 {
		if request.Header.Get("Expect") != "" {
			content.beforeFirstRead = s.awaitContinue
		}
		request = new(*request)
		request.Body = content
	}
	sendErr := s.send(request)
	if content.err != nil {
		return nil, content.err
	}
	// A server may refuse an upload, and close, before all of it is sent.
	if _, err := s.in.Peek(1); err != nil {
		return nil, noAnswerError{s.explain(err)}
	}
	for {
		response, err := http.ReadResponse(s.in, request)
		if err != nil {
			return nil, err
		}
		if response.StatusCode >= http.StatusOK {
			s.readLimit = math.MaxInt64
			response.Close = response.Close || sendErr != nil
			return response, nil
		}
	}
}

func (s *socket) send(request *http.Request) error {
	write := request.Write
	if s.proxy != nil {
		request = request.Clone(request.Context())
		request.Header["Proxy-Authorization"] = remote.ProxyLogin(s.proxy)["Proxy-Authorization"]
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
	defer s.limitWait(time.Second)()
	const informational = "HTTP/1.1 1"
	if start, err := s.in.Peek(len(informational)); err == nil && start[len(start)-1] != '1' {
		return errAnswered
	}
	return nil
}

// A requestBody is the content of a request.
type requestBody struct {
	io.ReadCloser
	beforeFirstRead func() error
	// err is a failure to read the content, after which no answer will come.
	err error
}

func (b *requestBody) Read(p []byte) (int, error) {
	if before := b.beforeFirstRead; before != nil {
		b.beforeFirstRead = nil
		if err := before(); err != nil {
			return 0, err
		}
	}
	n, err := b.ReadCloser.Read(p)
	if err != io.EOF {
		b.err = err
	}
	return n, err
}
