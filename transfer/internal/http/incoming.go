package http

import (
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

// incoming is the body of an answer.
type incoming struct {
	socket *socket
	body   io.Reader // decodes a body whose length is not declared
	left   int64     // negative if it is not
	last   bool      // the socket takes no more requests
	stop   func() bool
	err    error
}

func newIncoming(s *socket, response *http.Response, stop func() bool) *incoming {
	b := &incoming{socket: s, body: response.Body, left: response.ContentLength, last: response.Close, stop: stop}
	if response.Body == http.NoBody {
		b.left, b.err = 0, io.EOF
	}
	return b
}

func (b *incoming) Read(p []byte) (n int, _ error) {
	for b.err == nil && n < len(p) && (n == 0 || b.socket.hasRecord()) {
		var more int
		more, b.err = b.read(p[n:])
		n += more
	}
	return n, b.err
}

// read keeps its own count of a declared length, since net/http's would miss what takes the shortcut.
func (b *incoming) read(p []byte) (int, error) {
	if b.left < 0 {
		return b.body.Read(p)
	}
	n, err := b.socket.in.Read(p[:min(int64(len(p)), b.left)])
	switch b.left -= int64(n); {
	case b.left == 0:
		err = io.EOF
	case errors.Is(err, io.EOF):
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (b *incoming) Socket() (syscall.Conn, model.Bytes) {
	if plain, ok := b.socket.conn.(*net.TCPConn); ok && b.socket.in.Buffered() == 0 {
		return plain, model.Bytes(b.left)
	}
	return nil, 0
}

func (b *incoming) Took(n model.Bytes) { b.left -= int64(n) }

// Close never fails: a socket that cannot be kept is replaced when it is next needed.
func (b *incoming) Close() error {
	s := b.socket
	if b.stop == nil {
		return nil
	}
	if b.err == nil && !b.last && b.left <= maxDrain {
		relax := s.hurry(drainWait)
		_, _ = io.CopyN(io.Discard, b, maxDrain+1) // b.err keeps how it ended
		relax()
	}
	// Bytes beyond the declared end would be taken for the next answer.
	if !b.stop() || b.last || !errors.Is(b.err, io.EOF) || s.in.Buffered() > 0 {
		s.close()
	}
	b.stop, b.err = nil, http.ErrBodyReadAfterClose
	return nil
}
