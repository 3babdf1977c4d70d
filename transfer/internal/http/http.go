// Package http reads and writes files over HTTP and WebDAV.
//
// Each stream has an HTTP/1.1 connection, and so a congestion window, of its own.
// Streams share HTTP/2 connections only while a server's files are small.
package http

import (
	"context"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/net/publicsuffix"

	"github.com/sluice/sluice/transfer/remote"
)

type dialer struct {
	access     *remote.Access
	transports *Transports
	// cookies are kept by scheme. Otherwise a stranger's list could have the
	// cookie of a secure session sent in the clear.
	cookies map[string]http.CookieJar
	servers sync.Map // origin → *server
}

// A server holds what the streams have learnt about one origin.
type server struct {
	extras remote.Extras
	// software is the Server header of its latest answer to a request that writes.
	software atomic.Pointer[string]
	// acceptedToken is the bearer token that it last accepted.
	acceptedToken atomic.Pointer[string]
	indexStyles   indexStyles
	tape          tapeService
}

// New serves the schemes http, https, dav and davs.
func New(access *remote.Access) remote.Dialer { return newDialer(access) }

func newDialer(access *remote.Access) *dialer {
	d := &dialer{access: access, transports: NewTransports(access), cookies: map[string]http.CookieJar{}}
	for _, scheme := range []string{"http", "https"} {
		// cookiejar.New never fails.
		d.cookies[scheme], _ = cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List})
	}
	return d
}

func (d *dialer) newConn(u *url.URL) *conn {
	return &conn{
		dialer: d, Transport: d.transports.New(d.access.Credential),
		dav: strings.HasPrefix(u.Scheme, "dav"), homeServer: d.server(u),
	}
}

func (d *dialer) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	c := d.newConn(u)
	if err := c.Connect(ctx, onWire(u)); err != nil {
		return nil, err
	}
	if c.dav {
		return davConn{c}, nil
	}
	return c, nil
}

func (d *dialer) server(u *url.URL) *server {
	origin := remote.Origin(u)
	known, ok := d.servers.Load(origin)
	if !ok {
		known, _ = d.servers.LoadOrStore(origin, &server{tape: tapeService{turn: make(chan struct{}, 1)}})
	}
	return known.(*server)
}

// A conn is one stream.
type conn struct {
	*dialer
	*Transport
	dav        bool
	homeServer *server
	// onBehalfOf stands in for that of each request that has none.
	onBehalfOf *url.URL
	// wantsStatus has downloads ask for a Pelican cache's trailer, and heed it.
	wantsStatus bool
	// credentials saves reading ~/.netrc for each request. The key is a login and an origin.
	credentials map[string]remote.Credential
}
