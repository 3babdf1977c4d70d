// Package ftpd is a small read-only FTP server on loopback, for the demo and
// for faults that real servers will not produce. Anyone may log in.
package ftpd

import (
	"context"
	"io/fs"
	"net"
	"sync"
	"sync/atomic"
)

// Options vary a server.
type Options struct {
	// MaxLogins, if not zero, is the number of sessions past which the greeting is 421.
	MaxLogins int
	// Intercept, if set, sees each command first, and says whether it has dealt with it.
	Intercept func(s *Session, verb, argument string) bool
}

// A Server serves until it is closed.
type Server struct {
	// Address is its "host:port".
	Address string
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Start serves files, which must be able to seek.
func Start(files fs.FS, o Options) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	server := &Server{Address: listener.Addr().String(), stop: stop}
	var logins atomic.Int64
	server.workers.Go(func() {
		for {
			control, err := listener.Accept()
			if err != nil {
				return
			}
			server.workers.Go(func() {
				s := newSession(ctx, control, files)
				defer s.HangUp()
				defer logins.Add(-1)
				if n := logins.Add(1); o.MaxLogins > 0 && n > int64(o.MaxLogins) {
					s.Reply("421 Too many logins.")
					return
				}
				s.serve(o.Intercept)
			})
		}
	})
	return server, nil
}

// Close ends every session.
func (s *Server) Close() {
	s.stop()
	s.workers.Wait()
}
