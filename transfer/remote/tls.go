package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"time"
)

// A TLS is the client's side of the connections to one server.
type TLS struct {
	*tls.Config
	authorities *authorities
	withheld    atomic.Pointer[error]
}

// Withheld says why the server got no certificate when it asked for the one that we have, or is nil.
// Servers ask for certificates that they do not need, so a forgotten grid proxy must not stand in the way.
func (t *TLS) Withheld() error {
	if reason := t.withheld.Load(); reason != nil {
		return *reason
	}
	return nil
}

// Explain blames a certificate that was withheld for a server's alert, and returns any other error as it is.
func (t *TLS) Explain(err error) error {
	if alertIn(err) != nil {
		return cmp.Or(t.Withheld(), err)
	}
	return err
}

// CheckRevocation refuses verified chains that a revocation list in the folder of
// authorities rules out. Config calls it, unless its VerifyConnection is replaced.
func (t *TLS) CheckRevocation(chains [][]*x509.Certificate) error {
	if t.authorities == nil {
		return nil
	}
	return t.authorities.checkRevocation(chains)
}

// TLS returns a new configuration that verifies host, and shows it c's certificate if it asks.
func (a *Access) TLS(host string, c Credential) (*TLS, error) {
	config := &TLS{Config: &tls.Config{
		ServerName:         host,
		MinVersion:         tls.VersionTLS12,
		ClientSessionCache: tls.NewLRUClientSessionCache(1),
		// Under TLS 1.2, a server that wants a certificate for some paths alone renegotiates.
		Renegotiation: tls.RenegotiateFreelyAsClient,
	}}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		return config.CheckRevocation(state.VerifiedChains)
	}
	if c.CertFile != "" {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := c.Certificate()
			config.withheld.Store(&err)
			return cmp.Or(certificate, new(tls.Certificate)), nil
		}
	}
	if c.CA == "" {
		return config, nil
	}
	cache, _ := a.authorities.LoadOrStore(c.CA, new(authoritiesCache))
	trusted, err := cache.(*authoritiesCache).load(c.CA)
	if err != nil {
		return nil, Errorf(Unauthorized, "read the certificate authorities: %w", err)
	}
	config.authorities = trusted
	config.RootCAs = trusted.roots
	return config, nil
}

// Certificate reads the client certificate, and refuses one that has expired.
func (c Credential) Certificate() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(c.CertFile, cmp.Or(c.KeyFile, c.CertFile))
	if err != nil {
		return nil, Errorf(Unauthorized, "read the certificate %s and its key: %w", c.CertFile, err)
	}
	if end := pair.Leaf.NotAfter; time.Now().After(end) {
		return nil, Errorf(Expired, "the certificate %s expired at %s: renew it", c.CertFile, end.Format(time.RFC3339))
	}
	return &pair, nil
}

// ClassifyTLSError turns an error that says that either end of a TLS connection does
// not trust the other into an Error, and returns any other as it is.
func ClassifyTLSError(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Errorf(Unauthorized, "%w; to trust a private authority, name its file or folder in X509_CERT_DIR", err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return Errorf(Unusable, "the server does not speak TLS on this port: check the URL's scheme")
	}
	if alert := alertIn(err); alert != nil && strings.Contains(alert.Error(), "certificate") {
		return Errorf(Unauthorized,
			"%w; name a certificate that the server accepts in X509_USER_PROXY, or X509_USER_CERT and X509_USER_KEY", err)
	}
	return err
}

// alertIn returns the TLS alert with which a server hung up, whose own type is not exported.
func alertIn(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return op.Err
	}
	return nil
}
