package ftp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	goftp "github.com/jlaffaye/ftp"

	"github.com/sluice/sluice/transfer/remote"
)

// errLearnt ends a first contact that has shown how the server must be approached.
var errLearnt = errors.New("the server needs another approach")

// A Dialer logs in to ftp, ftps, ftpes and gsiftp servers.
type Dialer struct {
	access  *remote.Access
	servers sync.Map // origin → *server
}

// A server is what sessions have learnt about one.
type server struct {
	serial    atomic.Bool            // it loses commands that are sent ahead
	implicit  atomic.Bool            // it speaks TLS from the first byte
	explicit  atomic.Bool            // it starts in the clear, and TLS must be asked for
	noRestart atomic.Bool            // it refuses REST
	passive   atomic.Pointer[string] // the command that has given a port
}

// New returns a Dialer for every scheme of the FTP family.
func New(access *remote.Access) remote.Dialer { return &Dialer{access: access} }

// Dial implements remote.Dialer.
func (d *Dialer) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	known, _ := d.servers.LoadOrStore(remote.Origin(u), new(server))
	for {
		c, err := d.dial(ctx, u, known.(*server))
		switch {
		case err == nil:
			return c, nil
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case !errors.Is(err, errLearnt):
			return nil, remote.ClassifyTLSError(err)
		}
	}
}

// An opener takes the greeting, and secures the control connection as a scheme asks.
type opener func(*conn) error

func (d *Dialer) dial(ctx context.Context, u *url.URL, s *server) (*conn, error) {
	credential, err := d.access.Credential(u)
	if err != nil {
		return nil, err
	}
	switch u.Scheme {
	case "gsiftp":
		config, err := d.gridConfig(u, credential)
		if err != nil && s.passive.Load() != nil { // a proxy has served here, and may be half renewed
			return nil, &remote.Error{Kind: remote.Expired, Err: err}
		} else if err != nil {
			return nil, err
		}
		return d.session(ctx, u, s, credential, func(c *conn) error { return c.openGSI(config) })
	case "ftps", "ftpes":
		return d.dialTLS(ctx, u, s, credential)
	}
	return d.session(ctx, u, s, credential, (*conn).greet)
}

// session connects and logs in.
func (d *Dialer) session(ctx context.Context, u *url.URL, s *server, credential remote.Credential, open opener) (*conn, error) {
	began := time.Now()
	socket, dialPeer, err := d.reach(ctx, u)
	if err != nil {
		return nil, err
	}
	c := &conn{control: newControl(socket, s.serial.Load()), server: s, passive: "EPSV", dialPeer: dialPeer}
	c.life, c.abort = context.WithCancel(context.Background())
	context.AfterFunc(c.life, func() { _ = socket.Close() })
	unwatch := c.watch(ctx)
	err = open(c)
	if c.grace = 2*time.Second + 4*time.Since(began); err == nil {
		err = remote.Login(ctx, u, func() error { return c.login(u, credential) })
	}
	if unwatch(); err != nil || c.err != nil {
		_ = c.Close()
		return nil, cmp.Or(err, c.err)
	}
	return c, nil
}

// A portDialer connects to a port of one machine.
type portDialer func(ctx context.Context, port string) (net.Conn, error)

// reach opens the control connection, and a way to other ports of the very
// machine that it leads to, which may be one of several behind u's name.
func (d *Dialer) reach(ctx context.Context, u *url.URL) (net.Conn, portDialer, error) {
	via, err := d.access.Proxy(u)
	if err != nil {
		return nil, nil, err
	}
	socket, err := d.access.Tunnel(ctx, via, remote.Address(u))
	if err != nil {
		return nil, nil, err
	}
	peer, access := u.Hostname(), d.access
	if via == nil {
		peer, _, _ = net.SplitHostPort(socket.RemoteAddr().String())
	}
	if guard := access.Guard; guard != nil {
		access = remote.NewAccess(remote.Options{Guard: func(_ string, to netip.AddrPort) error { return guard(u.Hostname(), to) }})
	}
	return socket, func(ctx context.Context, port string) (net.Conn, error) {
		return access.Tunnel(ctx, via, net.JoinHostPort(peer, port))
	}, nil
}

// greet hands the library the control connection, on which it awaits the greeting.
func (c *conn) greet() (err error) {
	c.greeting = c.current
	c.library, err = goftp.Dial("", goftp.DialWithDisabledUTF8(true), goftp.DialWithDialFunc(func(_, address string) (net.Conn, error) {
		if address == "" {
			return c.control, nil
		}
		return c.dialData(address)
	}))
	if err != nil {
		return c.loginRefusal(c.greeting.final, "")
	}
	return nil
}
