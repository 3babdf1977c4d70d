package http

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/sluice/sluice/transfer/remote"
)

// maxSockets leaves room for a server, its login service and where it redirects to.
const maxSockets = 3

// A Transport is an http.RoundTripper for one stream. Unlike net/http's, it can
// connect ahead of the first request, and it works on its caller's goroutine
// alone. Each body must be closed before the next request.
type Transport struct {
	access     *remote.Access
	credential func(*url.URL) (remote.Credential, error)
	sockets    []*socket // oldest first
}

// NewTransport takes the certificates for each server from credential.
func NewTransport(access *remote.Access, credential func(*url.URL) (remote.Credential, error)) *Transport {
	return &Transport{access: access, credential: credential}
}

// Connect opens the connection that requests for u will use.
func (t *Transport) Connect(ctx context.Context, u *url.URL) error {
	_, _, err := t.socketFor(ctx, u)
	return err
}

// Close closes the connections.
func (t *Transport) Close() error {
	for _, s := range t.sockets {
		s.tcp.Close()
	}
	return nil
}

// withheldFrom says why u's server got no certificate, if it asked for ours. The
// connection is then dropped, since only a new one can show a renewed certificate.
func (t *Transport) withheldFrom(u *url.URL) error {
	for _, s := range t.sockets {
		if s.origin == remote.Origin(u) && s.tls != nil && s.tls.Withheld() != nil {
			s.close()
			return s.tls.Withheld()
		}
	}
	return nil
}

func (t *Transport) socketFor(ctx context.Context, u *url.URL) (s *socket, fresh bool, err error) {
	origin := remote.Origin(u)
	t.sockets = slices.DeleteFunc(t.sockets, func(s *socket) bool { return s.closed })
	for _, s := range t.sockets {
		if s.origin == origin {
			return s, false, nil
		}
	}
	if len(t.sockets) == maxSockets {
		t.sockets[1].close() // the first is the stream's own server
	}
	if s, err = t.open(ctx, u); err != nil {
		return nil, false, err
	}
	t.sockets = append(t.sockets, s)
	return s, true, nil
}

func (t *Transport) open(ctx context.Context, u *url.URL) (*socket, error) {
	s, err := t.reach(ctx, u)
	if err != nil {
		return nil, err
	}
	if err := t.secure(ctx, s, u); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// reach opens a socket on which u's server can be spoken to.
func (t *Transport) reach(ctx context.Context, u *url.URL) (*socket, error) {
	via, err := t.access.Proxy(u)
	if err != nil {
		return nil, err
	}
	var tcp net.Conn
	var proxied http.Header
	if via != nil && remote.IsWebProxy(via) && u.Scheme == "http" {
		tcp, err = t.access.DialProxy(ctx, via)
		proxied = remote.ProxyLogin(via)
	} else {
		tcp, err = t.access.Tunnel(ctx, via, remote.Address(u))
	}
	if err != nil {
		return nil, err
	}
	return newSocket(remote.Origin(u), tcp, proxied), nil
}

// secure starts TLS with u's server if its scheme calls for that.
func (t *Transport) secure(ctx context.Context, s *socket, u *url.URL) error {
	if u.Scheme != "https" {
		return nil
	}
	credential, err := t.credential(u)
	if err != nil {
		return err
	}
	config, err := t.access.TLS(u.Hostname(), credential)
	if err != nil {
		return err
	}
	return s.secure(ctx, config)
}

// RoundTrip sends one request, and follows no redirect.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	s, fresh, err := t.socketFor(ctx, request.URL)
	if err != nil {
		return nil, err
	}
	stop := s.watch(ctx)
	response, err := s.exchange(withOutgoing(request, s))
	if err == nil {
		response.Body = newIncoming(s, response, stop)
		return response, nil
	}
	stop()
	s.close()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if _, silent := errors.AsType[silence](err); !silent || fresh || remote.IsError(err) {
		return nil, err
	}
	if request.ContentLength != 0 {
		if request.GetBody == nil {
			return nil, err
		}
		request = request.Clone(ctx)
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return t.RoundTrip(request)
}

// outgoing is the content of a request.
type outgoing struct {
	io.ReadCloser
	await func() error
	// err is the content's own, after which no answer will come.
	err error
}

func withOutgoing(request *http.Request, s *socket) *http.Request {
	if request.ContentLength == 0 {
		return request
	}
	content, clone := &outgoing{ReadCloser: request.Body}, *request
	if request.Header.Get("Expect") != "" {
		content.await = s.awaitContinue
	}
	clone.Body = content
	return &clone
}

func (o *outgoing) Read(p []byte) (int, error) {
	if await := o.await; await != nil {
		o.await = nil
		if err := await(); err != nil {
			return 0, err
		}
	}
	n, err := o.ReadCloser.Read(p)
	if err != io.EOF {
		o.err = err
	}
	return n, err
}
