// Package http reads and writes files over HTTP/1.1 and WebDAV.
//
// It does not use HTTP/2, which would put every stream on one TCP connection
// and under one congestion window.
package http

import (
	"context"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync"

	"golang.org/x/net/publicsuffix"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

type dialer struct {
	access *remote.Access
	// cookies are kept by scheme, or a stranger's list could have a secure session's sent in the clear.
	cookies map[string]http.CookieJar
	bearers sync.Map // origin → the token that it last accepted
}

// New serves the schemes http, https, dav and davs.
func New(access *remote.Access) remote.Dialer {
	d := &dialer{access: access, cookies: map[string]http.CookieJar{}}
	for _, scheme := range []string{"http", "https"} {
		d.cookies[scheme], _ = cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List}) // it never fails
	}
	return d
}

func (d *dialer) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	c := &conn{dialer: d, Transport: NewTransport(d.access, d.access.Credential), dav: strings.HasPrefix(u.Scheme, "dav")}
	if err := c.Connect(ctx, onWire(u)); err != nil {
		return nil, err
	}
	if c.dav {
		return davConn{c}, nil
	}
	return c, nil
}

type conn struct {
	*dialer
	*Transport
	dav bool
	// A credential takes files to read, so the last one is kept.
	credential    remote.Credential
	credentialFor string
}

func (c *conn) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	header := http.Header{}
	SetRange(header, r)
	if r.Offset == 0 {
		header["Want-Digest"] = wantDigest
	}
	response, err := c.do(ctx, request{method: http.MethodGet, url: r.URL, header: header})
	if remote.Is(err, remote.OutOfRange) && r.Offset == 0 && r.Length > 0 {
		return c.Open(ctx, remote.Request{URL: r.URL}) // an empty file has no first byte
	}
	if err != nil {
		return nil, err
	}
	body, err := NewBody(r, response)
	if err == nil && body.Offset == 0 {
		err = refusePage(r.URL, response, body)
	}
	if err != nil {
		response.Body.Close()
		return nil, err
	}
	return body, nil
}

func (c *conn) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	entry := remote.Entry{Name: baseName(u), Size: model.UnknownSize}
	response, err := c.do(ctx, request{method: http.MethodHead, url: u})
	if err == nil {
		response.Body.Close()
		if entry.Dir = isDirectory(u) || isHTML(response) && gainedSlash(u, response.Request.URL); entry.Dir {
			return entry, nil
		}
		if !isHTML(response) {
			entry.Size, entry.ModTime = model.Bytes(response.ContentLength), modTime(response.Header)
			return entry, nil
		}
	} else if !remote.IsError(err) || remote.Is(err, remote.Busy) || remote.Is(err, remote.Unauthorized) {
		return entry, err
	}
	return c.statByGet(ctx, u, entry)
}

// statByGet is for URLs that are signed for GET alone, servers that refuse
// HEAD, and pages, whose text shows what they are.
func (c *conn) statByGet(ctx context.Context, u *url.URL, entry remote.Entry) (remote.Entry, error) {
	body, err := c.Open(ctx, remote.Request{URL: u, Length: pageSample})
	if entry.Dir = isIndexError(err); entry.Dir {
		return entry, nil
	}
	if err != nil {
		return entry, err
	}
	entry.Size, entry.Tag = body.Size, body.Version
	return entry, body.Close()
}

// onWire is u as a server is asked for it.
func onWire(u *url.URL) *url.URL {
	target := *u
	if secure, ok := strings.CutPrefix(u.Scheme, "dav"); ok {
		target.Scheme = "http" + secure
	}
	target.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return &target
}

func isDirectory(u *url.URL) bool { return u.Path == "" || strings.HasSuffix(u.Path, "/") }

// gainedSlash recognises the redirect by which servers say that a name is a directory.
func gainedSlash(asked, final *url.URL) bool {
	return isDirectory(final) && baseName(final) == baseName(asked)
}

func baseName(u *url.URL) string {
	path := strings.TrimSuffix(u.Path, "/")
	return path[strings.LastIndexByte(path, '/')+1:]
}

// asDirectory gives u a final slash, which saves a redirect.
func asDirectory(u *url.URL) *url.URL {
	if strings.HasSuffix(u.Path, "/") {
		return u
	}
	dir := *u
	dir.Path, dir.RawPath = u.Path+"/", u.EscapedPath()+"/"
	return &dir
}

// place names where a redirect led, without the query that may be its signature.
func place(u *url.URL) string { return fmt.Sprintf("%s://%s%s", u.Scheme, u.Host, u.EscapedPath()) }
