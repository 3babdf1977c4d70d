package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// TLS returns a new configuration that verifies host, and shows it c's certificate if it asks.
func (a *Access) TLS(host string, c Credential) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	if c.CertFile != "" {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.Certificate() }
	}
	if c.CA == "" {
		return config, nil
	}
	load, _ := a.authorities.LoadOrStore(c.CA, sync.OnceValues(func() (*x509.CertPool, error) { return readAuthorities(c.CA) }))
	var err error
	if config.RootCAs, err = load.(func() (*x509.CertPool, error))(); err != nil {
		a.authorities.Delete(c.CA)
		return nil, Refusef(Unauthorized, "read the certificate authorities: %w", err)
	}
	return config, nil
}

func readAuthorities(path string) (*x509.CertPool, error) {
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	children, err := os.ReadDir(path)
	if err != nil {
		pem, err := os.ReadFile(path)
		if err == nil && !pool.AppendCertsFromPEM(pem) {
			err = errors.New(path + " holds no certificate in PEM form")
		}
		return pool, err
	}
	for _, child := range children {
		// A grid's folder also holds policies and large revocation lists.
		if extension := filepath.Ext(child.Name()); !strings.HasPrefix(extension, ".r") && extension != ".signing_policy" {
			pem, _ := os.ReadFile(filepath.Join(path, child.Name()))
			pool.AppendCertsFromPEM(pem)
		}
	}
	return pool, nil
}

// Certificate reads the client certificate, and refuses one that has expired.
func (c Credential) Certificate() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(c.CertFile, cmp.Or(c.KeyFile, c.CertFile))
	if err != nil {
		return nil, Refusef(Unauthorized, "read the certificate %s and its key: %w", c.CertFile, err)
	}
	if end := pair.Leaf.NotAfter; time.Now().After(end) {
		return nil, Refusef(Expired, "the certificate %s expired at %s: renew it", c.CertFile, end.Format(time.RFC3339))
	}
	return &pair, nil
}

// Distrust turns an error that says that either end of a TLS connection does
// not trust the other into a Refusal, and returns any other as it is.
func Distrust(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Refusef(Unauthorized, "%w; to trust a private authority, name its file or folder in X509_CERT_DIR", err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return Refusef(Unusable, "the server does not speak TLS on this port: check the URL's scheme")
	}
	// The alert's own type is not exported.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate") {
		return Refusef(Unauthorized, "%w; name a certificate that the server accepts in X509_USER_PROXY, or X509_USER_CERT and X509_USER_KEY", err)
	}
	return err
}
