package ftp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

const (
	explicitPort = "21"
	// implicitPatience is how long the usual port of implicit TLS gets, before that of explicit TLS is tried.
	implicitPatience = 4 * time.Second
)

func (d *Dialer) dialTLS(ctx context.Context, u *url.URL, s *server, credential remote.Credential) (*conn, error) {
	config, err := d.access.TLS(u.Hostname(), credential)
	if err != nil {
		return nil, err
	}
	config.ClientSessionCache = lastingCache{config.ClientSessionCache}
	c, err := d.eitherTLS(ctx, u, s, credential, config.Config)
	return c, config.Explain(err)
}

// eitherTLS takes ftps:// for whichever kind of TLS the server speaks, since tools disagree on what it means.
func (d *Dialer) eitherTLS(ctx context.Context, u *url.URL, s *server, credential remote.Credential, config *tls.Config) (*conn, error) {
	if u.Scheme == "ftps" && u.Port() != explicitPort && !s.explicit.Load() {
		trial, guessing, connected := ctx, u.Port() == "" && !s.implicit.Load(), false
		if guessing {
			var cancel context.CancelFunc
			trial, cancel = context.WithTimeout(ctx, implicitPatience)
			defer cancel()
		}
		c, err := d.session(trial, u, s, credential, func(c *conn) error { connected = true; return c.openImplicit(config) })
		_, plain := errors.AsType[tls.RecordHeaderError](err)
		if s.implicit.Load() || !plain && (connected || !guessing) {
			return c, err
		}
	}
	at := *u
	if u.Port() == "" {
		at.Host = net.JoinHostPort(u.Hostname(), explicitPort)
	}
	return d.session(ctx, &at, s, credential, func(c *conn) error { return c.openExplicit(config) })
}

func (c *conn) openImplicit(config *tls.Config) error {
	if err := c.startTLS(config); err != nil {
		return err
	}
	c.server.implicit.Store(true)
	return c.greet()
}

func (c *conn) openExplicit(config *tls.Config) error {
	if err := c.greet(); err != nil {
		return err
	}
	if r := c.ask("AUTH TLS"); c.err != nil {
		return c.err
	} else if !r.ok() {
		return remote.Errorf(remote.Unusable, "the server offers no TLS (%s): use ftp:// if the data may travel in the clear", r)
	}
	c.server.explicit.Store(true)
	return c.startTLS(config)
}

func (c *conn) startTLS(config *tls.Config) error {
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
