package ftp

import (
	"context"
	"crypto/tls"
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
			return nil, remote.Distrust(err)
		}
	}
}

func (d *Dialer) dial(ctx context.Context, u *url.URL, s *server) (*conn, error) {
	credential, err := d.access.Credential(u)
	if err != nil {
		return nil, err
	}
	var config *tls.Config
	switch u.Scheme {
	case "gsiftp":
		config, err = d.gridConfig(u, credential)
	case "ftps", "ftpes":
		config, err = d.access.TLS(u.Hostname(), credential)
	}
	if err != nil {
		return nil, err
	}

	began := time.Now()
	socket, dialPeer, err := d.reach(ctx, u)
	if err != nil {
		return nil, err
	}
	c := &conn{control: newControl(socket, s.serial.Load()), server: s, passive: "EPSV", dialPeer: dialPeer}
	c.life, c.abort = context.WithCancel(context.Background())
	context.AfterFunc(c.life, func() { _ = socket.Close() })
	unwatch := c.watch(ctx)
	err = c.open(u, config)
	if c.grace = 2*time.Second + 4*time.Since(began); err == nil {
		err = c.login(u, credential)
	}
	if unwatch(); err != nil || c.err != nil {
		_ = c.Close()
		return nil, errors.Join(err, ctx.Err())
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

// open takes the greeting, and secures the control connection as u's scheme asks.
func (c *conn) open(u *url.URL, config *tls.Config) error {
	// Tools disagree on what ftps:// means, so it is whichever kind of TLS the server speaks.
	implicit := u.Scheme == "ftps" && u.Port() != "21" && !c.server.explicit.Load()
	if implicit {
		err := c.startTLS(config)
		if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
			c.server.explicit.Store(true)
			return errLearnt
		} else if err != nil {
			return err
		}
	}

	c.greeting = c.current
	var err error
	c.library, err = goftp.Dial("", goftp.DialWithDisabledUTF8(true), goftp.DialWithDialFunc(func(_, address string) (net.Conn, error) {
		if address == "" {
			return c.control, nil
		}
		return c.dialData(address)
	}))
	switch {
	case err != nil:
		return c.loginRefusal(c.greeting.final, "")
	case u.Scheme == "gsiftp":
		return c.startGSI(config)
	case config == nil || implicit:
		return nil
	}
	if r := c.ask("AUTH TLS"); c.err != nil {
		return c.err
	} else if !r.ok() {
		return remote.Refusef(remote.Unusable, "the server offers no TLS (%s): use ftp:// if the data may travel in the clear", r)
	}
	return c.startTLS(config)
}

func (c *conn) startTLS(config *tls.Config) error {
	config.ClientSessionCache = lastingCache{config.ClientSessionCache}
	secure := tls.Client(c.Conn, config)
	c.tls = config
	c.speakThrough(secure)
	return secure.Handshake()
}

// A lastingCache keeps a session's ticket when a data connection goes unused and
// its handshake fails. Servers know the later ones for ours by that ticket alone.
type lastingCache struct{ tls.ClientSessionCache }

func (l lastingCache) Put(key string, session *tls.ClientSessionState) {
	if session != nil {
		l.ClientSessionCache.Put(key, session)
	}
}
