package ftp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

const (
	explicitPort = "21"
	// implicitTimeout is how long the usual port of implicit TLS gets, before that of explicit TLS is tried.
	implicitTimeout = 4 * time.Second
)

func (d *dialer) dialTLS(ctx context.Context, t target) (remote.Conn, error) {
	config, err := d.access.TLS(t.url.Hostname(), t.credential)
	if err != nil {
		return nil, err
	}
	config.ClientSessionCache = keepTicket{config.ClientSessionCache}
	t.tls = config.Config
	conn, err := d.dialEitherTLS(ctx, t)
	return conn, config.Explain(err)
}

// dialEitherTLS takes ftps:// for whichever kind of TLS the server speaks, since tools disagree on what it means.
func (d *dialer) dialEitherTLS(ctx context.Context, t target) (remote.Conn, error) {
	if t.url.Scheme == "ftps" && t.url.Port() != explicitPort && !t.server.explicitTLS.Load() {
		conn, wrongKind, err := d.tryImplicitTLS(ctx, t)
		if !wrongKind {
			return conn, err
		}
	}
	t.security = explicitTLS
	if t.url.Port() == "" {
		t.url = new(*t.url)
		t.url.Host = net.JoinHostPort(t.url.Hostname(), explicitPort)
	}
	return d.connect(ctx, t)
}

func (d *dialer) tryImplicitTLS(ctx context.Context, t target) (conn remote.Conn, wrongKind bool, err error) {
	guessingPort := t.url.Port() == "" && !t.server.implicitTLS.Load()
	if guessingPort {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, implicitTimeout)
		defer cancel()
	}
	t.security = implicitTLS
	conn, err = d.connect(ctx, t)
	_, speaksInTheClear := errors.AsType[tls.RecordHeaderError](err)
	_, unreachable := errors.AsType[unreachableError](err)
	return conn, !t.server.implicitTLS.Load() && (speaksInTheClear || guessingPort && unreachable), err
}

func (s *session) requestTLS() error {
	if r := s.ask("AUTH TLS"); !r.ok() {
		return s.noTLSError(r)
	}
	s.server.explicitTLS.Store(true)
	return s.startTLS()
}

func (l *link) noTLSError(r reply) error {
	if l.err != nil {
		return l.err
	}
	return remote.Errorf(remote.Unusable,
		"the server offers no TLS (%s): use ftp:// if the data may travel in the clear", r)
}

func (s *session) startTLS() error {
	secure := tls.Client(s.socket, s.tls)
	s.switchTo(secure)
	if err := secure.Handshake(); err != nil {
		return err
	}
	if s.security == implicitTLS {
		s.server.implicitTLS.Store(true)
	}
	return nil
}

// keepTicket keeps a session's TLS ticket when a data connection goes unused and
// its handshake fails. Servers know the later ones for ours by that ticket alone.
type keepTicket struct{ tls.ClientSessionCache }

func (k keepTicket) Put(key string, session *tls.ClientSessionState) {
	if session != nil {
		k.ClientSessionCache.Put(key, session)
	}
}
