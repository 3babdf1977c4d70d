package http

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// CacheScheme names an object at one cache of a federation, as pelican-cache://CACHE/PATH#FEDERATION.
// Only Mirrors writes such URLs. One that names a cache which the director has not is refused.
const CacheScheme = "pelican-cache"

// NewPelican serves the schemes pelican and CacheScheme.
func NewPelican(access *remote.Access) remote.Dialer {
	return &pelicanDialer{web: newDialer(access), directors: newMemo[*url.URL](), routes: newMemo[route]()}
}

type pelicanDialer struct {
	web       *dialer
	directors *memo[*url.URL] // by federation
	routes    *memo[route]    // by directory
}

func (d *pelicanDialer) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	web := d.web.newConn(u)
	web.dav = true
	c := &pelicanConn{pelicanDialer: d, web: web}
	if err := c.connect(ctx, u); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// A pelicanConn is a stream to a federation's director, or to one of its caches.
type pelicanConn struct {
	*pelicanDialer
	web *conn
}

func (c *pelicanConn) connect(ctx context.Context, u *url.URL) error {
	if u.Scheme != CacheScheme {
		_, err := c.director(ctx, u)
		return err
	}
	servers, err := c.serversOf(ctx, u)
	if err != nil {
		return err
	}
	return c.web.Connect(ctx, servers[0])
}

func (c *pelicanConn) Close() error { return c.web.Close() }

// Capabilities implements remote.Describer.
func (c *pelicanConn) Capabilities() remote.Capabilities { return c.web.Capabilities() }

// objectOf returns the pelican URL that u is, or stands for.
func objectOf(u *url.URL) *url.URL {
	object := *u
	if u.Scheme == CacheScheme {
		object.Scheme, object.Host, object.Fragment = "pelican", u.Fragment, ""
	}
	return &object
}

// Mirrors implements remote.Director.
func (c *pelicanConn) Mirrors(ctx context.Context, u *url.URL) (mirrors []model.URL, err error) {
	servers, err := c.serversOf(ctx, u)
	for _, server := range servers {
		mirror := *u
		mirror.Scheme, mirror.Host, mirror.Fragment = CacheScheme, server.Host, u.Host
		mirrors = append(mirrors, model.URL(mirror.String()))
	}
	return mirrors, err
}

// serversOf returns where an object may be read, best first. It has the next requests show the federation's login if they need it.
func (c *pelicanConn) serversOf(ctx context.Context, u *url.URL) (servers []*url.URL, err error) {
	object := objectOf(u)
	r, err := c.routeTo(ctx, object)
	if err != nil {
		return nil, err
	}
	bases := r.caches[:min(len(r.caches), maxCaches)]
	if u.Scheme == CacheScheme {
		i := slices.IndexFunc(r.named, func(base *url.URL) bool { return base.Host == u.Host })
		if i < 0 {
			return nil, remote.Errorf(remote.Unusable, "the director no longer names the cache %s", u.Host)
		}
		bases = r.named[i : i+1]
	}
	for _, base := range bases {
		servers = append(servers, below(base, object))
	}
	c.web.onBehalfOf = r.loginOwner(object)
	return servers, nil
}

// onAnyServer tries each server of an object, and returns the first error if none will do.
func onAnyServer[T any](ctx context.Context, c *pelicanConn, u *url.URL, try func(*url.URL) (T, error)) (result T, firstErr error) {
	servers, err := c.serversOf(ctx, u)
	if err != nil {
		return result, err
	}
	for _, server := range servers {
		if result, err = try(server); err == nil || ctx.Err() != nil {
			return result, err
		}
		if firstErr == nil || remote.IsError(err) && !remote.IsError(firstErr) {
			firstErr = err
		}
	}
	return result, firstErr
}

// Open implements remote.Conn.
func (c *pelicanConn) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	return onAnyServer(ctx, c, r.URL, func(server *url.URL) (*remote.Body, error) {
		r.URL = server
		c.web.wantsStatus = true
		defer func() { c.web.wantsStatus = false }()
		return c.web.Open(ctx, r)
	})
}

// Stat implements remote.Conn.
func (c *pelicanConn) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	listed, err := c.collection(ctx, u)
	if err == nil {
		entry, err := davConn{c.web}.Stat(ctx, listed)
		if err == nil || remote.Is(err, remote.Missing) || ctx.Err() != nil || isDirectory(u) {
			return entry, err
		}
	}
	// The caches may have the object though its origin is down, or lists nothing.
	return onAnyServer(ctx, c, u, func(server *url.URL) (remote.Entry, error) { return c.web.Stat(ctx, server) })
}

// List implements remote.Conn. It asks the origin, since a cache knows only of what it holds.
func (c *pelicanConn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	listed, err := c.collection(ctx, asDirectory(dir))
	if err != nil {
		return err
	}
	return davConn{c.web}.List(ctx, listed, each)
}

// collection returns where PROPFIND describes u.
func (c *pelicanConn) collection(ctx context.Context, u *url.URL) (*url.URL, error) {
	object := objectOf(u)
	r, err := c.routeTo(ctx, object)
	if err != nil {
		return nil, err
	}
	if r.collections == nil {
		return nil, remote.Errorf(remote.Unusable, "the origin of this namespace allows no listings: name the objects in `lists`")
	}
	c.web.onBehalfOf = r.loginOwner(object)
	return below(r.collections, object), nil
}

// below is the address of an object on a server.
func below(base, object *url.URL) *url.URL {
	return &url.URL{
		Scheme: base.Scheme, Host: base.Host, RawQuery: object.RawQuery,
		Path: strings.TrimSuffix(base.Path, "/") + object.Path,
	}
}

// A cache begins its answer before it has the whole object. If it then fails, it
// can say so only in this trailer, as "500: what happened", and only if it is asked to.
const transferStatus = "X-Transfer-Status"

func askForStatus(header http.Header) {
	header.Set(transferStatus, "true")
	header.Set("TE", "trailers")
}

// A statusReader holds back the last bytes of a body until its trailer has
// been read, since a caller that has all that it expects reads no further.
type statusReader struct {
	io.Closer
	in       *bufio.Reader
	response *http.Response
}

// checkStatus has an answer's body fail if its trailer says so.
func checkStatus(response *http.Response) {
	if mayHaveTrailer := response.ContentLength < 0 || response.ProtoMajor > 1; mayHaveTrailer {
		response.Body = &statusReader{Closer: response.Body, in: bufio.NewReader(response.Body), response: response}
	}
}

func (r *statusReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	if err == nil {
		_, err = r.in.Peek(1)
	}
	if err == nil {
		return n, nil
	}
	if !errors.Is(err, io.EOF) {
		return 0, err
	}
	status := r.response.Trailer.Get(transferStatus)
	if status != "" && !strings.HasPrefix(status, "2") {
		return 0, remote.Errorf(remote.Faulty, "the cache broke off, with %q", model.Redact(status))
	}
	return n, io.EOF
}
