package daemon

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strings"
	"time"
)

// setCertificate shows a certificate to later connections, and saves it for local clients. It ignores nil.
func (e *Endpoint) setCertificate(certificate *tls.Certificate) error {
	if certificate == nil {
		return nil
	}
	e.certificate.Store(certificate)
	return writeFile(e.path(certificateFile), e.certificatePEM(), publicMode)
}

// certificatePEM returns the empty string if the endpoint does not use TLS.
func (e *Endpoint) certificatePEM() string {
	certificate := e.certificate.Load()
	if certificate == nil {
		return ""
	}
	return encodePEM("CERTIFICATE", certificate.Leaf.Raw)
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// certifiedName returns host if the certificate is valid for it, and otherwise a name for which it is.
func certifiedName(certificate *tls.Certificate, host string) string {
	names := append([]string{host}, certificate.Leaf.DNSNames...)
	for _, address := range certificate.Leaf.IPAddresses {
		names = append(names, address.String())
	}
	for _, name := range names {
		if !strings.Contains(name, "*") && certificate.Leaf.VerifyHostname(name) == nil {
			return name
		}
	}
	return host
}

// loadOrCreateSelfSigned returns the certificate that is kept, with its key, at path.
// It makes a new one unless that is valid for host, and will be for another year.
func loadOrCreateSelfSigned(path, host string) (*tls.Certificate, error) {
	kept, err := tls.LoadX509KeyPair(path, path)
	if err == nil && kept.Leaf.VerifyHostname(host) == nil && time.Now().AddDate(1, 0, 0).Before(kept.Leaf.NotAfter) {
		return &kept, nil
	}
	text, err := newSelfSignedPEM(host)
	if err != nil {
		return nil, err
	}
	made, err := tls.X509KeyPair([]byte(text), []byte(text))
	if err != nil {
		return nil, err
	}
	return &made, writeFile(path, text, privateMode)
}

// newSelfSignedPEM returns a certificate for host, followed by its private key.
func newSelfSignedPEM(host string) (string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "sluice"},
		NotBefore:   time.Now().AddDate(0, 0, -1), // A node's clock may be behind.
		NotAfter:    time.Now().AddDate(2, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return "", err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return "", err
	}
	return encodePEM("CERTIFICATE", certificateDER) + encodePEM("PRIVATE KEY", keyDER), nil
}
