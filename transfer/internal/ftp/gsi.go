package ftp

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

// GSI is TLS whose records travel in base64 inside FTP commands and replies:
// ADAT and 335 for the handshake, and then ENC and 63x (RFC 2228).

// gridConfig reads the proxy anew, so that one renewed in place is picked up.
func (d *Dialer) gridConfig(u *url.URL, credential remote.Credential) (*tls.Config, error) {
	if credential.CertFile == "" {
		return nil, remote.Errorf(remote.Unauthorized,
			"gsiftp needs a proxy certificate: make one with voms-proxy-init or grid-proxy-init, or name it in X509_USER_PROXY")
	}
	proxy, err := credential.Certificate()
	if err != nil {
		return nil, err
	}
	config, err := d.access.TLS(u.Hostname(), credential)
	if err != nil {
		return nil, err
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return proxy, nil }
	config.ClientSessionCache, config.DynamicRecordSizingDisabled = nil, true
	config.InsecureSkipVerify = true // replaced by the check below, which knows the grid's names for hosts
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := verifyGridHost(state.PeerCertificates, config.RootCAs, u.Hostname()); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
	return config.Config, nil
}

// verifyGridHost also accepts a certificate that names its host only as CN=host/NAME or CN=NAME.
func verifyGridHost(chain []*x509.Certificate, roots *x509.CertPool, host string) error {
	leaf, options := chain[0], x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: x509.NewCertPool()}
	for _, issuer := range chain[1:] {
		options.Intermediates.AddCert(issuer)
	}
	if len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 && strings.EqualFold(strings.TrimPrefix(leaf.Subject.CommonName, "host/"), host) {
		options.DNSName = ""
	}
	_, err := leaf.Verify(options)
	return err
}

func (c *conn) openGSI(config *tls.Config) error {
	if err := c.greet(); err != nil {
		return err
	}
	if r := c.ask("AUTH GSSAPI"); c.err != nil {
		return c.err
	} else if r.code != 334 {
		return remote.Errorf(remote.Unusable, "the server offers no GSI (%s): use ftp:// for anonymous GridFTP", r)
	}
	outer := newControl(c.Conn, false)
	outer.unanswered = nil // it has greeted already
	carrier := &tokens{Conn: c.Conn, outer: outer}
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
	if _, err := secure.Write([]byte("0")); err != nil { // no delegation: the server is never given our identity
		return err
	}
	if err := carrier.negotiate(); err != nil {
		return err
	}
	carrier.established = true
	c.speakThrough(protected{secure, carrier})
	return nil
}

// tokens carries TLS records over a control connection.
type tokens struct {
	net.Conn
	outer              *control
	established        bool
	outgoing, incoming bytes.Buffer
}

func (t *tokens) Write(records []byte) (int, error) { return t.outgoing.Write(records) }

func (t *tokens) Read(into []byte) (int, error) {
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

func (t *tokens) take() string {
	defer t.outgoing.Reset()
	return base64.StdEncoding.EncodeToString(t.outgoing.Bytes())
}

func (t *tokens) give(token string) error {
	records, err := base64.StdEncoding.DecodeString(token)
	t.incoming.Write(records)
	return err
}

// negotiate sends what TLS has written, and takes the server's answer.
func (t *tokens) negotiate() error {
	r := t.outer.ask("ADAT " + t.take())
	if t.outer.err != nil {
		return t.outer.err
	}
	if r.code != 335 && r.code != 235 {
		return remote.Errorf(remote.Unauthorized, "the server refuses the certificate: %s", r)
	}
	_, token, _ := strings.Cut(r.text, "ADAT=")
	return t.give(token)
}

// unwrap takes one line of a protected reply.
func (t *tokens) unwrap() error {
	t.outer.allowance.N = longestReply
	line, err := t.outer.in.ReadLine()
	if err != nil {
		return err
	}
	if len(line) < 4 || !strings.HasPrefix(line, "63") {
		return fmt.Errorf("the server left the protected session: %q", line)
	}
	return t.give(line[4:])
}

// protected is the control connection as it is once GSI is established.
type protected struct {
	io.ReadWriter
	carrier *tokens
}

// Write gives each command a token of its own, since the server reads no further in one.
func (p protected) Write(commands []byte) (int, error) {
	out := p.carrier.outer.out
	for command := range bytes.Lines(commands) {
		if _, err := p.ReadWriter.Write(command); err != nil {
			return 0, err
		}
		_, _ = out.WriteString("ENC " + p.carrier.take() + "\r\n") // Flush reports the error
	}
	return len(commands), out.Flush()
}
