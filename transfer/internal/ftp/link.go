package ftp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// lineBreaks would end a command early, and let the rest of a name pass for another command.
const lineBreaks = "\r\n\x00"

var errAborted = errors.New("the session was aborted")

// A link is the network side of one login: the control connection, and the way to
// open data connections. Both kinds of session are built on it.
type link struct {
	target
	socket net.Conn
	// life ends with the session, and that closes every socket.
	life context.Context
	end  context.CancelCauseFunc
	// err says why the session is of no more use. It is never cleared.
	err error

	dialedAt time.Time
	// grace is how long to wait for something that should be on its way.
	grace time.Duration
	// home is the directory that paths start from.
	home     string
	isGlobus bool

	access *remote.Access
	proxy  *url.URL
	// peer is the very machine that the control connection leads to, which may be one of several behind a name.
	peer string
}

func (d *dialer) openLink(ctx context.Context, t target) (_ *link, err error) {
	l := &link{target: t, access: d.access, dialedAt: time.Now(), home: "/", peer: t.url.Hostname()}
	if l.proxy, err = d.access.Proxy(t.url); err != nil {
		return nil, err
	}
	if l.socket, err = d.access.Tunnel(ctx, l.proxy, remote.Address(t.url)); err != nil {
		return nil, unreachableError{err}
	}
	if l.proxy == nil {
		l.peer, _, _ = net.SplitHostPort(l.socket.RemoteAddr().String())
	}
	l.life, l.end = context.WithCancelCause(context.Background())
	context.AfterFunc(l.life, func() { closeSocket(l.life, l.socket) })
	return l, nil
}

// An unreachableError is a failure to make the control connection at all.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// closeSocket closes a socket whose context has ended.
func closeSocket(ctx context.Context, socket net.Conn) {
	if errors.Is(context.Cause(ctx), errAborted) {
		remote.Abort(socket)
	} else {
		_ = socket.Close()
	}
}

// greeted notes that the server has answered, which shows how far away it is.
func (l *link) greeted() { l.grace = 2*time.Second + 4*time.Since(l.dialedAt) }

func (l *link) abort() { l.end(errAborted) }

// watch aborts the session if ctx is done before the returned function is called.
func (l *link) watch(ctx context.Context) (unwatch func()) {
	if ctx.Err() != nil {
		l.abort()
		remote.Abort(l.socket)
	}
	stop := context.AfterFunc(ctx, l.abort)
	return func() {
		if !stop() && l.err == nil {
			l.err = context.Cause(ctx)
		}
	}
}

// limitWaits bounds the waits for replies, from now until the returned function is called.
func (l *link) limitWaits() (lift func()) {
	_ = l.socket.SetReadDeadline(time.Now().Add(l.grace))
	return func() { _ = l.socket.SetReadDeadline(time.Time{}) }
}

// dataTLS returns the configuration that protects data connections, or nil.
func (l *link) dataTLS() *tls.Config {
	if l.security == gsi {
		return nil
	}
	return l.tls
}

// dialData connects to a port that the server has named.
//
// The host that PASV names is wrong behind NAT, and would let a server aim us at
// others, so the peer is used. Only GridFTP, whose replies are authenticated, may
// name a separate data node.
func (l *link) dialData(ctx context.Context, named netip.Addr, port string) (net.Conn, error) {
	peer, _ := netip.ParseAddr(l.peer)
	routable := named.IsGlobalUnicast() && (!named.IsPrivate() || peer.IsPrivate())
	plausible := routable || named.IsLoopback() && peer.IsLoopback()
	if l.security == gsi && plausible && named != peer {
		return l.access.Tunnel(ctx, l.proxy, net.JoinHostPort(named.String(), port))
	}
	access := l.access
	if guard := access.Guard; guard != nil {
		// The guard is told the name that led to the peer.
		access = remote.NewAccess(remote.Options{
			Guard: func(_ string, to netip.AddrPort) error { return guard(l.url.Hostname(), to) },
		})
	}
	return access.Tunnel(ctx, l.proxy, net.JoinHostPort(l.peer, port))
}

// pathOf returns u's path on the server. As for curl, it starts at the login's
// directory, unless it begins with two slashes.
func (l *link) pathOf(u *url.URL) (string, error) {
	if strings.ContainsAny(u.Path, lineBreaks) {
		return "", remote.Errorf(remote.Unusable, "FTP cannot name %q, which holds a line break", u.Path)
	}
	// Without GSI, Globus drops other bytes from a command, and so would act on another name.
	if l.isGlobus && l.security != gsi && strings.ContainsFunc(u.Path, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", remote.Errorf(remote.Unusable,
			"anonymous GridFTP cannot name %q, which is not ASCII: use gsiftp://", u.Path)
	}
	if strings.HasPrefix(u.Path, "//") {
		return path.Clean(u.Path), nil
	}
	return path.Join(l.home, u.Path), nil
}

// parents returns the directories between the home and a file, from the top down.
func (l *link) parents(file string) []string {
	dir := path.Dir(file)
	if dir == l.home || dir == "/" {
		return nil
	}
	return append(l.parents(dir), dir)
}

// Capabilities implements remote.Describer. Each range takes a new data connection.
func (*link) Capabilities() remote.Capabilities { return remote.Capabilities{CostlyRanges: true} }
