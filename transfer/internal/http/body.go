package http

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// An unwanted body up to this size is read, if it comes at once, to keep the connection.
	maxDrain  = 64 << 10
	drainWait = 50 * time.Millisecond
)

// A responseBody is the body of an answer on a socket.
type responseBody struct {
	socket *socket
	// left is how much of a declared length is unread. It is negative if none
	// was declared, and then decoded gives the bytes.
	left    int64
	decoded *bufio.Reader
	// isLast says that the socket takes no more requests.
	isLast bool
	// unwatch stops the request's context from closing the socket, and returns false if it is too late.
	unwatch func() bool
	err     error
}

func newResponseBody(s *socket, response *http.Response, unwatch func() bool) *responseBody {
	b := &responseBody{socket: s, left: response.ContentLength, isLast: response.Close, unwatch: unwatch}
	if response.Body == http.NoBody {
		b.left, b.err = 0, io.EOF
	} else if b.left < 0 {
		b.decoded = bufio.NewReaderSize(response.Body, pageSample)
	}
	return b
}

// Peek implements peeker.
func (b *responseBody) Peek(n int) ([]byte, error) {
	if b.left < 0 {
		return b.decoded.Peek(n)
	}
	start, err := b.socket.in.Peek(int(min(int64(n), b.left)))
	switch {
	case errors.Is(err, io.EOF):
		err = io.ErrUnexpectedEOF
	case err == nil && len(start) < n:
		err = io.EOF
	}
	return start, err
}

// Read goes on for as long as it need not wait, since TLS gives only one record at a time.
func (b *responseBody) Read(p []byte) (n int, _ error) {
	for b.err == nil && n < len(p) && (n == 0 || b.socket.hasRecord()) {
		var more int
		more, b.err = b.read(p[n:])
		n += more
	}
	return n, b.err
}

// read keeps its own count of a declared length, since net/http's would miss the bytes that are spliced.
func (b *responseBody) read(p []byte) (int, error) {
	if b.left < 0 {
		return b.decoded.Read(p)
	}
	n, err := b.socket.in.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	switch {
	case b.left == 0:
		err = io.EOF
	case errors.Is(err, io.EOF):
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// Socket implements remote.Splicer.
func (b *responseBody) Socket() (syscall.Conn, model.Bytes) {
	if plain, ok := b.socket.conn.(*net.TCPConn); ok && b.socket.in.Buffered() == 0 {
		return plain, model.Bytes(b.left)
	}
	return nil, 0
}

// Took implements remote.Splicer.
func (b *responseBody) Took(n model.Bytes) { b.left -= int64(n) }

// Close never fails: a socket that cannot be kept is replaced when it is next needed.
func (b *responseBody) Close() error {
	if b.unwatch == nil {
		return nil
	}
	s := b.socket
	if b.err == nil && !b.isLast && b.left <= maxDrain {
		lift := s.limitWait(drainWait)
		_, _ = io.CopyN(io.Discard, b, maxDrain+1) // b.err keeps how it ended.
		lift()
	}
	// Bytes beyond the declared end would be taken for the next answer.
	if !b.unwatch() || b.isLast || !errors.Is(b.err, io.EOF) || s.in.Buffered() > 0 {
		s.close()
	}
	b.unwatch = nil
	b.err = http.ErrBodyReadAfterClose
	return nil
}
