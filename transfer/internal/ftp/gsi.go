package ftp

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

// GSI is TLS whose records travel in base64 inside FTP commands and replies:
// ADAT and 335 for the handshake, and then ENC and 63x (RFC 2228).

func (d *dialer) dialGSI(ctx context.Context, t target) (_ remote.Conn, err error) {
	t.security = gsi
	t.tls, err = d.gridConfig(t)
	if err != nil && t.server.hasTransferred.Load() {
		// A proxy has worked here before, and may be in the middle of being renewed.
		return nil, &remote.Error{Kind: remote.Expired, Err: err}
	}
	if err != nil {
		return nil, err
	}
	return d.connect(ctx, t)
}

// gridConfig reads the proxy anew, so that one renewed in place is picked up.
func (d *dialer) gridConfig(t target) (*tls.Config, error) {
	if t.credential.CertFile == "" {
		return nil, remote.Errorf(remote.Unauthorized,
			"gsiftp needs a proxy certificate: make one with voms-proxy-init or grid-proxy-init, or name it in X509_USER_PROXY")
	}
	proxy, err := t.credential.Certificate()
	if err != nil {
		return nil, err
	}
	host := t.url.Hostname()
	config, err := d.access.TLS(host, t.credential)
	if err != nil {
		return nil, err
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return proxy, nil }
	config.ClientSessionCache = nil
	config.DynamicRecordSizingDisabled = true
	config.InsecureSkipVerify = true // The check below takes its place, and knows the grid's names for hosts.
	config.VerifyConnection = func(state tls.ConnectionState) error {
		chains, err := verifyGridHost(state.PeerCertificates, config.RootCAs, host)
		if err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return config.CheckRevocation(chains)
	}
	return config.Config, nil
}

// verifyGridHost also accepts a certificate that names its host only as CN=host/NAME or CN=NAME.
func verifyGridHost(chain []*x509.Certificate, roots *x509.CertPool, host string) ([][]*x509.Certificate, error) {
	leaf := chain[0]
	options := x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: x509.NewCertPool()}
	for _, issuer := range chain[1:] {
		options.Intermediates.AddCert(issuer)
	}
	commonName := strings.TrimPrefix(leaf.Subject.CommonName, "host/")
	if len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 && strings.EqualFold(commonName, host) {
		options.DNSName = ""
	}
	return leaf.Verify(options)
}

func (s *session) startGSI() error {
	r := s.ask("AUTH GSSAPI")
	if s.err != nil {
		return s.err
	}
	if r.code != 334 {
		return remote.Errorf(remote.Unusable, "the server offers no GSI (%s): use ftp:// for anonymous GridFTP", r)
	}
	carrier := &tokenConn{Conn: s.socket, outer: newControl(s.socket, new(error))}
	config := s.tls.Clone()
	if !s.isGlobus {
		config.MaxVersion = tls.VersionTLS12 // The way in which a handshake of TLS 1.3 ends, below, is Globus's own.
	}
	secure := tls.Client(carrier, config)
	if err := secure.Handshake(); err != nil {
		return err
	}
	if secure.ConnectionState().Version >= tls.VersionTLS13 {
		// The server marks the end of its handshake with one byte.
		if _, err := secure.Read(make([]byte, 1)); err != nil {
			return err
		}
	}
	// This declines to delegate, so that the server is never given our identity.
	if _, err := secure.Write([]byte("0")); err != nil {
		return err
	}
	if err := carrier.negotiate(); err != nil {
		return err
	}
	carrier.established = true
	s.switchTo(gsiStream{secure, carrier})
	return nil
}

// A tokenConn carries TLS records, as GSI tokens, over a control connection.
type tokenConn struct {
	net.Conn
	outer              *control
	established        bool
	outgoing, incoming bytes.Buffer
}

func (t *tokenConn) Write(records []byte) (int, error) { return t.outgoing.Write(records) }

func (t *tokenConn) Read(into []byte) (int, error) {
	for t.incoming.Len() == 0 {
		receive := t.negotiate
		if t.established {
			receive = t.unwrap
		}
		if err := receive(); err != nil {
			return 0, err
		}
	}
	return t.incoming.Read(into)
}

func (t *tokenConn) takeOutgoing() string {
	defer t.outgoing.Reset()
	return base64.StdEncoding.EncodeToString(t.outgoing.Bytes())
}

func (t *tokenConn) addIncoming(token string) error {
	records, err := base64.StdEncoding.DecodeString(token)
	t.incoming.Write(records)
	return err
}

// negotiate sends what TLS has written, and takes the server's answer.
func (t *tokenConn) negotiate() error {
	r := t.outer.ask("ADAT " + t.takeOutgoing())
	if err := *t.outer.failure; err != nil {
		return err
	}
	if r.code != 335 && r.code != 235 {
		return remote.Errorf(remote.Unauthorized, "the server refuses the certificate: %s", r)
	}
	_, token, _ := strings.Cut(r.text, "ADAT=")
	return t.addIncoming(token)
}

// unwrap takes one line of a protected reply.
func (t *tokenConn) unwrap() error {
	t.outer.limit.N = maxReply
	line, err := t.outer.in.ReadLine()
	if err != nil {
		return err
	}
	if len(line) < 4 || !strings.HasPrefix(line, "63") {
		return fmt.Errorf("the server left the protected session: %q", line)
	}
	return t.addIncoming(line[4:])
}

// A gsiStream is the control connection as it is once GSI is established.
type gsiStream struct {
	io.ReadWriter
	carrier *tokenConn
}

// Write gives each command a token of its own, since the server reads no further in one.
func (p gsiStream) Write(commands []byte) (int, error) {
	out := p.carrier.outer.out
	for command := range bytes.Lines(commands) {
		if _, err := p.ReadWriter.Write(command); err != nil {
			return 0, err
		}
		_, _ = out.WriteString("ENC " + p.carrier.takeOutgoing() + "\r\n") // Flush reports the error.
	}
	return len(commands), out.Flush()
}
