package wire

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"

	"google.golang.org/grpc/credentials"
)

const serverName = "gates"

// Credentials are a key and a self-signed certificate made for one launch. Both
// ends of a connection must hold them, and trust nothing else.
type Credentials struct {
	Certificate []byte             `json:"certificate"`
	Key         ed25519.PrivateKey `json:"key"`
}

// NewCredentials makes credentials that no other launch shares.
func NewCredentials() (Credentials, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return Credentials{}, err
	}
	template := &x509.Certificate{
		DNSNames: []string{serverName},
		// They are good for as long as the launch lasts, whatever the nodes' clocks say.
		NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	return Credentials{certificate, key}, err
}

func (c Credentials) transport() (credentials.TransportCredentials, error) {
	certificate, err := x509.ParseCertificate(c.Certificate)
	if err != nil || len(c.Key) != ed25519.PrivateKeySize {
		return nil, errors.New("the launch's credentials are damaged")
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return credentials.NewTLS(&tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{c.Certificate}, PrivateKey: c.Key}},
		ServerName:   serverName, RootCAs: trusted,
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trusted,
	}), nil
}
