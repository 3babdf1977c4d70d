package http

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/sluice/sluice/transfer/remote"
)

// maxSockets leaves room for a server, its login service and where it redirects to.
const maxSockets = 3

// Transports makes the Transports of one account, which may share HTTP/2 connections.
type Transports struct {
	access *remote.Access
	groups sync.Map // origin → *http2Group
}

// NewTransports reaches servers by access.
func NewTransports(access *remote.Access) *Transports { return &Transports{access: access} }

// New returns a Transport that takes the certificates for each server from credential.
func (ts *Transports) New(credential func(*url.URL) (remote.Credential, error)) *Transport {
	return &Transport{transports: ts, credential: credential}
}

// A Transport is an http.RoundTripper for one stream. Each body must be closed before the next request.
//
// It speaks HTTP/1.1 itself, on its caller's goroutine, and lets the kernel move a
// body straight into a file. BenchmarkCPU compares that with net/http's Transport.
type Transport struct {
	transports *Transports
	credential func(*url.URL) (remote.Credential, error)
	sockets    []*socket // oldest first

	// home is the origin of the stream's own server, and group is that server's if it speaks TLS.
	home  string
	group *http2Group
	// shared is the HTTP/2 connection that requests for home use, if any.
	shared *http2Conn
}

// Connect opens the connection that requests for u will use, or takes a share in one.
func (t *Transport) Connect(ctx context.Context, u *url.URL) error {
	t.home = remote.Origin(u)
	if u.Scheme == "https" {
		group, _ := t.transports.groups.LoadOrStore(t.home, new(http2Group))
		t.group = group.(*http2Group)
		if err := t.share(ctx, u); err != nil || t.shared != nil {
			return err
		}
	}
	_, _, err := t.socketFor(ctx, u)
	return err
}

// Capabilities implements remote.Describer.
func (t *Transport) Capabilities() remote.Capabilities {
	return remote.Capabilities{Multiplexed: t.shared != nil && t.group.streamsPerConn() > 1}
}

// Expect says what the next request is for. If that is large, the stream moves to a connection of its own.
func (t *Transport) Expect(r remote.Request) {
	if cmp.Or(r.Length, r.SizeHint-r.Offset) >= largeContent {
		t.stopSharing()
	}
}

// Close closes the connections.
func (t *Transport) Close() error {
	t.stopSharing()
	for _, s := range t.sockets {
		s.close()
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

// socketFor returns a connection to u's server. Fresh says that it has just been opened.
func (t *Transport) socketFor(ctx context.Context, u *url.URL) (s *socket, fresh bool, err error) {
	origin := remote.Origin(u)
	t.sockets = slices.DeleteFunc(t.sockets, func(s *socket) bool { return s.closed })
	for _, s := range t.sockets {
		if s.origin == origin {
			return s, false, nil
		}
	}
	if len(t.sockets) >= maxSockets {
		t.sockets[1].close() // The first is for the stream's own server.
	}
	if s, err = t.open(ctx, u, false); err != nil {
		return nil, false, err
	}
	t.sockets = append(t.sockets, s)
	return s, true, nil
}

// open connects to u's server, and starts TLS if the scheme calls for that.
func (t *Transport) open(ctx context.Context, u *url.URL, offerHTTP2 bool) (*socket, error) {
	s, err := t.dial(ctx, u)
	if err != nil || u.Scheme != "https" {
		return s, err
	}
	config, err := t.tlsConfig(u, offerHTTP2)
	if err == nil {
		err = s.startTLS(ctx, config)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (t *Transport) dial(ctx context.Context, u *url.URL) (*socket, error) {
	access := t.transports.access
	via, err := access.Proxy(u)
	if err != nil {
		return nil, err
	}
	var tcp net.Conn
	if via != nil && remote.IsWebProxy(via) && u.Scheme == "http" {
		tcp, err = access.DialProxy(ctx, via)
	} else {
		tcp, err = access.Tunnel(ctx, via, remote.Address(u))
		via = nil
	}
	if err != nil {
		return nil, err
	}
	return newSocket(remote.Origin(u), tcp, via), nil
}

func (t *Transport) tlsConfig(u *url.URL, offerHTTP2 bool) (*remote.TLS, error) {
	credential, err := t.credential(u)
	if err != nil {
		return nil, err
	}
	config, err := t.transports.access.TLS(u.Hostname(), credential)
	// HTTP/2 forbids the renegotiation by which a server may ask for a certificate.
	if err == nil && offerHTTP2 && credential.CertFile == "" {
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	return config, err
}

// RoundTrip sends one request, and follows no redirect.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.roundTrip(request)
	if err == nil && unpackedByServer(response) && request.Header.Get("Accept-Encoding") != "gzip" {
		response.Body.Close()
		request = request.Clone(request.Context())
		request.Header.Set("Accept-Encoding", "gzip")
		response, err = t.roundTrip(request)
	}
	if err != nil {
		return nil, err
	}
	if limit, published := rateLimitOf(response.Header); published {
		remote.ReportRateLimit(request.Context(), limit)
	}
	if t.group != nil {
		t.group.observe(request, response)
	}
	return response, nil
}

// unpackedByServer recognises an object that Google Cloud Storage keeps as gzip, and
// unpacks for clients that do not ask for that. Its size and digest are of the stored bytes.
func unpackedByServer(response *http.Response) bool {
	return response.Header.Get("X-Goog-Stored-Content-Encoding") == "gzip" &&
		response.Header.Get("Content-Encoding") != "gzip" && response.Request.ContentLength == 0
}

func (t *Transport) roundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	for {
		response, stale, err := t.attempt(request)
		switch {
		case err == nil:
			return response, nil
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case !stale || request.ContentLength != 0 && request.GetBody == nil:
			return nil, err
		case request.ContentLength != 0:
			request = request.Clone(ctx)
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// attempt sends a request once. Stale says that it failed only because the
// server had given up a connection that we had kept, so that a new one should do.
func (t *Transport) attempt(request *http.Request) (response *http.Response, stale bool, err error) {
	if request.ContentLength >= largeContent {
		t.stopSharing()
	}
	if t.shared != nil && remote.Origin(request.URL) == t.home {
		return t.attemptShared(request)
	}
	s, fresh, err := t.socketFor(request.Context(), request.URL)
	if err != nil {
		return nil, false, err
	}
	response, err = s.roundTrip(request)
	_, silent := errors.AsType[noAnswerError](err)
	return response, silent && !fresh && !remote.IsError(err), err
}
