// Package ftp reads and writes files over FTP, FTPS and GridFTP.
//
// On a long link the cost is round trips, so a session sends its commands in batches,
// and ends each transfer by preparing the next. A server or firewall that cannot take
// a batch gets a sequentialSession, which github.com/jlaffaye/ftp conducts. Either
// kind is one login.
package ftp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/transfer/remote"
)

// errRedial ends a first login that has shown that the server needs a sequentialSession.
var errRedial = errors.New("the server loses commands that are sent in a batch")

// extraEPSV asks for a data port with EPSV. Without it, PASV is used.
const extraEPSV remote.Extra = 1

type dialer struct {
	access  *remote.Access
	servers sync.Map // origin → *server
}

// A server holds what sessions have learnt about one.
type server struct {
	extras         remote.Extras
	sequential     atomic.Bool // It loses commands that are sent in a batch.
	implicitTLS    atomic.Bool // It speaks TLS from the first byte.
	explicitTLS    atomic.Bool // It starts in the clear, and TLS must be asked for.
	noRestart      atomic.Bool // It refuses REST.
	hasTransferred atomic.Bool // A data connection to it has worked.
	// wholeWording is how it ends a listing that is whole, if it counts the entries there.
	wholeWording atomic.Pointer[string]
	calendar     calendar
}

// New returns a Dialer for ftp, ftps, ftpes and gsiftp.
func New(access *remote.Access) remote.Dialer { return &dialer{access: access} }

// A security is the way in which a control connection is protected.
type security int

const (
	cleartext security = iota
	implicitTLS
	explicitTLS
	gsi
)

// A target says where to log in, how, and as whom.
type target struct {
	url        *url.URL
	server     *server
	credential remote.Credential
	security   security
	tls        *tls.Config // nil for cleartext
}

// Dial implements remote.Dialer.
func (d *dialer) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	credential, err := d.access.Credential(u)
	if err != nil {
		return nil, err
	}
	known, _ := d.servers.LoadOrStore(remote.Origin(u), new(server))
	t := target{url: u, server: known.(*server), credential: credential}
	conn, err := d.dialScheme(ctx, t)
	if errors.Is(err, errRedial) {
		conn, err = d.dialScheme(ctx, t)
	}
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return conn, remote.ClassifyTLSError(err)
}

func (d *dialer) dialScheme(ctx context.Context, t target) (remote.Conn, error) {
	switch t.url.Scheme {
	case "gsiftp":
		return d.dialGSI(ctx, t)
	case "ftps", "ftpes":
		return d.dialTLS(ctx, t)
	}
	return d.connect(ctx, t)
}

// connect opens a control connection, and logs in on it.
func (d *dialer) connect(ctx context.Context, t target) (remote.Conn, error) {
	user, password := t.login()
	if strings.ContainsAny(user+password, lineBreaks) {
		return nil, remote.Errorf(remote.Unauthorized, "the user's name or password holds a line break")
	}
	l, err := d.openLink(ctx, t)
	if err != nil {
		return nil, err
	}
	var conn interface {
		remote.Conn
		start(context.Context) error
	}
	if t.server.sequential.Load() {
		conn = &sequentialSession{link: l}
	} else {
		conn = newSession(l)
	}
	unwatch := l.watch(ctx)
	err = conn.start(ctx)
	unwatch()
	if err = cmp.Or(err, l.err); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// gridUser is the name that asks GridFTP for the account to which the certificate is mapped.
const gridUser = ":globus-mapping:"

// login returns the name and password to log in with.
func (t target) login() (user, password string) {
	if t.security == gsi {
		return cmp.Or(t.url.User.Username(), gridUser), "unused"
	}
	user = cmp.Or(t.credential.User, "anonymous")
	if t.credential.Password == "" && (user == "anonymous" || user == "ftp") {
		return user, "sluice@"
	}
	return user, t.credential.Password
}
