package xrootd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/sluice/sluice/transfer/remote"
)

// maxShortReply bounds a reply that is read into memory.
const maxShortReply = 1 << 20

// A session is a connection to one server. It awaits one reply at a time.
type session struct {
	address string
	// socket is the TCP connection under stream, which may be TLS.
	socket net.Conn
	stream net.Conn
	in     *bufio.Reader

	// redirector says that the server holds no files, and sends clients on to others.
	redirector bool
	// mayHaveToken says that the server is verified, and is one that the user's token may go to.
	mayHaveToken bool

	lastStream uint16
	closed     bool
}

func newSession(address string, socket net.Conn) *session {
	return &session{address: address, socket: socket, stream: socket, in: bufio.NewReader(socket)}
}

func (s *session) close() {
	s.closed = true
	remote.Abort(s.socket)
}

// watch cuts the connection if ctx ends, until the returned function is called.
func (s *session) watch(ctx context.Context) (stop func()) {
	keep := context.AfterFunc(ctx, func() { remote.Abort(s.socket) })
	return func() {
		if !keep() {
			s.closed = true
		}
	}
}

// send writes a request under a new stream number, which its reply will bear.
func (s *session) send(r request) (stream uint16, err error) {
	s.lastStream++
	_, err = s.stream.Write(append(r.header(s.lastStream, len(r.data)), r.data...))
	return s.lastStream, err
}

// start sends a request and waits for the first frame of its reply. The caller closes the reply.
func (s *session) start(ctx context.Context, r request) (*reply, error) {
	rep := &reply{ctx: ctx, session: s, stopWatching: s.watch(ctx)}
	var err error
	if rep.stream, err = s.send(r); err == nil {
		err = rep.nextFrame()
	}
	if err != nil {
		rep.Close()
		return nil, rep.explain(err)
	}
	return rep, nil
}

// call returns the whole of a short reply. It fails if the server redirects, or asks for a wait.
func (s *session) call(ctx context.Context, r request) ([]byte, error) {
	rep, err := s.start(ctx, r)
	if err != nil {
		return nil, err
	}
	return rep.readAll()
}

// A reply is the data of one answer, read across its frames.
type reply struct {
	ctx          context.Context
	session      *session
	stream       uint16
	stopWatching func()

	// status and left describe the current frame.
	status status
	left   int64
	// complete says that the last frame has been read to its end, so that the session can go on.
	complete bool
}

// nextFrame reads up to the data of the reply's next frame. It passes over replies that nobody awaits.
func (r *reply) nextFrame() error {
	for {
		var header [8]byte
		if _, err := io.ReadFull(r.session.in, header[:]); err != nil {
			return err
		}
		stream := wire.Uint16(header[0:])
		r.status = status(wire.Uint16(header[2:]))
		r.left = int64(wire.Uint32(header[4:]))
		switch {
		case r.status == statusAttention && r.left >= int64(len(header)):
			// An action and a reserved word come first. A deferred reply then follows as an ordinary frame.
			if _, err := io.ReadFull(r.session.in, header[:]); err != nil {
				return err
			}
			r.left -= int64(len(header))
			if wire.Uint32(header[:]) == attentionDeferredReply {
				continue
			}
		case stream == r.stream && r.status != statusDeferred && r.status != statusAttention:
			return nil
		}
		if _, err := r.session.in.Discard(int(r.left)); err != nil {
			return err
		}
	}
}

// isData says whether the current frame is part of a successful answer.
func (r *reply) isData() bool { return r.status == statusOK || r.status == statusPartial }

// Read gives io.EOF only at the end of a successful answer.
func (r *reply) Read(p []byte) (int, error) {
	for r.left == 0 && r.status == statusPartial {
		if err := r.nextFrame(); err != nil {
			return 0, r.explain(err)
		}
	}
	if !r.isData() {
		return 0, r.failure()
	}
	if r.left == 0 {
		r.complete = true
		return 0, io.EOF
	}
	n, err := r.session.in.Read(p[:min(int64(len(p)), r.left)])
	r.left -= int64(n)
	r.complete = r.left == 0 && r.status == statusOK
	return n, r.explain(err)
}

// readAll closes the reply.
func (r *reply) readAll() ([]byte, error) {
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, maxShortReply+1))
	if len(data) > maxShortReply {
		return nil, remote.Errorf(remote.Unusable, "the server's reply is longer than %d bytes", maxShortReply)
	}
	return data, err
}

// notice reads a frame that is not data. Each such frame has a number, and then text.
func (r *reply) notice() (number int32, text string, err error) {
	if r.left < 4 || r.left > maxShortReply {
		return 0, "", fmt.Errorf("the server sent status %d with %d bytes", r.status, r.left)
	}
	frame := make([]byte, r.left)
	if _, err := io.ReadFull(r.session.in, frame); err != nil {
		return 0, "", r.explain(err)
	}
	r.left = 0
	r.complete = true
	return int32(wire.Uint32(frame)), trimText(frame[4:]), nil
}

// failure turns a frame that is not data into an error.
func (r *reply) failure() error {
	number, text, err := r.notice()
	switch {
	case err != nil:
		return err
	case r.status == statusError:
		return serverError(number, text)
	default:
		return remote.Errorf(remote.Faulty, "the server broke off with status %d", r.status)
	}
}

// explain gives the context's error for a connection that it cut, and never io.EOF.
func (r *reply) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case r.ctx.Err() != nil:
		return context.Cause(r.ctx)
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	default:
		return err
	}
}

// Close ends the session if the reply has not been read to its end, because the protocol cannot stop one.
func (r *reply) Close() {
	r.stopWatching()
	if !r.complete {
		r.session.close()
	}
}
